/*
 * listing.h
 *		Listing a bucket, a page at a time.
 */
#ifndef RECLAIM_COMMON_BUCKET_LISTING_H
#define RECLAIM_COMMON_BUCKET_LISTING_H

#include "common/bucket/request.h"

typedef struct BucketObject
{
	const char *key; /* without the prefix; need not be valid text */
	int64 bytes;
	time_t modified; /* 0: unknown */
	bool is_folder;	 /* it only stands for one */

	/* In a listing of versions */
	const char *version;   /* NULL if the object has none */
	bool is_old;		   /* it is not the current one */
	bool is_delete_marker; /* it says that the object was deleted */
} BucketObject;

/* The object and its key last only for the call. */
typedef void (*BucketObjectFunction)(const BucketObject *object, void *arg);

typedef struct BucketListing
{
	Bucket *bucket;

	/* The caller may change these before the first page. */
	const char *prefix; /* the bucket's, or a longer one */
	const char *after;	/* keys up to this, with the prefix, may be left out */
	bool has_versions;
	int page_keys;

	StringInfoData token;	  /* that asks for the next page; at first empty */
	StringInfoData old_token; /* that of the last page numbered 2^n */
	uint64 pages;
} BucketListing;

typedef struct BucketPage
{
	BucketObject *objects;
	int count;
	const char *next; /* the token; NULL on the last page */
} BucketPage;

extern BucketListing *bucket_listing(Bucket *bucket);

/*
 * Report the next page's objects, markers included, and return whether there
 * are more.  What it allocates is not needed afterwards, and all but a few
 * short strings of it is freed.
 */
extern bool bucket_list_page(BucketListing *listing,
							 BucketObjectFunction report, void *arg);

/*
 * The two halves of that, to send many requests at a time.  The page has the
 * folders too.
 */
extern BucketRequest *bucket_page_request(const BucketListing *listing);
extern BucketPage bucket_read_page(BucketListing *listing,
								   BucketRequest *request);

/* For protocols: read a number that is not negative.  "text" may be NULL. */
extern bool parse_size(const char *text, int64 *size);

#endif
