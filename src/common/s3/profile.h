/*
 * profile.h
 *		A section of AWS's credentials file or config file.
 */
#ifndef RECLAIM_COMMON_S3_PROFILE_H
#define RECLAIM_COMMON_S3_PROFILE_H

typedef struct AwsSetting
{
	const char *name; /* "s3.endpoint_url" if it is indented under "s3" */
	const char *value;
	int line;
	struct AwsSetting *next;
} AwsSetting;

typedef struct AwsSection
{
	const char *path;
	bool file_exists;
	bool file_has_sections;
	bool exists;
	AwsSetting *settings;
} AwsSection;

/* The store's option if it is not NULL, else AWS_PROFILE, else "default" */
extern const char *aws_profile_name(const char *option);

/* Each reads its file anew.  What is not there has no settings. */
extern AwsSection *aws_credentials_profile(const char *name);
extern AwsSection *aws_config_profile(const char *name);
extern AwsSection *aws_config_services(const char *name);

/* The value, or NULL.  Raises an error if two lines give different ones. */
extern const char *aws_setting(const AwsSection *section, const char *name);

#endif
