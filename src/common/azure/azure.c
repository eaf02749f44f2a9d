/*
 * azure.c
 *		The protocol of Azure Blob Storage: a container's address, and advice
 *		on errors.
 */
#include "common/portable.h"

#include "common/string.h"

#include "common/azure/azure.h"
#include "common/azure/credentials.h"
#include "common/http/date.h"
#include "common/http/url.h"

#define MAX_ACCOUNT_BYTES 24
#define MAX_CONTAINER_BYTES 63
#define PUBLIC_SUFFIX "core.windows.net"

/* The value is not quoted, because people put the key there. */
void
azure_check_account(const char *value)
{
	if (!is_made_of(value, LOWER DIGITS, MAX_ACCOUNT_BYTES))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid Azure account"),
				errhint(
					"The name of a storage account has up to 24 lower-case letters and digits."));
}

/* Azure drops a dot at the end of a part of a URL's path: "a." is "a". */
static const char *
key_problem(const char *key)
{
	if (strstr(key, "./") || pg_str_endswith(key, "."))
		return "No part of a key may end with a dot.";
	return NULL;
}

static void
set_up(Bucket *bucket)
{
	BucketOptions *options = &bucket->options;
	AzureLogin login;

	if (!is_made_of(bucket->name, LOWER DIGITS "-", MAX_CONTAINER_BYTES))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid Azure container \"%s\"", bucket->name),
				errdetail(
					"Its name has up to 63 lower-case letters, digits and hyphens."),
				errhint(
					"Write the location as \"azure://container/prefix/\". The account's name is the option \"account\"."));
	login = azure_login(options);
	if (options->account == NULL)
		options->account = login.account ?
							   login.account :
							   environment_value("AZURE_STORAGE_ACCOUNT");
	if (options->account)
		azure_check_account(options->account);
	if (options->endpoint)
		return;
	if (login.endpoint == NULL && login.endpoint_suffix && options->account &&
		strcmp(login.endpoint_suffix, PUBLIC_SUFFIX) != 0)
		login.endpoint = psprintf("https://%s.blob.%s", options->account,
								  login.endpoint_suffix);
	if (login.endpoint)
		options->endpoint =
			endpoint_parse(login.endpoint,
						   psprintf("Azure endpoint in %s", login.source))
				.url;
}

/* An emulator has no host name for each account, and takes it in the path. */
static bool
lacks_account(const Endpoint *at)
{
	return strchr(at->rest, '/') == NULL &&
		   (strcmp(at->host, "localhost") == 0 || host_is_address(at->host));
}

static void
locate(Bucket *bucket)
{
	const char *account = bucket->options.account;
	const char *endpoint = bucket->options.endpoint;
	Endpoint at;

	if (account == NULL && endpoint == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the Azure storage account is not known"),
				errhint(
					"Set the option \"account\", or AZURE_STORAGE_ACCOUNT."));
	at = endpoint_parse(endpoint ? endpoint :
								   psprintf("https://%s.blob." PUBLIC_SUFFIX,
											account),
						"Azure endpoint");
	bucket->endpoint = account && lacks_account(&at) ?
						   psprintf("%s/%s", at.url, account) :
						   at.url;
	bucket->url = psprintf("%s/%s", bucket->endpoint, bucket->name);
}

static bool
is_success(const char *method, long status)
{
	if (strcmp(method, "PUT") == 0)
		return status == 201;
	if (strcmp(method, "DELETE") == 0 || strcmp(method, "POST") == 0)
		return status == 202;
	return status == 200;
}

/* When a SAS token expires, or 0.  It may leave out seconds, or the time. */
static time_t
expiry_of(const char *sas)
{
	char *value = sas ? strstr(psprintf("&%s", sas), "&se=") : NULL;
	const char *midnight = "0000-00-00T00:00:00Z";
	size_t length;

	if (value == NULL)
		return 0;
	value = pnstrdup(value + strlen("&se="),
					 strcspn(value + 1, "&") - strlen("se="));
	(void) url_decode(value);
	length = Min(strcspn(value, "Z"), strlen(midnight) - 1);
	return date_from_iso(
		psprintf("%.*s%s", (int) length, value, midnight + length));
}

static const char *
advice(const BucketRequest *request, int *sqlstate)
{
	long status = request->http.reply.status;
	time_t expiry = expiry_of(request->credentials.sas);

	*sqlstate = ERRCODE_INVALID_PARAMETER_VALUE;
	if (bucket_error_is(request, "ContainerNotFound") ||
		bucket_error_is(request, "ResourceNotFound") ||
		bucket_error_is(request, "InvalidResourceName"))
		return "Check the container's name, and the options \"account\" and \"endpoint\".";

	if (status == 401 || status == 403 ||
		bucket_error_is(request, "InvalidAuthenticationInfo"))
	{
		*sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE;
		if (expiry != 0 && expiry <= time(NULL))
			return psprintf("The SAS token expired on %s. Replace it.",
							date_in_http(expiry));
		if (request->credentials.token)
			return "Check that the bearer token is fresh, is for https://storage.azure.com/, and has the role Storage Blob Data Contributor.";
		return "Check the server's credentials and its clock, and that they may list, read, write and delete there.";
	}

	*sqlstate = ERRCODE_IO_ERROR;
	return psprintf("Check that %s is the right Azure Blob service, and is working.",
					request->bucket->endpoint);
}

const BucketProtocol azure_protocol = {
	.name = "azure",
	.bucket_noun = "container",
	.missing_code = "BlobNotFound",
	.code_header = "x-ms-error-code",
	.version_header = "x-ms-version-id",
	.key_problem = key_problem,
	.set_up = set_up,
	.locate = locate,
	.sign = azure_sign,
	.is_success = is_success,
	.advice = advice,
	.ask_for_page = azure_ask_for_page,
	.read_page = azure_read_page,
};
