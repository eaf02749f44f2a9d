/*
 * rewrite.h
 *		Making neighbouring partitions into one, while reads and writes go on.
 *
 *		id = rewrite_begin(...);					commit
 *		while (rewrite_advance(id, ...) != REWRITE_READY)	commit each time
 *		while (rewrite_wait_hold(id))				wait
 *		rewrite_swap(id), and the caller's own changes		commit
 *
 * Each function runs in the caller's transaction, be it a step or a user's,
 * and all state is in tables.  After an error or a crash the last call has
 * simply not happened.  A lock error (see failure_is_lock) names who was in
 * the way, and is worth another try; after any other, call rewrite_abandon().
 * DDL on a source, or a restore from a dump, is such an error.
 *
 * A call may return with locks that users wait for, so commit soon after it.
 * Copied and mirrored rows fire no trigger.
 */
#ifndef RECLAIM_PARTITION_REWRITE_REWRITE_H
#define RECLAIM_PARTITION_REWRITE_REWRITE_H

#include "partition/partition.h"
#include "partition/rewrite/plan.h"

/*
 * Raise the error, if any, for which the plan cannot work: a DEFAULT,
 * partitioned, foreign or busy source, one in between, a publication, an
 * incoming foreign key, a name that is taken, sources whose rights or
 * constraints differ.  Changes nothing.  Returns the new partition's key.
 */
extern char *rewrite_check(const PartitionedTable *table,
						   const RewritePlan *plan);

/* Check again, create the new table, and return the rewrite's id. */
extern int64 rewrite_begin(const PartitionedTable *table,
						   const RewritePlan *plan);

extern RewritePhase rewrite_phase(int64 rewrite);

/*
 * Carry out one phase, with progress in reclaim.workers, and return the next.
 * "filter" is NULL unless the plan is filtered; only REWRITE_COPY calls it.
 */
extern RewritePhase rewrite_advance(int64 rewrite, RewriteFilter filter,
									void *arg);

/* When it is ready: the Hold of a snapshot too old for the new table, or NULL */
extern Hold *rewrite_wait_hold(int64 rewrite);

/*
 * Put the new table in the sources' place, and end the rewrite.  Returns the
 * new partition's object, which is live, and sealed if all the sources were.
 * The sources are detached, sealed and condemned.  They are no longer listed
 * as partitions, and the rule's "removed" hears of them in the end.
 *
 * From here to the commit the whole table is locked: do slow things first.
 */
extern int64 rewrite_swap(int64 rewrite);

/*
 * Undo a rewrite in any phase.  Returns NULL once nothing is left of it, as
 * for one that does not exist.  Otherwise it has done what it could, and the
 * Hold names who is in the way: commit, and call again later.
 */
extern Hold *rewrite_abandon(int64 rewrite);

/*
 * For event triggers: the DDL that is running is a swap's.  The table that it
 * attaches has no row that the tables it detaches did not have, and users are
 * waiting, so it should not be scanned.
 */
extern bool rewrite_is_swapping(void);

#endif
