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
char *
bucket_request_url(const BucketRequest *request)
{
	return psprintf("%s%s%s%s%s", request->bucket->url,
					request->key ? "/" : "",
					request->key ? key_as_path(request->key) : "",
					request->query ? "?" : "",
					request->query ? request->query : "");
}

static void
prepare_attempt(HttpRequest *http)
{
	BucketRequest *request = (BucketRequest *) http;

	request->document = NULL;
	request->code = NULL;
	http->max_reply_bytes =
		REPLY_BYTES + (size_t) request->keys * REPLY_BYTES_PER_KEY;
	http->url = bucket_request_url(request);
	request->bucket->protocol->sign(request);
}

/* Azure's messages go on with lines of request ids. */
static const char *
first_line(const char *text)
{
	text = text ? text + strspn(text, " \r\n") : "";
	return pnstrdup(text, strcspn(text, "\r\n"));
}

char *
bucket_error_text(const BucketRequest *request, const XmlElement *error)
{
	const char *code = xml_text(error, "Code");
	const char *message = first_line(xml_text(error, "Message"));
	const char *detail =
		first_line(xml_text(error, "AuthenticationErrorDetail"));

	return credentials_hide(&request->credentials,
							psprintf("%s%s%s%s%s",
									 code ? code : "an error without a code",
									 message[0] ? ": " : "", message,
									 detail[0] ? " " : "", detail));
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
	const char *header = request->bucket->protocol->code_header;
	long status = reply->status;
	const char *text = NULL;

	request->document = error;
	if (error)
	{
		request->code = xml_text(error, "Code");
		text = bucket_error_text(request, error);
	}
	else if (header && (request->code =
							http_header(reply->headers.data, header)) != NULL)
		text = credentials_hide(&request->credentials, request->code);
	reply->reason = psprintf("the service answered HTTP %ld%s%s", status,
							 text ? ", " : "", text ? text : "");
	if (status == 408 || status == 429 || (status >= 500 && status != 501) ||
		bucket_error_is(request, "SlowDown") ||
		bucket_error_is(request, "InternalError") ||
		bucket_error_is(request, "RequestTimeout"))
		reply->result = HTTP_BUSY;
	else
		reply->result = (status >= 400 && status < 500) ||
								bucket_error_is(request, "NotImplemented") ?
							HTTP_REFUSED :
							HTTP_FAILED;
}

/* A service that fails after sending "200 OK" puts the error in the body. */
void
bucket_judge_reply(BucketRequest *request)
{
	HttpRequest *http = &request->http;
	HttpReply *reply = &http->reply;
	bool has_own_body = strcmp(http->method, "GET") == 0 || request->read_body;
	bool is_ok =
		request->bucket->protocol->is_success(http->method, reply->status);
	const char *problem;
	XmlElement *document;

	reply->result = HTTP_SUCCEEDED;
	if (is_ok && request->root_element == NULL &&
		(has_own_body || reply->body.length == 0))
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

static void
judge_reply(HttpRequest *http)
{
	BucketRequest *request = (BucketRequest *) http;

	bucket_judge_reply(request);
	if (http->reply.result == HTTP_SUCCEEDED && request->read_body)
		request->read_body(request);
}

HttpBatch
bucket_batch(const Bucket *bucket, int capacity, int in_flight)
{
	return (HttpBatch){palloc(sizeof(HttpRequest *) * capacity), 0, in_flight,
					   bucket->timeout_ms, bucket->deadline_ms};
}

BucketRequest *
bucket_request(Bucket *bucket, const char *method, const char *key)
{
	BucketRequest *request = palloc(sizeof(BucketRequest));

	*request = (BucketRequest){{method, .prepare = prepare_attempt,
								.judge = judge_reply},
							   bucket,
							   key,
							   .content_type = "text/plain"};
	return request;
}

const HttpReply *
bucket_send(BucketRequest *request)
{
	HttpRequest *http = &request->http;

	http_send(&(HttpBatch){&http, 1, 1, request->bucket->timeout_ms,
						   request->bucket->deadline_ms});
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
