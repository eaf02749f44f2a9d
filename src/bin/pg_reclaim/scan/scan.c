/*
 * scan.c
 *		pg_reclaim scan: the garbage at a location, by any database's rows.
 *
 * The location is listed first.  An object that is uploaded later is then no
 * orphan, though its row may come too late for us.
 */
#include "common/portable.h"

#include "bin/pg_reclaim/commands.h"
#include "bin/pg_reclaim/scan/missing.h"
#include "bin/pg_reclaim/scan/progress.h"
#include "bin/pg_reclaim/scan/report.h"
#include "bin/pg_reclaim/scan/rows.h"
#include "bin/pg_reclaim/scan/text.h"

#define MAX_FOLDERS 10000
#define SECONDS_PER_DAY 86400

static const struct
{
	int under_days;
	const char *label;
} ages[AGES] = {
	{1, "under a day"},
	{7, "a day to a week"},
	{30, "a week to a month"},
	{365, "a month to a year"},
	{PG_INT32_MAX, "over a year"},
};

typedef struct OrphanCount
{
	ScanReport *report;
	NameSet folders; /* the ids are places in the report's */
} OrphanCount;

static void
add_to(Tally *tally, const BucketObject *object)
{
	tally->objects++;
	tally->bytes += Min(object->bytes, PG_INT64_MAX - tally->bytes);
}

/* That of the folder one level below the one that all objects share */
static Tally *
folder_tally(OrphanCount *count, const char *key)
{
	ScanReport *report = count->report;
	size_t shared = strlen(report->inventory->shared);
	const char *slash = strchr(key + shared, '/');
	char *folder = pnstrdup(key, slash ? (size_t) (slash + 1 - key) : shared);
	const char *label = folder[0] ? folder : "(no folder)";
	const Spelling *known = names_find(&count->folders, label);

	if (known == NULL && report->nfolders >= MAX_FOLDERS - 1)
		known = names_find(&count->folders, label = "(further folders)");
	if (known == NULL)
	{
		(void) names_add(&count->folders, label, report->nfolders, false);
		report->folders[report->nfolders++] = (Tally){pg_strdup(label)};
	}
	pfree(folder);
	return &report->folders[known ? (int) known->id : report->nfolders - 1];
}

static void
print_line(const char *finding, int64 bytes, const char *key)
{
	char *printable = text_printable(key);

	progress_clear();
	printf("%s\t%lld\t%s\n", finding, (long long) bytes, printable);
	pfree(printable);
}

static void
take_unnamed(const BucketObject *object, void *arg)
{
	OrphanCount *count = arg;
	ScanReport *report = count->report;
	int64 days = object->modified == 0 ?
					 0 :
					 (report->inventory->listed_at - object->modified) /
						 SECONDS_PER_DAY;
	int age = 0;

	if (object->key[0] == '.' || strstr(object->key, "/.") ||
		!location_allows_key(report->inventory->location, object->key))
	{
		add_to(&report->spared, object);
		return;
	}
	if (report->arguments->lists)
		print_line("orphan", object->bytes, object->key);
	if (report->orphans.objects < EXAMPLES)
		report->orphan_examples[report->orphans.objects] =
			pg_strdup(object->key);
	while (age < AGES - 1 && days >= ages[age].under_days)
		age++;
	add_to(&report->orphans, object);
	add_to(&report->ages[age], object);
	add_to(folder_tally(count, object->key), object);
}

static int
compare_tallies(const void *a, const void *b)
{
	const Tally *one = a;
	const Tally *other = b;

	return one->bytes != other->bytes ? (one->bytes < other->bytes ? 1 : -1) :
										strcmp(one->label, other->label);
}

static void
count_orphans(ScanReport *report)
{
	OrphanCount count = {report};

	names_init(&count.folders, 0, SIZE_MAX);
	report->folders = pg_malloc(sizeof(Tally) * MAX_FOLDERS);
	report->spared.label =
		"others that no row names, and that a sweep leaves, such as .htaccess";
	for (int i = 0; i < AGES; i++)
		report->ages[i].label = ages[i].label;
	inventory_list_unnamed(report->inventory, take_unnamed, &count);
	qsort(report->folders, report->nfolders, sizeof(Tally), compare_tallies);
}

static void
take_missing(const char *key, const FoundSource *source, void *arg)
{
	ScanReport *report = arg;

	if (report->arguments->lists)
		print_line("missing", 0, key);
	if (report->missing < EXAMPLES)
		report->missing_examples[report->missing] =
			psprintf("%s, in %s", key, source->column->column.root);
	report->missing++;
}

/* The last part of the location, if that makes a plain name */
static const char *
default_collection(const Location *location)
{
	char *path = pg_strdup(location->text);
	const char *name;

	canonicalize_path(path);
	name = strrchr(path, '/') + 1;
	return name[0] && strlen(name) < NAMEDATALEN &&
				   name[strspn(name,
							   "abcdefghijklmnopqrstuvwxyz0123456789_-")] ==
					   '\0' &&
				   name[0] != '-' ?
			   name :
			   "files";
}

int
command_scan(const Arguments *arguments)
{
	Location location = location_parse(arguments);
	PGconn *connection = connection_require(connection_try(arguments));
	ScanReport report = {arguments, .database = PQdb(connection),
						 .collection = arguments->collection ?
										   arguments->collection :
										   default_collection(&location)};
	Inventory *inventory;
	Discovery *discovery;

	pg_logging_set_pre_callback(progress_clear);
	report.inventory = inventory = inventory_take(&location);

	/* A listing can outlast an idle connection. */
	PQclear(PQexec(connection, ""));
	if (PQstatus(connection) != CONNECTION_OK)
		PQreset(connection);
	report.schema = result_text(
		rows_query(connection_require(connection), EXTENSION_SCHEMA_SQL));
	report.discovery = discovery =
		references_find(connection, inventory->index, &report.ntables);
	missing_find(connection, inventory, discovery, take_missing, &report);
	count_orphans(&report);
	progress_clear();

	if (arguments->json)
		report_print_json(&report);
	else if (!arguments->lists)
		report_print(&report);
	for (int i = 0; arguments->lists && i < discovery->ncolumns; i++)
		if (discovery->columns[i]->problem)
			pg_log_warning("%s.%s was not read, and may name some of the orphans: %s",
						   text_printable(discovery->columns[i]->column.root),
						   text_printable(
							   discovery->columns[i]->column.expression),
						   text_printable(discovery->columns[i]->problem));
	PQfinish(connection);
	return EXIT_SUCCESS;
}
