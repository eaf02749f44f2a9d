/*
 * reply.c
 *		What an S3 service's reply means, and how to tell the user.
 */
#include "postgres.h"

#include "stores/s3/request.h"

#define MAX_SHOWN_BYTES 400

/* What the service wrote may quote our request, and may be any bytes at all. */
char *
s3_fit_to_show(const S3Request *request, const char *text)
{
	char *shown = s3_without_secrets(&request->credentials, text);

	if (strlen(shown) > MAX_SHOWN_BYTES)
		strlcpy(shown + MAX_SHOWN_BYTES - 3, "...", 4);
	for (char *c = shown; *c; c++)
		if ((unsigned char) *c < ' ' || (unsigned char) *c > '~')
			*c = '?';
	return shown;
}

char *
s3_error_text(const S3Request *request, const XmlElement *error)
{
	const char *code = xml_text(error, "Code");
	const char *message = xml_text(error, "Message");

	if (code == NULL)
		code = "an error without a code";
	return s3_fit_to_show(request, message && message[0] ?
									   psprintf("%s: %s", code, message) :
									   code);
}

bool
s3_reply_is(const S3Reply *reply, const char *code)
{
	return reply->code && strcmp(reply->code, code) == 0;
}

void
s3_reply_reject(S3Request *request, const char *problem)
{
	request->reply.result = S3_FAILED;
	request->reply.reason = psprintf("the reply is malformed: %s", problem);
}

static S3Result
kind_of_error(const S3Reply *reply)
{
	long status = reply->status;

	if (status == 408 || status == 429 || (status >= 500 && status != 501) ||
		s3_reply_is(reply, "SlowDown") ||
		s3_reply_is(reply, "InternalError") ||
		s3_reply_is(reply, "RequestTimeout"))
		return S3_BUSY;
	return status >= 400 && status < 500 ? S3_REFUSED : S3_FAILED;
}

/* "error" is NULL if the reply has no <Error>, as a proxy's has not. */
static void
read_error(S3Request *request, const XmlElement *error)
{
	S3Reply *reply = &request->reply;

	if (error)
	{
		const char *region = xml_text(error, "Region");

		reply->code = xml_text(error, "Code");
		reply->reason = psprintf("the service answered HTTP %ld, %s",
								 reply->status, s3_error_text(request, error));
		if (region && reply->region[0] == '\0')
			strlcpy(reply->region, s3_fit_to_show(request, region),
					sizeof(reply->region));
	}
	else
		reply->reason =
			psprintf("the service answered HTTP %ld", reply->status);
	reply->result = kind_of_error(reply);
}

/* A service that fails after it has sent "200 OK" puts the error in the body. */
void
s3_reply_read(S3Request *request)
{
	S3Reply *reply = &request->reply;
	bool is_get = strcmp(request->method, "GET") == 0;
	bool is_ok = reply->status == 200 || (reply->status == 204 && !is_get);
	const char *problem;
	const XmlElement *document;

	reply->result = S3_SUCCEEDED;
	if (is_ok && request->root_element == NULL &&
		(is_get || reply->length == 0))
		return;

	document = xml_read(reply->body, reply->length, &problem);
	if (document && xml_is(document, "Error"))
		read_error(request, document);
	else if (!is_ok)
		read_error(request, NULL);
	else if (document == NULL)
		s3_reply_reject(request, problem);
	else if (request->root_element && xml_is(document, request->root_element))
		reply->document = document;
	else
		s3_reply_reject(request, "it does not answer the request");
}

static const char *
advice(const S3Root *root, const S3Request *request, int *sqlstate)
{
	const S3Reply *reply = &request->reply;

	*sqlstate = ERRCODE_INVALID_PARAMETER_VALUE;
	if (s3_reply_is(reply, "NoSuchBucket"))
		return "Check the bucket's name, and the option \"endpoint\".";
	if (s3_reply_is(reply, "AuthorizationHeaderMalformed") ||
		(reply->status >= 300 && reply->status < 400))
		return reply->region[0] && strcmp(reply->region, root->region) != 0 ?
				   psprintf("Set the option \"region\" to \"%s\".",
							s3_fit_to_show(request, reply->region)) :
				   "Check the options \"region\" and \"endpoint\". Redirections are not followed.";

	*sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE;
	if (s3_reply_is(reply, "RequestTimeTooSkewed"))
		return "Check the server's clock.";
	if (reply->status == 401 || reply->status == 403 ||
		s3_reply_is(reply, "ExpiredToken") ||
		s3_reply_is(reply, "InvalidToken"))
		return "Check the server's credentials, and that they may list, read, write and delete there.";

	*sqlstate = ERRCODE_IO_ERROR;
	return psprintf("Check that %s is the right S3 service, and is working.",
					root->endpoint);
}

void
s3_check(const S3Root *root, const S3Request *request, const char *action)
{
	int sqlstate;
	const char *hint;

	if (request->reply.result == S3_SUCCEEDED)
		return;
	hint = advice(root, request, &sqlstate);
	ereport(ERROR, errcode(sqlstate),
			errmsg("could not %s \"%s\": %s", action, root->location,
				   request->reply.reason),
			request->attempts > 1 ?
				errdetail("It was tried %d times.", request->attempts) :
				0,
			errhint("%s", hint));
}
