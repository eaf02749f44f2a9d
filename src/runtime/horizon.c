/*
 * horizon.c
 *		The oldest snapshot that may still read this database.
 *
 * This process, vacuums and our own workers do not count.  Standbys count
 * through the xmin that their feedback gives a walsender or a slot.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "compat/oldest_snapshot.h"
#include "runtime/horizon.h"
#include "runtime/worker_slots.h"

Horizon
horizon_take(void)
{
	List *workers = NIL;
	OldestSnapshot oldest;
	Horizon horizon;

	foreach_ptr(WorkerSlot, slot, worker_slots_list())
		if (slot->is_worker || slot->is_helper)
			workers = lappend_int(workers, slot->pid);
	oldest = oldest_snapshot(workers);
	horizon =
		(Horizon){ReadNextFullTransactionId(), oldest.pid, oldest.is_standby};

	/* No xmin is above the next xid, or 2^31 below it. */
	if (TransactionIdIsNormal(oldest.xmin))
		horizon.xmin.value -=
			(uint32) (XidFromFullTransactionId(horizon.xmin) - oldest.xmin);
	return horizon;
}

bool
horizon_has_passed(const Horizon *horizon, FullTransactionId xid)
{
	return FullTransactionIdPrecedes(xid, horizon->xmin);
}

char *
horizon_holder(const Horizon *horizon)
{
	if (horizon->pid == 0)
		return pstrdup("a replication slot");
	return psprintf(horizon->is_standby ? "standby of walsender %d" :
										  "backend %d",
					horizon->pid);
}
