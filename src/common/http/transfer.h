/*
 * transfer.h
 *		An HTTP request, and one attempt at it as a transfer of libcurl's.
 */
#ifndef RECLAIM_COMMON_HTTP_TRANSFER_H
#define RECLAIM_COMMON_HTTP_TRANSFER_H

#include <curl/curl.h>

typedef enum HttpResult
{
	HTTP_UNSENT, /* because an earlier request failed */
	HTTP_SUCCEEDED,
	HTTP_REFUSED, /* the service works, and says no to this request */
	HTTP_BUSY,	  /* worth trying again */
	HTTP_FAILED,
} HttpResult;

typedef struct HttpBuffer
{
	char *data; /* ends with a zero, which "length" leaves out */
	size_t length;
	size_t capacity;
	size_t limit;
} HttpBuffer;

typedef struct HttpReply
{
	HttpResult result;
	const char *reason; /* unless it succeeded */
	long status;		/* 0: there was no whole reply */
	HttpBuffer headers;
	HttpBuffer body;
	int64 retry_after_s;
} HttpReply;

/* It must not move while it is being sent. */
typedef struct HttpRequest
{
	const char *method;
	const char *url;
	const char *body; /* may be NULL */
	size_t max_reply_bytes;

	/* Called before each attempt: may change the above, and add headers. */
	void (*prepare)(struct HttpRequest *request);

	/* Called for each whole reply: sets its result and reason. */
	void (*judge)(struct HttpRequest *request);

	int attempts;
	HttpReply reply; /* to the last attempt */

	/* While an attempt is under way */
	CURL *curl;
	struct curl_slist *headers;
	char error[CURL_ERROR_SIZE];
	int64 started_ms;
	int64 progressed_ms;
	curl_off_t bytes_moved;
	bool is_finished;
	CURLcode curl_result;
} HttpRequest;

/* For "prepare" */
#define http_set_option(request, option, value) \
	http_check_option(curl_easy_setopt((request)->curl, option, value), \
					  #option)
extern void http_check_option(CURLcode result, const char *name);
extern void http_add_header(HttpRequest *request, const char *name,
							const char *value);

/* The value of a header among these lines, or NULL */
extern char *http_header(const char *lines, const char *name);

/* Fail the request, because its reply makes no sense. */
extern void http_reject(HttpRequest *request, const char *problem);

/* Milliseconds on a clock that is never set */
extern int64 http_clock_ms(void);

/* Even if opening raises an error, the transfer must be closed. */
extern void transfer_open(HttpRequest *request);
extern void transfer_close(HttpRequest *request);

/* Has the whole body gone out? */
extern bool transfer_is_sent(const HttpRequest *request);

/* If it has finished or timed out, fill in the reply and return true. */
extern bool transfer_has_ended(HttpRequest *request, int timeout_ms,
							   int64 deadline_ms);

#endif
