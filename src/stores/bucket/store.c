/*
 * store.c
 *		What the kinds of store that are a prefix of a bucket have in common.
 *
 * The options decide where the server's credentials are sent, so the core lets
 * only members of pg_write_server_files set them.  None of them names a file
 * or a program.
 */
#include "common/portable.h"

#include "access/xact.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "base/server_settings.h"
#include "common/bucket/listing.h"
#include "common/http/url.h"
#include "common/marker_format.h"
#include "model/identity/marker.h"
#include "runtime/step.h"
#include "stores/bucket/store.h"

typedef struct BucketWalk
{
	const Store *store;
	Bucket *bucket;
	MemoryContext memory; /* the caller's */
	ListFunction report;
	void *arg;
} BucketWalk;

void
io_wait_begin(void)
{
	pgstat_report_wait_start(wait_event_for(WAIT_FOR_STORE));
}

/* Sleeping for no time also notices the postmaster's death. */
void
io_wait_end(void)
{
	pgstat_report_wait_end();
	wait_sleep(0, WAIT_FOR_STORE);
}

void
bucket_check_count(const char *value, int most)
{
	int64 count = strtoi64(value, NULL, 10);

	if (count < 1 || count > most)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the value must be between 1 and %d", most));
}

void
bucket_check_in_flight(const char *value)
{
	bucket_check_count(value, HTTP_MAX_IN_FLIGHT);
}

/* A service's keys are UTF-8.  Converting would take a transaction. */
const char *
bucket_store_key_problem(const BucketProtocol *protocol, const char *key)
{
	int encoding = GetDatabaseEncoding();

	if (encoding == PG_SQL_ASCII ?
			!pg_verify_mbstr(PG_UTF8, key, (int) strlen(key), true) :
			encoding != PG_UTF8 && !pg_is_ascii(key))
		return "A key must be UTF-8, and so ASCII in a database of another encoding.";
	return bucket_key_problem(protocol, key);
}

/* NULL if the kind has no such option */
static const char *
option_of(const Settings *settings, const char *name)
{
	return settings_find(settings, name) ? setting_text(settings, name) : NULL;
}

static Bucket *
unlocated_bucket(const Store *store)
{
	const Settings *settings = &store->settings;
	const char *file = reclaim_azure_credentials_file;
	Bucket *bucket = bucket_parse(bucket_kind_of(store)->protocol,
								  store->location ? store->location : "");

	bucket->options = (BucketOptions){option_of(settings, "endpoint"),
									  option_of(settings, "region"),
									  option_of(settings, "profile"),
									  option_of(settings, "addressing"),
									  option_of(settings, "account"),
									  file[0] != '\0' ? pstrdup(file) : NULL};
	bucket->timeout_ms = reclaim_io_timeout_ms;
	return bucket;
}

Bucket *
bucket_of_store(const Store *store)
{
	Bucket *bucket = unlocated_bucket(store);

	bucket->protocol->locate(bucket);
	return bucket;
}

static void
write_down(Settings *settings, const char *name, const char *value)
{
	const char *present = option_of(settings, name);

	if (value && (present == NULL || strcmp(value, present) != 0))
		settings_set(settings, name, value);
}

/*
 * What a new store takes from the server's environment and files is written
 * into its options.  No later change to those can then move it.
 */
static void
set_up_new_store(Store *store)
{
	Bucket *bucket = unlocated_bucket(store);
	BucketOptions *options = &bucket->options;

	if (!getKeyJsonValueFromContainer(&store->settings.values->root, "region",
									  (int) strlen("region"), NULL))
		options->region = NULL;
	bucket->protocol->set_up(bucket);
	write_down(&store->settings, "endpoint", options->endpoint);
	write_down(&store->settings, "region", options->region);
	write_down(&store->settings, "account", options->account);
}

/* An adoption also comes here, with a store that has its id. */
void
bucket_store_locate(Store *store)
{
	const Bucket *bucket;

	if (store->id == 0)
		set_up_new_store(store);
	bucket = bucket_of_store(store);
	bucket_check_prefix(bucket->protocol,
						store->kind->key_problem(
							psprintf("%skey", bucket->prefix)));
	store->location = pstrdup(bucket->location);
}

/* If one service has two names, only the markers show the overlap. */
bool
bucket_store_overlaps(const Store *store, const Store *other)
{
	size_t shorter = Min(strlen(store->location), strlen(other->location));

	return strncmp(store->location, other->location, shorter) == 0 &&
		   strcmp(bucket_of_store(store)->endpoint,
				  bucket_of_store(other)->endpoint) == 0;
}

/*
 * The marker at this key, or NULL.  Only the service's error code says that
 * there is none: any web server answers 404.
 */
static char *
get_marker(Bucket *bucket, const char *key, bool must_read)
{
	BucketRequest *request = bucket_request(bucket, "GET", key);
	const HttpReply *reply = bucket_send(request);

	if (reply->result == HTTP_REFUSED &&
		(bucket_error_is(request, bucket->protocol->missing_code) ||
		 (!must_read && reply->status == 403)))
		return NULL;
	bucket_check(request, "read the marker of");
	return pnstrdup(reply->body.data, MARKER_MAX_BYTES - 1);
}

/* Write a marker, or with no text remove it. */
static const HttpReply *
put_marker(Bucket *bucket, const char *key, const char *text)
{
	BucketRequest *request =
		bucket_request(bucket, text ? "PUT" : "DELETE", key);

	request->http.body = text;
	bucket_send(request);
	if (text || !bucket_error_is(request, bucket->protocol->missing_code))
		bucket_check(request,
					 text ? "write the marker of" : "remove the marker of");
	return &request->http.reply;
}

char *
bucket_store_read_marker(const Store *store)
{
	Bucket *bucket = bucket_of_store(store);

	return get_marker(bucket, psprintf("%s" MARKER_NAME, bucket->prefix),
					  true);
}

/* The reply to a write shows whether the bucket has versions. */
static void
warn_of_versions(const Store *store, const HttpReply *reply)
{
	const BucketKind *kind = bucket_kind_of(store);
	const char *version =
		http_header(reply->headers.data, kind->protocol->version_header);

	if (version && strcmp(version, "null") != 0 &&
		!setting_bool(&store->settings, "delete_versions") &&
		!(kind->denies_versions &&
		  kind->denies_versions(bucket_of_store(store))))
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("\"%s\" keeps old versions, so deleting there frees nothing",
					   store->location),
				errhint("Let a lifecycle rule expire them, or run: SELECT reclaim_alter(%s, 'delete_versions', 'true');",
						quote_literal_cstr(store->name)));
}

/* A user's call writes it in a transaction, and a purge does not. */
void
bucket_store_write_marker(const Store *store, const char *text)
{
	Bucket *bucket = bucket_of_store(store);
	const HttpReply *reply =
		put_marker(bucket, psprintf("%s" MARKER_NAME, bucket->prefix), text);

	if (text && IsTransactionState())
		warn_of_versions(store, reply);
}

char *
bucket_store_read(const Store *store, const char *key, size_t *length)
{
	Bucket *bucket = bucket_of_store(store);
	BucketRequest *request =
		bucket_request(bucket, "GET", psprintf("%s%s", bucket->prefix, key));
	const HttpReply *reply = bucket_send(request);

	bucket_check(request, "read an object of");
	*length = Min(reply->body.length, STORE_READ_BYTES);
	return reply->body.data;
}

/* Report every object, markers included, with each page in its own memory. */
static void
walk_bucket(BucketWalk *walk, const char *folder, BucketObjectFunction report)
{
	BucketListing *listing = bucket_listing(walk->bucket);
	MemoryContext page =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim bucket page",
							  ALLOCSET_DEFAULT_SIZES);

	listing->prefix = psprintf("%s%s", walk->bucket->prefix, folder);
	walk->memory = MemoryContextSwitchTo(page);
	while (bucket_list_page(listing, report, walk))
		MemoryContextReset(page);
	MemoryContextSwitchTo(walk->memory);
	MemoryContextDelete(page);
}

static bool
is_nested_marker(const char *key)
{
	const char *slash = strrchr(key, '/');

	return slash && strcmp(slash + 1, MARKER_NAME) == 0;
}

static void
refuse_overlap(const Store *store, const char *marker_key)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("store \"%s\" overlaps another store", store->name),
			errdetail("There is a marker \"%s\" in its bucket, as a URL spells it.",
					  url_encode(marker_key, true)),
			errhint(
				"Forget the store in the database that has it. If that database is gone for good, remove the marker."));
}

/* The objects of a store inside ours must never be taken for our orphans. */
static void
report_object(const BucketObject *object, void *arg)
{
	const BucketWalk *walk = arg;
	MemoryContext page = MemoryContextSwitchTo(walk->memory);
	Listed entry = {object->key, object->bytes};

	if (object->modified != 0)
		entry.modified = time_t_to_timestamptz(object->modified);
	if (is_nested_marker(entry.key))
		refuse_overlap(walk->store,
					   psprintf("%s%s", walk->bucket->prefix, entry.key));
	if (strcmp(entry.key, MARKER_NAME) != 0)
		walk->report(&entry, walk->arg);
	MemoryContextSwitchTo(page);
}

void
bucket_store_list(const Store *store, const char *folder, ListFunction report,
				  void *arg)
{
	walk_bucket(&(BucketWalk){store, bucket_of_store(store), NULL, report,
							  arg},
				folder, report_object);
}

/* Refuse another store's marker, and remove one whose store is gone. */
static void
check_no_store_at(const Store *store, const char *marker_key, bool must_read)
{
	Bucket *bucket = bucket_of_store(store);
	const char *marker = get_marker(bucket, marker_key, must_read);

	if (marker == NULL)
		return;
	if (!marker_is_stale(marker, store))
		refuse_overlap(store, marker_key);
	put_marker(bucket, marker_key, NULL);
}

/* A service may take an invalid key for another, so that one is not read. */
static void
check_nested_marker(const BucketObject *object, void *arg)
{
	const BucketWalk *walk = arg;
	char *key;

	if (!is_nested_marker(object->key))
		return;
	key = psprintf("%s%s", walk->bucket->prefix, object->key);
	if (walk->store->kind->key_problem(pnstrdup(key, strrchr(key, '/') - key)))
		refuse_overlap(walk->store, key);
	check_no_store_at(walk->store, key, true);
}

/*
 * Look for other databases' stores below and above this one.  The listing
 * comes first, because it also tests the address and the credentials.  These
 * may be good for our prefix alone, and not for those above it.
 */
void
bucket_store_created(const Store *store)
{
	BucketWalk walk = {store, bucket_of_store(store)};
	const char *prefix = walk.bucket->prefix;

	walk_bucket(&walk, "", check_nested_marker);
	for (const char *part = prefix; *part; part = strchr(part, '/') + 1)
		check_no_store_at(store,
						  psprintf("%.*s" MARKER_NAME, (int) (part - prefix),
								   prefix),
						  false);
}

static void
look_for_marker(void *store)
{
	if (bucket_store_read_marker(store) == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("its marker is not there"));
}

/* Only a warning: moving a store may take two changes, one after the other. */
void
bucket_store_altered(const Store *store, const char *setting)
{
	const ErrorData *error;

	if (!settings_find(&(Settings){NULL, store->kind->settings}, setting))
		return;
	(void) bucket_of_store(store);
	error =
		attempt_in_subtransaction(look_for_marker, unconstify(Store *, store));
	if (error)
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("store \"%s\" does not work with these options: %s",
					   store->name, error->message),
				error->hint ? errhint("%s", error->hint) : 0);
}
