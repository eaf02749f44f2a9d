/*
 * totals.h
 *		Each store's counts of objects and bytes, kept as they change.
 *
 * A transaction adds up its changes in memory, and appends them to
 * reclaim.total_change as it commits, so no writer waits for another.  A pass
 * moves those rows into the sums in reclaim.store_state.  reclaim.status adds
 * up all three, or counts the objects if the sums are NULL.
 */
#ifndef RECLAIM_MODEL_TOTALS_H
#define RECLAIM_MODEL_TOTALS_H

#include "base/query.h"

/* Call for each change to a row of reclaim.object.  Negative: it has less. */
extern void totals_add(int32 store, bool is_live, int64 objects, int64 bytes);

/* An object went from live to condemned, or back. */
extern void totals_move(int32 store, bool to_live, int64 bytes);

/* Has a pass anything to do about them?  The second runs as a step. */
extern bool totals_need_summing(void);
extern void totals_sum(void *unused);

/* Have the next pass count the store's objects anew. */
extern void totals_forget(int32 store);

#endif
