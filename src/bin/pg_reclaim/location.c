/*
 * location.c
 *		The folder or bucket that a command line names.
 */
#include "common/portable.h"

#include "mb/pg_wchar.h"

#include "bin/pg_reclaim/location.h"
#include "common/bucket/open.h"
#include "common/path_key.h"

/* As a store's, and as the default of pg_reclaim.io_timeout */
#define MAX_KEY_BYTES 1024
#define TIMEOUT_MS 15000

Location
location_parse(const Arguments *arguments)
{
	const Assignment *given = arguments->store_options;
	const char *text = arguments->operand;
	char *path;

	if (strstr(text, "://"))
	{
		BucketOptions options = {assignment_value(given, "endpoint"),
								 assignment_value(given, "region"),
								 assignment_value(given, "profile"),
								 assignment_value(given, "addressing"),
								 assignment_value(given, "account")};
		Bucket *bucket = bucket_open(text, options, TIMEOUT_MS);

		return (Location){bucket->protocol->name, bucket->location, bucket};
	}
	if ((path = realpath(text, NULL)) == NULL)
		pg_fatal("could not open folder \"%s\": %m", text);
	return (Location){"directory", path};
}

bool
location_allows_key(const Location *location, const char *key)
{
	int length = (int) strlen(key);

	return length > 0 && length <= MAX_KEY_BYTES &&
		   pg_encoding_verifymbstr(PG_UTF8, key, length) == length &&
		   (location->bucket ?
				bucket_key_problem(location->bucket->protocol, key) :
				path_key_problem(key)) == NULL;
}
