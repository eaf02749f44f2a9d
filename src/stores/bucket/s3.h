/*
 * s3.h
 *		The s3 store.
 */
#ifndef RECLAIM_STORES_BUCKET_S3_H
#define RECLAIM_STORES_BUCKET_S3_H

#include "stores/bucket/store.h"

extern const BucketKind s3_kind;

/* s3_delete.c */
extern void s3_remove(const Store *store, List *removals);
extern void s3_remove_while(const Store *store, List *removals,
							void (*meanwhile)(void *), void *arg);

#endif
