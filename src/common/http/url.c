/*
 * url.c
 *		Percent-encoding, and the address of a service.
 */
#include "common/portable.h"

#include "common/http/url.h"
#include "common/path_key.h"

#define HEX_DIGITS DIGITS "abcdefABCDEF"

bool
is_made_of(const char *text, const char *characters, size_t max_length)
{
	size_t length = strlen(text);

	return length > 0 && length <= max_length &&
		   strspn(text, characters) == length;
}

char *
url_encode(const char *text, bool keep_slashes)
{
	char *encoded = palloc(3 * strlen(text) + 1);
	char *end = encoded;

	for (; *text; text++)
	{
		if (strchr(ALPHANUMERIC "-._~", *text) ||
			(*text == '/' && keep_slashes))
			*end++ = *text;
		else
			end += sprintf(end, "%%%02X", (unsigned char) *text);
	}
	*end = '\0';
	return encoded;
}

/*
 * "+" is a space.  A zero byte becomes "\0": with its backslash, that cannot
 * be taken for the key of another object.
 */
bool
url_decode(char *text)
{
	char *end = text;

	for (; *text; text++)
	{
		if (*text != '%')
		{
			*end++ = *text == '+' ? ' ' : *text;
			continue;
		}
		if (strspn(text + 1, HEX_DIGITS) < 2)
			return false;
		*end = (char) strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
		if (*end == '\0')
		{
			*end++ = '\\';
			*end = '0';
		}
		end++;
		text += 2;
	}
	*end = '\0';
	return true;
}

/* The endpoint is not quoted, because people put passwords in URLs. */
static void
refuse_endpoint(const char *what, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid %s", what), errdetail("%s", detail),
			errhint("Write it as \"https://host\" or \"http://host:port\"."));
}

/* Of a name, an IPv4 address, or an IPv6 address in brackets */
static size_t
host_length(const char *text)
{
	size_t length;

	if (text[0] != '[')
		return strspn(text, ALPHANUMERIC ".-_");
	length = 1 + strspn(text + 1, HEX_DIGITS ":.");
	return text[length] == ']' ? length + 1 : 0;
}

bool
host_is_address(const char *host)
{
	return host[0] == '[' || is_made_of(host, DIGITS ".", MAXPGPATH);
}

Endpoint
endpoint_parse(const char *text, const char *what)
{
	bool is_tls = pg_strncasecmp(text, "https://", strlen("https://")) == 0;
	const char *scheme = is_tls ? "https://" : "http://";
	long usual_port = is_tls ? 443 : 80;
	long port = usual_port;
	char *host;
	char *path;
	size_t length;

	if (pg_strncasecmp(text, scheme, strlen(scheme)) != 0)
		refuse_endpoint(what,
						"It must begin with \"https://\" or \"http://\".");
	if (strchr(text, '@'))
		refuse_endpoint(what, "It must not hold a user name or a password.");
	text += strlen(scheme);
	length = host_length(text);
	host = pnstrdup(text, length);
	for (char *c = host; *c; c++)
		*c = (char) pg_ascii_tolower(*c);
	path = pstrdup(text + length);
	if (path[0] == ':' && strspn(path + 1, DIGITS) > 0)
		port = strtol(path + 1, &path, 10);
	if (length == 0 || port < 1 || port > PG_UINT16_MAX)
		refuse_endpoint(what, "Its host or its port is not valid.");

	for (length = strlen(path); length > 0 && path[length - 1] == '/';)
		path[--length] = '\0';
	if (length > 0 && (path[0] != '/' || path_key_problem(path + 1) ||
					   !is_made_of(path, ALPHANUMERIC "/.-_~", MAXPGPATH)))
		refuse_endpoint(what,
						"Only a port and a plain path may follow its host.");
	if (port != usual_port)
		path = psprintf(":%ld%s", port, path);
	return (Endpoint){scheme, host, path,
					  psprintf("%s%s%s", scheme, host, path)};
}
