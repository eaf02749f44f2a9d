/*
 * credentials.c
 *		The server's keys to S3.
 *
 * They come from its environment, from AWS's two files, or from a program that
 * these name.  No metadata service is asked.  The files are read for each
 * request, so one that is replaced takes effect at once.
 */
#include "common/portable.h"

#include "common/s3/credential_process.h"
#include "common/s3/credentials.h"
#include "common/s3/profile.h"

#define PROGRAM_HINT \
	"For a role or single sign-on, use a profile with the line \"credential_process = aws configure export-credentials --format process\""

static bool
has_keys(const AwsSection *profile)
{
	return aws_setting(profile, "aws_access_key_id") ||
		   aws_setting(profile, "aws_secret_access_key");
}

static Credentials
keys_of(const AwsSection *profile, const char *name)
{
	Credentials keys = {aws_setting(profile, "aws_access_key_id"),
						aws_setting(profile, "aws_secret_access_key"),
						aws_setting(profile, "aws_session_token")};

	if (keys.token == NULL)
		keys.token = aws_setting(profile, "aws_security_token");
	if (keys.key_id == NULL || keys.secret == NULL)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("profile \"%s\" in \"%s\" has no %s", name,
					   profile->path,
					   keys.key_id ? "aws_secret_access_key" :
									 "aws_access_key_id"),
				errhint("Give it both keys. " PROGRAM_HINT "."));
	return keys;
}

/* Whatever else such a profile has, AWS's tools would not sign with it. */
static void
check_no_role(const AwsSection *profile, const char *name)
{
	if (aws_setting(profile, "role_arn") ||
		aws_setting(profile, "sso_role_name"))
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("profile \"%s\" in \"%s\" names a role, which takes the AWS CLI",
					   name, profile->path),
				errhint("Use another profile, with the line \"credential_process = aws configure export-credentials --profile %s --format process\".",
						name));
}

static void
refuse_missing_profile(const AwsSection *file, const AwsSection *config,
					   const char *name)
{
	if (!file->file_exists && !config->file_exists)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("could not find the credentials file \"%s\" or the config file \"%s\"",
					   file->path, config->path),
				errhint(
					"Create one, or start the server with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. " PROGRAM_HINT
					"."));
	ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
			errmsg("there is no profile \"%s\" in \"%s\" or \"%s\"", name,
				   file->path, config->path),
			file->file_has_sections || config->file_has_sections ?
				errhint("Name another with the option \"profile\".") :
				errhint("Put the line \"[%s]\" above the keys.", name));
}

/*
 * Keys in the credentials file come first, with the config file unread, so
 * nothing in that one can change or break a store that uses them.
 */
static Credentials
from_profile(const Bucket *bucket, const char *name)
{
	const AwsSection *files[] = {aws_credentials_profile(name), NULL};

	if (has_keys(files[0]))
		return keys_of(files[0], name);
	files[1] = aws_config_profile(name);
	if (!files[0]->exists && !files[1]->exists)
		refuse_missing_profile(files[0], files[1], name);
	check_no_role(files[0], name);
	check_no_role(files[1], name);
	for (int i = 0; i < (int) lengthof(files); i++)
	{
		const char *command = aws_setting(files[i], "credential_process");

		if (command)
			return credential_process_keys(command,
										   psprintf("credential_process of profile \"%s\" in \"%s\"",
													name, files[i]->path),
										   bucket_time_left_ms(bucket));
	}
	return keys_of(files[files[1]->exists], name);
}

/* As with AWS's own tools, naming a profile overrides the variables. */
Credentials
s3_credentials(const Bucket *bucket)
{
	const char *profile = bucket->options.profile;
	Credentials keys = {environment_value("AWS_ACCESS_KEY_ID"),
						environment_value("AWS_SECRET_ACCESS_KEY"),
						environment_value("AWS_SESSION_TOKEN")};

	if (profile || (keys.key_id == NULL && keys.secret == NULL))
		keys = from_profile(bucket, aws_profile_name(profile));
	else if (keys.key_id == NULL || keys.secret == NULL)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg(
					"the server has only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
				errhint("Set both or neither, and restart it."));

	credentials_check_printable(keys.key_id, "S3 access key id");
	credentials_check_printable(keys.secret, "S3 secret access key");
	credentials_check_printable(keys.token, "S3 session token");
	return keys;
}
