/*
 * azure.h
 *		The azure store.
 */
#ifndef RECLAIM_STORES_BUCKET_AZURE_H
#define RECLAIM_STORES_BUCKET_AZURE_H

#include "stores/bucket/delete.h"

extern const BucketKind azure_kind;

/* azure_delete.c, for BucketKind */
extern void azure_ask_to_delete(BucketRequest *request);
extern bool azure_keeps_bytes(const char *headers, const DeleteTarget *target);
extern bool azure_means_missing(const char *code);

#endif
