/*
 * missing.c
 *		The objects that rows name, and that are not there.
 *
 * Only a source says which values are keys, so this reads the sources again.
 */
#include "common/portable.h"

#include "bin/pg_reclaim/scan/missing.h"
#include "bin/pg_reclaim/scan/progress.h"
#include "bin/pg_reclaim/scan/rows.h"
#include "common/url_keys.h"

/* Where fewer than one in so many values name an object, the rest are no keys.
 */
#define RAREST_MATCHES 20

#define MAX_EXTENSION_BYTES 5
#define VALUES_PER_PROGRESS 1000

typedef struct MissingSearch
{
	const Inventory *inventory;
	MissingFunction report;
	void *arg;
	NameSet reported;

	FoundSource *source;
	UrlBase bases[MAX_BASES];
	bool needs_extension; /* only what looks like a file's name counts */
	int64 values;

	/* A URL's readings come one after the other. */
	char reading[URL_MAX_KEY_BYTES + 1];
	bool has_good_reading;
} MissingSearch;

static bool
has_extension(const char *key)
{
	const char *dot = strrchr(key, '.');

	return dot && dot > key && dot[1] &&
		   strlen(dot + 1) <= MAX_EXTENSION_BYTES && !strpbrk(dot, " /");
}

static void
set_flag(const Mention *mention, void *flag)
{
	*(bool *) flag |= !mention->is_weak || mention->end == mention->length;
}

/* A value that mentions an object belongs to another source of the column. */
static bool
is_there(const MissingSearch *search, const char *key)
{
	Matcher *matcher = search->inventory->index->objects.matcher;
	bool is_mention = false;

	if (names_find(&matcher->names, key) ||
		names_find(&search->inventory->index->folders.matcher->names, key))
		return true;
	matcher_read(matcher, key, strlen(key), set_flag, &is_mention);
	return is_mention;
}

static void
report_missing(MissingSearch *search, const char *key)
{
	if (!location_allows_key(search->inventory->location, key) ||
		(search->needs_extension && !has_extension(key)) ||
		names_find(&search->reported, key))
		return;
	(void) names_add(&search->reported, key, 0, false);
	if (inventory_has_gained(search->inventory, key))
		return;
	search->source->missing++;
	search->report(key, search->source, search->arg);
}

static void
end_url(MissingSearch *search)
{
	if (search->reading[0] != '\0' && !search->has_good_reading)
		report_missing(search, search->reading);
	search->reading[0] = '\0';
	search->has_good_reading = false;
}

/* Readings of one URL differ only in where they end, and in "+" for a space. */
static bool
is_same_url(const char *one, const char *other)
{
	for (; *one && *other; one++, other++)
		if (name_fold(*one) != name_fold(*other))
			return false;
	return !isalnum((unsigned char) (*one ? *one : *other));
}

static void
take_reading(const char *key, void *arg)
{
	MissingSearch *search = arg;

	if (!is_same_url(search->reading, key))
		end_url(search);
	search->has_good_reading |= is_there(search, key);
	if (!has_extension(search->reading))
		strlcpy(search->reading, key, sizeof(search->reading));
}

static void
take_value(int column, const char *value, size_t length, void *arg)
{
	MissingSearch *search = arg;
	const SourceProposal *proposal = search->source->proposal;

	if (proposal->nbases > 0)
	{
		url_keys_find(value, search->bases, proposal->nbases, take_reading,
					  search);
		end_url(search);
	}
	else if (!is_there(search, value))
		report_missing(search, value);
	if (++search->values % VALUES_PER_PROGRESS == 0)
		progress_show("looking for missing objects", search->values, 0);
}

/* A row for each string or number that the source gives */
static char *
values_sql(const FoundSource *source)
{
	const SearchColumn *column = &source->column->column;

	return psprintf(source->proposal->form == FORM_JSON || column->is_array ?
						"SELECT jsonb_path_query(to_jsonb(%s),"
						" 'strict $.** ? (@.type() == \"string\" || @.type() == \"number\")')"
						" #>> '{}' FROM %s" :
						"SELECT (%s)::text FROM %s",
					source->proposal->source, column->root);
}

static void
search_source(MissingSearch *search, PGconn *connection, FoundSource *source)
{
	const SourceProposal *proposal = source->proposal;
	int64 values = source->column->objects.usage.values;
	bool is_single =
		proposal->form == FORM_KEY && !source->column->column.is_array;

	if (proposal->source == NULL || proposal->form == FORM_PREFIX ||
		(is_single && (proposal->matches == values ||
					   proposal->matches * RAREST_MATCHES < values)))
		return;
	search->source = source;
	search->needs_extension =
		proposal->form == FORM_TEXT || proposal->matches * 2 < values;
	for (int i = 0; i < proposal->nbases; i++)
		if (url_base_parse(proposal->bases[i], &search->bases[i]) != NULL)
			source->missing = -1;
	if (source->missing < 0 || rows_stream(connection, values_sql(source),
										   take_value, search) != NULL)
		source->missing = -1;
}

void
missing_find(PGconn *connection, const Inventory *inventory,
			 Discovery *discovery, MissingFunction report, void *arg)
{
	MissingSearch search = {inventory, report, arg};

	names_init(&search.reported, 0, SIZE_MAX);
	for (int i = 0; i < discovery->nsources; i++)
		search_source(&search, connection, &discovery->sources[i]);
}
