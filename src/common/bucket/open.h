/*
 * open.h
 *		From a location and its options to a bucket that can be listed.
 */
#ifndef RECLAIM_COMMON_BUCKET_OPEN_H
#define RECLAIM_COMMON_BUCKET_OPEN_H

#include "common/bucket/listing.h"

/*
 * For programs.  Options that are NULL come from the environment and its
 * files, as for a new store, and so do the credentials.  Go on with
 * bucket_listing().
 */
extern Bucket *bucket_open(const char *location, BucketOptions options,
						   int timeout_ms);

#endif
