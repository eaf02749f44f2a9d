/*
 * root.c
 *		Where an s3 store is: its location, its options and its keys.
 *
 * The options decide where the server's credentials are sent, so the core lets
 * only members of pg_write_server_files set them.  None of them names a file.
 * A location or an endpoint that is refused is not quoted: people put
 * passwords in URLs.
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/formatting.h"

#include "common/path_key.h"
#include "stores/s3/credentials.h"
#include "stores/s3/s3.h"

#define SCHEME "s3://"
#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC DIGITS LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define MAX_LABEL_BYTES 63
#define MAX_BUCKET_BYTES 255

typedef struct Endpoint
{
	const char *scheme;
	const char *host;
	const char *rest; /* ":port/path", either of which may be absent */
} Endpoint;

static bool
is_made_of(const char *text, const char *characters, size_t max_length)
{
	size_t length = strlen(text);

	return length > 0 && length <= max_length &&
		   strspn(text, characters) == length;
}

static void
refuse_endpoint(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid S3 endpoint"), errdetail_internal("%s", detail),
			errhint("Write it as \"https://host\" or \"http://host:port\"."));
}

/* A name, an IPv4 address, or an IPv6 address in brackets */
static size_t
host_length(const char *text)
{
	size_t length;

	if (text[0] != '[')
		return strspn(text, ALPHANUMERIC ".-_");
	length = 1 + strspn(text + 1, DIGITS "abcdefABCDEF:.");
	return text[length] == ']' ? length + 1 : 0;
}

/* In one form, so that two spellings of an endpoint compare equal */
static Endpoint
parse_endpoint(const char *text)
{
	bool is_tls = pg_strncasecmp(text, "https://", strlen("https://")) == 0;
	long usual_port = is_tls ? 443 : 80;
	long port = usual_port;
	Endpoint endpoint = {is_tls ? "https://" : "http://"};
	char *path;
	size_t length;

	if (pg_strncasecmp(text, endpoint.scheme, strlen(endpoint.scheme)) != 0)
		refuse_endpoint("It must begin with \"https://\" or \"http://\".");
	if (strchr(text, '@'))
		refuse_endpoint("It must not hold a user name or a password.");
	text += strlen(endpoint.scheme);
	length = host_length(text);
	endpoint.host = asc_tolower(text, length);
	path = pstrdup(text + length);
	if (path[0] == ':' && strspn(path + 1, DIGITS) > 0)
		port = strtol(path + 1, &path, 10);
	if (length == 0 || port < 1 || port > PG_UINT16_MAX)
		refuse_endpoint("Its host or its port is not valid.");

	for (length = strlen(path); length > 0 && path[length - 1] == '/';)
		path[--length] = '\0';
	if (length > 0 && (path[0] != '/' || path_key_problem(path + 1) ||
					   !is_made_of(path, ALPHANUMERIC "/.-_~", MAXPGPATH)))
		refuse_endpoint("Only a port and a plain path may follow its host.");
	endpoint.rest = port == usual_port ? path : psprintf(":%ld%s", port, path);
	return endpoint;
}

static void
check_endpoint(const char *value)
{
	(void) parse_endpoint(value);
}

/* It becomes part of a host name, and of the signature's scope. */
static void
check_region(const char *value)
{
	if (!is_made_of(value, ALPHANUMERIC "-_", MAX_LABEL_BYTES))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid S3 region \"%.100s\"", value),
				errhint("A region is a name such as \"eu-west-1\"."));
}

static void
check_addressing(const char *value)
{
	if (strcmp(value, "auto") != 0 && strcmp(value, "path") != 0 &&
		strcmp(value, "virtual") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"\"addressing\" must be \"auto\", \"path\" or \"virtual\""));
}

static void
check_up_to(const char *value, int most)
{
	int64 count = strtoi64(value, NULL, 10);

	if (count < 1 || count > most)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the value must be between 1 and %d", most));
}

static void
check_keys_per_request(const char *value)
{
	check_up_to(value, S3_MAX_KEYS);
}

static void
check_requests_in_flight(const char *value)
{
	check_up_to(value, S3_MAX_IN_FLIGHT);
}

const Setting s3_settings[] = {
	{"endpoint", SETTING_TEXT, .check = check_endpoint},
	{"region", SETTING_TEXT, "us-east-1", .check = check_region},
	{"profile", SETTING_TEXT},
	{"addressing", SETTING_TEXT, "auto", .check = check_addressing},
	{"keys_per_request", SETTING_COUNT, CppAsString2(S3_MAX_KEYS),
	 .check = check_keys_per_request},
	{"requests_in_flight", SETTING_COUNT, "4",
	 .check = check_requests_in_flight},
	{NULL},
};

/*
 * S3's keys are UTF-8.  Converting takes a transaction, which a store's I/O
 * does not have.
 */
static bool
is_utf8(const char *text)
{
	int encoding = GetDatabaseEncoding();

	if (encoding == PG_SQL_ASCII)
		return pg_verify_mbstr(PG_UTF8, text, (int) strlen(text), true);
	return encoding == PG_UTF8 || pg_is_ascii(text);
}

/* Services that keep objects as files take "a//b" or "a\b" for "a/b". */
const char *
s3_key_problem(const char *key)
{
	if (strchr(key, '\\'))
		return "A key must not have a backslash.";
	if (!is_utf8(key))
		return "A key must be UTF-8, and so ASCII in a database of another encoding.";
	return path_key_problem_of_any_length(key);
}

static void
refuse_location(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid location for an s3 store"),
			errdetail_internal("%s", detail),
			errhint(
				"Write it as \"s3://bucket/prefix/\". The service's address is the option \"endpoint\"."));
}

/* The prefix always gets its slash, or "images" would take in "images2/". */
static void
parse_location(const char *location, S3Root *root)
{
	const char *bucket;
	char *prefix;
	size_t length;

	if (location == NULL ||
		pg_strncasecmp(location, SCHEME, strlen(SCHEME)) != 0)
	{
		refuse_location("It must begin with \"" SCHEME "\".");
		return;
	}
	bucket = location + strlen(SCHEME);
	length = strcspn(bucket, "/");
	root->bucket = pnstrdup(bucket, length);
	if (!is_made_of(root->bucket, ALPHANUMERIC ".-_", MAX_BUCKET_BYTES) ||
		strspn(bucket, ALPHANUMERIC) == 0)
		refuse_location(
			"A bucket's name is letters and digits, with dots, hyphens or underscores among them.");

	prefix = pstrdup(bucket + length + (bucket[length] == '/'));
	length = strlen(prefix);
	if (length > 1 && prefix[length - 1] == '/')
		prefix[--length] = '\0';
	if (length > 0 && s3_key_problem(prefix))
		refuse_location(psprintf("A prefix follows the rules for keys. %s",
								 s3_key_problem(prefix)));
	root->prefix = length > 0 ? psprintf("%s/", prefix) : "";
	root->location = psprintf(SCHEME "%s/%s", root->bucket, root->prefix);
}

/* The region is written down, so that it outlasts the server's environment. */
void
s3_locate(Store *store)
{
	Settings given = store->settings;
	const char *region = s3_variable("AWS_REGION");

	if (region == NULL)
		region = s3_variable("AWS_DEFAULT_REGION");
	if (region && !getKeyJsonValueFromContainer(&given.values->root, "region",
												(int) strlen("region"), NULL))
		settings_set(&store->settings, "region", region);
	store->location = pstrdup(s3_root(store)->location);
}

static const char *
aws_endpoint(const char *region)
{
	return psprintf("https://s3.%s.amazonaws.com%s", region,
					strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
}

/* AWS's certificates do not cover a bucket with a dot in its name. */
static bool
bucket_goes_in_host(const Store *store, const char *bucket, const char *host)
{
	const char *addressing = setting_text(&store->settings, "addressing");

	if (strcmp(addressing, "auto") == 0)
		return strstr(host, ".amazonaws.com") &&
			   is_made_of(bucket, LOWER DIGITS "-", MAX_LABEL_BYTES);
	if (strcmp(addressing, "path") == 0)
		return false;
	if (host[0] == '[' || is_made_of(host, DIGITS ".", MAXPGPATH) ||
		!is_made_of(bucket, LOWER DIGITS ".-", MAX_LABEL_BYTES))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s.%s\" cannot be a host name", bucket, host),
				errhint("Set the option \"addressing\" to \"path\"."));
	return true;
}

S3Root *
s3_root(const Store *store)
{
	S3Root *root = palloc0(sizeof(S3Root));
	const char *given = setting_text(&store->settings, "endpoint");
	Endpoint at;

	parse_location(store->location, root);
	root->region = setting_text(&store->settings, "region");
	root->profile = setting_text(&store->settings, "profile");
	at = parse_endpoint(given ? given : aws_endpoint(root->region));
	root->endpoint = psprintf("%s%s%s", at.scheme, at.host, at.rest);
	root->url =
		bucket_goes_in_host(store, root->bucket, at.host) ?
			psprintf("%s%s.%s%s/", at.scheme, root->bucket, at.host, at.rest) :
			psprintf("%s/%s/", root->endpoint, root->bucket);
	return root;
}

/* One service under two names is left to the markers. */
bool
s3_overlaps(const Store *store, const Store *other)
{
	size_t shorter = Min(strlen(store->location), strlen(other->location));

	return strncmp(store->location, other->location, shorter) == 0 &&
		   strcmp(s3_root(store)->endpoint, s3_root(other)->endpoint) == 0;
}
