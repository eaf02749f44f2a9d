/*
 * usage.c
 *		How a column names objects, and the gc_track() call that says so.
 */
#include "common/portable.h"

#include "lib/stringinfo.h"

#include "common/search/json_path.h"
#include "common/search/usage.h"
#include "common/url_keys.h"

/* After this many values, only one in SAMPLE_STRIDE is sampled. */
#define FIRST_SAMPLES 1000
#define SAMPLE_STRIDE 61

#define MAX_BASE_BYTES 200

/* In a longer document, no path is looked for. */
#define MAX_PATH_DOCUMENT_BYTES (256 * 1024)

/* In a longer value, a base is not tried out. */
#define MAX_CHECKED_BYTES (64 * 1024)

/* What one mention suggests */
typedef struct Suggestion
{
	NameForm form;
	char *source;
	char *base;
} Suggestion;

void
usage_count_value(ColumnUsage *usage, const Matcher *matcher,
				  const char *value, size_t length)
{
	/* These are how applications say "none". */
	if (length == 0 || (length == 1 && value[0] == '0') ||
		(length == 2 && (value[0] == '{' || value[0] == '[')))
		return;
	usage->values++;
	if (!matcher_has_weak_keys(matcher) ||
		(usage->values > FIRST_SAMPLES && usage->values % SAMPLE_STRIDE != 0))
		return;

	/* A later sample stands for all the values since the one before. */
	usage->sampled += usage->values > FIRST_SAMPLES ? SAMPLE_STRIDE : 1;
	if (matcher_names_object(matcher, value, length))
		usage->naming += usage->values > FIRST_SAMPLES ? SAMPLE_STRIDE : 1;
}

bool
usage_names_objects(const ColumnUsage *usage)
{
	return usage->naming * 2 >= usage->sampled;
}

static bool
is_json(const SearchColumn *column)
{
	return column->kind == COLUMN_JSON || column->kind == COLUMN_JSONB;
}

/* The byte before or after a part of the text, or 0 at its edge */
static char
byte_before(const Mention *mention, size_t start)
{
	return start > 0 ? mention->text[start - 1] : '\0';
}

static char
byte_at(const Mention *mention, size_t end)
{
	return end < mention->length ? mention->text[end] : '\0';
}

/* Is this part of the text the whole value, or a whole element or string? */
static bool
is_whole(const SearchColumn *column, const Mention *mention, size_t start,
		 size_t end)
{
	return (start == 0 && end == mention->length) ||
		   (column->is_array && strchr("{,\"", byte_before(mention, start)) &&
			strchr("},\"", byte_at(mention, end)));
}

/* Does the value have these bytes as they are, with no escape in them? */
static bool
is_verbatim(const Mention *mention)
{
	size_t length = mention->end - mention->start;

	if (mention->text == mention->value)
		return true;
	for (size_t i = mention->start; i + length <= mention->value_length; i++)
		if (memcmp(mention->value + i, mention->text + mention->start,
				   length) == 0)
			return true;
	return false;
}

static bool
is_padded(const Mention *mention)
{
	for (size_t i = 0; i < mention->length; i++)
		if ((i < mention->start || i >= mention->end) &&
			!strchr(" \t\r\n", mention->text[i]))
			return false;
	return true;
}

/* The column as an expression that gc_track() takes */
static char *
plain_source(const SearchColumn *column)
{
	if (column->kind == COLUMN_CAST)
		return psprintf("%s::text%s", column->expression,
						column->is_array ? "[]" : "");
	return pstrdup(column->expression);
}

/* The source for a name that is a whole string or number in JSON, or NULL */
static char *
source_in_json(const SearchColumn *column, const Mention *mention, size_t end)
{
	char *document;
	char *source = NULL;

	if (column->is_array ||
		!(is_json(column) || strchr("{[", mention->value[0])))
		return NULL;
	document = psprintf(column->kind == COLUMN_JSONB ? "%s" : "%s::jsonb",
						column->expression);
	if (mention->value_length <= MAX_PATH_DOCUMENT_BYTES)
		source =
			json_source(document, mention->value, mention->value_length,
						mention->text + mention->start, end - mention->start);
	else if (byte_before(mention, mention->start) == '"' &&
			 byte_at(mention, end) == '"')
		return document;
	pfree(document);
	return source;
}

/* Where the URL or path starts whose end is the key */
static size_t
base_start(const Mention *mention)
{
	size_t start = mention->start;
	bool is_parameter = byte_before(mention, start) == '=';

	if (!is_parameter && byte_before(mention, start) != '/')
		return start;
	while (start > 0 && mention->text[start - 1] > ' ' &&
		   !strchr("\"'`<>()[]{},;|\\", mention->text[start - 1]) &&
		   (is_parameter || mention->text[start - 1] != '='))
		start--;
	if (mention->start - start > MAX_BASE_BYTES ||
		(is_parameter &&
		 !memchr(mention->text + start, '?', mention->start - start)))
		return mention->start;
	return start;
}

/* A folder is tracked only where it is all of a value. */
static Suggestion
suggest_prefix(const SearchColumn *column, const Mention *mention)
{
	bool has_slash = byte_at(mention, mention->end) == '/';
	size_t end = mention->end + has_slash;
	char *source = source_in_json(column, mention, end);
	char *bare;

	if (source == NULL && is_whole(column, mention, mention->start, end))
		source = plain_source(column);
	if (source == NULL || has_slash)
		return (Suggestion){source ? FORM_PREFIX : FORM_WORDS, source};
	bare = source;
	source = column->is_array || strncmp(bare, "jsonb_path", 10) == 0 ?
				 NULL :
				 psprintf(column->kind == COLUMN_TEXT && !strchr(bare, '>') ?
							  "%s || '/'" :
							  "(%s)::text || '/'",
						  bare);
	pfree(bare);
	return (Suggestion){source ? FORM_PREFIX : FORM_ODD, source};
}

static void
compare_url_key(const char *key, void *arg)
{
	const Mention **wanted = arg;

	if (*wanted && strlen(key) == (*wanted)->end - (*wanted)->start &&
		memcmp(key, (*wanted)->text + (*wanted)->start, strlen(key)) == 0)
		*wanted = NULL;
}

/* The matcher undoes more escapes than a source does, as in a URL in a URL. */
static bool
base_gives_key(const char *text, const Mention *mention)
{
	const Mention *wanted = mention;
	UrlBase base;
	bool is_good = url_base_parse(text, &base) == NULL;

	if (is_good && mention->text != mention->value &&
		mention->value_length <= MAX_CHECKED_BYTES)
	{
		char *value = pnstrdup(mention->value, mention->value_length);

		url_keys_find(value, &base, 1, compare_url_key, &wanted);
		pfree(value);
		is_good = wanted == NULL;
	}
	pfree(base.memory);
	return is_good;
}

static Suggestion
suggest_urls(const SearchColumn *column, const Mention *mention, size_t start)
{
	bool is_alone = strchr("?#", byte_at(mention, mention->end)) ?
						start == 0 :
						is_whole(column, mention, start, mention->end);
	char *base = pnstrdup(mention->text + start, mention->start - start);

	if (base_gives_key(base, mention))
		return (Suggestion){is_json(column) ? FORM_JSON :
							is_alone		? FORM_URL :
											  FORM_TEXT,
							plain_source(column), base};
	pfree(base);
	return (Suggestion){FORM_ODD};
}

static Suggestion
suggest(const SearchColumn *column, const Mention *mention, bool is_folder)
{
	size_t start = base_start(mention);
	bool is_alone = is_whole(column, mention, mention->start, mention->end);
	char *source;

	if (column->kind == COLUMN_OTHER || !mention->is_exact)
		return (Suggestion){FORM_ODD};
	if (is_folder)
		return suggest_prefix(column, mention);
	if (start < mention->start)
		return suggest_urls(column, mention, start);
	if ((source = source_in_json(column, mention, mention->end)) != NULL)
		return (Suggestion){FORM_JSON, source};
	if (is_alone && is_verbatim(mention))
		return (Suggestion){is_json(column) ? FORM_JSON : FORM_KEY,
							plain_source(column)};
	if (column->is_array || is_json(column))
		return (Suggestion){is_alone || !is_verbatim(mention) ? FORM_ODD :
																FORM_WORDS};

	/* A relative URL needs a base of its own. */
	if (is_alone ||
		(mention->start == 0 && strchr("?#", byte_at(mention, mention->end))))
		return (Suggestion){FORM_URL,
							psprintf("'/' || %s", column->expression),
							pstrdup("/")};
	if (is_padded(mention))
		return (Suggestion){FORM_KEY,
							psprintf("btrim(%s::text, E' \\t\\r\\n')",
									 column->expression)};
	return (Suggestion){byte_before(mention, mention->start) == ' ' ||
								byte_at(mention, mention->end) == ' ' ?
							FORM_WORDS :
							FORM_ODD};
}

/* Extend the proposal to cover the suggestion, if that is possible. */
static bool
merge(SourceProposal *proposal, const Suggestion *suggestion)
{
	int i = 0;

	if (!proposal->source || !suggestion->source)
		return proposal->form == suggestion->form;
	if (strcmp(proposal->source, suggestion->source) != 0 ||
		(proposal->nbases > 0) != (suggestion->base != NULL) ||
		(proposal->form == FORM_PREFIX) != (suggestion->form == FORM_PREFIX))
		return false;
	while (i < proposal->nbases &&
		   strcmp(proposal->bases[i], suggestion->base) != 0)
		i++;
	if (i == MAX_BASES)
		return false;
	if (suggestion->base && i == proposal->nbases)
		proposal->bases[proposal->nbases++] = pstrdup(suggestion->base);
	proposal->form = Max(proposal->form, suggestion->form);
	return true;
}

/* The last two places are kept for what cannot be tracked. */
static int
find_or_add(ColumnUsage *usage, const Suggestion *suggestion)
{
	SourceProposal *added;

	for (int i = 0; i < usage->nproposals; i++)
	{
		SourceProposal *each = usage->proposals[i];

		if (merge(each, suggestion))
			return i;
		if (suggestion->base && each->nbases == MAX_BASES)
			return find_or_add(usage, &(Suggestion){FORM_ODD});
	}
	if (suggestion->source && usage->nproposals >= MAX_PROPOSALS - 2)
		return find_or_add(usage, &(Suggestion){FORM_ODD});

	added = usage->proposals[usage->nproposals] =
		palloc0(sizeof(SourceProposal));
	added->form = suggestion->form;
	added->last_value = -1;
	if (suggestion->source)
		added->source = pstrdup(suggestion->source);
	if (suggestion->base)
		added->bases[added->nbases++] = pstrdup(suggestion->base);
	return usage->nproposals++;
}

int
usage_note(ColumnUsage *usage, const Mention *mention, bool is_folder)
{
	Suggestion suggestion = suggest(usage->column, mention, is_folder);
	int index = find_or_add(usage, &suggestion);
	SourceProposal *proposal = usage->proposals[index];

	proposal->matches += proposal->last_value != usage->values;
	proposal->last_value = usage->values;
	proposal->is_strong |= !mention->is_weak;
	if (suggestion.source)
		pfree(suggestion.source);
	if (suggestion.base)
		pfree(suggestion.base);
	return index;
}

const char *
form_name(NameForm form)
{
	static const char *const names[] = {
		[FORM_WORDS] = "text",	  [FORM_ODD] = "text",	[FORM_KEY] = "key",
		[FORM_URL] = "url",		  [FORM_TEXT] = "text", [FORM_JSON] = "json",
		[FORM_PREFIX] = "prefix",
	};

	return names[form];
}

char *
track_arguments(const SourceProposal *proposal)
{
	StringInfoData arguments;

	initStringInfo(&arguments);
	appendStringInfoString(&arguments, sql_literal(proposal->source));
	for (int i = 0; i < proposal->nbases; i++)
		appendStringInfo(&arguments, "%s%s%s",
						 i == 0 ? ", urls => ARRAY[" : "",
						 sql_literal(proposal->bases[i]),
						 i == proposal->nbases - 1 ? "]" : ", ");
	if (proposal->form == FORM_PREFIX)
		appendStringInfoString(&arguments, ", prefix => true");
	return arguments.data;
}

char *
track_statement(const char *collection, const char *table,
				const SourceProposal *proposal)
{
	return psprintf("SELECT gc_track(%s, %s, %s);", sql_literal(collection),
					sql_literal(table), track_arguments(proposal));
}
