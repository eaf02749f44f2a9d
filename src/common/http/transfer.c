/*
 * transfer.c
 *		An HTTP request, and one attempt at it as a transfer of libcurl's.
 *
 * By default libcurl verifies TLS and follows no redirection.  Its callbacks
 * must never raise an error.
 */
#include "common/portable.h"

#include <time.h>

#include "common/http/transfer.h"

#define MAX_HEADER_BYTES (256 * 1024)

/* A reply that trickles in gets this many times the timeout. */
#define MAX_TIMEOUTS 8

#ifdef FRONTEND
#define TIMEOUT_NAME "the timeout"
#else
#define TIMEOUT_NAME "pg_reclaim.io_timeout"
#endif

int64
http_clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void
http_check_option(CURLcode result, const char *name)
{
	if (result != CURLE_OK)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not set libcurl's option %s: %s", name,
					   curl_easy_strerror(result)));
}

static void *
check_allocated(void *memory)
{
	if (memory == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("out of memory"));
	return memory;
}

void
http_add_header(HttpRequest *request, const char *name, const char *value)
{
	char *line = psprintf("%s: %s", name, value);

	request->headers =
		check_allocated(curl_slist_append(request->headers, line));
	pfree(line);
}

char *
http_header(const char *lines, const char *name)
{
	size_t length = strlen(name);

	for (; *lines; lines += strcspn(lines, "\n"), lines += *lines == '\n')
		if (pg_strncasecmp(lines, name, length) == 0 && lines[length] == ':')
		{
			const char *value = lines + length + 1;

			value += strspn(value, " \t");
			return pnstrdup(value, strcspn(value, "\r\n"));
		}
	return NULL;
}

void
http_reject(HttpRequest *request, const char *problem)
{
	request->reply.result = HTTP_FAILED;
	request->reply.reason = psprintf("the reply is malformed: %s", problem);
}

/*
 * libcurl's callback: append to an HttpBuffer.  Returning 0 ends the transfer.
 * The current memory context may be that of another, shorter-lived batch.
 */
static size_t
receive(char *data, size_t unit, size_t length, void *arg)
{
	HttpBuffer *buffer = arg;
	size_t total = buffer->length + length;

	if (total > buffer->limit)
		return 0;
	if (total >= buffer->capacity)
	{
		char *larger = palloc_beside(buffer->data, 2 * total + 1);

		if (larger == NULL)
			return 0;
		memcpy(larger, buffer->data, buffer->length);
		pfree(buffer->data);
		buffer->data = larger;
		buffer->capacity = 2 * total + 1;
	}
	memcpy(buffer->data + buffer->length, data, length);
	buffer->length = total;
	buffer->data[total] = '\0';
	return length;
}

void
transfer_open(HttpRequest *request)
{
	HttpReply *reply = &request->reply;

	Assert(request->curl == NULL);
	request->attempts++;
	request->curl = check_allocated(curl_easy_init());
	request->prepare(request);
	request->started_ms = request->progressed_ms = http_clock_ms();
	*reply =
		(HttpReply){.headers = {pstrdup(""), .limit = MAX_HEADER_BYTES},
					.body = {pstrdup(""), .limit = request->max_reply_bytes}};

	http_set_option(request, CURLOPT_URL, request->url);
	http_set_option(request, CURLOPT_CUSTOMREQUEST, request->method);
	http_set_option(request, CURLOPT_NOBODY,
					(long) (strcmp(request->method, "HEAD") == 0));
	if (request->body)
		http_set_option(request, CURLOPT_POSTFIELDS, request->body);
	http_set_option(request, CURLOPT_HTTPHEADER, request->headers);
	http_set_option(request, CURLOPT_USERAGENT,
					"pg_reclaim/" PG_RECLAIM_VERSION);
	http_set_option(request, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or a cancellation would wait for a name server that does not answer. */
	http_set_option(request, CURLOPT_QUICK_EXIT, 1L);
#endif
	http_set_option(request, CURLOPT_WRITEFUNCTION, receive);
	http_set_option(request, CURLOPT_WRITEDATA, &reply->body);
	http_set_option(request, CURLOPT_HEADERDATA, &reply->headers);
	http_set_option(request, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	http_set_option(request, CURLOPT_PRIVATE, request);
	http_set_option(request, CURLOPT_ERRORBUFFER, request->error);
}

void
transfer_close(HttpRequest *request)
{
	curl_easy_cleanup(request->curl);
	curl_slist_free_all(request->headers);
	request->curl = NULL;
	request->headers = NULL;
	request->is_finished = false;
}

static bool
connection_broke(CURLcode result)
{
	return result == CURLE_GOT_NOTHING || result == CURLE_PARTIAL_FILE ||
		   result == CURLE_SEND_ERROR || result == CURLE_RECV_ERROR ||
		   result == CURLE_HTTP2 || result == CURLE_HTTP2_STREAM;
}

/* Fill in the reply, now that libcurl has finished. */
static void
read_result(HttpRequest *request)
{
	CURLcode result = request->curl_result;
	HttpReply *reply = &request->reply;
	curl_off_t retry_after = 0;

	if (result == CURLE_WRITE_ERROR)
		http_reject(request, "it is too large");
	else if (result != CURLE_OK)
	{
		reply->result = connection_broke(result) ? HTTP_BUSY : HTTP_FAILED;
		reply->reason =
			request->error[0] ? request->error : curl_easy_strerror(result);
	}
	else
	{
		curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE,
						  &reply->status);
		curl_easy_getinfo(request->curl, CURLINFO_RETRY_AFTER, &retry_after);
		reply->retry_after_s = retry_after;
		request->judge(request);
	}
}

static curl_off_t
bytes_sent(const HttpRequest *request)
{
	curl_off_t sent = 0;

	curl_easy_getinfo(request->curl, CURLINFO_SIZE_UPLOAD_T, &sent);
	return sent;
}

bool
transfer_is_sent(const HttpRequest *request)
{
	return request->body &&
		   bytes_sent(request) >= (curl_off_t) strlen(request->body);
}

bool
transfer_has_ended(HttpRequest *request, int timeout_ms, int64 deadline_ms)
{
	HttpReply *reply = &request->reply;
	int64 now = http_clock_ms();
	curl_off_t moved = bytes_sent(request) + (curl_off_t) reply->body.length;

	if (request->is_finished)
	{
		read_result(request);
		return true;
	}
	if (moved != request->bytes_moved)
		request->progressed_ms = now;
	request->bytes_moved = moved;

	if (now - request->progressed_ms >= timeout_ms)
		reply->reason = "the service was silent for longer than " TIMEOUT_NAME;
	else if (now - request->started_ms >= (int64) MAX_TIMEOUTS * timeout_ms)
		reply->reason = psprintf("the reply took over %d times " TIMEOUT_NAME,
								 MAX_TIMEOUTS);
	else if (deadline_ms && now >= deadline_ms)
		reply->reason = "the service did not answer in time";
	else
		return false;
	reply->result = HTTP_FAILED;
	return true;
}
