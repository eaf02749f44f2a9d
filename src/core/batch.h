/*
 * batch.h
 *		Choosing the next objects to delete, and marking them.
 */
#ifndef RECLAIM_BATCH_H
#define RECLAIM_BATCH_H

#include "core/pass.h"
#include "core/removal.h"
#include "core/store.h"

typedef struct Batch
{
	Pass *pass;
	Store *store;
	List *removals; /* each after those that it outlives */

	/* How far the store's queue has been read */
	TimestampTz after_time;
	int64 after_object;
	bool is_last;
} Batch;

/* Steps.  Each leaves in "removals" only those that may go on. */
extern void batch_choose(void *batch);
extern void batch_mark(void *batch);

/*
 * Drop the spared, and all that must outlive something that is not going in
 * this batch.  Number the waves of the rest.
 */
extern void batch_keep_order(Batch *batch);

#endif
