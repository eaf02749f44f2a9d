/*
 * credentials.h
 *		Reading secrets, and keeping them out of messages.
 */
#ifndef RECLAIM_COMMON_BUCKET_CREDENTIALS_H
#define RECLAIM_COMMON_BUCKET_CREDENTIALS_H

#define BLANKS " \t"

/* Any may be NULL. */
typedef struct Credentials
{
	const char *key_id;
	const char *secret;
	const char *token;
	const char *sas;		   /* Azure's shared access signature: a query */
	const char *sas_signature; /* the secret part of that, decoded */
	const char *command;	   /* the program that gave them */
} Credentials;

/* A variable of the environment, or NULL if it is unset or empty */
extern const char *environment_value(const char *name);

/* The file's text.  Raises an error if it cannot be read. */
extern char *credentials_read_file(const char *path);
extern void credentials_refuse_file(const char *path, const char *detail);

/* Refuse what could not go into a header.  "value" may be NULL. */
extern void credentials_check_printable(const char *value, const char *what);

/* A copy of the line, up to a comment that begins with one of these marks */
extern char *without_comment(const char *line, const char *marks);

/* These work in place.  next_line() moves "text" on; NULL is its end. */
extern char *next_line(char **text);
extern char *trim_blanks(char *text);
extern char *unquote(char *text);

/* Text from a service, made short, printable and free of these secrets */
extern char *credentials_hide(const Credentials *credentials,
							  const char *text);

#endif
