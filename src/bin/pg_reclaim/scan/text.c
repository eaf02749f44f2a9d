/*
 * text.c
 *		Numbers and names, for people, shells and JSON.
 */
#include "postgres_fe.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "bin/pg_reclaim/scan/text.h"

char *
text_of_count(int64 count)
{
	return count < 1000 ? psprintf("%d", (int) count) :
						  psprintf("%s,%03d", text_of_count(count / 1000),
								   (int) (count % 1000));
}

char *
text_of_bytes(int64 bytes)
{
	const char *unit = "kMGTPE";
	double size = (double) bytes / 1024;

	if (bytes < 1024)
		return psprintf("%d bytes", (int) bytes);
	for (; size >= 1000; size /= 1024)
		unit++;
	return psprintf("%.1f %cB", size, *unit);
}

/* Write each byte that is no printable UTF-8, or is one of "special", by a
 * format. */
static char *
escape(const char *text, const char *special, const char *format)
{
	StringInfoData escaped;

	initStringInfo(&escaped);
	while (*text)
	{
		int length =
			pg_encoding_verifymbchar(PG_UTF8, text,
									 (int) strnlen(text,
												   MAX_MULTIBYTE_CHAR_LEN));

		if (length > 1 || (length == 1 && *text >= ' ' && *text != 0x7F &&
						   !strchr(special, *text)))
			appendBinaryStringInfo(&escaped, text, length);
		else
			appendStringInfo(&escaped, format, (unsigned char) *text);
		text += Max(length, 1);
	}
	return escaped.data;
}

char *
text_printable(const char *text)
{
	return escape(text, "", "\\x%02x");
}

const char *
text_for_shell(const char *text)
{
	StringInfoData word;

	if (text[0] != '\0' &&
		text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
						  "0123456789/:._-=")] == '\0')
		return text;
	initStringInfo(&word);
	for (const char *c = text_printable(text); *c; c++)
		appendStringInfo(&word, *c == '\'' ? "'\\'%c" : "%c", *c);
	return psprintf("'%s'", word.data);
}

const char *
text_for_json(const char *text)
{
	return text ? psprintf("\"%s\"", escape(text, "\"\\", "\\u%04x")) : "null";
}
