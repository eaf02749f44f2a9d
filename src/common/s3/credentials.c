/*
 * credentials.c
 *		The server's keys to S3.
 *
 * They come from its environment or from the shared credentials file, and from
 * nowhere else: no metadata service is asked, and no program is run.  Nothing
 * is cached, so a file that is replaced takes effect with the next request.
 *
 * Any line of the file may hold a secret, so errors give only its number.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/stringinfo.h"
#include "storage/fd.h"

#include "stores/s3/credentials.h"

#define MAX_FILE_BYTES (1024 * 1024)
#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"

typedef struct CredentialSearch
{
	const char *path;
	const char *profile;
	int line;
	bool in_any_profile;
	bool in_profile;
	bool found_profile;
	S3Credentials found;
} CredentialSearch;

const char *
s3_variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] != '\0' ? value : NULL;
}

static const char *
file_path(void)
{
	const char *path = s3_variable("AWS_SHARED_CREDENTIALS_FILE");
	char home[MAXPGPATH];

	if (path == NULL)
		path = "~/.aws/credentials";
	if (strncmp(path, "~/", 2) == 0 && get_home_path(home))
		return psprintf("%s%s", home, path + 1);
	return path;
}

static void
refuse_file(const char *path, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
			errmsg("invalid credentials file \"%s\"", path),
			errdetail_internal("%s", detail));
}

/* Opening a pipe must not block. */
static char *
read_file(const char *path)
{
	int file = OpenTransientFile(path, O_RDONLY | O_NONBLOCK | PG_BINARY);
	struct stat status;
	char *text = NULL;
	ssize_t length = -1;
	int error;

	if (file < 0)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("could not open credentials file \"%s\": %m", path),
				errhint(
					"Create it, or start the server with AWS_SHARED_CREDENTIALS_FILE, or with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."));
	if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
		status.st_size <= MAX_FILE_BYTES)
	{
		text = palloc0(status.st_size + 1);
		length = read(file, text, status.st_size);
	}
	error = errno;
	CloseTransientFile(file);

	if (text == NULL)
		refuse_file(path, "It must be a regular file of at most 1 MB.");
	else if (length < 0)
		refuse_file(path,
					psprintf("It could not be read: %s.", strerror(error)));
	else if (length == 0)
		refuse_file(path, "It is empty.");
	else if (strlen(text) != (size_t) length)
		refuse_file(path,
					"It holds zero bytes, as UTF-16 does. Save it as UTF-8.");
	return text;
}

static void
refuse_line(const CredentialSearch *search, const char *problem)
{
	refuse_file(search->path, psprintf("Line %d %s.", search->line, problem));
}

static char *
trim(char *text)
{
	char *end;

	text += strspn(text, BLANKS);
	end = text + strlen(text);
	while (end > text && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return text;
}

static char *
unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* Text that is pasted from a web page or joined from files brings these. */
static void
blank_out(char *text, const char *invisible)
{
	while ((text = strstr(text, invisible)) != NULL)
		memset(text, ' ', strlen(invisible));
}

/* A comment begins a line or follows a blank: a secret may have a "#". */
static char *
without_comment(char *line)
{
	for (char *c = line; *c; c++)
		if (strchr("#;", *c) && (c == line || strchr(BLANKS "]", c[-1])))
		{
			*c = '\0';
			break;
		}
	return trim(line);
}

/* "[profile name]" belongs in AWS's config file, but often strays here. */
static void
read_heading(CredentialSearch *search, char *line)
{
	char *name;

	if (line[strlen(line) - 1] != ']')
		refuse_line(search, "does not end its profile's name with \"]\"");
	line[strlen(line) - 1] = '\0';
	name = trim(line + 1);
	if (strcmp(name, search->profile) != 0 &&
		strncmp(name, "profile ", strlen("profile ")) == 0)
		name = trim(name + strlen("profile "));

	search->in_any_profile = true;
	search->in_profile = strcmp(unquote(name), search->profile) == 0;
	search->found_profile |= search->in_profile;
}

static const char **
field_named(S3Credentials *credentials, const char *name)
{
	if (pg_strcasecmp(name, "aws_access_key_id") == 0)
		return &credentials->key_id;
	if (pg_strcasecmp(name, "aws_secret_access_key") == 0)
		return &credentials->secret;
	if (pg_strcasecmp(name, "aws_session_token") == 0 ||
		pg_strcasecmp(name, "aws_security_token") == 0)
		return &credentials->token;
	return NULL;
}

static void
read_setting(CredentialSearch *search, char *line)
{
	char *separator = strpbrk(line, "=:");
	const char **field;
	const char *value;

	if (separator == NULL)
	{
		refuse_line(search, "is not of the form \"name = value\"");
		return;
	}
	*separator = '\0';
	field = field_named(&search->found, trim(line));
	value = unquote(trim(separator + 1));
	if (field == NULL || value[0] == '\0')
		return;
	if (*field && strcmp(*field, value) != 0)
		refuse_line(search, "contradicts an earlier line of its profile");
	*field = value;
}

/* What is wrong in other profiles is not our business. */
static void
read_lines(CredentialSearch *search, char *text)
{
	blank_out(text, BYTE_ORDER_MARK);
	blank_out(text, NO_BREAK_SPACE);
	while (*text)
	{
		char *line = text;
		char *end = line + strcspn(line, "\r\n");

		text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
		*end = '\0';
		search->line++;
		line = without_comment(line);
		if (line[0] == '[')
			read_heading(search, line);
		else if (line[0] != '\0' && search->in_profile)
			read_setting(search, line);
	}
}

static S3Credentials
from_file(const char *profile)
{
	CredentialSearch search = {file_path(), profile};

	read_lines(&search, read_file(search.path));
	if (!search.found_profile)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("credentials file \"%s\" has no profile \"%s\"",
					   search.path, profile),
				search.in_any_profile ?
					errhint("Name another with the option \"profile\".") :
					errhint("Put the line \"[%s]\" above the keys.", profile));
	if (search.found.key_id == NULL || search.found.secret == NULL)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("profile \"%s\" in credentials file \"%s\" has no %s",
					   profile, search.path,
					   search.found.key_id ? "aws_secret_access_key" :
											 "aws_access_key_id"),
				errhint(
					"Only keys are read: roles, single sign-on and credential_process are not supported."));
	return search.found;
}

/* The key's id and the token go into headers. */
static void
check_printable(const char *value, const char *what)
{
	for (; value && *value; value++)
		if ((unsigned char) *value < ' ' || (unsigned char) *value > '~')
			ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
					errmsg("the server's S3 %s has a character that is not printable ASCII",
						   what),
					errhint("Look for a line end or a curly quote in it."));
}

/* As with AWS's own tools, naming a profile overrides the variables. */
S3Credentials
s3_credentials(const char *profile)
{
	S3Credentials keys = {s3_variable("AWS_ACCESS_KEY_ID"),
						  s3_variable("AWS_SECRET_ACCESS_KEY"),
						  s3_variable("AWS_SESSION_TOKEN")};
	const char *usual = s3_variable("AWS_PROFILE");

	if (profile)
		keys = from_file(profile);
	else if (keys.key_id == NULL && keys.secret == NULL)
		keys = from_file(usual ? usual : "default");
	else if (keys.key_id == NULL || keys.secret == NULL)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg(
					"the server has only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
				errhint("Set both or neither, and restart it."));

	check_printable(keys.key_id, "access key id");
	check_printable(keys.secret, "secret access key");
	check_printable(keys.token, "session token");
	return keys;
}

static size_t
length_if_at(const char *text, const char *secret)
{
	size_t length = secret && secret[0] == text[0] ? strlen(secret) : 0;

	return length > 0 && strncmp(text, secret, length) == 0 ? length : 0;
}

/* The id too: it may be a secret that was put on the wrong line. */
char *
s3_without_secrets(const S3Credentials *credentials, const char *text)
{
	StringInfoData safe;

	initStringInfo(&safe);
	while (*text)
	{
		size_t id = length_if_at(text, credentials->key_id);
		size_t secret = length_if_at(text, credentials->secret);
		size_t token = length_if_at(text, credentials->token);
		size_t hidden = Max(id, Max(secret, token));

		if (hidden > 0)
			appendStringInfoString(&safe, "[hidden]");
		else
			appendStringInfoChar(&safe, *text);
		text += Max(hidden, 1);
	}
	return safe.data;
}
