/*
 * dataset.h
 *		A named set of objects that one rule judges.
 */
#ifndef RECLAIM_MODEL_DATASET_H
#define RECLAIM_MODEL_DATASET_H

#include "model/rule.h"

/*
 * A dataset that is returned cannot be forgotten until the transaction ends.
 * Lookups are cached, and cheap enough for every call and every trigger.
 *
 * dataset_open() checks that it exists, that it has this rule (NULL: any) and
 * that the user may use it.  The others check nothing, and return NULL if
 * there is none.
 */
extern Dataset *dataset_open(const Rule *rule, const char *name);
extern Dataset *dataset_named(const char *name);
extern Dataset *dataset_get(int32 id);

/*
 * For the functions behind views.  A user who may not see it gets NULL, and
 * takes no lock.
 */
extern Dataset *dataset_if_visible(int32 id);

/* The dataset that owns every key in this store, or NULL */
extern Dataset *dataset_owning(const Store *store);

/* dataset_open() on a function's first argument */
extern Dataset *dataset_from_arg(FunctionCallInfo fcinfo, const Rule *rule);

/* Checks the name, the store and the user's rights.  "store" may be NULL. */
extern Dataset *dataset_create(const Rule *rule, const char *name,
							   const char *store, const Settings *settings);

/* Call after changing a row of reclaim.dataset or reclaim.store. */
extern void dataset_invalidate_all(void);

#endif
