/*
 * bucket.h
 *		A prefix of a bucket, and the protocol of its service.
 */
#ifndef RECLAIM_COMMON_BUCKET_BUCKET_H
#define RECLAIM_COMMON_BUCKET_BUCKET_H

/* In a page of a listing */
#define BUCKET_PAGE_KEYS 1000

/* Those of a store.  Any may be NULL. */
typedef struct BucketOptions
{
	const char *endpoint;
	const char *region;
	const char *profile;
	const char *addressing;
} BucketOptions;

typedef struct Bucket
{
	const struct BucketProtocol *protocol;
	const char *location; /* "s3://name/prefix/" */
	const char *name;
	const char *prefix; /* empty, or ends with a slash */
	BucketOptions options;
	int timeout_ms; /* for which a request may make no progress */

	/* Set by the protocol's "locate" */
	const char *endpoint;
	const char *url; /* of the bucket; ends with a slash */
} Bucket;

struct BucketRequest;
struct BucketListing;
struct BucketPage;

typedef struct BucketProtocol
{
	const char *name;		  /* of the kind of store, and the URL scheme */
	const char *missing_code; /* the error for a key that is not there */

	/* Work out the bucket's address from its options. */
	void (*locate)(Bucket *bucket);

	/* Add the headers and the signature for one attempt. */
	void (*sign)(struct BucketRequest *request);

	/* The hint and SQLSTATE for a request that did not succeed */
	const char *(*advice)(const struct BucketRequest *request, int *sqlstate);

	/* Ask for the next page, and read it.  Returns what is wrong, or NULL. */
	void (*ask_for_page)(const struct BucketListing *listing,
						 struct BucketRequest *request);
	const char *(*read_page)(const struct BucketRequest *request,
							 struct BucketPage *page);
} BucketProtocol;

/* Check a location, and split it.  The caller goes on to "locate" it. */
extern Bucket *bucket_parse(const BucketProtocol *protocol,
							const char *location);

/* Refuse the location if its prefix, as a key, has a problem. */
extern void bucket_check_prefix(const BucketProtocol *protocol,
								const char *problem);

/* Why a service might take this key for another, or NULL */
extern const char *bucket_key_problem(const char *key);

#endif
