/*
 * s3.h
 *		The s3 store.
 */
#ifndef RECLAIM_STORES_BUCKET_S3_H
#define RECLAIM_STORES_BUCKET_S3_H

#include "stores/bucket/delete.h"

extern const BucketKind s3_kind;

/* s3_delete.c, for BucketKind */
extern void s3_ask_to_delete(BucketRequest *request);
extern bool s3_keeps_bytes(const char *headers, const DeleteTarget *target);
extern bool s3_means_missing(const char *code);

#endif
