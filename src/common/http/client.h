/*
 * client.h
 *		Sending requests: several at a time, interruptibly, and with back-off.
 */
#ifndef RECLAIM_COMMON_HTTP_CLIENT_H
#define RECLAIM_COMMON_HTTP_CLIENT_H

#include "common/http/transfer.h"

#define HTTP_MAX_IN_FLIGHT 32

typedef struct HttpBatch
{
	HttpRequest **requests; /* the client reorders these */
	int count;
	int in_flight;
	int timeout_ms;	   /* for which a request may make no progress */
	int64 deadline_ms; /* by http_clock_ms(), for them all; 0: none */

	/* Optional.  Called once, if possible while the service is at work. */
	void (*meanwhile)(void *arg);
	void *arg;
} HttpBatch;

/*
 * Send each request, again while the service is busy.  None is started after
 * one has failed.  Trouble with the service is left in the replies, and not
 * raised.
 */
extern void http_send(const HttpBatch *batch);

#endif
