/*
 * bucket.c
 *		A prefix of a bucket, and the protocol of its service.
 */
#include "common/portable.h"

#include "common/bucket/bucket.h"
#include "common/http/url.h"
#include "common/path_key.h"

#define MAX_BUCKET_BYTES 255

/* Services that keep objects as files take "a//b" or "a\b" for "a/b". */
const char *
bucket_key_problem(const char *key)
{
	if (strchr(key, '\\'))
		return "A key must not have a backslash.";
	return path_key_problem_of_any_length(key);
}

/* The location is not quoted, because people put passwords in URLs. */
static void
refuse_location(const BucketProtocol *protocol, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid location for an %s store", protocol->name),
			errdetail("%s", detail),
			errhint("Write it as \"%s://bucket/prefix/\". The service's address is the option \"endpoint\".",
					protocol->name));
}

void
bucket_check_prefix(const BucketProtocol *protocol, const char *problem)
{
	if (problem)
		refuse_location(protocol,
						psprintf("A prefix follows the rules for keys. %s",
								 problem));
}

/* The prefix always gets its slash, or "images" would take in "images2/". */
Bucket *
bucket_parse(const BucketProtocol *protocol, const char *location)
{
	Bucket *bucket = palloc0(sizeof(Bucket));
	const char *scheme = psprintf("%s://", protocol->name);
	char *prefix;
	size_t length;

	if (pg_strncasecmp(location, scheme, strlen(scheme)) != 0)
		refuse_location(protocol,
						psprintf("It must begin with \"%s\".", scheme));
	location += strlen(scheme);
	length = strcspn(location, "/");
	bucket->protocol = protocol;
	bucket->name = pnstrdup(location, length);
	if (!is_made_of(bucket->name, ALPHANUMERIC ".-_", MAX_BUCKET_BYTES) ||
		strspn(location, ALPHANUMERIC) == 0)
		refuse_location(protocol,
						"A bucket's name is letters and digits, with dots, hyphens or underscores among them.");

	prefix = pstrdup(location + length + (location[length] == '/'));
	length = strlen(prefix);
	if (length > 1 && prefix[length - 1] == '/')
		prefix[--length] = '\0';
	bucket_check_prefix(protocol,
						length > 0 ? bucket_key_problem(prefix) : NULL);
	bucket->prefix = length > 0 ? psprintf("%s/", prefix) : "";
	bucket->location =
		psprintf("%s%s/%s", scheme, bucket->name, bucket->prefix);
	return bucket;
}
