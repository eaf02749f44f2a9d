/*
 * gc.h
 *		The gc rule: an object goes when nothing refers to it.
 *
 * There is no row and no counter for a live object.  Instead:
 *
 * queue   Losing a reference queues the key (track/trigger.c).
 * fence   The judge condemns the queued keys that nothing visible holds
 *         (judge.c).  A writer that names such a key queues it again.
 * search  No column of any table mentions the key (search/search.h).
 * wait    The writers that may have missed the fence end (barrier.c).
 * verify  The purge looks for references once more, and marks only the keys
 *         that nobody has queued since (examine.c).
 */
#ifndef RECLAIM_RULES_GC_GC_H
#define RECLAIM_RULES_GC_GC_H

#include "base/args.h"
#include "model/rule.h"
#include "runtime/lock.h"

/* Shared: references are changing.  Exclusive: the universe is stopped. */
#define LOCK_GC_CHANGE ((LockClass) (LOCK_GC + 0))
/* Shared: DDL is voiding the fences.  Exclusive: keys are being marked. */
#define LOCK_GC_DDL ((LockClass) (LOCK_GC + 1))
/* Exclusive: a node is joining or leaving. */
#define LOCK_GC_MEMBERS ((LockClass) (LOCK_GC + 2))
/* Exclusive, for a session: it is taking a turn at the search for mentions. */
#define LOCK_GC_SEARCH ((LockClass) (LOCK_GC + 10))

extern const Rule gc_rule;

/* judge.c */
extern void collection_judge(const Dataset *collection, Judgement *judgement);

/* explain.c */
extern void collection_explain(const Dataset *collection,
							   Judgement *judgement);
extern List *collection_explain_removal(const Dataset *collection,
										const Removal *removal);
extern List *collection_holders(const Dataset *collection, const List *keys);

/* examine.c */
extern List *collection_companions(const Dataset *collection, List *removals);
extern void collection_examine(const Dataset *collection, List *removals,
							   Pass *pass);
extern void collection_confirm(const Dataset *collection, List *removals);
extern bool collection_removed(const Dataset *collection, List *removals);

/* sweep.c */
extern void collection_sweep(const Dataset *collection, Output *output,
							 bool dry_run, bool force);
extern void collection_sweep_if_due(const Dataset *collection, Pass *pass);
extern void collection_compare(const Dataset *collection, Listing *listing,
							   Listing *orphans, Listing *missing);
extern void collection_verify(const Dataset *collection,
							  ProblemFunction report, void *arg);

/* track/detached_keys.c */
extern void detached_keys_note(Oid partition);
extern void detached_keys_settle(const Dataset *collection);

/* SQL: has the partition of the row "p" of reclaim.gc_departure left? */
#define HAS_DEPARTED \
	" NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = p.partition) "

/* SQL, on reclaim.gc_collection c and reclaim.dataset d */
#define SWEEP_IS_DUE \
	" (d.store_id IS NOT NULL AND coalesce(c.swept_at, '-infinity')" \
	"  + (d.options ->> 'sweep_interval')::interval <= clock_timestamp()) "

#endif
