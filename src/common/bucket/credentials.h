/*
 * credentials.h
 *		Reading secrets, and keeping them out of messages.
 */
#ifndef RECLAIM_COMMON_BUCKET_CREDENTIALS_H
#define RECLAIM_COMMON_BUCKET_CREDENTIALS_H

typedef struct Credentials
{
	const char *key_id;
	const char *secret;
	const char *token; /* NULL unless they are temporary */
} Credentials;

/* A variable of the environment, or NULL if it is unset or empty */
extern const char *environment_value(const char *name);

/* The file's text, or NULL with errno set if it cannot be opened */
extern char *credentials_read_file(const char *path);
extern void credentials_refuse_file(const char *path, const char *detail);

/* Text from a service, made short, printable and free of these secrets */
extern char *credentials_hide(const Credentials *credentials,
							  const char *text);

#endif
