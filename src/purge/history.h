/*
 * history.h
 *		Recording what became of deleting objects, and pruning old records.
 */
#ifndef RECLAIM_PURGE_HISTORY_H
#define RECLAIM_PURGE_HISTORY_H

#include "model/removal.h"
#include "model/store.h"

/*
 * Record each Removal's outcome: the done become history, the others wait for
 * their retry.  Returns true if a rule says that there may be more garbage now.
 */
extern bool history_record(const Store *store, const List *removals);

extern bool history_is_overgrown(void);

/* Runs between steps. */
extern void history_prune(void);

#endif
