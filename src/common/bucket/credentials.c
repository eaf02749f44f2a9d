/*
 * credentials.c
 *		Reading secrets, and keeping them out of messages.
 */
#include "common/portable.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/stringinfo.h"

#include "common/bucket/credentials.h"
#include "common/http/url.h"

#define MAX_FILE_BYTES (1024 * 1024)
#define MAX_SHOWN_BYTES 400

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"

const char *
environment_value(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] != '\0' ? value : NULL;
}

void
credentials_refuse_file(const char *path, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
			errmsg("invalid file \"%s\"", path), errdetail("%s", detail));
}

/* Replace an invisible character, as pasted or joined text has, by a space. */
static void
blank_out(char *text, const char *invisible)
{
	size_t length = strlen(invisible);
	char *end = text;

	while (*text)
	{
		bool is_match = strncmp(text, invisible, length) == 0;

		*end++ = is_match ? ' ' : *text;
		text += is_match ? length : 1;
	}
	*end = '\0';
}

/* Opening a pipe must not block, and no error may leave the file open. */
char *
credentials_read_file(const char *path)
{
	int file = open(path, O_RDONLY | O_NONBLOCK | PG_BINARY, 0);
	struct stat status;
	char *text = NULL;
	ssize_t length = -1;
	const char *problem = NULL;

	if (file < 0)
		ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
				errmsg("could not open file \"%s\": %m", path));
	if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
		status.st_size > MAX_FILE_BYTES)
		problem = "It must be a regular file of at most 1 MB.";
	else if (!(text = palloc_extended(status.st_size + 1,
									  MCXT_ALLOC_NO_OOM | MCXT_ALLOC_ZERO)) ||
			 (length = read(file, text, status.st_size)) < 0)
		problem = "It could not be read.";
	else if (strlen(text) != (size_t) length)
		problem = "It holds zero bytes, as UTF-16 does. Save it as UTF-8.";
	close(file);
	if (problem)
		credentials_refuse_file(path, problem);
	blank_out(text, BYTE_ORDER_MARK);
	blank_out(text, NO_BREAK_SPACE);
	return text;
}

void
credentials_check_printable(const char *value, const char *what)
{
	for (; value && *value; value++)
		if ((unsigned char) *value < ' ' || (unsigned char) *value > '~')
			ereport(ERROR, errcode(ERRCODE_CONFIG_FILE_ERROR),
					errmsg("the %s has a character that is not printable ASCII",
						   what),
					errhint("Look for a line end or a curly quote in it."));
}

char *
next_line(char **text)
{
	char *line = *text;
	char *end = line + strcspn(line, "\r\n");

	if (*line == '\0')
		return NULL;
	*text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
	*end = '\0';
	return line;
}

/* A comment begins a line, or follows a blank or a heading: a secret may have
 * a "#". */
char *
without_comment(const char *line, const char *marks)
{
	const char *end = line;

	while (*end && !(strchr(marks, *end) &&
					 (end == line || strchr(BLANKS "]", end[-1]))))
		end++;
	return pnstrdup(line, end - line);
}

char *
trim_blanks(char *text)
{
	char *end;

	text += strspn(text, BLANKS);
	end = text + strlen(text);
	while (end > text && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return text;
}

char *
unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* The key's id is hidden too: it may be a secret on the wrong line. */
char *
credentials_hide(const Credentials *credentials, const char *text)
{
	const char *signature = credentials->sas_signature;
	const char *secrets[] = {credentials->key_id, credentials->secret,
							 credentials->token, signature,
							 signature ? url_encode(signature, false) : NULL};
	StringInfoData shown;

	initStringInfo(&shown);
	while (*text && shown.len <= MAX_SHOWN_BYTES)
	{
		size_t hidden = 0;

		for (int i = 0; i < (int) lengthof(secrets); i++)
			if (secrets[i] &&
				strncmp(text, secrets[i], strlen(secrets[i])) == 0)
				hidden = Max(hidden, strlen(secrets[i]));
		if (hidden > 0)
			appendStringInfoString(&shown, "[hidden]");
		else
			appendStringInfoChar(&shown,
								 *text >= ' ' && *text <= '~' ? *text : '?');
		text += Max(hidden, 1);
	}
	if (shown.len > MAX_SHOWN_BYTES)
		strlcpy(shown.data + MAX_SHOWN_BYTES - 3, "...", 4);
	return shown.data;
}
