/*
 * request.c
 *		A request to a bucket's service, and what its reply means.
 */
#include "common/portable.h"

#include "common/bucket/request.h"
#include "common/http/url.h"

/* A key has up to 1 kB, and escaping can make it six times as long. */
#define REPLY_BYTES (64 * 1024)
#define REPLY_BYTES_PER_KEY (8 * 1024)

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
		elog(ERROR, "a key has \".\" or \"..\" as a part");
	return url_encode(key, true);
}

/* libcurl signs the URL as it is given, so this is the canonical form. */
static void
prepare_attempt(HttpRequest *http)
{
	BucketRequest *request = (BucketRequest *) http;

	request->document = NULL;
	request->code = NULL;
	http->max_reply_bytes =
		REPLY_BYTES + (size_t) request->keys * REPLY_BYTES_PER_KEY;
	http->url = psprintf("%s%s%s%s", request->bucket->url,
						 request->key ? key_as_path(request->key) : "",
						 request->query ? "?" : "",
						 request->query ? request->query : "");
	request->bucket->protocol->sign(request);
}

char *
bucket_error_text(const BucketRequest *request, const XmlElement *error)
{
	const char *code = xml_text(error, "Code");
	const char *message = xml_text(error, "Message");

	if (code == NULL)
		code = "an error without a code";
	return credentials_hide(&request->credentials,
							message && message[0] ?
								psprintf("%s: %s", code, message) :
								code);
}

bool
bucket_error_is(const BucketRequest *request, const char *code)
{
	return request->code && strcmp(request->code, code) == 0;
}

/* "error" is NULL if the reply has no <Error>, as a proxy's has not. */
static void
read_error(BucketRequest *request, XmlElement *error)
{
	HttpReply *reply = &request->http.reply;
	long status = reply->status;

	request->document = error;
	request->code = error ? xml_text(error, "Code") : NULL;
	reply->reason = psprintf("the service answered HTTP %ld%s%s", status,
							 error ? ", " : "",
							 error ? bucket_error_text(request, error) : "");
	if (status == 408 || status == 429 || (status >= 500 && status != 501) ||
		bucket_error_is(request, "SlowDown") ||
		bucket_error_is(request, "InternalError") ||
		bucket_error_is(request, "RequestTimeout"))
		reply->result = HTTP_BUSY;
	else
		reply->result =
			status >= 400 && status < 500 ? HTTP_REFUSED : HTTP_FAILED;
}

/* A service that fails after sending "200 OK" puts the error in the body. */
static void
judge_reply(HttpRequest *http)
{
	BucketRequest *request = (BucketRequest *) http;
	HttpReply *reply = &http->reply;
	bool is_get = strcmp(http->method, "GET") == 0;
	bool is_ok = reply->status == 200 || (reply->status == 204 && !is_get);
	const char *problem;
	XmlElement *document;

	reply->result = HTTP_SUCCEEDED;
	if (is_ok && request->root_element == NULL &&
		(is_get || reply->body.length == 0))
		return;

	document = xml_read(reply->body.data, reply->body.length, &problem);
	if (document && xml_is(document, "Error"))
		read_error(request, document);
	else if (!is_ok)
		read_error(request, NULL);
	else if (document == NULL)
		http_reject(http, problem);
	else if (request->root_element && xml_is(document, request->root_element))
		request->document = document;
	else
		http_reject(http, "it does not answer the request");
}

BucketRequest *
bucket_request(Bucket *bucket, const char *method, const char *key)
{
	BucketRequest *request = palloc(sizeof(BucketRequest));

	*request = (BucketRequest){{method, .prepare = prepare_attempt,
								.judge = judge_reply},
							   bucket,
							   key};
	return request;
}

const HttpReply *
bucket_send(BucketRequest *request)
{
	HttpRequest *http = &request->http;

	http_send(&(HttpBatch){&http, 1, 1, request->bucket->timeout_ms});
	return &request->http.reply;
}

void
bucket_check(const BucketRequest *request, const char *action)
{
	const HttpRequest *http = &request->http;
	const char *reason = http->reply.reason;
	int sqlstate;
	const char *hint;

	if (http->reply.result == HTTP_SUCCEEDED)
		return;

	/* With no reply the reason is libcurl's, which may quote the service. */
	if (http->reply.status == 0)
		reason = credentials_hide(&request->credentials, reason);
	hint = request->bucket->protocol->advice(request, &sqlstate);
	ereport(ERROR, errcode(sqlstate),
			errmsg("could not %s \"%s\": %s", action,
				   request->bucket->location, reason),
			http->attempts > 1 ?
				errdetail("It was tried %d times.", http->attempts) :
				0,
			errhint("%s", hint));
}
