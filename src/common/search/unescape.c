/*
 * unescape.c
 *		Undoing one layer of what applications do to the names in a text.
 */
#include "common/portable.h"

#include "mb/pg_wchar.h"

#include "common/search/unescape.h"

#define MAX_ENTITY_BYTES 10

typedef signed char Bytes __attribute__((vector_size(2 * sizeof(uint64))));

/* One escape: how many bytes it takes, and the bytes that it stands for */
typedef struct Escape
{
	int length; /* 0: there is none here */
	int nbytes;
	unsigned char bytes[4];
} Escape;

/* Editors write these for the characters from U+00A0 to U+00FF. */
static const char latin1_entities[] =
	"nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy "
	"reg macr deg plusmn sup2 sup3 acute micro para middot cedil sup1 ordm "
	"raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc Atilde Auml Aring "
	"AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde "
	"Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml "
	"Yacute THORN szlig agrave aacute acirc atilde auml aring aelig ccedil "
	"egrave eacute ecirc euml igrave iacute icirc iuml eth ntilde ograve oacute "
	"ocirc otilde ouml divide oslash ugrave uacute ucirc uuml yacute thorn yuml ";

static const struct
{
	const char *name;
	pg_wchar code;
} other_entities[] = {
	{"amp", '&'},	   {"lt", '<'},		   {"gt", '>'},
	{"quot", '"'},	   {"apos", '\''},	   {"sol", '/'},
	{"period", '.'},   {"lowbar", '_'},	   {"plus", '+'},
	{"percnt", '%'},   {"num", '#'},	   {"lpar", '('},
	{"rpar", ')'},	   {"comma", ','},	   {"colon", ':'},
	{"OElig", 0x152},  {"oelig", 0x153},   {"Scaron", 0x160},
	{"scaron", 0x161}, {"ndash", 0x2013},  {"mdash", 0x2014},
	{"lsquo", 0x2018}, {"rsquo", 0x2019},  {"ldquo", 0x201C},
	{"rdquo", 0x201D}, {"hellip", 0x2026}, {"euro", 0x20AC},
};

/* The number that "count" digits make, or -1 */
static int64
number_at(const char *at, const char *end, int count, int base)
{
	int64 number = 0;

	if (count < 1 || end - at < count)
		return -1;
	for (int i = 0; i < count; i++)
	{
		int letter = at[i] | 0x20;
		int digit = at[i] >= '0' && at[i] <= '9'   ? at[i] - '0' :
					letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 :
													 base;

		if (digit >= base)
			return -1;
		number = number * base + digit;
	}
	return number;
}

static Escape
for_byte(int length, int64 byte)
{
	if (byte < 0 || byte > 0xFF)
		return (Escape){0};
	return (Escape){length, 1, {(unsigned char) byte}};
}

static Escape
for_code_point(int length, int64 code)
{
	Escape escape = {0};

	if (code > 0 && code <= 0x10FFFF)
	{
		unicode_to_utf8((pg_wchar) code, escape.bytes);
		escape.length = length;
		escape.nbytes = pg_utf_mblen(escape.bytes);
	}
	return escape;
}

/* \uXXXX or %uXXXX, or a surrogate pair of them */
static Escape
utf16_escape(const char *at, const char *end)
{
	int64 code = number_at(at + 2, end, 4, 16);
	int64 second = end - at >= 12 && at[6] == at[0] && at[7] == 'u' ?
					   number_at(at + 8, end, 4, 16) :
					   -1;

	if (is_utf16_surrogate_first((pg_wchar) code) &&
		is_utf16_surrogate_second((pg_wchar) second))
		return for_code_point(12,
							  surrogate_pair_to_codepoint((pg_wchar) code,
														  (pg_wchar) second));
	return for_code_point(6, code);
}

/* As JSON, YAML, Markdown, arrays and most programming languages write them */
static Escape
backslash_escape(const char *at, const char *end)
{
	if (at[1] == 'u')
		return utf16_escape(at, end);
	if (at[1] == 'U')
		return for_code_point(10, number_at(at + 2, end, 8, 16));
	if (at[1] == 'x')
		return for_byte(4, number_at(at + 2, end, 2, 16));
	if (at[1] >= '0' && at[1] <= '3')
		return for_byte(4, number_at(at + 1, end, 3, 8));
	if (at[1] == '\0')
		return (Escape){0};
	if (strchr("bfnrt", at[1]))
		return for_byte(2, at[1] == 'b' ? '\b' :
						   at[1] == 'f' ? '\f' :
						   at[1] == 'n' ? '\n' :
						   at[1] == 'r' ? '\r' :
										  '\t');
	return for_byte(2, strchr(" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", at[1]) ?
						   at[1] :
						   -1);
}

static int64
named_entity(const char *name, int length)
{
	int64 code = 0xA0;

	for (size_t i = 0; i < lengthof(other_entities); i++)
		if (strlen(other_entities[i].name) == (size_t) length &&
			memcmp(other_entities[i].name, name, length) == 0)
			return other_entities[i].code;
	for (const char *each = latin1_entities; *each; code++)
	{
		const char *space = strchr(each, ' ');

		if (space - each == length && memcmp(each, name, length) == 0)
			return code;
		each = space + 1;
	}
	return -1;
}

static Escape
entity(const char *at, const char *end)
{
	const char *last = memchr(at, ';', Min(end - at, MAX_ENTITY_BYTES + 1));
	int length = last ? (int) (last - at) + 1 : 0;

	if (length < 4)
		return (Escape){0};
	if (at[1] != '#')
		return for_code_point(length, named_entity(at + 1, length - 2));
	if ((at[2] | 0x20) == 'x')
		return for_code_point(length, number_at(at + 3, end, length - 4, 16));
	return for_code_point(length, number_at(at + 2, end, length - 3, 10));
}

/* A part of a path that stands for nothing: the "/" of "//", "/.", "/dir/.." */
static Escape
empty_step(const char *text, const char *at, const char *end)
{
	const char *next = at + 1;

	if (*next == '/')
		return (Escape){at == text || at[-1] != ':'};
	if (*next == '.')
		return (Escape){end - at > 2 && at[2] == '/' ? 2 : 0};
	while (next < end &&
		   (*next == '_' || *next == '-' || (*next >= '0' && *next <= '9') ||
			((*next | 0x20) >= 'a' && (*next | 0x20) <= 'z')))
		next++;
	return (Escape){end - next >= 4 && memcmp(next, "/../", 4) == 0 ?
						(int) (next - at) + 3 :
						0};
}

/* At least two bytes are left. */
static Escape
escape_at(const char *text, const char *at, const char *end)
{
	switch (*at)
	{
		case '%':
			return at[1] == 'u' ? utf16_escape(at, end) :
								  for_byte(3, number_at(at + 1, end, 2, 16));
		case '&':
			return entity(at, end);
		case '\\':
			return backslash_escape(at, end);
		case '/':
			return empty_step(text, at, end);
		default:
			return for_byte(2, at[1] == at[0] ? at[0] : -1);
	}
}

/* Works on two characters, and on two vectors of them. */
#define MAY_START_ESCAPE(first, second) \
	(((first) == '%') | ((first) == '&') | ((first) == '\\') | \
	 ((first) == '/') | \
	 ((((first) == '"') | ((first) == '\'')) & ((second) == (first))))

/*
 * Testing many bytes with one branch is what makes plain text quick.  If there
 * is no candidate, fewer than two bytes are left at the result.
 */
static inline const char *
next_candidate(const char *at, const char *end)
{
	for (; end - at > (int) sizeof(Bytes); at += sizeof(Bytes))
	{
		Bytes first;
		Bytes second;
		uint64 found[2];

		memcpy(&first, at, sizeof(Bytes));
		memcpy(&second, at + 1, sizeof(Bytes));
		first = MAY_START_ESCAPE(first, second);
		memcpy(found, &first, sizeof(Bytes));
		if (found[0] | found[1])
			break;
	}
	while (end - at >= 2 && !MAY_START_ESCAPE(at[0], at[1]))
		at++;
	return at;
}

char *
unescape(const char *text, size_t *length)
{
	const char *end = text + *length;
	const char *copied = text;
	const char *at = text;
	char *result = NULL;
	size_t used = 0;

	while (end - (at = next_candidate(at, end)) >= 2)
	{
		Escape escape = escape_at(text, at, end);

		if (escape.length == 0)
		{
			at++;
			continue;
		}
		Assert(escape.nbytes < escape.length);
		if (result == NULL)
			result = palloc(*length);
		memcpy(result + used, copied, at - copied);
		used += at - copied;
		for (int i = 0; i < escape.nbytes; i++)
			result[used++] = (char) escape.bytes[i];
		copied = at += escape.length;
	}
	if (result)
	{
		memcpy(result + used, copied, end - copied);
		*length = used + (end - copied);
	}
	return result;
}
