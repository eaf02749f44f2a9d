/*
 * s3.c
 *		The s3 store: objects under a prefix of a bucket.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/marker_format.h"
#include "model/identity/marker.h"
#include "runtime/step.h"
#include "stores/s3/request.h"

typedef struct S3Walk
{
	const Store *store;
	ListFunction report;
	void *arg;
} S3Walk;

/*
 * The marker at this key, or NULL.  Only the service's own word says that
 * there is none: any web server answers 404.
 */
static char *
get_marker(const S3Root *root, const char *key, bool must_read)
{
	S3Request request = {"GET", key};
	const S3Reply *reply = s3_send(root, &request);

	if (reply->result == S3_REFUSED && (s3_reply_is(reply, "NoSuchKey") ||
										(!must_read && reply->status == 403)))
		return NULL;
	s3_check(root, &request, "read the marker of");
	return pnstrdup(reply->body, MARKER_MAX_BYTES - 1);
}

static void
put_marker(const S3Root *root, const char *key, const char *text)
{
	S3Request request = {text ? "PUT" : "DELETE", key, .body = text};
	const S3Reply *reply = s3_send(root, &request);

	if (text || !s3_reply_is(reply, "NoSuchKey"))
		s3_check(root, &request,
				 text ? "write the marker of" : "remove the marker of");
}

static char *
read_marker(const Store *store)
{
	const S3Root *root = s3_root(store);

	return get_marker(root, psprintf("%s" MARKER_NAME, root->prefix), true);
}

static void
write_marker(const Store *store, const char *text)
{
	const S3Root *root = s3_root(store);

	put_marker(root, psprintf("%s" MARKER_NAME, root->prefix), text);
}

static bool
stat_object(const Store *store, const char *key, int64 *bytes)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim S3 stat",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	const S3Root *root = s3_root(store);
	S3Request request = {"HEAD", psprintf("%s%s", root->prefix, key)};
	bool exists =
		s3_key_problem(key) == NULL && s3_send(root, &request)->status != 404;

	if (exists)
		s3_check(root, &request, "look for an object in");
	*bytes = exists ? Max(request.reply.object_bytes, 0) : 0;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return exists;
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
					  s3_url_encode(marker_key, true)),
			errhint(
				"Forget the store in the database that has it. If that database is gone for good, remove the marker."));
}

/* The objects of a store inside ours must never be taken for our orphans. */
static void
report_object(const Listed *entry, void *arg)
{
	const S3Walk *walk = arg;

	if (is_nested_marker(entry->key))
		refuse_overlap(walk->store,
					   psprintf("%s%s", s3_root(walk->store)->prefix,
								entry->key));
	if (strcmp(entry->key, MARKER_NAME) != 0)
		walk->report(entry, walk->arg);
}

static void
list_objects(const Store *store, ListFunction report, void *arg)
{
	s3_list(s3_root(store), report_object, &(S3Walk){store, report, arg});
}

static void
check_no_store_at(const Store *store, const char *marker_key, bool must_read)
{
	const S3Root *root = s3_root(store);
	const char *marker = get_marker(root, marker_key, must_read);

	if (marker == NULL)
		return;
	if (!marker_is_stale(marker, store))
		refuse_overlap(store, marker_key);
	put_marker(root, marker_key, NULL);
}

/* A service may take an odd key for another, so that one is not touched. */
static void
check_nested_marker(const Listed *entry, void *arg)
{
	const Store *store = arg;
	char *key;

	if (!is_nested_marker(entry->key))
		return;
	key = psprintf("%s%s", s3_root(store)->prefix, entry->key);
	if (s3_key_problem(pnstrdup(key, strrchr(key, '/') - key)))
		refuse_overlap(store, key);
	check_no_store_at(store, key, true);
}

/*
 * Only their markers tell of other databases' stores.  The listing comes
 * first, because it also proves the bucket, the region and the credentials.
 * These may well be good for our prefix alone, and not for those above it.
 */
static void
check_nesting(const Store *store)
{
	const S3Root *root = s3_root(store);

	s3_list(root, check_nested_marker, unconstify(Store *, store));
	for (const char *part = root->prefix; *part; part = strchr(part, '/') + 1)
		check_no_store_at(store,
						  psprintf("%.*s" MARKER_NAME,
								   (int) (part - root->prefix), root->prefix),
						  false);
}

static void
look_for_marker(void *store)
{
	if (read_marker(store) == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("its marker is not there"));
}

/* Only a warning: moving a store may take two changes, one after the other. */
static void
check_still_reachable(const Store *store, const char *setting)
{
	const ErrorData *error;

	if (!settings_find(&(Settings){NULL, s3_settings}, setting))
		return;
	(void) s3_root(store);
	error =
		attempt_in_subtransaction(look_for_marker, unconstify(Store *, store));
	if (error)
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("store \"%s\" does not work with these options: %s",
					   store->name, error->message),
				error->hint ? errhint("%s", error->hint) : 0);
}

const StoreKind s3_kind = {
	.name = "s3",
	.content = CONTENT_FILES,
	.settings = s3_settings,
	.is_outside = true,
	.uses_server_rights = true,
	.locate = s3_locate,
	.overlaps = s3_overlaps,
	.created = check_nesting,
	.altered = check_still_reachable,
	.key_problem = s3_key_problem,
	.read_marker = read_marker,
	.write_marker = write_marker,
	.stat = stat_object,
	.list = list_objects,
	.remove = s3_remove,
	.remove_while = s3_remove_while,
};
