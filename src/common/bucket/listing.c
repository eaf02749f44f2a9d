/*
 * listing.c
 *		Listing a bucket, a page at a time.
 *
 * A short list would make objects look missing, and a misread key would make
 * one look like an orphan.  So a page counts only if all of it makes sense,
 * and the listing ends only where the service says that it does.
 */
#include "common/portable.h"

#include "common/string.h"

#include "common/bucket/listing.h"
#include "common/http/url.h"

bool
parse_size(const char *text, int64 *size)
{
	if (text == NULL || !is_made_of(text, DIGITS, 18))
		return false;
	*size = strtoi64(text, NULL, 10);
	return true;
}

BucketListing *
bucket_listing(Bucket *bucket)
{
	BucketListing *listing = palloc0(sizeof(BucketListing));

	listing->bucket = bucket;
	listing->prefix = bucket->prefix;
	listing->page_keys = BUCKET_PAGE_KEYS;
	initStringInfo(&listing->token);
	initStringInfo(&listing->old_token);
	return listing;
}

static void
set_string(StringInfo string, const char *text)
{
	resetStringInfo(string);
	appendStringInfoString(string, text);
}

/* Consoles make an empty object to stand for a folder. */
static bool
stands_for_folder(const BucketObject *object)
{
	return object->bytes == 0 &&
		   (object->key[0] == '\0' || pg_str_endswith(object->key, "/"));
}

/*
 * Strip the prefix from the page's keys, and note its token.  Returns what is
 * wrong with the page, or NULL.  Brent's algorithm finds a cycle of tokens.
 */
static const char *
accept_page(BucketListing *listing, BucketPage *page)
{
	const char *prefix = listing->bucket->prefix;

	for (int i = 0; i < page->count; i++)
	{
		if (strncmp(page->objects[i].key, prefix, strlen(prefix)) != 0)
			return "it lists an object outside the prefix";
		page->objects[i].key += strlen(prefix);
		page->objects[i].is_folder |= stands_for_folder(&page->objects[i]);
	}
	if (page->next && strcmp(listing->old_token.data, page->next) == 0)
		return "it leads back to an earlier page";
	set_string(&listing->token, page->next ? page->next : "");
	listing->pages++;
	if ((listing->pages & (listing->pages - 1)) == 0)
		set_string(&listing->old_token, listing->token.data);
	return NULL;
}

BucketRequest *
bucket_page_request(const BucketListing *listing)
{
	BucketRequest *request = bucket_request(listing->bucket, "GET", NULL);

	request->keys = listing->page_keys;
	listing->bucket->protocol->ask_for_page(listing, request);
	return request;
}

BucketPage
bucket_read_page(BucketListing *listing, BucketRequest *request)
{
	const char *action =
		listing->has_versions ? "list the versions in" : "list";
	BucketPage page = {0};
	const char *problem;

	bucket_check(request, action);
	if ((problem = listing->bucket->protocol->read_page(request, &page)) !=
			NULL ||
		(problem = accept_page(listing, &page)) != NULL)
		http_reject(&request->http, problem);
	bucket_check(request, action);
	return page;
}

bool
bucket_list_page(BucketListing *listing, BucketObjectFunction report,
				 void *arg)
{
	BucketRequest *request = bucket_page_request(listing);
	BucketPage page;

	bucket_send(request);
	page = bucket_read_page(listing, request);
	for (int i = 0; i < page.count; i++)
		if (!page.objects[i].is_folder)
			report(&page.objects[i], arg);
	pfree(page.objects);
	xml_free(request->document);
	pfree(request->http.reply.body.data);
	pfree(request->http.reply.headers.data);
	pfree(request);
	return listing->token.len > 0;
}
