/*
 * send.c
 *		Sending requests: several at a time, interruptibly, and with back-off.
 *
 * When the service is busy, all requests pause and then go one at a time, with
 * one more for each that succeeds.  A longer outage is left to the purge's own
 * back-off, so that other stores get their turn.
 */
#include "postgres.h"

#include <pthread.h>
#include <signal.h>

#include "common/pg_prng.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "base/server_settings.h"
#include "runtime/step.h"
#include "stores/s3/http.h"

#define MAX_ATTEMPTS 5
#define FIRST_PAUSE_MS 50

/* Earlier versions leave the body's hash out of the signature. */
#define OLDEST_CURL 0x075800

typedef struct Sending
{
	const S3Root *root;
	List *waiting; /* the next to go is the last */
	S3Transfer *transfers;
	int ntransfers;
	int active;
	int allowed;
	TimestampTz paused_until;
	bool has_failed;
} Sending;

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
	const curl_version_info_data *library = curl_version_info(CURLVERSION_NOW);

	if (library->version_num < OLDEST_CURL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("an s3 store needs libcurl 7.88 or later"),
				errdetail("The server has libcurl %s.", library->version));
	if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
		multi = curl_multi_init();
	if (multi == NULL)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not initialize libcurl"));
	check_multi(curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS,
								  (long) S3_MAX_IN_FLIGHT));
}

static bool
has_more_to_start(const Sending *sending)
{
	return sending->waiting != NIL && !sending->has_failed;
}

static void
start_transfers(Sending *sending)
{
	S3Transfer *transfer = sending->transfers;

	while (has_more_to_start(sending) && sending->active < sending->allowed &&
		   GetCurrentTimestamp() >= sending->paused_until)
	{
		while (transfer->request)
			transfer++;
		s3_transfer_open(transfer, sending->root, llast(sending->waiting));
		sending->waiting = list_delete_last(sending->waiting);
		sending->active++;
		check_multi(curl_multi_add_handle(multi, transfer->curl));
	}
}

/* Returns false if the request has had its chances. */
static bool
back_off(Sending *sending, S3Request *request)
{
	int64 pause_ms = (int64) FIRST_PAUSE_MS << (request->attempts - 1);

	if (request->attempts == MAX_ATTEMPTS ||
		request->reply.retry_after_s > reclaim_io_timeout_ms / 1000)
		return false;
	pause_ms +=
		(int64) pg_prng_uint64_range(&pg_global_prng_state, 0, pause_ms);
	if (request->reply.retry_after_s > 0)
		pause_ms = Max(pause_ms, request->reply.retry_after_s * 1000);

	sending->paused_until =
		Max(sending->paused_until,
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), pause_ms));
	sending->allowed = 1;
	sending->waiting = lappend(sending->waiting, request);
	return true;
}

static void
close_transfer(S3Transfer *transfer)
{
	if (transfer->curl)
		curl_multi_remove_handle(multi, transfer->curl);
	s3_transfer_close(transfer);
}

static void
end_transfer(Sending *sending, S3Transfer *transfer)
{
	S3Request *request = transfer->request;
	S3Result result = request->reply.result;

	close_transfer(transfer);
	sending->active--;
	if (result == S3_SUCCEEDED || result == S3_REFUSED)
		sending->allowed = Min(sending->allowed + 1, sending->ntransfers);
	else if (result == S3_FAILED || !back_off(sending, request))
		sending->has_failed = true;
}

/* libcurl starts threads to look up names; signals must stay with this one. */
static void
move_data(void)
{
	sigset_t all;
	sigset_t before;
	int running;
	CURLMcode result;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	result = curl_multi_perform(multi, &running);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	check_multi(result);
}

/* These may belong to an outer s3_send_all(), whose "meanwhile" called us. */
static void
note_finished(void)
{
	const CURLMsg *message;
	int left;

	while ((message = curl_multi_info_read(multi, &left)) != NULL)
	{
		char *address;
		S3Transfer *transfer;

		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &address);
		transfer = (S3Transfer *) address;
		transfer->is_finished = true;
		transfer->result = message->data.result;
	}
}

/* Returns whether any transfer has ended. */
static bool
collect_replies(Sending *sending)
{
	int active = sending->active;

	note_finished();
	for (int i = 0; i < sending->ntransfers; i++)
	{
		S3Transfer *transfer = &sending->transfers[i];

		if (transfer->is_finished)
			s3_transfer_conclude(transfer);
		else if (transfer->request == NULL || !s3_transfer_expire(transfer))
			continue;
		end_transfer(sending, transfer);
	}
	return sending->active < active;
}

/* Would the requests under way lose nothing if we left them for a moment? */
static bool
all_are_sent(const Sending *sending)
{
	for (int i = 0; i < sending->ntransfers; i++)
		if (sending->transfers[i].request &&
			!s3_transfer_is_sent(&sending->transfers[i]))
			return false;
	return true;
}

static void
wait_for_service(const Sending *sending)
{
	long pause_ms = TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
													sending->paused_until);
	CURLMcode result;

	if (sending->active == 0)
	{
		wait_sleep(Min(pause_ms, WAIT_POLL_MS), WAIT_FOR_STORE);
		return;
	}
	pgstat_report_wait_start(wait_event_for(WAIT_FOR_STORE));
	result = curl_multi_poll(multi, NULL, 0, WAIT_POLL_MS, NULL);
	pgstat_report_wait_end();
	check_multi(result);

	/* This looks for interrupts, and for the postmaster's death. */
	wait_sleep(0, WAIT_FOR_STORE);
}

static void
run(Sending *sending, StepFunction meanwhile, void *arg)
{
	while (sending->active > 0 || has_more_to_start(sending))
	{
		wait_check_interrupts();
		start_transfers(sending);
		move_data();
		if (collect_replies(sending))
			continue;
		if (meanwhile && all_are_sent(sending))
		{
			meanwhile(arg);
			meanwhile = NULL;
		}
		else
			wait_for_service(sending);
	}
	if (meanwhile)
		meanwhile(arg);
}

void
s3_send_all(const S3Root *root, const List *requests, int in_flight,
			StepFunction meanwhile, void *arg)
{
	S3Transfer *transfers = palloc0(sizeof(S3Transfer) * in_flight);
	Sending sending = {root, NIL, transfers, in_flight, .allowed = in_flight};

	if (multi == NULL)
		start_libcurl();
	for (int i = list_length(requests) - 1; i >= 0; i--)
		sending.waiting = lappend(sending.waiting, list_nth(requests, i));

	PG_TRY();
	{
		run(&sending, meanwhile, arg);
	}
	PG_FINALLY();
	{
		for (int i = 0; i < in_flight; i++)
			close_transfer(&transfers[i]);
	}
	PG_END_TRY();
}

const S3Reply *
s3_send(const S3Root *root, S3Request *request)
{
	s3_send_all(root, list_make1(request), 1, NULL, NULL);
	return &request->reply;
}
