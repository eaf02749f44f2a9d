/*
 * request.h
 *		A request to a bucket's service, and what its reply means.
 */
#ifndef RECLAIM_COMMON_BUCKET_REQUEST_H
#define RECLAIM_COMMON_BUCKET_REQUEST_H

#include "common/bucket/bucket.h"
#include "common/bucket/credentials.h"
#include "common/http/client.h"
#include "common/http/xml.h"

typedef struct BucketRequest
{
	HttpRequest http; /* must be first */
	Bucket *bucket;
	const char *key; /* with the prefix; NULL: the bucket */

	/* The caller may set these before sending. */
	const char *query;		  /* encoded, and sorted by name */
	const char *root_element; /* of a good reply; NULL: that is not XML */
	int keys;				  /* how many the reply may tell of */
	const char *content_type; /* of the body */

	/*
	 * Optional.  One sets the body of each attempt, once its credentials are
	 * known.  The other reads a reply that succeeded, and may overrule that.
	 */
	void (*write_body)(struct BucketRequest *request);
	void (*read_body)(struct BucketRequest *request);
	void *arg;

	/* Of the last attempt */
	Credentials credentials;
	XmlElement *document; /* the root element, or an <Error> */
	const char *code;	  /* of the error; may be NULL */
} BucketRequest;

extern BucketRequest *bucket_request(Bucket *bucket, const char *method,
									 const char *key);
extern const HttpReply *bucket_send(BucketRequest *request);

/* For sending these together.  The caller may add a "meanwhile". */
extern HttpBatch bucket_batch(const Bucket *bucket, int capacity,
							  int in_flight);

extern char *bucket_request_url(const BucketRequest *request);

/* Set the result and the reason, given the reply's status, headers and body. */
extern void bucket_judge_reply(BucketRequest *request);

/* Did the service answer with this error code? */
extern bool bucket_error_is(const BucketRequest *request, const char *code);

/* "Code: Message" of an <Error>, fit to show */
extern char *bucket_error_text(const BucketRequest *request,
							   const XmlElement *error);

/* Raise "could not ACTION ..." unless the request succeeded. */
extern void bucket_check(const BucketRequest *request, const char *action);

#endif
