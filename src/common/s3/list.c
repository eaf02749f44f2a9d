/*
 * list.c
 *		Listing an s3 store, a page at a time.
 *
 * A short list would make objects look missing, and a misread key would make
 * one look like an orphan.  So a page counts only if all of it makes sense, and
 * the listing ends only where the service says in so many words that it does.
 */
#include "postgres.h"

#include "utils/datetime.h"
#include "utils/memutils.h"

#include "compat/foreach.h"
#include "stores/s3/request.h"

typedef struct Page
{
	Listed *entries;
	int count;
	const char *next; /* the continuation token; NULL on the last page */
} Page;

/* Brent's way to find a cycle in constant memory */
typedef struct Trail
{
	StringInfoData landmark; /* the token of the last page numbered 2^n */
	uint64 pages;
} Trail;

static bool
parse_count(const char *text, int64 *count)
{
	size_t length = text ? strlen(text) : 0;

	if (length == 0 || length > 18 || strspn(text, "0123456789") != length)
		return false;
	*count = strtoi64(text, NULL, 10);
	return true;
}

/* "2024-05-17T09:30:00.000Z", or 0 for unknown */
static TimestampTz
parse_time(const char *text)
{
	struct pg_tm tm = {0};
	int utc = 0;
	TimestampTz time;

	if (text == NULL ||
		sscanf(text, "%4d-%2d-%2dT%2d:%2d:%2d", &tm.tm_year, &tm.tm_mon,
			   &tm.tm_mday, &tm.tm_hour, &tm.tm_min, &tm.tm_sec) != 6 ||
		text[strlen(text) - 1] != 'Z' || tm.tm_mon < 1 ||
		tm.tm_mon > MONTHS_PER_YEAR || tm2timestamp(&tm, 0, &utc, &time) != 0)
		return 0;
	return time;
}

/*
 * NULL if it is not validly encoded.  A zero byte becomes "\0": with its
 * backslash, that cannot be taken for the key of another object.
 */
static char *
url_decode(const char *text)
{
	char *decoded = palloc(strlen(text) + 1);
	char *end = decoded;

	for (; *text; text++)
	{
		if (*text != '%')
		{
			*end++ = *text == '+' ? ' ' : *text;
			continue;
		}
		if (!isxdigit((unsigned char) text[1]) ||
			!isxdigit((unsigned char) text[2]))
			return NULL;
		hex_decode(text + 1, 2, end);
		if (*end == '\0')
		{
			*end++ = '\\';
			*end = '0';
		}
		end++;
		text += 2;
	}
	*end = '\0';
	return decoded;
}

/* This and the next two return what is wrong with the reply, or NULL. */
static const char *
read_entry(const S3Root *root, const XmlElement *contents, bool is_encoded,
		   Listed *entry)
{
	const char *key = xml_text(contents, "Key");

	if (key && is_encoded)
		key = url_decode(key);
	if (key == NULL || !parse_count(xml_text(contents, "Size"), &entry->bytes))
		return "an object has no valid key or size";
	if (strncmp(key, root->prefix, strlen(root->prefix)) != 0)
		return "it lists an object outside the prefix";
	entry->key = key + strlen(root->prefix);
	entry->modified = parse_time(xml_text(contents, "LastModified"));
	return NULL;
}

static const char *
read_continuation(const XmlElement *result, Page *page)
{
	const char *truncated = xml_text(result, "IsTruncated");

	page->next = xml_text(result, "NextContinuationToken");
	if (page->next && page->next[0] == '\0')
		page->next = NULL;
	if (truncated == NULL ||
		strcmp(truncated, page->next ? "true" : "false") != 0)
		return "it neither ends the listing nor says how to go on";
	return NULL;
}

static const char *
read_page(const S3Root *root, const XmlElement *result, Page *page)
{
	const char *encoding = xml_text(result, "EncodingType");
	bool is_encoded = encoding && strcmp(encoding, "url") == 0;
	int64 count;

	if (xml_count(result, "CommonPrefixes") + xml_count(result, "Error") > 0)
		return "it leaves objects out";
	if (!is_encoded && xml_count(result, "EncodingType") > 0 &&
		(encoding == NULL || encoding[0] != '\0'))
		return "its keys are in an unknown encoding";

	page->entries = palloc(sizeof(Listed) * list_length(result->children));
	foreach_ptr(XmlElement, child, result->children)
	{
		const char *problem = NULL;

		if (xml_is(child, "Contents"))
			problem = read_entry(root, child, is_encoded,
								 &page->entries[page->count++]);
		if (problem)
			return problem;
	}
	if (xml_count(result, "KeyCount") > 0 &&
		(!parse_count(xml_text(result, "KeyCount"), &count) ||
		 count != page->count))
		return "it does not have as many objects as it says";
	return read_continuation(result, page);
}

static bool
goes_in_circles(Trail *trail, const char *token)
{
	if (strcmp(trail->landmark.data, token) == 0)
		return true;
	trail->pages++;
	if ((trail->pages & (trail->pages - 1)) == 0)
	{
		resetStringInfo(&trail->landmark);
		appendStringInfoString(&trail->landmark, token);
	}
	return false;
}

static Page
fetch_page(const S3Root *root, const char *token, Trail *trail)
{
	S3Request request = {"GET", .root_element = "ListBucketResult",
						 .keys = S3_MAX_KEYS};
	Page page = {0};
	const char *problem;

	request.query =
		psprintf("%s%s%sencoding-type=url&list-type=2&max-keys=%d&prefix=%s",
				 token[0] ? "continuation-token=" : "",
				 s3_url_encode(token, false), token[0] ? "&" : "", S3_MAX_KEYS,
				 s3_url_encode(root->prefix, false));
	s3_send(root, &request);
	s3_check(root, &request, "list");

	problem = read_page(root, request.reply.document, &page);
	if (problem == NULL && page.next && goes_in_circles(trail, page.next))
		problem = "it leads back to an earlier page";
	if (problem)
		s3_reply_reject(&request, problem);
	s3_check(root, &request, "list");
	return page;
}

/* Consoles make an empty object to stand for a folder. */
static bool
is_folder(const Listed *entry)
{
	size_t length = strlen(entry->key);

	return entry->bytes == 0 && (length == 0 || entry->key[length - 1] == '/');
}

void
s3_list(const S3Root *root, ListFunction report, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "pg_reclaim S3 page",
												 ALLOCSET_DEFAULT_SIZES);
	StringInfoData token;
	Trail trail = {0};

	initStringInfo(&token);
	initStringInfo(&trail.landmark);
	do
	{
		Page page;

		MemoryContextSwitchTo(memory);
		page = fetch_page(root, token.data, &trail);
		MemoryContextSwitchTo(caller);

		for (int i = 0; i < page.count; i++)
			if (!is_folder(&page.entries[i]))
				report(&page.entries[i], arg);
		resetStringInfo(&token);
		appendStringInfoString(&token, page.next ? page.next : "");
		MemoryContextReset(memory);
	} while (token.len > 0);
	MemoryContextDelete(memory);
}
