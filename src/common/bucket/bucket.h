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
	const char *account;
	const char *credentials_file; /* for Azure; never a store's own choice */
} BucketOptions;

typedef struct Bucket
{
	const struct BucketProtocol *protocol;
	const char *location; /* "s3://name/prefix/" */
	const char *name;
	const char *prefix; /* empty, or ends with a slash */
	BucketOptions options;
	int timeout_ms;	   /* for which a request may make no progress */
	int64 deadline_ms; /* by http_clock_ms(), for all requests; 0: none */

	/* Set by the protocol's "locate" */
	const char *endpoint;
	const char *url; /* of the bucket */
} Bucket;

struct BucketRequest;
struct BucketListing;
struct BucketPage;

typedef struct BucketProtocol
{
	const char *name;			/* of the kind of store, and the URL scheme */
	const char *bucket_noun;	/* what the service calls a bucket */
	const char *missing_code;	/* the error for a key that is not there */
	const char *code_header;	/* has the error's code; may be NULL */
	const char *version_header; /* in the reply to a PUT that made a version */

	/* Optional.  Why this service might take a key for another, or NULL. */
	const char *(*key_problem)(const char *key);

	/*
	 * For a new store: check the bucket's name, and fill in the options that
	 * are NULL from the environment and its files.
	 */
	void (*set_up)(Bucket *bucket);

	/* Work out the bucket's address from its options. */
	void (*locate)(Bucket *bucket);

	/* Add the headers and the signature for one attempt. */
	void (*sign)(struct BucketRequest *request);

	bool (*is_success)(const char *method, long status);

	/* The hint and SQLSTATE for a request whose failure is being raised */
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
extern const char *bucket_key_problem(const BucketProtocol *protocol,
									  const char *key);

/* The timeout, or less if the deadline is nearer */
extern int bucket_time_left_ms(const Bucket *bucket);

#endif
