/*
 * s3.c
 *		The s3 store.
 *
 * The options decide where the server's credentials are sent, so the core lets
 * only members of pg_write_server_files set them.  None of them names a file.
 */
#include "postgres.h"

#include "common/http/url.h"
#include "common/s3/s3.h"
#include "stores/bucket/s3.h"

/* The protocol's limit for one delete */
#define MAX_KEYS 1000

static void
check_endpoint(const char *value)
{
	(void) endpoint_parse(value, "S3");
}

static void
check_up_to(const char *value, int most)
{
	int64 count = strtoi64(value, NULL, 10);

	if (count < 1 || count > most)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the value must be between 1 and %d", most));
}

static void
check_keys_per_request(const char *value)
{
	check_up_to(value, MAX_KEYS);
}

static void
check_requests_in_flight(const char *value)
{
	check_up_to(value, HTTP_MAX_IN_FLIGHT);
}

static const Setting s3_settings[] = {
	{"endpoint", SETTING_TEXT, .check = check_endpoint},
	{"region", SETTING_TEXT, S3_DEFAULT_REGION, .check = s3_check_region},
	{"profile", SETTING_TEXT},
	{"addressing", SETTING_TEXT, "auto", .check = s3_check_addressing},
	{"keys_per_request", SETTING_COUNT, CppAsString2(MAX_KEYS),
	 .check = check_keys_per_request},
	{"requests_in_flight", SETTING_COUNT, "4",
	 .check = check_requests_in_flight},
	{NULL},
};

/* The region is written down, so that it outlasts the server's environment. */
static void
locate(Store *store)
{
	const char *region = environment_value("AWS_REGION");

	if (region == NULL)
		region = environment_value("AWS_DEFAULT_REGION");
	if (region &&
		!getKeyJsonValueFromContainer(&store->settings.values->root, "region",
									  (int) strlen("region"), NULL))
		settings_set(&store->settings, "region", region);
	bucket_store_locate(store);
}

const BucketKind s3_kind = {
	{
		.name = "s3",
		.content = CONTENT_FILES,
		.settings = s3_settings,
		.is_outside = true,
		.uses_server_rights = true,
		.locate = locate,
		.overlaps = bucket_store_overlaps,
		.created = bucket_store_created,
		.altered = bucket_store_altered,
		.key_problem = bucket_store_key_problem,
		.read_marker = bucket_store_read_marker,
		.write_marker = bucket_store_write_marker,
		.look = bucket_store_look,
		.read = bucket_store_read,
		.list = bucket_store_list,
		.remove = s3_remove,
		.remove_while = s3_remove_while,
	},
	&s3_protocol,
};
