/*
 * parsers.c
 *		libFuzzer's entry to the parsers in src/common.  See scripts/fuzz.
 *
 * FUZZ_TARGET names one, and FUZZ_FILE a file for those that read one.  They
 * are built as for the programs, where ASan sees each allocation and an error
 * is an exit.  Nothing is ever sent.
 */
#include "common/portable.h"

#include <setjmp.h>

#include "common/azure/credentials.h"
#include "common/bucket/listing.h"
#include "common/bucket/open.h"
#include "common/marker_format.h"
#include "common/path_key.h"
#include "common/s3/credential_process.h"
#include "common/s3/profile.h"
#include "common/search/discovery.h"
#include "common/url_keys.h"

#define NOWHERE "http://127.0.0.1:1"

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);
extern void __real_exit(int status);
extern void __wrap_exit(int status);

static jmp_buf refusal;
static bool is_parsing = false;

/* Refusing the input is a good outcome. */
void
__wrap_exit(int status)
{
	if (is_parsing)
		longjmp(refusal, 1);
	__real_exit(status);
}

static void
require(bool condition)
{
	if (!condition)
		abort();
}

static const char *
as_file(const char *bytes, size_t length)
{
	const char *path = getenv("FUZZ_FILE");
	FILE *file = fopen(path, "w");

	require(file != NULL);
	require(fwrite(bytes, 1, length, file) == length);
	require(fclose(file) == 0);
	return path;
}

/* Whatever comes before a key and a line break, the key is found. */
static void
fuzz_mentions(const char *value, size_t length)
{
	static const char *const keys[] = {"last.png",	 "a.png",
									   "old/a.png",	 "my dir/\xc3\xa9.jpg",
									   "hls/1/0.ts", "12",
									   "logo"};
	StoreIndex *index = store_index_create(0, 0, 0);
	Discovery *discovery = discovery_begin(index);
	SearchColumn column = {.root = "t",
						   .expression = "c",
						   .kind = "tcjb"[length % 4],
						   .is_array = length % 7 == 0};
	DiscoveredColumn *found;
	char *longer = palloc(length + sizeof("\n\n last.png"));

	for (size_t i = 0; i < lengthof(keys); i++)
		store_index_add(index, keys[i], 1, true);
	store_index_finish(index);
	found = discovery_add_column(discovery, &column);
	discovery_read(found, memcpy(palloc(length), value, length), length);

	memcpy(longer, value, length);
	strcpy(longer + length, "\n\n last.png");
	discovery_read(found, longer, length + strlen(longer + length));
	discovery_conclude(discovery);
	require(bit_is_set(index->objects.is_named, 0));
	for (int i = 0; i < discovery->nsources; i++)
		if (discovery->sources[i].proposal->source)
			(void) track_statement("c", "t", discovery->sources[i].proposal);
}

static void
check_url_key(const char *key, void *arg)
{
	require(strlen(key) <= URL_MAX_KEY_BYTES &&
			strstr(psprintf("/%s/", key), "/../") == NULL);
}

/* The first line is a base too. */
static void
fuzz_urls(const char *text, size_t length)
{
	UrlBase bases[3];

	require(!url_base_parse("https://cdn.example/m/", &bases[0]) &&
			!url_base_parse("/m/", &bases[1]));
	url_keys_find(text, bases,
				  url_base_parse(pnstrdup(text, strcspn(text, "\n")),
								 &bases[2]) ?
					  2 :
					  3,
				  check_url_key, NULL);
	(void) path_key_problem(text);
}

static void
fuzz_marker(const char *text, size_t length)
{
	char written[MARKER_MAX_BYTES];
	Marker marker;
	Marker again;

	if (!marker_parse(text, &marker))
		return;
	marker_format(written, &marker);
	require(marker_parse(written, &again) &&
			marker_match(&again, &marker) == MARKER_OURS);
}

static void
fuzz_aws_files(const char *bytes, size_t length)
{
	setenv("AWS_CONFIG_FILE", as_file(bytes, length), true);
	setenv("AWS_SHARED_CREDENTIALS_FILE", getenv("FUZZ_FILE"), true);
	(void) aws_setting(aws_config_services("local"), "s3.endpoint_url");
	(void) aws_setting(aws_config_profile("app"), "region");
	(void) aws_setting(aws_credentials_profile("default"),
					   "aws_access_key_id");
}

static void
fuzz_aws_program(const char *bytes, size_t length)
{
	const char *command = "cat \"$FUZZ_FILE\"";

	(void) as_file(bytes, length);
	credential_process_forget(command);
	(void) credential_process_keys(command, "it", 10000);
}

static void
fuzz_azure_file(const char *bytes, size_t length)
{
	(void) azure_login(
		&(BucketOptions){.credentials_file = as_file(bytes, length)});
}

/* The length picks the status, and whether versions were asked for. */
static void
fuzz_reply(Bucket *bucket, const char *body, size_t length)
{
	BucketListing *listing = bucket_listing(bucket);
	BucketRequest *request;
	BucketPage page;

	listing->has_versions = length % 2;
	request = bucket_page_request(listing);
	request->http.reply = (HttpReply){.status = length % 5 ? 200 : 403};
	request->http.reply.headers.data = pstrdup("");
	request->http.reply.body.data = unconstify(char *, body);
	request->http.reply.body.length = length;
	bucket_judge_reply(request);
	page = bucket_read_page(listing, request);
	for (int i = 0; i < page.count; i++)
		require(page.objects[i].bytes >= 0 &&
				strlen(page.objects[i].key) <= length);
}

static void
fuzz_s3_reply(const char *body, size_t length)
{
	fuzz_reply(bucket_open("s3://bucket/p/",
						   (BucketOptions){NOWHERE, "region"}, 1),
			   body, length);
}

static void
fuzz_azure_reply(const char *body, size_t length)
{
	fuzz_reply(bucket_open("azure://bucket/p/",
						   (BucketOptions){NOWHERE, .account = "account"}, 1),
			   body, length);
}

static const struct
{
	const char *name;
	void (*run)(const char *bytes, size_t length); /* a zero byte follows */
} targets[] = {
	{"mentions", fuzz_mentions},	   {"urls", fuzz_urls},
	{"marker", fuzz_marker},		   {"aws_files", fuzz_aws_files},
	{"aws_program", fuzz_aws_program}, {"azure_file", fuzz_azure_file},
	{"s3_reply", fuzz_s3_reply},	   {"azure_reply", fuzz_azure_reply},
};

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
	char *bytes = memcpy(palloc0(length + 1), data, length);
	size_t n = 0;

	while (strcmp(targets[n].name, getenv("FUZZ_TARGET")) != 0)
		require(++n < lengthof(targets));
	pg_logging_set_level(PG_LOG_OFF);
	is_parsing = true;
	if (setjmp(refusal) == 0)
		targets[n].run(bytes, length);
	is_parsing = false;
	pfree(bytes);
	return 0;
}
