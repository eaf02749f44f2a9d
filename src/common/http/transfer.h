/*
 * http.h
 *		One attempt at a request, as a transfer of libcurl's.
 */
#ifndef RECLAIM_STORES_S3_HTTP_H
#define RECLAIM_STORES_S3_HTTP_H

#include <curl/curl.h>

#include "stores/s3/request.h"

/* Zeroed, it is idle.  It must not move while it is in use. */
typedef struct S3Transfer
{
	S3Request *request;
	CURL *curl;
	struct curl_slist *headers;
	int capacity; /* of the reply's body */
	bool is_oversized;
	char error[CURL_ERROR_SIZE];
	TimestampTz started;
	TimestampTz last_progress;
	curl_off_t bytes_moved;
	bool is_finished;
	CURLcode result;
} S3Transfer;

/* Even if this raises an error, the transfer must be closed. */
extern void s3_transfer_open(S3Transfer *transfer, const S3Root *root,
							 S3Request *request);

/* Fill in the request's reply, now that libcurl has finished. */
extern void s3_transfer_conclude(S3Transfer *transfer);

/* Is it now up to the service? */
extern bool s3_transfer_is_sent(const S3Transfer *transfer);

/* If it has taken too long, fail the request and return true. */
extern bool s3_transfer_expire(S3Transfer *transfer);

extern void s3_transfer_close(S3Transfer *transfer);

#endif
