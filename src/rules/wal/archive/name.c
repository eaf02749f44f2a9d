/*
 * name.c
 *		What the name of a file in an archive of PostgreSQL's WAL says.
 *
 *		TTTTTTTTLLLLLLLLSSSSSSSS					a segment
 *		TTTTTTTTLLLLLLLLSSSSSSSS.partial			an unfinished one
 *		TTTTTTTTLLLLLLLLSSSSSSSS.OOOOOOOO.backup	a base backup's label
 *		TTTTTTTT.history							a timeline's history
 *
 * T is the timeline, L the LSN's upper half, and S the segment's number within
 * that, all in capital hexadecimal.  A compressor's suffix may follow, or come
 * before ".partial", where pg_receivewal puts it.  Anything else is unknown,
 * and so is all that lies in a folder, which may be another server's.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "common/string.h"

#include "rules/wal/archive/name.h"

#define LOG_SIZE (INT64CONST(1) << 32)
#define MIN_SEGMENT_SIZE (INT64CONST(1) << 20)

static const char *const forms[] = {
	[FORM_SEGMENT] = "segment",
	[FORM_PARTIAL] = "partial",
	[FORM_LABEL] = "label",
	[FORM_HISTORY] = "history",
};

const char *
form_text(FileForm form)
{
	return forms[form];
}

FileForm
form_from_text(const char *text)
{
	for (int form = 0; form < (int) lengthof(forms); form++)
		if (strcmp(text, forms[form]) == 0)
			return form;
	elog(ERROR, "unknown form of file \"%s\"", text);
}

/* Each of these moves past what it names if that comes next. */

static bool
take(const char **rest, const char *word)
{
	if (**rest != *word || strncmp(*rest, word, strlen(word)) != 0)
		return false;
	*rest += strlen(word);
	return true;
}

static bool
take_hex(const char **rest, int64 *value)
{
	int64 sum = 0;

	for (const char *digit = *rest; digit < *rest + 8; digit++)
		if (*digit >= '0' && *digit <= '9')
			sum = sum * 16 + (*digit - '0');
		else if (*digit >= 'A' && *digit <= 'F')
			sum = sum * 16 + (*digit - 'A' + 10);
		else
			return false;
	*value = sum;
	*rest += 8;
	return true;
}

static bool
take_compression(const char **rest)
{
	static const char *const suffixes[] = {".gz",	".bz2",	 ".xz",
										   ".lz4",	".lzma", ".lzo",
										   ".zstd", ".zst",	 ".br"};

	for (int i = 0; i < (int) lengthof(suffixes); i++)
		if (take(rest, suffixes[i]))
			return true;
	return false;
}

static bool
take_label(const char **rest)
{
	const char *after = *rest;
	int64 offset;

	if (!take(&after, ".") || !take_hex(&after, &offset) ||
		!take(&after, ".backup"))
		return false;
	*rest = after;
	return true;
}

FileName
file_name_parse(const char *key, int64 segment_size)
{
	const FileName unknown = {FORM_UNKNOWN};
	FileName name = {FORM_SEGMENT};
	int64 log = 0;
	int64 number = 0;

	if (!take_hex(&key, &name.timeline) || name.timeline == 0)
		return unknown;
	if (take(&key, ".history"))
		name.form = FORM_HISTORY;
	else if (!take_hex(&key, &log) || !take_hex(&key, &number))
		return unknown;
	else if (take_label(&key))
		name.form = FORM_LABEL;
	else if (take(&key, ".partial"))
		name.form = FORM_PARTIAL;

	name.is_compressed = take_compression(&key);
	if (name.form == FORM_SEGMENT && take(&key, ".partial"))
		name.form = FORM_PARTIAL;
	if (*key != '\0' || log > (int64) (MAX_LSN >> 32) ||
		number >= LOG_SIZE / MIN_SEGMENT_SIZE)
		return unknown;
	if (number >= LOG_SIZE / segment_size)
		return (FileName){FORM_MISFIT};

	name.lowest = log * LOG_SIZE + number * segment_size;
	name.highest = name.lowest + segment_size - 1;
	return name;
}

/* An archive_command's drafts come and go, and do not count. */
bool
file_name_resembles_wal(const char *key)
{
	const char *slash = strrchr(key, '/');
	const char *name = slash ? slash + 1 : key;

	return strspn(name, "0123456789ABCDEFabcdef") >= XLOG_FNAME_LEN &&
		   !pg_str_endswith(name, ".tmp") && !pg_str_endswith(name, ".temp") &&
		   !pg_str_endswith(name, ".part");
}

char *
segment_name(int64 timeline, int64 lsn, int64 segment_size)
{
	char *name = palloc(MAXFNAMELEN);

	XLogFileName(name, (TimeLineID) timeline, lsn / segment_size,
				 (int) segment_size);
	return name;
}
