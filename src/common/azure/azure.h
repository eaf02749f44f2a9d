/*
 * azure.h
 *		The protocol of Azure Blob Storage.
 */
#ifndef RECLAIM_COMMON_AZURE_AZURE_H
#define RECLAIM_COMMON_AZURE_AZURE_H

#include "common/bucket/listing.h"

extern const BucketProtocol azure_protocol;

/* Raises an error for a bad value of its option. */
extern void azure_check_account(const char *value);

/* sign.c */
extern void azure_sign(BucketRequest *request);

/* Append this request, signed, to the body of a batch that is being signed. */
extern void azure_append_request(StringInfo body, const BucketRequest *batch,
								 const BucketRequest *request);

/* list.c */
extern void azure_ask_for_page(const BucketListing *listing,
							   BucketRequest *request);
extern const char *azure_read_page(const BucketRequest *request,
								   BucketPage *page);

#endif
