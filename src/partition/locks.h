/*
 * locks.h
 *		Locking users' tables without getting in their way.
 */
#ifndef RECLAIM_PARTITION_LOCKS_H
#define RECLAIM_PARTITION_LOCKS_H

#include "storage/lockdefs.h"

#include "base/hold.h"
#include "model/kind.h"
#include "runtime/step.h"

#define DEFAULT_LOCK_WAIT_MS 100

/* How far we may get in the way */
typedef struct LockLimit
{
	int wait_ms;   /* the longest that a user's query waits for us */
	int holder_ms; /* we queue behind no transaction that is older than this */
} LockLimit;

/* By the store's max_lock_wait; without a store or its settings, by the
 * default */
extern LockLimit lock_limit(const Store *store);
extern LockLimit lock_limit_of(int wait_ms);

/* Add to a list of requests.  They are locked in order, so parents go first. */
extern List *request_lock(List *requests, Oid relation, LOCKMODE mode);

/* The same for a table and all the partitions under it */
extern List *request_tree_locks(List *requests, Oid relation, LOCKMODE mode);

/* The same for the tables at the other end of its foreign keys, either way */
extern List *request_neighbour_locks(List *requests, Oid relation,
									 LOCKMODE mode);

/*
 * The Hold of a transaction that has a conflicting lock, and keeps it for as
 * long as we would wait; or NULL.  Nobody queues behind this.  An autovacuum
 * that would be cancelled for us does not count.
 */
extern Hold *locks_blocker(LockLimit limit, const List *requests);

/*
 * Wait, outside the queues, until the present holders have let go.  Returns
 * the Hold of one that has not after "ms".
 */
extern Hold *locks_outwait(const List *requests, int ms);

/*
 * Take the locks, and call "function" in a subtransaction.  If they cannot be
 * had in time, or it keeps somebody waiting for too long, all is undone and a
 * Hold of kind "lock" is returned.  Other errors are raised.
 */
extern Hold *locks_try(LockLimit limit, const List *requests,
					   StepFunction function, void *arg);

/* The same, but the Hold is raised as a lock error. */
extern void locks_run(LockLimit limit, const List *requests,
					  StepFunction function, void *arg);
extern void locks_raise(const Hold *hold);

/* For long work that looks at nothing else: it gives way to DROP DATABASE. */
extern void locks_run_long(const List *requests, StepFunction function,
						   void *arg);

#endif
