/*
 * barrier.h
 *		Waiting out the writers that may have missed a fence.
 */
#ifndef RECLAIM_RULES_GC_BARRIER_H
#define RECLAIM_RULES_GC_BARRIER_H

#include "base/hold.h"
#include "model/dataset.h"

/*
 * Between steps.  Waits a moment for the committed fence with the xid
 * "wanted", and returns an xid below which fences have no such writer left.
 */
extern FullTransactionId barrier_wait(const Dataset *collection,
									  FullTransactionId wanted);

/* The writer that such a fence still waits for, or NULL */
extern Hold *barrier_hold(const Dataset *collection, FullTransactionId fence);

/* For a copy, in which the stored xids mean nothing */
extern void barrier_reset(const Dataset *collection);

#endif
