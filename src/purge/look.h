/*
 * look.h
 *		Asking the store about a collection's keys before they are marked.
 */
#ifndef RECLAIM_PURGE_LOOK_H
#define RECLAIM_PURGE_LOOK_H

#include "model/pass_state.h"
#include "model/removal.h"
#include "model/store.h"

/*
 * Between steps.  Look at the condemned ones among these Removals that are
 * neither spared nor looked at yet.  Each gets its size, or "is_absent", or is
 * spared with the reason recorded.  Raises an error if the store fails.
 */
extern void look_before_marking(const Store *store, const List *removals,
								Pass *pass);

#endif
