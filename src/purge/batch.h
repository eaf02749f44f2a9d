/*
 * batch.h
 *		Choosing the next objects to delete, and marking them.
 */
#ifndef RECLAIM_PURGE_BATCH_H
#define RECLAIM_PURGE_BATCH_H

#include "model/pass_state.h"
#include "model/removal.h"
#include "model/store.h"

/* How far a store's queue has been read */
typedef struct QueuePlace
{
	TimestampTz condemned_at;
	int64 object;
	bool is_at_end;
} QueuePlace;

typedef struct Batch
{
	Pass *pass;
	Store *store;
	QueuePlace place;	  /* choosing moves it on */
	int size;			  /* how much of the queue to read */
	MemoryContext memory; /* holds the batch and all that it points to */
	List *removals;		  /* each after those that it outlives */
	List *datasets;		  /* of those that were chosen */
	int absent;			  /* how many went to the history with no mark */

	/*
	 * It has read an object that is deleting, or must outlive another.  Either
	 * may be in a batch that is still under way.
	 */
	bool must_wait;
} Batch;

/* Each runs as a step, and leaves in "removals" only those that may go on. */
extern void batch_choose(void *batch);
extern void batch_mark(void *batch);

/*
 * Drop the spared, and all that must outlive something that is not going in
 * this batch.  Number the waves of the rest.
 */
extern void batch_keep_order(Batch *batch);

#endif
