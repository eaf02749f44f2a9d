/*
 * versions.c
 *		Finding the versions of keys.
 *
 * A service lists versions only by prefix.  With the key as the prefix, its
 * own versions come first, so the listing can stop at any other key.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "compat/foreach.h"
#include "stores/bucket/versions.h"

#define PAGE_VERSIONS 100

/* Whose pages are in memory at a time */
#define KEYS_AT_A_TIME 128

typedef struct VersionSearch
{
	KeyVersions *found;
	BucketListing *listing;
	BucketRequest *request;
} VersionSearch;

static VersionSearch *
start_search(Bucket *bucket, KeyVersions *found)
{
	VersionSearch *search = palloc(sizeof(VersionSearch));

	*search = (VersionSearch){found, bucket_listing(bucket)};
	search->listing->prefix = psprintf("%s%s", bucket->prefix, found->key);
	search->listing->has_versions = true;
	search->listing->page_keys = PAGE_VERSIONS;
	return search;
}

static void
keep_version(KeyVersions *found, const BucketObject *object,
			 MemoryContext kept)
{
	MemoryContext pages = MemoryContextSwitchTo(kept);
	BucketObject *copy = palloc(sizeof(BucketObject));

	*copy = *object;
	copy->key = found->key;
	copy->version = object->version ? pstrdup(object->version) : NULL;
	found->versions = lappend(found->versions, copy);
	MemoryContextSwitchTo(pages);
}

/* Returns whether the key may have more versions. */
static bool
read_versions(const VersionSearch *search, MemoryContext kept)
{
	const HttpReply *reply = &search->request->http.reply;
	KeyVersions *found = search->found;
	BucketPage page;
	bool has_other_key = false;

	/* Another request has failed, and raises the error. */
	if (reply->result == HTTP_UNSENT)
		return true;
	found->is_unsupported = bucket_error_is(search->request, "NotImplemented");
	if (reply->result == HTTP_REFUSED && !found->is_unsupported)
		found->problem =
			MemoryContextStrdup(kept,
								psprintf("could not list its versions: %s",
										 reply->reason));
	if (found->is_unsupported || found->problem)
		return false;

	page = bucket_read_page(search->listing, search->request);
	for (int i = 0; i < page.count; i++)
	{
		if (strcmp(page.objects[i].key, found->key) != 0)
			has_other_key = true;
		else
			keep_version(found, &page.objects[i], kept);
	}
	return page.next && !has_other_key;
}

/* Read the next page of each search, and return those that are not done. */
static List *
read_next_pages(Bucket *bucket, const List *searches, MemoryContext kept)
{
	HttpBatch batch =
		bucket_batch(bucket, list_length(searches), HTTP_MAX_IN_FLIGHT);
	List *unfinished = NIL;

	foreach_ptr(VersionSearch, search, searches)
	{
		search->request = bucket_page_request(search->listing);
		batch.requests[batch.count++] = &search->request->http;
	}
	http_send(&batch);
	foreach_ptr(VersionSearch, search, searches)
		if (read_versions(search, kept))
			unfinished = lappend(unfinished, search);
	return unfinished;
}

void
bucket_find_versions(Bucket *bucket, const List *keys)
{
	MemoryContext pages =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim versions",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(pages);

	for (int next = 0; next < list_length(keys);)
	{
		List *searches = NIL;

		while (next < list_length(keys) &&
			   list_length(searches) < KEYS_AT_A_TIME)
			searches = lappend(searches,
							   start_search(bucket, list_nth(keys, next++)));
		while (searches != NIL)
			searches = read_next_pages(bucket, searches, caller);
		MemoryContextReset(pages);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(pages);
}
