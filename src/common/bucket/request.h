/*
 * request.h
 *		A request to an S3 service, and what came of it.
 */
#ifndef RECLAIM_STORES_S3_REQUEST_H
#define RECLAIM_STORES_S3_REQUEST_H

#include "runtime/step.h"
#include "stores/s3/credentials.h"
#include "stores/s3/s3.h"
#include "stores/s3/xml.h"

typedef enum S3Result
{
	S3_UNSENT, /* because an earlier request failed */
	S3_SUCCEEDED,
	S3_REFUSED, /* the service works, and says no to this request */
	S3_BUSY,	/* it may well work in a moment */
	S3_FAILED,
} S3Result;

typedef struct S3Reply
{
	S3Result result;
	long status;
	char *body; /* ends with a zero, which "length" leaves out */
	int length;
	const XmlElement *document;

	/* From the headers */
	int64 object_bytes; /* -1: not given */
	int64 retry_after_s;
	bool is_delete_marker;
	char region[64];

	/* Unless it succeeded.  "reason" is fit to show; "code" may be NULL. */
	const char *code;
	const char *reason;
} S3Reply;

typedef struct S3Request
{
	const char *method;
	const char *key;		  /* with the prefix; NULL: the bucket */
	const char *query;		  /* encoded, and sorted by name; may be NULL */
	const char *body;		  /* may be NULL */
	const char *root_element; /* of a good reply; NULL: that is not XML */
	int keys;				  /* how many the reply may tell of */

	int attempts;
	S3Credentials credentials; /* of the last attempt */
	S3Reply reply;
} S3Request;

/*
 * s3_send.c.  Send the requests, some at a time, each again while the service
 * is busy.  None is started after one has failed.  Trouble with the service is
 * left in the replies, and not raised.  "meanwhile", unless NULL, is called
 * once, if possible while the service is at work.
 */
extern void s3_send_all(const S3Root *root, const List *requests,
						int in_flight, StepFunction meanwhile, void *arg);
extern const S3Reply *s3_send(const S3Root *root, S3Request *request);

/* s3_http.c */
extern char *s3_url_encode(const char *text, bool keep_slashes);

/* s3_reply.c */
extern void s3_reply_read(S3Request *request);
extern void s3_reply_reject(S3Request *request, const char *problem);
extern bool s3_reply_is(const S3Reply *reply, const char *code);

/*
 * Text from the service, or an <Error>'s, made short, printable and
 * secret-free
 */
extern char *s3_fit_to_show(const S3Request *request, const char *text);
extern char *s3_error_text(const S3Request *request, const XmlElement *error);

/* Raise "could not ACTION ..." unless the request succeeded. */
extern void s3_check(const S3Root *root, const S3Request *request,
					 const char *action);

#endif
