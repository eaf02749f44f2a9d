/*
 * open.c
 *		From a location and its options to a bucket that can be listed.
 */
#include "common/portable.h"

#include "common/azure/azure.h"
#include "common/bucket/open.h"
#include "common/s3/s3.h"

static const BucketProtocol *
protocol_of(const char *location)
{
	static const BucketProtocol *const protocols[] = {&s3_protocol,
													  &azure_protocol};

	for (int i = 0; i < (int) lengthof(protocols); i++)
	{
		const char *scheme = psprintf("%s://", protocols[i]->name);

		if (pg_strncasecmp(location, scheme, strlen(scheme)) == 0)
			return protocols[i];
	}
	return NULL;
}

Bucket *
bucket_open(const char *location, BucketOptions options, int timeout_ms)
{
	const BucketProtocol *protocol = protocol_of(location);
	Bucket *bucket;

	if (protocol == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"a bucket's location begins with \"s3://\" or \"azure://\""));
	bucket = bucket_parse(protocol, location);
	bucket->options = options;
	bucket->timeout_ms = timeout_ms;
	protocol->set_up(bucket);
	protocol->locate(bucket);
	return bucket;
}
