/*
 * url.h
 *		Percent-encoding, and the address of a service.
 */
#ifndef RECLAIM_COMMON_HTTP_URL_H
#define RECLAIM_COMMON_HTTP_URL_H

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC DIGITS LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* In one form, so that two spellings of an endpoint compare equal */
typedef struct Endpoint
{
	const char *scheme;
	const char *host;
	const char *rest; /* ":port/path", either of which may be absent */
	const char *url;  /* all three */
} Endpoint;

/* Does the text have 1 to max_length characters, all from this set? */
extern bool is_made_of(const char *text, const char *characters,
					   size_t max_length);

extern char *url_encode(const char *text, bool keep_slashes);

/* Decode in place.  False if it is not validly encoded. */
extern bool url_decode(char *text);

/* Is it an IP address, and not a name? */
extern bool host_is_address(const char *host);

/* Raises "invalid WHAT". */
extern Endpoint endpoint_parse(const char *text, const char *what);

#endif
