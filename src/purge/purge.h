/*
 * purge.h
 *		Deleting a store's objects: from condemned, through deleting, to the
 *		history.
 */
#ifndef RECLAIM_PURGE_PURGE_H
#define RECLAIM_PURGE_PURGE_H

#include "model/pass_state.h"

/* The ids of the user's stores that may have something to purge */
extern List *stores_due(int32 only_store);

/* Runs between steps.  Returns false if another process is purging it. */
extern bool purge_store(int32 store, Pass *pass);

/* Until the transaction ends.  A worker that is purging it stops early. */
extern void purge_keep_out(int32 store);

#endif
