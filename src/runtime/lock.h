/*
 * lock.h
 *		The extension's own locks.
 *
 * They are advisory locks in classes that pg_advisory_lock() cannot name, and
 * they last until the transaction ends unless their name says "session".
 */
#ifndef RECLAIM_RUNTIME_LOCK_H
#define RECLAIM_RUNTIME_LOCK_H

#include "storage/lockdefs.h"

typedef enum LockClass
{
	/* Id 0.  Exclusive: a store is being created. */
	LOCK_STORE_LIST = 21000,
	/* Exclusive: a dataset is being created in this store. */
	LOCK_DATASET_LIST,
	/* Shared: the store is in use.  Exclusive: it is being forgotten. */
	LOCK_STORE,
	/* Likewise for a dataset */
	LOCK_DATASET,
	/* Exclusive: the dataset's garbage is being condemned. */
	LOCK_JUDGE,

	/*
	 * Shared: a pin, suspension or setting of the store is changing.
	 * Exclusive: its objects are being marked as deleting.
	 */
	LOCK_GATE,
	/* Exclusive, for a session: the store is being purged. */
	LOCK_PURGE,
	/* Shared: a user is waiting for LOCK_PURGE. */
	LOCK_PURGE_WANTED,
	/* By the hash of a name.  Exclusive: it is being forgotten. */
	LOCK_FORGET,
	/* Id 0.  Exclusive: the stores' totals are being summed. */
	LOCK_TOTALS,

	/* Twenty classes for each rule, to use as it likes */
	LOCK_JOURNAL = 21020,
	LOCK_WAL = 21040,
	LOCK_LEDGER = 21060,
	LOCK_GC = 21080,
	LOCK_REGION = 21100,
	/* And for the kinds of store */
	LOCK_PARTITION = 21120,
	LOCK_EXTERNAL = 21140,
} LockClass;

extern void lock_take(LockClass class, int64 id, LOCKMODE mode);
extern bool lock_try(LockClass class, int64 id, LOCKMODE mode);

/* Poll, so that nobody ever queues behind us. */
extern bool lock_try_for(LockClass class, int64 id, LOCKMODE mode, int ms);

/* An abort does not release these: use PG_FINALLY. */
extern bool lock_try_session(LockClass class, int64 id, LOCKMODE mode);
extern void lock_release_session(LockClass class, int64 id, LOCKMODE mode);

/* By this process; for assertions */
extern bool lock_is_held(LockClass class, int64 id, LOCKMODE mode);

/* Could it be had right now? */
extern bool lock_is_free(LockClass class, int64 id, LOCKMODE mode);

#endif
