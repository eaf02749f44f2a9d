/*
 * cut.h
 *		One node's part in stopping the universe.
 */
#ifndef RECLAIM_RULES_GC_CLUSTER_CUT_H
#define RECLAIM_RULES_GC_CLUSTER_CUT_H

#include "rules/gc/cluster/call.h"

/*
 * Wait until "deadline" at most for references to stop changing, and take the
 * snapshot.  They go on when the caller's subtransaction is rolled back.
 */
extern void cut_take(const Dataset *collection, TimestampTz deadline);

/*
 * Report the references in the snapshot, with these kinds:
 *
 * root   a key and a count, which may come more than once
 * link   to the key from the holder
 * time   the microseconds that stopping took as the count, and counting as
 *        "since"
 */
extern void cut_count(const Dataset *collection, ReferenceFunction report,
					  void *arg);

extern void serve_stop(NodeCall *call);
extern void serve_count(NodeCall *call);
extern void serve_totals(NodeCall *call);

#endif
