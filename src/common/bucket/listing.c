/*
 * listing.c
 *		Listing a bucket, a page at a time.
 *
 * A short list would make objects look missing, and a misread key would make
 * one look like an orphan.  So a page counts only if all of it makes sense,
 * and the listing ends only where the service says that it does.
 */
#include "common/portable.h"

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
	}
	if (page->next && strcmp(listing->old_token.data, page->next) == 0)
		return "it leads back to an earlier page";
	set_string(&listing->token, page->next ? page->next : "");
	listing->pages++;
	if ((listing->pages & (listing->pages - 1)) == 0)
		set_string(&listing->old_token, listing->token.data);
	return NULL;
}

/* Consoles make an empty object to stand for a folder. */
static bool
is_folder(const BucketObject *object)
{
	size_t length = strlen(object->key);

	return object->bytes == 0 &&
		   (length == 0 || object->key[length - 1] == '/');
}

bool
bucket_list_page(BucketListing *listing, BucketObjectFunction report,
				 void *arg)
{
	const BucketProtocol *protocol = listing->bucket->protocol;
	BucketRequest *request = bucket_request(listing->bucket, "GET", NULL);
	BucketPage page = {0};
	const char *problem;

	request->keys = BUCKET_PAGE_KEYS;
	protocol->ask_for_page(listing, request);
	bucket_send(request);
	bucket_check(request, "list");
	if ((problem = protocol->read_page(request, &page)) != NULL ||
		(problem = accept_page(listing, &page)) != NULL)
		http_reject(&request->http, problem);
	bucket_check(request, "list");

	for (int i = 0; i < page.count; i++)
		if (!is_folder(&page.objects[i]))
			report(&page.objects[i], arg);
	pfree(page.objects);
	xml_free(request->document);
	pfree(request->http.reply.body.data);
	pfree(request->http.reply.headers.data);
	pfree(request);
	return listing->token.len > 0;
}
