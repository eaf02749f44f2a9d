/*
 * remove.h
 *		Removing the objects of a bucket, with their old versions if asked.
 */
#ifndef RECLAIM_STORES_BUCKET_REMOVE_H
#define RECLAIM_STORES_BUCKET_REMOVE_H

#include "model/kind.h"

/* For StoreKind */
extern void bucket_store_remove(const Store *store, List *removals);
extern void bucket_store_remove_while(const Store *store, List *removals,
									  void (*meanwhile)(void *), void *arg);

#endif
