/*
 * look.h
 *		Asking a bucket's service what it has under some keys.
 */
#ifndef RECLAIM_STORES_BUCKET_LOOK_H
#define RECLAIM_STORES_BUCKET_LOOK_H

#include "stores/bucket/store.h"

/* For StoreKind */
extern void bucket_store_look(const Store *store, Look *looks, int count,
							  int timeout_ms);

/* The same, within the bucket's own limits of time, and without versions */
extern void bucket_look(const Store *store, Bucket *bucket, Look *looks,
						int count);

#endif
