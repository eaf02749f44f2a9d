/*
 * list.c
 *		A page of an S3 listing.
 */
#include "common/portable.h"

#include "common/http/date.h"
#include "common/http/url.h"
#include "common/s3/s3.h"

/* A token for versions is two encoded markers, with a space between them. */
static void
ask_for_versions(const BucketListing *listing, BucketRequest *request)
{
	const char *token = listing->token.data;
	const char *space = strchr(token, ' ');

	request->root_element = "ListVersionsResult";
	request->query =
		psprintf("encoding-type=url%s&max-keys=%d&prefix=%s%s&versions=",
				 space ? psprintf("&key-marker=%.*s", (int) (space - token),
								  token) :
						 "",
				 request->keys, url_encode(listing->prefix, false),
				 space && space[1] ?
					 psprintf("&version-id-marker=%s", space + 1) :
					 "");
}

void
s3_ask_for_page(const BucketListing *listing, BucketRequest *request)
{
	const char *token = listing->token.data;
	const char *after = token[0] ? NULL : listing->after;

	if (listing->has_versions)
	{
		ask_for_versions(listing, request);
		return;
	}
	request->root_element = "ListBucketResult";
	request->query =
		psprintf("%s%s%sencoding-type=url&list-type=2&max-keys=%d&prefix=%s%s%s",
				 token[0] ? "continuation-token=" : "",
				 url_encode(token, false), token[0] ? "&" : "", request->keys,
				 url_encode(listing->prefix, false),
				 after ? "&start-after=" : "",
				 after ? url_encode(after, false) : "");
}

static bool
is_object(const XmlElement *element)
{
	return xml_is(element, "Contents") || xml_is(element, "Version") ||
		   xml_is(element, "DeleteMarker");
}

/* Returns what is wrong with the element, or NULL. */
static const char *
read_object(const XmlElement *element, bool is_encoded, BucketObject *object)
{
	char *key = xml_text(element, "Key");
	const char *is_latest = xml_text(element, "IsLatest");

	object->key = key;
	object->modified = date_from_iso(xml_text(element, "LastModified"));
	object->is_delete_marker = xml_is(element, "DeleteMarker");
	if (key == NULL || (is_encoded && !url_decode(key)) ||
		(!object->is_delete_marker &&
		 !parse_size(xml_text(element, "Size"), &object->bytes)))
		return "an object has no valid key or size";
	if (xml_is(element, "Contents"))
		return NULL;

	object->version = xml_text(element, "VersionId");
	if (object->version == NULL || !xml_can_carry(object->version) ||
		is_latest == NULL)
		return "a version has no id, or does not say whether it is the latest";
	object->is_old = strcmp(is_latest, "false") == 0;
	return NULL;
}

static const char *
next_token(const XmlElement *result, bool is_encoded)
{
	const char *token = xml_text(result, "NextContinuationToken");
	char *key = xml_text(result, "NextKeyMarker");
	const char *version = xml_text(result, "NextVersionIdMarker");

	if (xml_is(result, "ListBucketResult"))
		return token && token[0] ? token : NULL;
	if (key == NULL || key[0] == '\0' || (is_encoded && !url_decode(key)))
		return NULL;
	return psprintf("%s %s", url_encode(key, false),
					url_encode(version ? version : "", false));
}

const char *
s3_read_page(const BucketRequest *request, BucketPage *page)
{
	const XmlElement *result = request->document;
	const char *encoding = xml_text(result, "EncodingType");
	const char *truncated = xml_text(result, "IsTruncated");
	bool is_encoded = encoding && strcmp(encoding, "url") == 0;
	const char *problem;
	int64 count;

	if (xml_count(result, "CommonPrefixes") + xml_count(result, "Error") > 0)
		return "it leaves objects out";
	if (!is_encoded && xml_count(result, "EncodingType") > 0 &&
		(encoding == NULL || encoding[0] != '\0'))
		return "its keys are in an unknown encoding";

	page->objects =
		palloc0(sizeof(BucketObject) *
				(xml_count(result, "Contents") + xml_count(result, "Version") +
				 xml_count(result, "DeleteMarker")));
	foreach_child(child, result)
		if (is_object(child) &&
			(problem = read_object(child, is_encoded,
								   &page->objects[page->count++])) != NULL)
			return problem;
	if (xml_count(result, "KeyCount") > 0 &&
		(!parse_size(xml_text(result, "KeyCount"), &count) ||
		 count != page->count))
		return "it does not have as many objects as it says";

	page->next = next_token(result, is_encoded);
	if (truncated == NULL ||
		strcmp(truncated, page->next ? "true" : "false") != 0)
		return "it neither ends the listing nor says how to go on";
	return NULL;
}
