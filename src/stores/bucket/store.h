/*
 * s3.h
 *		The s3 store: objects under a prefix of a bucket.
 */
#ifndef RECLAIM_STORES_S3_S3_H
#define RECLAIM_STORES_S3_S3_H

#include "model/kind.h"

/* The protocol's limit, for a page of a listing and for one delete */
#define S3_MAX_KEYS 1000

#define S3_MAX_IN_FLIGHT 32

/* Where a store's requests go */
typedef struct S3Root
{
	const char *location; /* "s3://bucket/prefix/" */
	const char *bucket;
	const char *prefix; /* empty, or ends with a slash */
	const char *endpoint;
	const char *url; /* of the bucket; ends with a slash */
	const char *region;
	const char *profile; /* may be NULL */
} S3Root;

extern const StoreKind s3_kind;

/* s3_root.c: where a store is */
extern const Setting s3_settings[];
extern const char *s3_key_problem(const char *key);
extern void s3_locate(Store *store);
extern S3Root *s3_root(const Store *store);
extern bool s3_overlaps(const Store *store, const Store *other);

/* s3_list.c: every object under the prefix, markers included */
extern void s3_list(const S3Root *root, ListFunction report, void *arg);

/* s3_remove.c */
extern void s3_remove(const Store *store, List *removals);
extern void s3_remove_while(const Store *store, List *removals,
							void (*meanwhile)(void *), void *arg);

#endif
