/*
 * wait.c
 *		Sleeping and checking for interrupts, in a worker or in a CALL.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "utils/wait_event.h"

#include "compat/shims.h"
#include "runtime/wait.h"

bool am_reclaim_worker = false;

/* Those commands hold a lock on the database that conflicts with this one. */
bool
database_is_wanted(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) ==
		LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

void
wait_check_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
	if (am_reclaim_worker && database_is_wanted(MyDatabaseId))
		proc_exit(0);
}

void
wait_sleep(long ms, WaitReason reason)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 ms, wait_event_for(reason));
	ResetLatch(MyLatch);
	wait_check_interrupts();
}

uint32
wait_event_for(WaitReason reason)
{
	static const char *const names[] = {
		[WAIT_FOR_TIMER] = "ReclaimTimer",
		[WAIT_FOR_LOCK] = "ReclaimLock",
		[WAIT_FOR_TRANSACTIONS] = "ReclaimTransactions",
		[WAIT_FOR_STANDBY] = "ReclaimStandby",
		[WAIT_FOR_STORE] = "ReclaimStore",
		[WAIT_FOR_NODE] = "ReclaimNode",
	};
	static uint32 events[lengthof(names)];

	if (events[reason] == 0)
		events[reason] = WaitEventExtensionNew(names[reason]);
	return events[reason];
}
