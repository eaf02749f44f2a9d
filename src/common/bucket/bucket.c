/*
 * bucket.c
 *		A prefix of a bucket, and the protocol of its service.
 */
#include "common/portable.h"

#include "common/bucket/bucket.h"
#include "common/http/transfer.h"
#include "common/http/url.h"
#include "common/path_key.h"

#define MAX_BUCKET_BYTES 255

/* Services that keep objects as files take "a//b" or "a\b" for "a/b". */
const char *
bucket_key_problem(const BucketProtocol *protocol, const char *key)
{
	const char *problem = path_key_problem_of_any_length(key);

	if (strchr(key, '\\'))
		return "A key must not have a backslash.";
	return problem == NULL && protocol->key_problem ?
			   protocol->key_problem(key) :
			   problem;
}

int
bucket_time_left_ms(const Bucket *bucket)
{
	int64 left = bucket->deadline_ms - http_clock_ms();

	return bucket->deadline_ms ? (int) Min(Max(left, 0), bucket->timeout_ms) :
								 bucket->timeout_ms;
}

/* The location is not quoted, because people put passwords in URLs. */
static void
refuse_location(const BucketProtocol *protocol, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid location for an %s store", protocol->name),
			errdetail("%s", detail),
			errhint("Write it as \"%s://%s/prefix/\". The service's address is the option \"endpoint\".",
					protocol->name, protocol->bucket_noun));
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
						psprintf("A %s's name is letters and digits, with dots, hyphens or underscores among them.",
								 protocol->bucket_noun));

	prefix = pstrdup(location + length + (location[length] == '/'));
	length = strlen(prefix);
	if (length > 1 && prefix[length - 1] == '/')
		prefix[--length] = '\0';
	bucket_check_prefix(protocol, length > 0 ?
									  bucket_key_problem(protocol, prefix) :
									  NULL);
	bucket->prefix = length > 0 ? psprintf("%s/", prefix) : "";
	bucket->location =
		psprintf("%s%s/%s", scheme, bucket->name, bucket->prefix);
	return bucket;
}
