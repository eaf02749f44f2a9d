/*
 * list.c
 *		A page of an S3 listing.
 */
#include "common/portable.h"

#include <time.h>

#include "common/http/url.h"
#include "common/s3/s3.h"

void
s3_ask_for_page(const BucketListing *listing, BucketRequest *request)
{
	const char *token = listing->token.data;

	request->root_element = "ListBucketResult";
	request->query =
		psprintf("%s%s%sencoding-type=url&list-type=2&max-keys=%d&prefix=%s",
				 token[0] ? "continuation-token=" : "",
				 url_encode(token, false), token[0] ? "&" : "", request->keys,
				 url_encode(listing->bucket->prefix, false));
}

/* "2024-05-17T09:30:00.000Z", or 0 for unknown */
static time_t
parse_time(const char *text)
{
	struct tm tm = {0};

	if (text == NULL ||
		sscanf(text, "%4d-%2d-%2dT%2d:%2d:%2d", &tm.tm_year, &tm.tm_mon,
			   &tm.tm_mday, &tm.tm_hour, &tm.tm_min, &tm.tm_sec) != 6 ||
		text[strlen(text) - 1] != 'Z' || tm.tm_mon < 1 || tm.tm_mon > 12)
		return 0;
	tm.tm_year -= 1900;
	tm.tm_mon--;
	return timegm(&tm);
}

static bool
read_object(const XmlElement *contents, bool is_encoded, BucketObject *object)
{
	char *key = xml_text(contents, "Key");

	object->key = key;
	object->modified = parse_time(xml_text(contents, "LastModified"));
	return key && (!is_encoded || url_decode(key)) &&
		   parse_size(xml_text(contents, "Size"), &object->bytes);
}

const char *
s3_read_page(const BucketRequest *request, BucketPage *page)
{
	const XmlElement *result = request->document;
	const char *encoding = xml_text(result, "EncodingType");
	const char *truncated = xml_text(result, "IsTruncated");
	const char *next = xml_text(result, "NextContinuationToken");
	bool is_encoded = encoding && strcmp(encoding, "url") == 0;
	int64 count;

	if (xml_count(result, "CommonPrefixes") + xml_count(result, "Error") > 0)
		return "it leaves objects out";
	if (!is_encoded && xml_count(result, "EncodingType") > 0 &&
		(encoding == NULL || encoding[0] != '\0'))
		return "its keys are in an unknown encoding";

	page->objects =
		palloc0(sizeof(BucketObject) * xml_count(result, "Contents"));
	foreach_child(child, result)
		if (xml_is(child, "Contents") &&
			!read_object(child, is_encoded, &page->objects[page->count++]))
			return "an object has no valid key or size";
	if (xml_count(result, "KeyCount") > 0 &&
		(!parse_size(xml_text(result, "KeyCount"), &count) ||
		 count != page->count))
		return "it does not have as many objects as it says";

	page->next = next && next[0] ? next : NULL;
	if (truncated == NULL ||
		strcmp(truncated, page->next ? "true" : "false") != 0)
		return "it neither ends the listing nor says how to go on";
	return NULL;
}
