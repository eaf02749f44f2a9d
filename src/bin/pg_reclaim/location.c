/*
 * location.c
 *		The folder or bucket that a command line names.
 */
#include "common/portable.h"

#include "bin/pg_reclaim/location.h"
#include "common/s3/s3.h"

Location
location_parse(const Arguments *arguments)
{
	const char *text = arguments->operand;
	char *path;

	if (strstr(text, "://"))
		return (Location){"s3", bucket_parse(&s3_protocol, text)->location};
	if ((path = realpath(text, NULL)) == NULL)
		pg_fatal("could not open folder \"%s\": %m", text);
	return (Location){"directory", path};
}
