/*
 * history.h
 *		Recording what became of deleting objects, and pruning old records.
 */
#ifndef RECLAIM_HISTORY_H
#define RECLAIM_HISTORY_H

#include "core/removal.h"
#include "core/store.h"

/*
 * Record each Removal's outcome: the done become history, the others wait for
 * their retry.  Returns true if a rule says that there may be more garbage now.
 */
extern bool history_record(const Store *store, const List *removals);

extern bool history_is_overgrown(void);

/* Runs between steps. */
extern void history_prune(void);

#endif
