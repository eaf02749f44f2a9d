/*
 * report.c
 *		What a scan has found, for people and as JSON.
 */
#include "common/portable.h"

#include "lib/stringinfo.h"

#include "bin/pg_reclaim/scan/report.h"
#include "bin/pg_reclaim/scan/text.h"

#define SHOWN_FOLDERS 10
#define FOLDERS_IN_JSON 100

static const char *
schema_of(const ScanReport *report)
{
	return report->schema ? report->schema : "reclaim";
}

/* The statement that tracks a source, or NULL */
static char *
statement_of(const ScanReport *report, const FoundSource *source)
{
	if (source->proposal->source == NULL)
		return NULL;
	return psprintf("SELECT %s.gc_track(%s, %s, %s);", schema_of(report),
					sql_literal(report->collection),
					sql_literal(source->column->column.root),
					track_arguments(source->proposal));
}

static char *
store_options_sql(const ScanReport *report)
{
	StringInfoData pairs;

	initStringInfo(&pairs);
	for (const Assignment *each = report->arguments->store_options; each;
		 each = each->next)
		appendStringInfo(&pairs, "%s%s: %s", pairs.len ? ", " : "",
						 text_for_json(each->name),
						 text_for_json(each->value));
	return pairs.len ? psprintf(", options => %s",
								sql_literal(psprintf("{%s}", pairs.data))) :
					   "";
}

/* The SQL that sets it all up, a statement to a line; NULL if there is no
 * source */
static char *
setup_sql(const ScanReport *report)
{
	const Location *location = report->inventory->location;
	const char *name = sql_literal(report->collection);
	const char *schema = schema_of(report);
	StringInfoData tracks;

	initStringInfo(&tracks);
	for (int i = 0; i < report->discovery->nsources; i++)
	{
		const char *statement =
			statement_of(report, &report->discovery->sources[i]);

		if (statement)
			appendStringInfo(&tracks, "%s\n", text_printable(statement));
	}
	if (tracks.len == 0)
		return NULL;
	if (report->schema == NULL)
		return psprintf("SELECT reclaim.gc_create(%s);\n%s", name,
						tracks.data);
	return psprintf("SELECT %s.reclaim_store_create(%s, '%s', %s%s);\n"
					"SELECT %s.gc_create(%s, %s);\n%s"
					"SELECT %s.reclaim_alter(%s, 'sweep_interval', '7 days');\n",
					schema, name, location->kind,
					text_printable(sql_literal(location->text)),
					store_options_sql(report), schema, name, name, tracks.data,
					schema, name);
}

static void
print_tally(const Tally *tally)
{
	if (tally->objects > 0)
		printf("  %13s %11s  %s\n", text_of_count(tally->objects),
			   text_of_bytes(tally->bytes), text_printable(tally->label));
}

static void
print_examples(const char *heading, char *const *keys)
{
	for (int i = 0; i < EXAMPLES && keys[i]; i++)
		printf("%s  %s\n", i == 0 ? heading : "", text_printable(keys[i]));
}

static void
print_summary(const ScanReport *report)
{
	printf("%s has %s object%s. Against %s table%s of database \"%s\":\n\n",
		   text_printable(report->inventory->location->text),
		   text_of_count(report->inventory->count),
		   report->inventory->count == 1 ? "" : "s",
		   text_of_count(report->ntables), report->ntables == 1 ? "" : "s",
		   text_printable(report->database));
	printf("  %13s %11s  orphans, which no row names%s\n",
		   text_of_count(report->orphans.objects),
		   text_of_bytes(report->orphans.bytes),
		   report->discovery->is_complete ?
			   "" :
			   ", AT MOST: some tables were not read");
	printf("  %13s %11s  missing objects, which rows name\n",
		   text_of_count(report->missing), "");
	print_tally(&report->spared);
}

static void
print_sources(const Discovery *discovery)
{
	for (int i = 0; i < discovery->nsources; i++)
	{
		const FoundSource *source = &discovery->sources[i];
		const SearchColumn *column = &source->column->column;

		if (i == 0)
			printf("\nColumns that name objects\n  %13s %11s  %-7s %s\n",
				   "values", "missing", "form", "column");
		printf("  %13s %11s  %-7s %s.%s%s\n",
			   text_of_count(source->proposal->matches),
			   source->missing < 0 ? "unknown" :
									 text_of_count(source->missing),
			   form_name(source->proposal->form), text_printable(column->root),
			   text_printable(column->expression),
			   source->proposal->source ?
				   "" :
				   " (cannot be tracked; keeps what it mentions)");
	}
}

/* The columns of a table are next to each other. */
static void
print_unread(const Discovery *discovery)
{
	const DiscoveredColumn *previous = NULL;

	for (int i = 0; i < discovery->ncolumns; i++)
	{
		const DiscoveredColumn *each = discovery->columns[i];

		if (each->problem == NULL ||
			(previous &&
			 strcmp(previous->column.root, each->column.root) == 0))
			continue;
		printf("%s  %s: %s\n",
			   previous ? "" : "\nTables that were not read in full\n",
			   text_printable(each->column.root),
			   text_printable(each->problem));
		previous = each;
	}
}

static void
print_orphans(const ScanReport *report)
{
	Tally rest = {"(other folders)"};

	if (report->orphans.objects == 0)
		return;
	printf("\nOrphans by folder\n");
	for (int i = 0; i < report->nfolders; i++)
	{
		if (i < SHOWN_FOLDERS)
			print_tally(&report->folders[i]);
		rest.objects += i < SHOWN_FOLDERS ? 0 : report->folders[i].objects;
		rest.bytes += i < SHOWN_FOLDERS ? 0 : report->folders[i].bytes;
	}
	print_tally(&rest);
	printf("\nOrphans by age\n");
	for (int i = 0; i < AGES; i++)
		print_tally(&report->ages[i]);
	print_examples("\nSome orphans (--list gives all)\n",
				   report->orphan_examples);
}

static void
print_setup(const ScanReport *report)
{
	const char *sql = setup_sql(report);
	const char *name = text_for_shell(report->collection);

	if (sql == NULL)
	{
		printf(
			"\nNo column that can be tracked names these objects. Check the database and the location.\n");
		return;
	}
	if (report->orphans.objects * 2 > report->inventory->count)
		printf(
			"\nOver half of the objects look orphaned, so a sweep would be refused. Check that this is\n"
			"the right database, and that no other one names them.\n");
	printf(
		"\nTo delete the orphans in 7 days, and from then on each object 7 days after its last row,\n");
	if (report->schema)
	{
		printf("run this as a superuser:\n\n%s", sql);
		return;
	}
	printf("set DATABASE to a connection string of the tables' owner, and run:\n\n"
		   "pg_reclaim kit | psql \"$DATABASE\"\n"
		   "psql -1 -v ON_ERROR_STOP=1 -f - \"$DATABASE\" <<'SQL'\n%sSQL\n"
		   "pg_reclaim serve -D ~/pg_reclaim/%s -d \"$DATABASE\" --collection %s --sweep '7 days'",
		   sql, name, name);
	for (const Assignment *each = report->arguments->store_options; each;
		 each = each->next)
		printf(" -o %s",
			   text_for_shell(psprintf("%s=%s", each->name, each->value)));
	printf(" %s\n", text_for_shell(report->inventory->location->text));
}

void
report_print(const ScanReport *report)
{
	print_summary(report);
	print_unread(report->discovery);
	print_sources(report->discovery);
	print_orphans(report);
	print_examples("\nSome missing objects\n", report->missing_examples);
	print_setup(report);
}

static void
print_json_tallies(const char *name, const Tally *tallies, int count)
{
	printf(" \"orphans_by_%s\": [", name);
	for (int i = 0; i < count; i++)
		printf("%s\n  {\"%s\": %s, \"objects\": %lld, \"bytes\": %lld}",
			   i ? "," : "", name, text_for_json(tallies[i].label),
			   (long long) tallies[i].objects, (long long) tallies[i].bytes);
	printf("],\n");
}

/* Those that can be tracked, or those that cannot */
static void
print_json_sources(const ScanReport *report, const char *name,
				   bool can_be_tracked)
{
	const char *comma = "";

	printf(" \"%s\": [", name);
	for (int i = 0; i < report->discovery->nsources; i++)
	{
		const FoundSource *source = &report->discovery->sources[i];
		const SourceProposal *proposal = source->proposal;

		if ((proposal->source != NULL) != can_be_tracked)
			continue;
		printf("%s\n  {\"tbl\": %s, \"column\": %s, \"source\": %s, \"form\": \"%s\","
			   " \"matches\": %lld, \"missing\": %s, \"statement\": %s}",
			   comma, text_for_json(source->column->column.root),
			   text_for_json(source->column->column.name),
			   text_for_json(proposal->source), form_name(proposal->form),
			   (long long) proposal->matches,
			   source->missing < 0 ?
				   "null" :
				   psprintf("%lld", (long long) source->missing),
			   text_for_json(statement_of(report, source)));
		comma = ",";
	}
	printf("],\n");
}

static void
print_json_unread(const Discovery *discovery)
{
	const char *comma = "";

	printf(" \"unread\": [");
	for (int i = 0; i < discovery->ncolumns; i++)
	{
		const DiscoveredColumn *each = discovery->columns[i];

		if (each->problem == NULL)
			continue;
		printf("%s\n  {\"tbl\": %s, \"column\": %s, \"reason\": %s}", comma,
			   text_for_json(each->column.root),
			   text_for_json(each->column.name), text_for_json(each->problem));
		comma = ",";
	}
	printf("],\n");
}

void
report_print_json(const ScanReport *report)
{
	printf("{\n \"location\": %s,\n \"database\": %s,\n \"objects\": %u,\n \"complete\": %s,\n",
		   text_for_json(report->inventory->location->text),
		   text_for_json(report->database), report->inventory->count,
		   report->discovery->is_complete ? "true" : "false");
	printf(" \"orphans\": {\"objects\": %lld, \"bytes\": %lld},\n"
		   " \"missing\": {\"objects\": %lld, \"bytes\": 0},\n"
		   " \"spared\": {\"objects\": %lld, \"bytes\": %lld},\n",
		   (long long) report->orphans.objects,
		   (long long) report->orphans.bytes, (long long) report->missing,
		   (long long) report->spared.objects,
		   (long long) report->spared.bytes);
	print_json_sources(report, "sources", true);
	print_json_sources(report, "mentions", false);
	print_json_unread(report->discovery);
	print_json_tallies("folder", report->folders,
					   Min(report->nfolders, FOLDERS_IN_JSON));
	print_json_tallies("age", report->ages, AGES);
	printf(" \"sql\": %s\n}\n", text_for_json(setup_sql(report)));
}
