/*
 * url_keys.c
 *		The keys that the URLs in a text name.
 *
 * Every base has a slash, so the text is searched for slashes, however they
 *are spelled.  The hard part is to tell where a URL ends.  A key that is
 *missed may cost a file, and one too many costs nothing, so doubt gives both.
 */
#include "common/portable.h"

#include "common/url_keys.h"

/* Enough for a key in which each byte is percent-encoded twice */
#define MAX_SPELLING (5 * URL_MAX_KEY_BYTES)

#define MAX_EXTENSION 5

/* A character of the text, with JSON's and HTML's escapes undone */
typedef struct UrlChar
{
	uint32 code;	 /* a byte, unless it was escaped */
	bool is_escaped; /* then it is a code point */
	const char *next;
} UrlChar;

/* What stands before a URL, and so what may end it */
typedef struct UrlContext
{
	char closer;	   /* '\0' if the URL starts the text */
	bool is_open;	   /* nothing marks its end */
	bool is_attribute; /* it is the whole value of an HTML attribute */
	bool is_nested;	   /* it is percent-encoded, in another URL's query */
} UrlContext;

/* What follows a base, up to the furthest place where the URL may end */
typedef struct UrlRest
{
	char text[MAX_SPELLING + 8];
	int length;
	bool is_closed; /* by a query, a fragment or the context's closer */
	int word;		/* where it ends if it has no spaces; -1: too long */
	const char *after_word;
} UrlRest;

typedef struct UrlScan
{
	const char *text;
	UrlKeyFunction report;
	void *arg;
} UrlScan;

/* These ignore the locale. */
static inline bool
is_digit(uint32 c)
{
	return c >= '0' && c <= '9';
}

static inline bool
is_alphanumeric(uint32 c)
{
	return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static inline bool
is_one_of(uint32 c, const char *set)
{
	return c > 0 && c < 0x80 && strchr(set, (int) c) != NULL;
}

static int
hex_value(char c)
{
	return is_digit(c)					? c - '0' :
		   is_one_of(c, "abcdefABCDEF") ? (c | 0x20) - 'a' + 10 :
										  -1;
}

/* The number in exactly so many hexadecimal digits, or -1 */
static int
hex_number(const char *text, int digits)
{
	int number = 0;

	for (int i = 0; i < digits; i++)
	{
		if (hex_value(text[i]) < 0)
			return -1;
		number = number * 16 + hex_value(text[i]);
	}
	return number;
}

static UrlChar
read_json_escape(const char *at)
{
	int code = at[1] == 'u' ? hex_number(at + 2, 4) : -1;
	int low;

	if (is_one_of(at[1], "/\"'()_"))
		return (UrlChar){at[1], true, at + 2};
	if (is_one_of(at[1], "nrt"))
		return (UrlChar){'\n', true, at + 2};
	if (code <= 0)
		return (UrlChar){'\\', false, at + 1};
	low = at[6] == '\\' && at[7] == 'u' ? hex_number(at + 8, 4) : -1;
	if ((code & 0xFC00) == 0xD800 && (low & ~0x3FF) == 0xDC00)
		return (UrlChar){0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF),
						 true, at + 12};
	return (UrlChar){code, true, at + 6};
}

static UrlChar
read_html_escape(const char *at)
{
	static const struct
	{
		const char *name;
		uint32 code;
	} entities[] = {{"&amp;", '&'}, {"&quot;", '"'}, {"&apos;", '\''},
					{"&lt;", '<'},	{"&gt;", '>'},	 {"&nbsp;", ' '},
					{"&sol;", '/'}};

	if (at[1] == '#')
	{
		int radix = (at[2] | 0x20) == 'x' ? 16 : 10;
		const char *end = at + (radix == 16 ? 3 : 2);
		uint32 code = 0;

		for (;
			 end < at + 10 && hex_value(*end) >= 0 && hex_value(*end) < radix;
			 end++)
			code = code * radix + hex_value(*end);
		if (*end == ';' && code > 0 && code <= 0x10FFFF)
			return (UrlChar){code, true, end + 1};
	}
	for (int i = 0; i < (int) lengthof(entities); i++)
		if (at[1] == entities[i].name[1] &&
			strncmp(at, entities[i].name, strlen(entities[i].name)) == 0)
			return (UrlChar){entities[i].code, true,
							 at + strlen(entities[i].name)};
	return (UrlChar){'&', false, at + 1};
}

static inline UrlChar
read_char(const char *at)
{
	if (*at == '\\')
		return read_json_escape(at);
	if (*at == '&')
		return read_html_escape(at);
	return (UrlChar){(unsigned char) *at, false, at + 1};
}

/* read_char() that undoes percent-encoding too */
static inline UrlChar
read_decoded_char(const char *at)
{
	int byte = *at == '%' ? hex_number(at + 1, 2) : -1;

	return byte > 0 ? (UrlChar){byte, false, at + 3} : read_char(at);
}

/* Write the character, an escaped one in UTF-8.  Returns its length. */
static int
put_char(char *to, UrlChar c)
{
	int length = !c.is_escaped || c.code < 0x80 ? 1 :
				 c.code < 0x800					? 2 :
				 c.code < 0x10000				? 3 :
												  4;

	for (int i = length - 1; i > 0; i--, c.code >>= 6)
		to[i] = (char) (0x80 | (c.code & 0x3F));
	to[0] = (char) (length == 1 ? c.code : (0xF00 >> length) | c.code);
	return length;
}

/* In place.  A stray "%" stays.  Returns false if there is a zero byte. */
static bool
percent_decode(char *text)
{
	char *end = text;

	while (*text)
	{
		int byte = *text == '%' ? hex_number(text + 1, 2) : -1;

		if (byte == 0)
			return false;
		*end++ = (char) (byte > 0 ? byte : *text);
		text += byte > 0 ? 3 : 1;
	}
	*end = '\0';
	return true;
}

const char *
url_base_parse(const char *text, UrlBase *base)
{
	char *copy = base->memory =
		psprintf("%s ", text + strspn(text, " \t\r\n"));
	size_t length = strlen(copy);
	size_t scheme;

	while (length > 0 && is_one_of(copy[length - 1], " \t\r\n"))
		length--;
	if (length == 0)
		return "A base must not be empty.";
	if (length > URL_MAX_KEY_BYTES)
		return "A base may have at most " CppAsString2(
			URL_MAX_KEY_BYTES) " bytes.";

	/* "/media" means "/media/", and never "/media-old/". */
	if (!is_one_of(copy[length - 1], "/=:"))
		copy[length++] = '/';
	copy[length] = '\0';
	if (strpbrk(copy, "*\"<>{}"))
		return "A base is the start of a URL as it is written, not a pattern.";
	if (!percent_decode(copy) || strchr(copy, '/') == NULL)
		return "A base must have a \"/\".";

	scheme = strcspn(copy, ":/");
	base->text =
		strncmp(copy + scheme, "://", 3) == 0 ? copy + scheme + 1 : copy;
	if (strcmp(base->text, "//") == 0)
		return "A base must have more than a scheme.";
	base->lead = (int) strcspn(base->text, "/");
	base->host_end = strncmp(base->text, "//", 2) == 0 ?
						 2 + (int) strcspn(base->text + 2, "/") :
						 0;
	return NULL;
}

/* Where the key starts if the base's first slash is here, or NULL */
static const char *
match_base(const UrlScan *scan, const char *slash, const UrlBase *base)
{
	const char *at = slash;

	for (int i = base->lead; base->text[i] != '\0';)
	{
		UrlChar c = read_decoded_char(at);
		char bytes[4];
		int length = put_char(bytes, c);

		if (i < base->host_end ?
				pg_ascii_tolower(bytes[0]) != pg_ascii_tolower(base->text[i]) :
				bytes[0] != base->text[i])
			return NULL;
		if (length > 1 && strncmp(bytes, base->text + i, length) != 0)
			return NULL;
		i += length;
		at = c.next;
	}
	if (slash - scan->text < base->lead ||
		pg_strncasecmp(slash - base->lead, base->text, base->lead) != 0)
		return NULL;
	return at;
}

static char
char_before(const UrlScan *scan, const char *at)
{
	return at > scan->text ? at[-1] : '\0';
}

/* Step back over a host or a part of a path. */
static const char *
start_of_part(const UrlScan *scan, const char *at)
{
	const char *limit = at - Min(at - scan->text, URL_MAX_KEY_BYTES);

	while (at > limit &&
		   (is_alphanumeric(at[-1]) || is_one_of(at[-1], ".-_:@")))
		at--;
	return at;
}

/* Step back over a slash.  Returns NULL if there is none. */
static const char *
before_slash(const UrlScan *scan, const char *at)
{
	if (char_before(scan, at) != '/')
		return NULL;
	return char_before(scan, at - 1) == '\\' ? at - 2 : at - 1;
}

/*
 * Where the URL starts whose base has its first slash here.  A base without a
 * host may follow any host, or "..", but no other part of a path: then NULL.
 */
static const char *
start_of_url(const UrlScan *scan, const char *slash, const UrlBase *base)
{
	const char *start = start_of_part(scan, slash);
	const char *first = before_slash(scan, start);
	const char *second = first ? before_slash(scan, first) : NULL;

	if (base->lead > 0)
	{
		if (is_alphanumeric(char_before(scan, slash - base->lead)))
			return NULL;
	}
	else if (base->host_end == 0)
	{
		/* Not the slashes after a scheme, nor that of a closing tag */
		if (is_one_of(char_before(scan,
								  first && start == slash ? first : slash),
					  base->text[1] ? "" : ":<") ||
			(first && !second && start + strspn(start, ".") < slash))
			return NULL;
	}
	for (int i = 0; first && i < 16; i++, first = before_slash(scan, start))
		start = start_of_part(scan, first);
	return start;
}

static bool
is_preceded_by(const UrlScan *scan, const char *at, const char *word)
{
	int length = (int) strlen(word);

	return at - scan->text >= length &&
		   pg_strncasecmp(at - length, word, length) == 0;
}

static UrlContext
context_of(const UrlScan *scan, const char *start)
{
	UrlContext context = {0};
	const char *opener = start;

	while (is_one_of(char_before(scan, opener), " \t\r\n") &&
		   start - opener < 64)
		opener--;
	if (is_preceded_by(scan, opener, "&quot;"))
		context.closer = '"';
	else if (is_one_of(char_before(scan, opener), "\"'"))
	{
		context.closer = *--opener;
		opener -= char_before(scan, opener) == '\\';
		context.is_attribute = is_preceded_by(scan, opener, "src=") ||
							   is_preceded_by(scan, opener, "href=") ||
							   is_preceded_by(scan, opener, "poster=");
	}
	else if (is_one_of(char_before(scan, opener), "(<>"))
		context.closer = opener[-1] == '(' ? ')' :
						 opener[-1] == '<' ? '>' :
											 '<';
	else
		context.is_open = opener > scan->text;
	return context;
}

/* After a separator: does the next URL of a list start here? */
static bool
starts_another_url(const char *at)
{
	return read_char(at).code == '/' || pg_strncasecmp(at, "http:", 5) == 0 ||
		   pg_strncasecmp(at, "https:", 6) == 0;
}

static void
read_rest(const char *at, UrlContext context, UrlRest *rest)
{
	int depth = 0; /* of brackets */

	rest->length = 0;
	rest->word = -1;
	rest->is_closed = false;
	while (rest->length < MAX_SPELLING)
	{
		UrlChar c = context.is_nested && *at == '%' ? read_decoded_char(at) :
													  read_char(at);
		bool is_last = false;

		if (!is_alphanumeric(c.code) && c.code < 0x80)
		{
			depth += is_one_of(c.code, "([") - is_one_of(c.code, ")]");
			rest->is_closed = is_one_of(c.code, "?#") ||
							  (context.is_nested && *at == '&') ||
							  (c.code == (uint32) context.closer &&
							   (c.code != ')' || depth < 0)) ||
							  (c.code < ' ' && context.closer == '\0');
			is_last =
				rest->is_closed || c.code < ' ' ||
				is_one_of(c.code, "\"<>\\") ||
				(is_one_of(c.code, " ,;|") && starts_another_url(c.next));
			if (rest->word < 0 &&
				(is_last || depth < 0 || is_one_of(c.code, " |`{}")))
			{
				rest->word = rest->length;
				rest->after_word = at;
			}
		}
		if (is_last || (rest->word >= 0 && context.is_open))
			break;
		rest->length += put_char(rest->text + rest->length, c);
		at = c.next;
	}
	if (rest->word < 0)
		rest->after_word = at;
	rest->is_closed &= !context.is_open || rest->word == rest->length;
}

/*
 * Resolve ".", ".." and "//" in place, as a browser and a web server do.
 * Returns false if the path leaves its base.
 */
static bool
resolve_dots(char *path)
{
	char *end = path;

	for (const char *part = path; *part;)
	{
		size_t length = strcspn(part, "/");
		size_t whole = length + (part[length] == '/');

		if (length == 2 && part[0] == '.' && part[1] == '.')
		{
			if (end == path)
				return false;
			for (end--; end > path && end[-1] != '/';)
				end--;
		}
		else if (length > 1 || (length == 1 && part[0] != '.'))
			end = (char *) memmove(end, part, whole) + whole;
		part += whole;
	}
	*end = '\0';
	return true;
}

/* To S3 a "+" is a space, and to other servers it is a "+". */
static void
report_reading(const UrlScan *scan, const UrlRest *rest, int length)
{
	char key[sizeof(rest->text)];
	int readings = memchr(rest->text, '+', length) ? 2 : 1;

	for (int reading = 0; reading < readings; reading++)
	{
		for (int i = 0; i < length; i++)
			key[i] =
				reading == 1 && rest->text[i] == '+' ? ' ' : rest->text[i];
		key[length] = '\0';
		if (percent_decode(key) && resolve_dots(key) && key[0] != '\0' &&
			strlen(key) <= URL_MAX_KEY_BYTES)
			scan->report(key, scan->arg);
	}
}

/* Does so much of it end like "a.png"? */
static bool
has_extension(const UrlRest *rest, int length)
{
	int dot = length - 1;

	while (dot > 0 && length - dot <= MAX_EXTENSION &&
		   is_alphanumeric(rest->text[dot]))
		dot--;
	return dot > 0 && dot < length - 1 && rest->text[dot] == '.' &&
		   !(is_digit(rest->text[dot + 1]) && length - dot <= 3);
}

static int
trimmed(const UrlRest *rest, int length, const char *characters)
{
	while (length > 0 && is_one_of(rest->text[length - 1], characters))
		length--;
	return length;
}

static void
report_readings(const UrlScan *scan, const UrlRest *rest, UrlContext context)
{
	int whole = rest->is_closed ? trimmed(rest, rest->length, " ") : 0;
	int word = trimmed(rest, rest->word, ".,;:!'*");

	if (whole > 0 && context.is_attribute)
	{
		report_reading(scan, rest, whole);
		return;
	}
	if (word > 0)
		report_reading(scan, rest, word);

	/* "my file.png" may be a name, but "a.png 2x" is not. */
	if (whole > Max(word, 0) && !context.is_open &&
		(whole == rest->word || !has_extension(rest, word) ||
		 (has_extension(rest, whole) &&
		  !memchr(rest->text + word, '/', whole - word))))
		report_reading(scan, rest, whole);

	/* Prose may go on without a space: "a.png's", or in Chinese. */
	for (int i = has_extension(rest, word) ? 0 : word - 1; i > 0; i--)
		if (!is_alphanumeric(rest->text[i]) && rest->text[i] != '/' &&
			has_extension(rest, i) && !memchr(rest->text + i, '/', word - i))
		{
			report_reading(scan, rest, i);
			break;
		}
}

/* Report the keys of the URL that has a slash here.  Returns where it ends. */
static const char *
read_url(const UrlScan *scan, const char *slash, const UrlBase *bases,
		 int nbases)
{
	const char *end = NULL;

	for (int i = 0; i < nbases; i++)
	{
		const char *key = match_base(scan, slash, &bases[i]);
		const char *start = key ? start_of_url(scan, slash, &bases[i]) : NULL;
		UrlContext context;
		UrlRest rest;

		if (start == NULL)
			continue;
		context = context_of(scan, start);
		context.is_nested = *slash == '%';
		if (strchr(bases[i].text, '?'))
			context =
				(UrlContext){context.closer, context.is_open, false, true};
		read_rest(key, context, &rest);
		report_readings(scan, &rest, context);
		end = rest.after_word;
	}
	return end;
}

void
url_keys_find(const char *text, const UrlBase *bases, int nbases,
			  UrlKeyFunction report, void *arg)
{
	UrlScan scan = {text, report, arg};

	for (const char *at = text; (at = strpbrk(at, "/\\&%")) != NULL;)
	{
		UrlChar c = read_decoded_char(at);
		const char *end =
			c.code == '/' ? read_url(&scan, at, bases, nbases) : NULL;

		at = end ? end : c.next;
	}
}
