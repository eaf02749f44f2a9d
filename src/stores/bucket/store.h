/*
 * store.h
 *		What the kinds of store that are a prefix of a bucket have in common.
 */
#ifndef RECLAIM_STORES_BUCKET_STORE_H
#define RECLAIM_STORES_BUCKET_STORE_H

#include "common/bucket/bucket.h"
#include "model/kind.h"

/* A Store's kind points at the first member. */
typedef struct BucketKind
{
	StoreKind kind;
	const BucketProtocol *protocol;
} BucketKind;

extern Bucket *bucket_of_store(const Store *store);

/* For StoreKind */
extern void bucket_store_locate(Store *store);
extern bool bucket_store_overlaps(const Store *store, const Store *other);
extern void bucket_store_created(const Store *store);
extern void bucket_store_altered(const Store *store, const char *setting);
extern const char *bucket_store_key_problem(const char *key);
extern char *bucket_store_read_marker(const Store *store);
extern void bucket_store_write_marker(const Store *store, const char *text);
extern void bucket_store_look(const Store *store, Look *looks, int count,
							  int timeout_ms);
extern char *bucket_store_read(const Store *store, const char *key,
							   size_t *length);
extern void bucket_store_list(const Store *store, ListFunction report,
							  void *arg);

#endif
