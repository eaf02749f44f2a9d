/*
 * sign.c
 *		The headers and the signature of a request to Azure.
 */
#include "common/portable.h"

#include "common/azure/azure.h"
#include "common/azure/credentials.h"
#include "common/http/date.h"
#include "common/http/digest.h"
#include "common/http/url.h"

/* Since 2021-02-12 a listing can hold names that XML cannot. */
#define API_VERSION "2021-08-06"

/* The URL's path, which begins after its host, and its query */
static const char *
target_of(const char *url)
{
	return strchr(strstr(url, "://") + strlen("://"), '/');
}

/* The query is sorted by name already. */
static void
append_resource(StringInfo text, const char *account, const char *target)
{
	size_t length = strcspn(target, "?");

	appendStringInfo(text, "/%s%.*s", account, (int) length, target);
	while (target[length] != '\0')
	{
		char *pair;

		target += length + 1;
		length = strcspn(target, "&");
		pair = pnstrdup(target, length);
		pair[strcspn(pair, "=")] = ':';
		(void) url_decode(pair);
		appendStringInfo(text, "\n%s", pair);
	}
}

static char *
shared_key(const BucketRequest *request, const char *key, const char *headers)
{
	const HttpRequest *http = &request->http;
	const char *account = request->bucket->options.account;
	size_t body_length = http->body ? strlen(http->body) : 0;
	int key_length;
	const uint8 *bytes = azure_decode_key(key, &key_length);
	StringInfoData text;

	/* The empty lines are for standard headers that we never send. */
	initStringInfo(&text);
	appendStringInfo(&text, "%s\n\n\n%s\n\n%s\n\n\n\n\n\n\n%s", http->method,
					 body_length > 0 ? psprintf("%zu", body_length) : "",
					 http->body ? request->content_type : "", headers);
	append_resource(&text, account, target_of(bucket_request_url(request)));
	return psprintf("SharedKey %s:%s", account,
					hmac_sha256_in_base64(bytes, key_length, text.data));
}

/*
 * The request's own headers, as lines of "name:value".  A shared key signs
 * them in just this form, and wants them sorted by name.
 */
static char *
headers_of(const BucketRequest *request, const Credentials *credentials,
		   bool is_in_batch)
{
	const char *method = request->http.method;
	char *lines =
		psprintf("%sx-ms-date:%s\n%s%s",
				 strcmp(method, "PUT") == 0 ? "x-ms-blob-type:BlockBlob\n" :
											  "",
				 date_in_http(time(NULL)),
				 strcmp(method, "DELETE") == 0 && request->query == NULL ?
					 "x-ms-delete-snapshots:include\n" :
					 "",
				 is_in_batch ? "" : "x-ms-version:" API_VERSION "\n");

	if (credentials->secret)
		return psprintf("%sAuthorization:%s\n", lines,
						shared_key(request, credentials->secret, lines));
	if (credentials->token)
		return psprintf("%sAuthorization:Bearer %s\n", lines,
						credentials->token);
	return lines;
}

/* Cut the next "name:value" off the lines, and return its name or NULL. */
static char *
next_header(char **lines, char **value)
{
	char *name = next_line(lines);

	if (name)
	{
		*value = strchr(name, ':');
		*(*value)++ = '\0';
	}
	return name;
}

static const char *
url_with_sas(const BucketRequest *request, const Credentials *credentials)
{
	const char *url = bucket_request_url(request);

	return credentials->sas ?
			   psprintf("%s%c%s", url, request->query ? '&' : '?',
						credentials->sas) :
			   url;
}

/* Credentials are sent only where they belong, and a token only over TLS. */
static Credentials
credentials_for(const Bucket *bucket)
{
	AzureLogin login = azure_login(&bucket->options);
	const char *account = bucket->options.account;

	if (account && login.account && strcmp(account, login.account) != 0)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("the Azure credentials in %s are not for account \"%s\"",
					   login.source, account),
				errhint("Correct them, or the option \"account\"."));
	if (account == NULL && login.credentials.secret)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("an Azure account key needs the account's name"),
				errhint("Set the option \"account\"."));
	if (login.credentials.token &&
		strncmp(bucket->url, "https:", strlen("https:")) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a bearer token is not sent without TLS"),
				errhint(
					"Give the option \"endpoint\" an \"https://\" address."));
	return login.credentials;
}

void
azure_sign(BucketRequest *request)
{
	HttpRequest *http = &request->http;
	const char *authorities = environment_value("CURL_CA_BUNDLE");
	char *lines;

	request->credentials = credentials_for(request->bucket);
	if (request->write_body)
		request->write_body(request);
	http->url = url_with_sas(request, &request->credentials);
	if (http->body)
		http_add_header(http, "Content-Type", request->content_type);
	lines = headers_of(request, &request->credentials, false);
	for (char *name, *value; (name = next_header(&lines, &value)) != NULL;)
		http_add_header(http, name, value);
	if (authorities)
		http_set_option(http, CURLOPT_CAINFO, authorities);
}

void
azure_append_request(StringInfo body, const BucketRequest *batch,
					 const BucketRequest *request)
{
	char *lines = headers_of(request, &batch->credentials, true);

	appendStringInfo(body, "%s %s HTTP/1.1\r\n", request->http.method,
					 target_of(url_with_sas(request, &batch->credentials)));
	for (char *name, *value; (name = next_header(&lines, &value)) != NULL;)
		appendStringInfo(body, "%s: %s\r\n", name, value);
	appendStringInfoString(body, "Content-Length: 0\r\n\r\n");
}
