/*
 * list.c
 *		A page of an Azure listing.
 */
#include "common/portable.h"

#include "common/azure/azure.h"
#include "common/http/date.h"
#include "common/http/url.h"

/* Azure cannot start a listing at a key, so "after" is not used. */
void
azure_ask_for_page(const BucketListing *listing, BucketRequest *request)
{
	const char *token = listing->token.data;
	const char *prefix = listing->prefix;

	request->root_element = "EnumerationResults";
	request->query =
		psprintf("comp=list%s%s%s&maxresults=%d%s%s&restype=container",
				 listing->has_versions ? "&include=versions" : "",
				 token[0] ? "&marker=" : "", url_encode(token, false),
				 request->keys, prefix[0] ? "&prefix=" : "",
				 url_encode(prefix, false));
}

static bool
has_text(const XmlElement *parent, const char *name, const char *expected)
{
	const char *text = xml_text(parent, name);

	return text && strcmp(text, expected) == 0;
}

static bool
read_blob(const XmlElement *blob, BucketObject *object)
{
	const XmlElement *name = xml_child(blob, "Name");
	const XmlElement *properties = xml_child(blob, "Properties");
	const char *version = xml_text(blob, "VersionId");

	if (name == NULL || name->text == NULL || properties == NULL)
		return false;
	object->key = name->text;
	object->modified = date_from_http(xml_text(properties, "Last-Modified"));
	object->is_folder = has_text(properties, "ResourceType", "directory");
	object->version = version && version[0] ? version : NULL;
	object->is_old =
		object->version && !has_text(blob, "IsCurrentVersion", "true");
	return (!name->is_encoded || url_decode(name->text)) &&
		   parse_size(xml_text(properties, "Content-Length"), &object->bytes);
}

/* Only an empty <NextMarker> ends the listing.  A page may be empty. */
const char *
azure_read_page(const BucketRequest *request, BucketPage *page)
{
	const XmlElement *blobs = xml_child(request->document, "Blobs");
	const char *next = xml_text(request->document, "NextMarker");

	if (blobs == NULL)
		return "it has no list of objects";
	if (next == NULL)
		return "it neither ends the listing nor says how to go on";
	page->next = next[0] ? next : NULL;
	page->objects = palloc0(sizeof(BucketObject) * xml_count(blobs, "Blob"));
	foreach_child(child, blobs)
	{
		if (!xml_is(child, "Blob"))
			return "it leaves objects out";
		if (!read_blob(child, &page->objects[page->count++]))
			return "an object has no valid key or size";
	}
	return NULL;
}
