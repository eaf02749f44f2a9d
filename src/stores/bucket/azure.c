/*
 * azure.c
 *		The azure store.
 */
#include "postgres.h"

#include "common/azure/azure.h"
#include "common/http/url.h"
#include "stores/bucket/azure.h"
#include "stores/bucket/look.h"
#include "stores/bucket/remove.h"

/* The protocol's limit for one batch */
#define MAX_KEYS 256

static void
check_endpoint(const char *value)
{
	(void) endpoint_parse(value, "Azure endpoint");
}

static void
check_keys_per_request(const char *value)
{
	bucket_check_count(value, MAX_KEYS);
}

static const Setting azure_settings[] = {
	{"account", SETTING_TEXT, .check = azure_check_account},
	{"endpoint", SETTING_TEXT, .check = check_endpoint},
	{"keys_per_request", SETTING_COUNT, CppAsString2(MAX_KEYS),
	 .check = check_keys_per_request},
	BUCKET_SETTINGS,
	{NULL},
};

static const char *
key_problem(const char *key)
{
	return bucket_store_key_problem(&azure_protocol, key);
}

const BucketKind azure_kind = {
	{
		.name = "azure",
		.settings = azure_settings,
		.key_problem = key_problem,
		BUCKET_STORE_KIND,
	},
	.protocol = &azure_protocol,
	.ask_to_delete = azure_ask_to_delete,
	.keeps_bytes = azure_keeps_bytes,
	.means_missing = azure_means_missing,
	.version_parameter = "versionid",
	.deletes_only_old_versions = true,
};
