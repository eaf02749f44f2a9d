/*
 * s3.h
 *		The S3 protocol.
 */
#ifndef RECLAIM_COMMON_S3_S3_H
#define RECLAIM_COMMON_S3_S3_H

#include "common/bucket/listing.h"

#define S3_DEFAULT_REGION "us-east-1"

extern const BucketProtocol s3_protocol;

/* Each raises an error for a bad value of its option. */
extern void s3_check_region(const char *value);
extern void s3_check_addressing(const char *value);

/* defaults.c */
extern void s3_set_defaults(BucketOptions *options);

/* list.c */
extern void s3_ask_for_page(const BucketListing *listing,
							BucketRequest *request);
extern const char *s3_read_page(const BucketRequest *request,
								BucketPage *page);

#endif
