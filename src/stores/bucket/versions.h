/*
 * versions.h
 *		Finding the versions of keys.
 */
#ifndef RECLAIM_STORES_BUCKET_VERSIONS_H
#define RECLAIM_STORES_BUCKET_VERSIONS_H

#include "common/bucket/listing.h"
#include "nodes/pg_list.h"

/* The caller sets the key, and zeroes the rest. */
typedef struct KeyVersions
{
	const char *key;
	List *versions;		 /* BucketObjects, delete markers included */
	bool is_unsupported; /* the service has no versions */
	const char *problem; /* why it refused to list them */
} KeyVersions;

/* Fill in these KeyVersions.  Raises an error if the service fails. */
extern void bucket_find_versions(Bucket *bucket, const List *keys);

#endif
