/*
 * lock_waiters.c
 *		Is somebody waiting for a table or an index that we have locked?
 *
 * LockHasWaiters() would crash on a lock that was taken by the fast path, as a
 * reader's is.  So this reads the copy of the lock table that pg_locks shows.
 * The fields of LockInstanceData that it uses are the same in PostgreSQL 15
 * to 18.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/timestamp.h"

#include "compat/lock_waiters.h"

#define LOOK_INTERVAL_MS 10

/* Does this backend hold a lock that conflicts with the awaited one? */
static bool
waits_for_us(const LockData *all, const LockInstanceData *awaited)
{
	LOCKMASK conflicts = GetLockTagsMethodTable(&awaited->locktag)
							 ->conflictTab[awaited->waitLockMode];

	for (int i = 0; i < all->nelements; i++)
	{
		const LockInstanceData *held = &all->locks[i];

		if (held->pid == MyProcPid && (held->holdMask & conflicts) != 0 &&
			memcmp(&held->locktag, &awaited->locktag, sizeof(LOCKTAG)) == 0)
			return true;
	}
	return false;
}

int
lock_waiter(void)
{
	static TimestampTz last_look;
	TimestampTz now = GetCurrentTimestamp();
	LockData *all;
	int pid = 0;

	/* The clock may have been set back. */
	if (now >= last_look &&
		!TimestampDifferenceExceeds(last_look, now, LOOK_INTERVAL_MS))
		return 0;

	all = GetLockStatusData();
	for (int i = 0; pid == 0 && i < all->nelements; i++)
	{
		const LockInstanceData *each = &all->locks[i];

		if (each->waitLockMode != NoLock &&
			each->locktag.locktag_type == LOCKTAG_RELATION &&
			waits_for_us(all, each))
			pid = each->pid;
	}
	pfree(all->locks);
	pfree(all);
	last_look = GetCurrentTimestamp();
	return pid;
}
