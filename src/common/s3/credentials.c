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
#include "common/portable.h"

#include "common/s3/credentials.h"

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
	Credentials found;
} CredentialSearch;

static const char *
file_path(void)
{
	const char *path = environment_value("AWS_SHARED_CREDENTIALS_FILE");
	char home[MAXPGPATH];

	if (path == NULL)
		path = "~/.aws/credentials";
	if (strncmp(path, "~/", 2) == 0 && get_home_path(home))
		return psprintf("%s%s", home, path + 1);
	return path;
}

static void
refuse_line(const CredentialSearch *search, const char *problem)
{
	credentials_refuse_file(search->path,
							psprintf("Line %d %s.", search->line, problem));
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

/* Replace an invisible character, as pasted or joined text has, by spaces. */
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
field_named(Credentials *credentials, const char *name)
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

/* Lines of other profiles are not checked. */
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

static Credentials
from_file(const char *profile)
{
	CredentialSearch search = {file_path(), profile};
	char *text = credentials_read_file(search.path);

	if (text == NULL)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("could not open credentials file \"%s\": %m",
					   search.path),
				errhint(
					"Create it, or start the server with AWS_SHARED_CREDENTIALS_FILE, or with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."));
	read_lines(&search, text);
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

/* Refuse what could not go into a header. */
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
Credentials
s3_credentials(const char *profile)
{
	Credentials keys = {environment_value("AWS_ACCESS_KEY_ID"),
						environment_value("AWS_SECRET_ACCESS_KEY"),
						environment_value("AWS_SESSION_TOKEN")};
	const char *usual = environment_value("AWS_PROFILE");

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
