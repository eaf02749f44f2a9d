/*
 * lock.c
 *		The extension's own locks.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"

#include "compat/shims.h"
#include "runtime/lock.h"
#include "runtime/wait.h"

/* One transaction may touch more datasets than the lock table has room for. */
#define DATASET_LOCKS 1024

static LOCKTAG
tag_of(LockClass class, int64 id)
{
	LOCKTAG tag;

	if (class == LOCK_DATASET || class == LOCK_JUDGE)
		id %= DATASET_LOCKS;
	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) ((uint64) id >> 32),
						 (uint32) id, class);
	return tag;
}

static bool
acquire(LOCKTAG tag, LOCKMODE mode, bool session, bool wait)
{
	return LockAcquire(&tag, mode, session, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

void
lock_take(LockClass class, int64 id, LOCKMODE mode)
{
	acquire(tag_of(class, id), mode, false, true);
}

bool
lock_try(LockClass class, int64 id, LOCKMODE mode)
{
	return acquire(tag_of(class, id), mode, false, false);
}

bool
lock_try_for(LockClass class, int64 id, LOCKMODE mode, int ms)
{
	for (int waited = 0; !lock_try(class, id, mode); waited += 2)
	{
		if (waited >= ms)
			return false;
		wait_sleep(2, WAIT_FOR_LOCK);
	}
	return true;
}

bool
lock_try_session(LockClass class, int64 id, LOCKMODE mode)
{
	return acquire(tag_of(class, id), mode, true, false);
}

void
lock_release_session(LockClass class, int64 id, LOCKMODE mode)
{
	LOCKTAG tag = tag_of(class, id);

	LockRelease(&tag, mode, true);
}

bool
lock_is_held(LockClass class, int64 id, LOCKMODE mode)
{
	LOCKTAG tag = tag_of(class, id);

	return LockHeldByMe(&tag, mode, false);
}

bool
lock_is_free(LockClass class, int64 id, LOCKMODE mode)
{
	if (!lock_try_session(class, id, mode))
		return false;
	lock_release_session(class, id, mode);
	return true;
}
