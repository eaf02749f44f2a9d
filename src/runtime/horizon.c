/*
 * horizon.c
 *		The oldest snapshot that may still read this database.
 *
 * This process, vacuums and our own workers do not count.  Standbys count
 * through the xmin that their feedback gives a walsender or a slot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/procarray.h"

#include "compat/foreach.h"
#include "runtime/horizon.h"
#include "runtime/worker_slots.h"

static bool
is_our_worker(const List *slots, int pid)
{
	foreach_ptr(WorkerSlot, slot, slots)
		if (slot->pid == pid)
			return slot->is_worker;
	return false;
}

/* A walsender that has exited leaves its xmin behind in its PGPROC. */
static bool
is_running(const volatile PGPROC *proc)
{
	return BackendPidGetProcWithLock(proc->pid) == proc;
}

Horizon
horizon_take(void)
{
	List *slots = worker_slots_list();
	Horizon horizon = {0};
	TransactionId oldest;
	FullTransactionId next;

	ProcArrayGetReplicationSlotXmin(&oldest, NULL);
	horizon.is_standby = TransactionIdIsNormal(oldest);

	LWLockAcquire(ProcArrayLock, LW_SHARED);
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *proc = &ProcGlobal->allProcs[i];
		TransactionId xmin = proc->xmin;
		bool is_standby = (proc->statusFlags & PROC_AFFECTS_ALL_HORIZONS) != 0;

		if (!TransactionIdIsNormal(xmin) || proc == MyProc ||
			(proc->databaseId != MyDatabaseId && !is_standby) ||
			(proc->statusFlags & (PROC_IS_AUTOVACUUM | PROC_IN_VACUUM)) ||
			is_our_worker(slots, proc->pid))
			continue;
		if ((!TransactionIdIsNormal(oldest) ||
			 TransactionIdPrecedes(xmin, oldest)) &&
			is_running(proc))
		{
			oldest = xmin;
			horizon.pid = proc->pid;
			horizon.is_standby = is_standby;
		}
	}
	LWLockRelease(ProcArrayLock);

	/* No xmin is above the next xid, or 2^31 below it. */
	next = ReadNextFullTransactionId();
	horizon.xmin = next;
	if (TransactionIdIsNormal(oldest))
		horizon.xmin.value -=
			(uint32) (XidFromFullTransactionId(next) - oldest);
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
