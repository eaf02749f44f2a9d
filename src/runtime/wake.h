/*
 * wake.h
 *		Getting a worker to look at this database.
 */
#ifndef RECLAIM_RUNTIME_WAKE_H
#define RECLAIM_RUNTIME_WAKE_H

#include "postmaster/bgworker.h"

/*
 * The transaction leaves work: a preloaded worker need not wait for its timer.
 */
extern void wake_at_commit(void);

/* The same, and without a preloaded worker, start one that only purges. */
extern void purge_at_commit(void);

/* Returns false if the server has no room for another background process. */
extern bool start_worker(Oid database, BackgroundWorkerHandle **handle);

/* Likewise for a helper, which runs passes on one store of this database */
extern bool start_helper(int32 store, BackgroundWorkerHandle **handle);

#endif
