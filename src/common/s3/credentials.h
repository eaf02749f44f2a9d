/*
 * credentials.h
 *		The server's keys to S3.
 */
#ifndef RECLAIM_STORES_S3_CREDENTIALS_H
#define RECLAIM_STORES_S3_CREDENTIALS_H

typedef struct S3Credentials
{
	const char *key_id;
	const char *secret;
	const char *token; /* NULL unless they are temporary */
} S3Credentials;

/* As they are at this moment.  "profile" may be NULL. */
extern S3Credentials s3_credentials(const char *profile);

/* The text with every part of the credentials blotted out */
extern char *s3_without_secrets(const S3Credentials *credentials,
								const char *text);

/* A variable of the server's environment, or NULL if it is unset or empty */
extern const char *s3_variable(const char *name);

#endif
