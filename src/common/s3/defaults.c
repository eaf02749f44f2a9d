/*
 * defaults.c
 *		The region and the endpoint of a new store, by AWS's conventions.
 */
#include "common/portable.h"

#include "common/http/url.h"
#include "common/s3/profile.h"
#include "common/s3/s3.h"

static const char *
configured_region(const AwsSection *profile)
{
	const char *region = environment_value("AWS_REGION");

	if (region == NULL)
		region = environment_value("AWS_DEFAULT_REGION");
	return region ? region : aws_setting(profile, "region");
}

static bool
ignores_endpoints(const AwsSection *profile)
{
	const char *value =
		environment_value("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");

	if (value == NULL)
		value = aws_setting(profile, "ignore_configured_endpoint_urls");
	return value && pg_strcasecmp(value, "true") == 0;
}

/* The endpoint for S3 in the "[services name]" that the profile refers to */
static const char *
service_endpoint(const AwsSection *profile)
{
	const char *name = aws_setting(profile, "services");
	const AwsSection *services = name ? aws_config_services(name) : NULL;

	if (services && !services->exists)
		credentials_refuse_file(profile->path,
								"The profile refers to a \"[services name]\" that is not there.");
	return services ? aws_setting(services, "s3.endpoint_url") : NULL;
}

static const char *
checked(const char *endpoint, const char *source)
{
	return endpoint_parse(endpoint, psprintf("S3 endpoint in %s", source)).url;
}

static const char *
configured_endpoint(const AwsSection *profile)
{
	static const char *const variables[] = {"AWS_ENDPOINT_URL_S3",
											"AWS_ENDPOINT_URL"};
	const char *endpoint;

	if (ignores_endpoints(profile))
		return NULL;
	for (int i = 0; i < (int) lengthof(variables); i++)
		if ((endpoint = environment_value(variables[i])) != NULL)
			return checked(endpoint, variables[i]);

	/* AWS's tools ignore the last, but the writer cannot have meant AWS. */
	if ((endpoint = service_endpoint(profile)) != NULL ||
		(endpoint = aws_setting(profile, "endpoint_url")) != NULL ||
		(endpoint = aws_setting(profile, "s3.endpoint_url")) != NULL)
		return checked(endpoint, psprintf("\"%s\"", profile->path));
	return NULL;
}

void
s3_set_defaults(BucketOptions *options)
{
	const AwsSection *profile;

	if (options->region && options->endpoint)
		return;
	profile = aws_config_profile(aws_profile_name(options->profile));
	if (options->region == NULL)
		options->region = configured_region(profile);
	if (options->endpoint == NULL)
		options->endpoint = configured_endpoint(profile);
}
