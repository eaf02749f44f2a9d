/*
 * client.c
 *		Sending requests: several at a time, interruptibly, and with back-off.
 *
 * When the service is busy, all requests pause and then go one at a time, with
 * one more for each that succeeds.  A longer outage is left to the purge's own
 * back-off, so that other stores get their turn.
 */
#include "common/portable.h"

#include <pthread.h>
#include <signal.h>

#include "common/pg_prng.h"

#include "common/http/client.h"

#define MAX_ATTEMPTS 5
#define FIRST_PAUSE_MS 50

typedef struct HttpSending
{
	HttpBatch batch;
	int next; /* the batch's requests from here on are waiting */
	HttpRequest *active[HTTP_MAX_IN_FLIGHT];
	int nactive;
	int allowed; /* in flight at present */
	int64 paused_until_ms;
	bool has_failed;
} HttpSending;

/* It lasts as long as the process, and so keeps its connections open. */
static CURLM *multi = NULL;

static void
check_multi(CURLMcode result)
{
	if (result != CURLM_OK)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("libcurl failed: %s", curl_multi_strerror(result)));
}

static void
start_libcurl(void)
{
	if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
		multi = curl_multi_init();
	if (multi == NULL)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not initialize libcurl"));
	check_multi(curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS,
								  (long) HTTP_MAX_IN_FLIGHT));
}

static bool
has_more_to_start(const HttpSending *sending)
{
	return sending->next < sending->batch.count && !sending->has_failed;
}

static void
start_transfers(HttpSending *sending)
{
	while (has_more_to_start(sending) && sending->nactive < sending->allowed &&
		   http_clock_ms() >= sending->paused_until_ms)
	{
		HttpRequest *request = sending->batch.requests[sending->next++];

		sending->active[sending->nactive++] = request;
		transfer_open(request);
		check_multi(curl_multi_add_handle(multi, request->curl));
	}
}

/* Pause, and make this request the next.  False if it is not to be retried. */
static bool
back_off(HttpSending *sending, HttpRequest *request)
{
	int64 pause_ms = (int64) FIRST_PAUSE_MS << (request->attempts - 1);
	int64 retry_after_s = Max(request->reply.retry_after_s, 0);

	if (request->attempts == MAX_ATTEMPTS ||
		retry_after_s > sending->batch.timeout_ms / 1000)
		return false;
	pause_ms +=
		(int64) pg_prng_uint64_range(&pg_global_prng_state, 0, pause_ms);
	pause_ms = Max(pause_ms, retry_after_s * 1000) + http_clock_ms();
	if (sending->batch.deadline_ms && pause_ms >= sending->batch.deadline_ms)
		return false;
	sending->paused_until_ms = Max(sending->paused_until_ms, pause_ms);
	sending->allowed = 1;
	sending->batch.requests[--sending->next] = request;
	return true;
}

static void
close_active(HttpSending *sending, int index)
{
	HttpRequest *request = sending->active[index];

	if (request->curl)
		curl_multi_remove_handle(multi, request->curl);
	transfer_close(request);
	sending->active[index] = sending->active[--sending->nactive];
}

/*
 * Let libcurl send and receive, and flag the requests that it has finished.
 * These may belong to an outer http_send(), whose "meanwhile" called us.
 */
static void
move_data(void)
{
	sigset_t all;
	sigset_t before;
	int ignored;
	CURLMcode result;
	const CURLMsg *message;

	/* libcurl starts threads to look up names, which must get no signals. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	result = curl_multi_perform(multi, &ignored);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	check_multi(result);

	while ((message = curl_multi_info_read(multi, &ignored)) != NULL)
	{
		char *request;

		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &request);
		((HttpRequest *) request)->is_finished = true;
		((HttpRequest *) request)->curl_result = message->data.result;
	}
}

/* Close the transfers that have ended, and return whether there were any. */
static bool
collect_replies(HttpSending *sending)
{
	int before = sending->nactive;

	for (int i = before - 1; i >= 0; i--)
	{
		HttpRequest *request = sending->active[i];
		HttpResult result;

		if (!transfer_has_ended(request, sending->batch.timeout_ms,
								sending->batch.deadline_ms))
			continue;
		close_active(sending, i);
		result = request->reply.result;
		if (result == HTTP_SUCCEEDED || result == HTTP_REFUSED)
			sending->allowed =
				Min(sending->allowed + 1, sending->batch.in_flight);
		else if (result == HTTP_FAILED || !back_off(sending, request))
			sending->has_failed = true;
	}
	return sending->nactive < before;
}

/* Are all requests under way only waiting for their replies? */
static bool
all_are_sent(const HttpSending *sending)
{
	for (int i = 0; i < sending->nactive; i++)
		if (!transfer_is_sent(sending->active[i]))
			return false;
	return true;
}

/* Wait for data, or for the end of a pause, or for the deadline. */
static void
wait_for_service(const HttpSending *sending)
{
	int64 ms = sending->nactive > 0 ?
				   IO_WAIT_MS :
				   Max(sending->paused_until_ms - http_clock_ms(), 0);
	CURLMcode result;

	if (sending->batch.deadline_ms)
		ms = Min(ms, Max(sending->batch.deadline_ms - http_clock_ms(), 0));
	io_wait_begin();
	result = curl_multi_poll(multi, NULL, 0, (int) Min(ms, IO_WAIT_MS), NULL);
	io_wait_end();
	check_multi(result);
}

static void
run(HttpSending *sending)
{
	HttpBatch *batch = &sending->batch;

	while (sending->nactive > 0 || has_more_to_start(sending))
	{
		start_transfers(sending);
		move_data();
		if (collect_replies(sending))
			continue;
		if (batch->meanwhile && all_are_sent(sending))
		{
			batch->meanwhile(batch->arg);
			batch->meanwhile = NULL;
		}
		else
			wait_for_service(sending);
	}
	if (batch->meanwhile)
		batch->meanwhile(batch->arg);
}

void
http_send(const HttpBatch *batch)
{
	HttpSending *sending = palloc(sizeof(HttpSending));

	Assert(batch->in_flight >= 1 && batch->in_flight <= HTTP_MAX_IN_FLIGHT);
	*sending = (HttpSending){*batch, .allowed = batch->in_flight};
	if (multi == NULL)
		start_libcurl();
	PG_TRY();
	{
		run(sending);
	}
	PG_FINALLY();
	{
		while (sending->nactive > 0)
			close_active(sending, 0);
	}
	PG_END_TRY();
	pfree(sending);
}
