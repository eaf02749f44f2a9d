/*
 * lock_watch.h
 *		Holding locks only for as long as nobody waits for them.
 */
#ifndef RECLAIM_COMPAT_LOCK_WATCH_H
#define RECLAIM_COMPAT_LOCK_WATCH_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/lock.h"

/*
 * Take a lock until the end of the transaction, and add it to "watched".  A
 * relation lock weaker than ShareUpdateExclusiveLock cannot be watched.
 */
extern List *lock_watch_acquire(List *watched, const LOCKTAG *tag,
								LOCKMODE mode);

/*
 * Call "function", and cancel it with a lock error once somebody has waited
 * for these locks for "limit_ms".  Waiters are taken to have been there
 * "since". Calls do not nest.
 */
extern void lock_watch_call(const List *watched, TimestampTz since,
							int limit_ms, void (*function)(void *), void *arg);

/* The process of a lock's holder; 0 for a prepared or ended transaction */
extern int lock_holder_pid(VirtualTransactionId holder);

/* Is it an autovacuum that PostgreSQL would cancel for a waiter? */
extern bool lock_holder_gives_way(VirtualTransactionId holder);

#endif
