/*
 * s3.c
 *		The S3 protocol: a bucket's address, signing, and advice on errors.
 */
#include "common/portable.h"

#include "common/string.h"

#include "common/http/digest.h"
#include "common/http/url.h"
#include "common/s3/credential_process.h"
#include "common/s3/credentials.h"
#include "common/s3/s3.h"

/* Of one part of a host name */
#define MAX_LABEL_BYTES 63

/* Earlier versions leave the body's hash out of the signature. */
#define OLDEST_CURL 0x075800

/* It becomes part of a host name, and of the signature's scope. */
void
s3_check_region(const char *value)
{
	if (!is_made_of(value, ALPHANUMERIC "-_", MAX_LABEL_BYTES))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid S3 region \"%.100s\"", value),
				errhint("A region is a name such as \"eu-west-1\"."));
}

void
s3_check_addressing(const char *value)
{
	if (strcmp(value, "auto") != 0 && strcmp(value, "path") != 0 &&
		strcmp(value, "virtual") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"\"addressing\" must be \"auto\", \"path\" or \"virtual\""));
}

static const char *
aws_endpoint(const char *region)
{
	return psprintf("https://s3.%s.amazonaws.com%s", region,
					strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
}

/* AWS's certificates do not cover a bucket with a dot in its name. */
static bool
name_goes_in_host(const Bucket *bucket, const char *host)
{
	const char *addressing = bucket->options.addressing;

	if (addressing == NULL || strcmp(addressing, "auto") == 0)
		return strstr(host, ".amazonaws.com") &&
			   is_made_of(bucket->name, LOWER DIGITS "-", MAX_LABEL_BYTES);
	if (strcmp(addressing, "path") == 0)
		return false;
	if (host_is_address(host) ||
		!is_made_of(bucket->name, LOWER DIGITS ".-", MAX_LABEL_BYTES))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s.%s\" cannot be a host name", bucket->name, host),
				errhint("Set the option \"addressing\" to \"path\"."));
	return true;
}

/* A directory bucket takes sessions, and lists its keys in no order. */
static void
set_up(Bucket *bucket)
{
	BucketOptions *options = &bucket->options;

	if (pg_str_endswith(bucket->name, "--x-s3") ||
		pg_str_endswith(bucket->name, "--xa-s3"))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("\"%s\" is a directory bucket, which is not supported",
					   bucket->name),
				errhint(
					"Use a general purpose bucket, or an external store with a deleter of your own."));
	s3_set_defaults(options);
	if (options->region == NULL)
		options->region = S3_DEFAULT_REGION;
	s3_check_region(options->region);
	if (options->addressing)
		s3_check_addressing(options->addressing);
}

static void
locate(Bucket *bucket)
{
	const BucketOptions *options = &bucket->options;
	Endpoint at =
		endpoint_parse(options->endpoint ? options->endpoint :
										   aws_endpoint(options->region),
					   "S3 endpoint");

	bucket->endpoint = at.url;
	bucket->url =
		name_goes_in_host(bucket, at.host) ?
			psprintf("%s%s.%s%s", at.scheme, bucket->name, at.host, at.rest) :
			psprintf("%s/%s", at.url, bucket->name);
}

/* Some services take only MD5, which OpenSSL's FIPS mode does not have. */
static void
add_checksum(HttpRequest *http)
{
	const char *md5 = md5_in_base64(http->body);

	if (md5)
		http_add_header(http, "Content-MD5", md5);
	else
	{
		http_add_header(http, "x-amz-sdk-checksum-algorithm", "SHA256");
		http_add_header(http, "x-amz-checksum-sha256",
						sha256_in_base64(http->body));
	}
}

static void
sign(BucketRequest *request)
{
	HttpRequest *http = &request->http;
	const BucketOptions *options = &request->bucket->options;
	const curl_version_info_data *library = curl_version_info(CURLVERSION_NOW);
	const char *authorities = environment_value("AWS_CA_BUNDLE");
	const Credentials *keys = &request->credentials;

	if (library->version_num < OLDEST_CURL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("an s3 store needs libcurl 7.88 or later"),
				errdetail("The server has libcurl %s.", library->version));
	request->credentials = s3_credentials(request->bucket);

	if (request->key == NULL)
		http->url = psprintf("%s/?%s", request->bucket->url, request->query);
	if (http->body)
	{
		add_checksum(http);
		http_add_header(http, "Content-Type", request->content_type);
	}
	http_add_header(http, "x-amz-content-sha256",
					sha256_in_hex(http->body ? http->body : ""));
	if (keys->token)
		http_add_header(http, "x-amz-security-token", keys->token);
	http_set_option(http, CURLOPT_AWS_SIGV4,
					psprintf("aws:amz:%s:s3", options->region));
	http_set_option(http, CURLOPT_USERNAME, keys->key_id);
	http_set_option(http, CURLOPT_PASSWORD, keys->secret);
	if (authorities)
		http_set_option(http, CURLOPT_CAINFO, authorities);
}

static bool
is_success(const char *method, long status)
{
	return status == 200 || (status == 204 && strcmp(method, "GET") != 0);
}

/* The hint for a request that went to the wrong region */
static const char *
region_advice(const BucketRequest *request)
{
	const char *region =
		http_header(request->http.reply.headers.data, "x-amz-bucket-region");

	if (region == NULL && request->document)
		region = xml_text(request->document, "Region");
	if (region == NULL || region[0] == '\0' ||
		strcmp(region, request->bucket->options.region) == 0)
		return "Check the options \"region\" and \"endpoint\". Redirections are not followed.";
	return psprintf("Set the option \"region\" to \"%s\".",
					credentials_hide(&request->credentials, region));
}

static const char *
advice(const BucketRequest *request, int *sqlstate)
{
	long status = request->http.reply.status;

	*sqlstate = ERRCODE_INVALID_PARAMETER_VALUE;
	if (bucket_error_is(request, "NoSuchBucket"))
		return "Check the bucket's name, and the option \"endpoint\".";
	if (bucket_error_is(request, "AuthorizationHeaderMalformed") ||
		(status >= 300 && status < 400))
		return region_advice(request);

	*sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE;
	if (bucket_error_is(request, "RequestTimeTooSkewed"))
		return "Check the server's clock.";
	if (status == 401 || status == 403 ||
		bucket_error_is(request, "ExpiredToken") ||
		bucket_error_is(request, "InvalidToken"))
	{
		/* The program may have newer keys than those that it gave us. */
		if (request->credentials.command)
			credential_process_forget(request->credentials.command);
		return "Check the server's credentials, and that they may list, read, write and delete there.";
	}

	*sqlstate = ERRCODE_IO_ERROR;
	return psprintf("Check that %s is the right S3 service, and is working.",
					request->bucket->endpoint);
}

const BucketProtocol s3_protocol = {
	.name = "s3",
	.bucket_noun = "bucket",
	.missing_code = "NoSuchKey",
	.version_header = "x-amz-version-id",
	.set_up = set_up,
	.locate = locate,
	.sign = sign,
	.is_success = is_success,
	.advice = advice,
	.ask_for_page = s3_ask_for_page,
	.read_page = s3_read_page,
};
