/*
 * http.c
 *		One attempt at a request, as a transfer of libcurl's.
 *
 * libcurl signs the URL as it is given, so the path and the query must be in
 * their canonical form already.  Its callbacks must never raise an error.
 */
#include "postgres.h"

#include "common/base64.h"
#include "common/cryptohash.h"
#include "common/md5.h"
#include "common/sha2.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "base/server_settings.h"
#include "model/store.h"
#include "stores/s3/http.h"

/* Escaping can make a key six times as long. */
#define REPLY_BYTES (64 * 1024)
#define REPLY_BYTES_PER_KEY (8 * MAX_KEY_BYTES)

/* A reply that trickles in gets this many times pg_reclaim.io_timeout. */
#define MAX_TIMEOUTS 8

#define set_option(transfer, option, value) \
	check_option(curl_easy_setopt((transfer)->curl, option, value), #option)

static void
check_option(CURLcode result, const char *name)
{
	if (result != CURLE_OK)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not set libcurl's option %s: %s", name,
					   curl_easy_strerror(result)));
}

static void
check_allocated(const void *memory)
{
	if (memory == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("out of memory"));
}

char *
s3_url_encode(const char *text, bool keep_slashes)
{
	StringInfoData encoded;

	initStringInfo(&encoded);
	for (; *text; text++)
	{
		unsigned char c = *text;

		if ((c < 0x80 && isalnum(c)) || strchr("-._~", c) ||
			(c == '/' && keep_slashes))
			appendStringInfoChar(&encoded, *text);
		else
			appendStringInfo(&encoded, "%%%02X", c);
	}
	return encoded.data;
}

/* Hashing needs a resource owner, and between steps a worker has none. */
static void
hash(pg_cryptohash_type type, const char *text, uint8 *digest, size_t size)
{
	static ResourceOwner ours = NULL;
	ResourceOwner callers = CurrentResourceOwner;

	if (ours == NULL)
		ours = ResourceOwnerCreate(NULL, "pg_reclaim hash");
	CurrentResourceOwner = ours;
	PG_TRY();
	{
		pg_cryptohash_ctx *state = pg_cryptohash_create(type);
		bool failed = pg_cryptohash_init(state) < 0 ||
					  pg_cryptohash_update(state, (const uint8 *) text,
										   strlen(text)) < 0 ||
					  pg_cryptohash_final(state, digest, size) < 0;
		const char *reason = failed ? pg_cryptohash_error(state) : NULL;

		pg_cryptohash_free(state);
		if (failed)
			elog(ERROR, "could not compute a request's checksum: %s", reason);
	}
	PG_FINALLY();
	{
		CurrentResourceOwner = callers;
	}
	PG_END_TRY();
}

static char *
sha256_in_hex(const char *text)
{
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	char *hex = palloc0(PG_SHA256_DIGEST_STRING_LENGTH);

	hash(PG_SHA256, text, digest, sizeof(digest));
	hex_encode((const char *) digest, sizeof(digest), hex);
	return hex;
}

static char *
md5_in_base64(const char *text)
{
	uint8 digest[MD5_DIGEST_LENGTH];
	int length = pg_b64_enc_len(sizeof(digest));
	char *base64 = palloc0(length + 1);

	hash(PG_MD5, text, digest, sizeof(digest));
	if (pg_b64_encode((const void *) digest, sizeof(digest), base64, length) <
		0)
		elog(ERROR, "could not encode a request's checksum");
	return base64;
}

static void
add_header(S3Transfer *transfer, const char *name, const char *value)
{
	struct curl_slist *headers =
		curl_slist_append(transfer->headers, psprintf("%s: %s", name, value));

	check_allocated(headers);
	transfer->headers = headers;
}

/*
 * libcurl resolves "." and ".." in a path, and newer ones refuse to sign with
 * that turned off.  Callers refuse such keys.  Should one get here all the
 * same, the request would be for another object.
 */
static char *
key_as_path(const char *key)
{
	const char *parts = psprintf("/%s/", key);

	if (strstr(parts, "/./") || strstr(parts, "/../"))
		elog(ERROR, "an S3 key has \".\" or \"..\" as a part");
	return s3_url_encode(key, true);
}

static void
set_content(S3Transfer *transfer, const S3Root *root)
{
	const S3Request *request = transfer->request;

	set_option(transfer, CURLOPT_URL,
			   psprintf("%s%s%s%s", root->url,
						request->key ? key_as_path(request->key) : "",
						request->query ? "?" : "",
						request->query ? request->query : ""));
	set_option(transfer, CURLOPT_CUSTOMREQUEST, request->method);
	set_option(transfer, CURLOPT_NOBODY,
			   (long) (strcmp(request->method, "HEAD") == 0));
	if (request->body == NULL)
		return;
	set_option(transfer, CURLOPT_POSTFIELDS, request->body);
	add_header(transfer, "Content-MD5", md5_in_base64(request->body));
	add_header(transfer, "Content-Type",
			   request->key ? "text/plain" : "application/xml");
}

static void
set_signature(S3Transfer *transfer, const S3Root *root)
{
	const S3Request *request = transfer->request;

	set_option(transfer, CURLOPT_AWS_SIGV4,
			   psprintf("aws:amz:%s:s3", root->region));
	set_option(transfer, CURLOPT_USERNAME, request->credentials.key_id);
	set_option(transfer, CURLOPT_PASSWORD, request->credentials.secret);
	add_header(transfer, "x-amz-content-sha256",
			   sha256_in_hex(request->body ? request->body : ""));
	if (request->credentials.token)
		add_header(transfer, "x-amz-security-token",
				   request->credentials.token);
}

/*
 * libcurl's defaults do the rest: it verifies TLS, and follows no redirection.
 */
static void
set_connection(S3Transfer *transfer)
{
	const char *authorities = s3_variable("AWS_CA_BUNDLE");

	if (authorities)
		set_option(transfer, CURLOPT_CAINFO, authorities);
	set_option(transfer, CURLOPT_USERAGENT, "pg_reclaim/" PG_RECLAIM_VERSION);
	set_option(transfer, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or a cancellation would wait for a name server that does not answer. */
	set_option(transfer, CURLOPT_QUICK_EXIT, 1L);
#endif
}

static size_t
receive_body(char *data, size_t unit, size_t length, void *arg)
{
	S3Transfer *transfer = arg;
	S3Reply *reply = &transfer->request->reply;
	size_t total = reply->length + length;

	transfer->is_oversized =
		total >
		REPLY_BYTES + (size_t) transfer->request->keys * REPLY_BYTES_PER_KEY;
	if (transfer->is_oversized)
		return 0;
	if (total >= (size_t) transfer->capacity)
	{
		char *larger = palloc_extended(2 * total + 1, MCXT_ALLOC_NO_OOM);

		if (larger == NULL)
			return 0;
		memcpy(larger, reply->body, reply->length);
		pfree(reply->body);
		reply->body = larger;
		transfer->capacity = (int) (2 * total + 1);
	}
	memcpy(reply->body + reply->length, data, length);
	reply->length = (int) total;
	reply->body[total] = '\0';
	return length;
}

static size_t
receive_header(char *data, size_t unit, size_t length, void *arg)
{
	S3Reply *reply = arg;
	char line[128] = {0};
	char *value;

	memcpy(line, data, Min(length, sizeof(line) - 1));
	value = strchr(line, ':');
	if (value == NULL)
		return length;
	*value++ = '\0';
	value += strspn(value, " \t");
	value[strcspn(value, " \t\r\n")] = '\0';

	if (pg_strcasecmp(line, "x-amz-delete-marker") == 0)
		reply->is_delete_marker = pg_strcasecmp(value, "true") == 0;
	else if (pg_strcasecmp(line, "x-amz-bucket-region") == 0 &&
			 strlen(value) < sizeof(reply->region))
		strlcpy(reply->region, value, sizeof(reply->region));
	return length;
}

void
s3_transfer_open(S3Transfer *transfer, const S3Root *root, S3Request *request)
{
	TimestampTz now = GetCurrentTimestamp();

	request->attempts++;
	request->credentials = s3_credentials(root->profile);
	request->reply = (S3Reply){.body = pstrdup("")};
	*transfer = (S3Transfer){request, curl_easy_init(), .started = now,
							 .last_progress = now};
	check_allocated(transfer->curl);

	set_content(transfer, root);
	set_signature(transfer, root);
	set_connection(transfer);
	set_option(transfer, CURLOPT_HTTPHEADER, transfer->headers);
	set_option(transfer, CURLOPT_WRITEFUNCTION, receive_body);
	set_option(transfer, CURLOPT_WRITEDATA, transfer);
	set_option(transfer, CURLOPT_HEADERFUNCTION, receive_header);
	set_option(transfer, CURLOPT_HEADERDATA, &request->reply);
	set_option(transfer, CURLOPT_PRIVATE, transfer);
	set_option(transfer, CURLOPT_ERRORBUFFER, transfer->error);
}

static bool
connection_broke(CURLcode result)
{
	return result == CURLE_GOT_NOTHING || result == CURLE_PARTIAL_FILE ||
		   result == CURLE_SEND_ERROR || result == CURLE_RECV_ERROR ||
		   result == CURLE_HTTP2 || result == CURLE_HTTP2_STREAM;
}

void
s3_transfer_conclude(S3Transfer *transfer)
{
	CURLcode result = transfer->result;
	S3Reply *reply = &transfer->request->reply;
	curl_off_t bytes = -1;
	curl_off_t retry_after = 0;

	if (transfer->is_oversized)
		s3_reply_reject(transfer->request, "it is too large");
	else if (result != CURLE_OK)
	{
		reply->result = connection_broke(result) ? S3_BUSY : S3_FAILED;
		reply->reason =
			s3_fit_to_show(transfer->request, transfer->error[0] ?
												  transfer->error :
												  curl_easy_strerror(result));
	}
	else
	{
		curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE,
						  &reply->status);
		curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T,
						  &bytes);
		curl_easy_getinfo(transfer->curl, CURLINFO_RETRY_AFTER, &retry_after);
		reply->object_bytes = bytes;
		reply->retry_after_s = retry_after;
		s3_reply_read(transfer->request);
	}
}

static curl_off_t
bytes_sent(const S3Transfer *transfer)
{
	curl_off_t sent = 0;

	curl_easy_getinfo(transfer->curl, CURLINFO_SIZE_UPLOAD_T, &sent);
	return sent;
}

bool
s3_transfer_is_sent(const S3Transfer *transfer)
{
	const char *body = transfer->request->body;

	return body && bytes_sent(transfer) >= (curl_off_t) strlen(body);
}

bool
s3_transfer_expire(S3Transfer *transfer)
{
	S3Reply *reply = &transfer->request->reply;
	TimestampTz now = GetCurrentTimestamp();
	curl_off_t sent = bytes_sent(transfer);

	if (sent + reply->length != transfer->bytes_moved)
		transfer->last_progress = now;
	transfer->bytes_moved = sent + reply->length;

	if (TimestampDifferenceExceeds(transfer->last_progress, now,
								   reclaim_io_timeout_ms))
		reply->reason =
			"the service was silent for longer than pg_reclaim.io_timeout";
	else if (TimestampDifferenceExceeds(transfer->started, now,
										MAX_TIMEOUTS * reclaim_io_timeout_ms))
		reply->reason = "the reply took over " CppAsString2(
			MAX_TIMEOUTS) " times pg_reclaim.io_timeout";
	else
		return false;
	reply->result = S3_FAILED;
	return true;
}

void
s3_transfer_close(S3Transfer *transfer)
{
	curl_easy_cleanup(transfer->curl);
	curl_slist_free_all(transfer->headers);
	*transfer = (S3Transfer){0};
}
