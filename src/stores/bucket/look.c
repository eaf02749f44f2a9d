/*
 * look.c
 *		Asking a bucket's service what it has under some keys.
 *
 * Many keys that lie close together are found in a listing.  The others get a
 * HEAD each, many at a time.  A key is never absent because a listing lacks
 * it: that would depend on the order in which the service lists.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/http/date.h"
#include "compat/foreach.h"
#include "model/removal.h"
#include "stores/bucket/look.h"
#include "stores/bucket/versions.h"

/* A page of a listing takes about as long as this many HEADs together. */
#define HEADS_PER_PAGE 200

/* A key with no object, which may yet have versions */
typedef struct AbsentKey
{
	KeyVersions found; /* must be first */
	Look *look;
} AbsentKey;

static int
compare_looks(const void *a, const void *b)
{
	return strcmp((*(Look *const *) a)->key, (*(Look *const *) b)->key);
}

static void
set_found(Look *look, const BucketObject *object)
{
	look->presence = object->is_folder ? PRESENCE_FOLDER : PRESENCE_OBJECT;
	look->problem = object->is_folder ? "it is a folder" : NULL;
	look->bytes = object->bytes;
	look->written =
		object->modified ? time_t_to_timestamptz(object->modified) : 0;
}

/* The bucket's prefix, and the whole UTF-8 characters in the key's first bytes
 */
static char *
start_of_key(const Bucket *bucket, const char *key, size_t length)
{
	while (length > 0 && (key[length] & 0xC0) == 0x80)
		length--;
	return psprintf("%s%.*s", bucket->prefix, (int) length, key);
}

/* A listing that starts just before the first key, and may end after the last */
static BucketListing *
listing_between(Bucket *bucket, const char *first, const char *last)
{
	BucketListing *listing = bucket_listing(bucket);
	size_t shared = 0;

	while (first[shared + 1] != '\0' && first[shared] == last[shared])
		shared++;
	listing->prefix = start_of_key(bucket, first, shared);
	if (first[shared + 1] != '\0')
		listing->after = start_of_key(bucket, first, strlen(first) - 1);
	return listing;
}

/* Read a page, and add to "found".  Returns whether the next may have more. */
static bool
look_in_page(BucketListing *listing, Look **sorted, int count, int *found)
{
	BucketRequest *request = bucket_page_request(listing);
	BucketPage page;
	bool is_past_last = false;

	if (bucket_send(request)->result == HTTP_REFUSED)
		return false;
	page = bucket_read_page(listing, request);
	for (int i = 0; i < page.count; i++)
	{
		Look *listed = &(Look){page.objects[i].key};
		Look **match =
			bsearch(&listed, sorted, count, sizeof(Look *), compare_looks);

		is_past_last = strcmp(listed->key, sorted[count - 1]->key) >= 0;
		if (match)
			set_found(*match, &page.objects[i]);
		*found += match != NULL;
	}
	return page.next && !is_past_last;
}

/* Go on while the pages pay, or cost little beside the HEADs for all keys. */
static void
look_in_listing(Bucket *bucket, Look **looks, int count)
{
	MemoryContext page =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim bucket page",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	BucketListing *listing;
	int found = 0;

	qsort(looks, count, sizeof(Look *), compare_looks);
	listing = listing_between(bucket, looks[0]->key, looks[count - 1]->key);
	caller = MemoryContextSwitchTo(page);
	while (look_in_page(listing, looks, count, &found) &&
		   listing->pages * HEADS_PER_PAGE <= (uint64) (found + count / 2))
		MemoryContextReset(page);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(page);
}

/* A refusal is about this key alone; any other trouble is the service's. */
static void
read_head(const BucketRequest *request, Look *look)
{
	const HttpReply *reply = &request->http.reply;
	const char *type = NULL;
	BucketObject object = {0};

	if (reply->status == 404 &&
		(request->code == NULL ||
		 bucket_error_is(request, request->bucket->protocol->missing_code)))
		look->presence = PRESENCE_ABSENT;
	else if (reply->result == HTTP_REFUSED)
		look->problem =
			psprintf("could not look at the object: %s", reply->reason);
	else if (reply->result != HTTP_UNSENT)
		bucket_check(request, "look for an object in");
	if (reply->result != HTTP_SUCCEEDED)
		return;

	/* An Azure account with a hierarchical namespace has real folders. */
	type = http_header(reply->headers.data, "x-ms-resource-type");
	object.is_folder = type && strcmp(type, "directory") == 0;
	object.modified =
		date_from_http(http_header(reply->headers.data, "Last-Modified"));
	(void) parse_size(http_header(reply->headers.data, "Content-Length"),
					  &object.bytes);
	set_found(look, &object);
}

static void
look_with_heads(Bucket *bucket, Look **looks, int count)
{
	HttpBatch batch = bucket_batch(bucket, count, HTTP_MAX_IN_FLIGHT);
	List *requests = NIL;

	for (int i = 0; i < count; i++)
		if (looks[i]->presence == PRESENCE_UNKNOWN)
		{
			BucketRequest *request =
				bucket_request(bucket, "HEAD",
							   psprintf("%s%s", bucket->prefix,
										looks[i]->key));

			request->arg = looks[i];
			requests = lappend(requests, request);
			batch.requests[batch.count++] = &request->http;
		}
	http_send(&batch);
	foreach_ptr(BucketRequest, request, requests)
		read_head(request, request->arg);
}

void
bucket_look(const Store *store, Bucket *bucket, Look *looks, int count)
{
	Look **valid = palloc(sizeof(Look *) * count);
	int nvalid = 0;

	for (int i = 0; i < count; i++)
	{
		if (looks[i].key[0] == '\0' || store->kind->key_problem(looks[i].key))
			looks[i].presence = PRESENCE_ABSENT;
		else
			valid[nvalid++] = &looks[i];
	}
	if (nvalid >= HEADS_PER_PAGE)
		look_in_listing(bucket, valid, nvalid);
	look_with_heads(bucket, valid, nvalid);
}

/* A key that was deleted before may have left versions for the purge. */
static void
look_for_versions(const Store *store, Bucket *bucket, Look *looks, int count)
{
	bool deletes_versions = setting_bool(&store->settings, "delete_versions");
	List *keys = NIL;

	for (Look *look = looks; look < looks + count; look++)
		if (look->presence == PRESENCE_ABSENT && look->removal &&
			(deletes_versions || look->removal->is_erased) &&
			store->kind->key_problem(look->key) == NULL)
		{
			AbsentKey *key = palloc(sizeof(AbsentKey));

			*key = (AbsentKey){{look->key}, look};
			keys = lappend(keys, key);
		}
	bucket_find_versions(bucket, keys);
	foreach_ptr(AbsentKey, key, keys)
	{
		key->look->problem = key->found.problem;
		if (key->found.problem)
			key->look->presence = PRESENCE_UNKNOWN;
		else if (key->found.versions != NIL)
			key->look->presence = PRESENCE_VERSIONS;
	}
}

/* Only the purge may wait for as long as the service makes progress. */
void
bucket_store_look(const Store *store, Look *looks, int count, int timeout_ms)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim bucket look",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Bucket *bucket = bucket_of_store(store);

	if (count == 1 && looks->removal == NULL)
		bucket->deadline_ms = http_clock_ms() + timeout_ms;
	bucket_look(store, bucket, looks, count);
	look_for_versions(store, bucket, looks, count);

	MemoryContextSwitchTo(caller);
	for (int i = 0; i < count; i++)
		if (looks[i].problem)
			looks[i].problem = pstrdup(looks[i].problem);
	MemoryContextDelete(memory);
}
