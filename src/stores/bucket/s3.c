/*
 * s3.c
 *		The s3 store.
 */
#include "postgres.h"

#include "common/http/url.h"
#include "common/s3/s3.h"
#include "stores/bucket/look.h"
#include "stores/bucket/remove.h"
#include "stores/bucket/s3.h"

/* The protocol's limit for one delete */
#define MAX_KEYS 1000

static void
check_endpoint(const char *value)
{
	(void) endpoint_parse(value, "S3 endpoint");
}

static void
check_keys_per_request(const char *value)
{
	bucket_check_count(value, MAX_KEYS);
}

static const Setting s3_settings[] = {
	{"endpoint", SETTING_TEXT, .check = check_endpoint},
	{"region", SETTING_TEXT, S3_DEFAULT_REGION, .check = s3_check_region},
	{"profile", SETTING_TEXT},
	{"addressing", SETTING_TEXT, "auto", .check = s3_check_addressing},
	{"keys_per_request", SETTING_COUNT, CppAsString2(MAX_KEYS),
	 .check = check_keys_per_request},
	BUCKET_SETTINGS,
	{NULL},
};

static const char *
key_problem(const char *key)
{
	return bucket_store_key_problem(&s3_protocol, key);
}

/* Garage gives each write a version id, and keeps no old version. */
static bool
denies_versions(Bucket *bucket)
{
	BucketRequest *request = bucket_request(bucket, "GET", NULL);
	const HttpReply *reply;

	request->query = "versioning=";
	reply = bucket_send(request);
	return reply->status == 200 && !strstr(reply->body.data, "Enabled");
}

const BucketKind s3_kind = {
	{
		.name = "s3",
		.settings = s3_settings,
		.key_problem = key_problem,
		BUCKET_STORE_KIND,
	},
	.protocol = &s3_protocol,
	.ask_to_delete = s3_ask_to_delete,
	.keeps_bytes = s3_keeps_bytes,
	.means_missing = s3_means_missing,
	.denies_versions = denies_versions,
	.version_parameter = "versionId",
};
