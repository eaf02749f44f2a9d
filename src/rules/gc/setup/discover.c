/*
 * discover.c
 *		gc_discover(): the columns that name a store's objects.
 *
 * It lists the store once, and reads a sample of each table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "base/schema.h"
#include "common/search/discovery.h"
#include "model/dataset.h"
#include "model/kind.h"
#include "rules/gc/gc.h"
#include "rules/gc/search/reader.h"
#include "rules/gc/setup/track.h"
#include "rules/gc/setup/unexplained.h"
#include "rules/gc/track/lookup.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(gc_discover);

/* The tables share these pages, but each gets at least the second number. */
#define SAMPLED_PAGES 16384
#define MIN_SAMPLED_PAGES 16

/* For one statement, in case a page stands for many long values */
#define MAX_SAMPLE_MS 500

#define EXPECTED_OBJECTS 250000

/* Has no text of the user's in it, so that it stays a comment. */
#define NO_STATEMENT \
	"/* No source gives these names. They keep their objects, unless gc_ignore() is called. */"

typedef struct StoreSample
{
	StoreIndex *index;
	int64 listed;
	int64 stride; /* one in so many is matched */
	uint32 limit; /* at this many, the stride grows */
} StoreSample;

typedef struct TableSample
{
	TableReader *reader;
	const SearchTable *table;
	int64 pages;
	DiscoveredColumn **columns;
	MemoryContext memory;
	bool is_partial;
} TableSample;

/* A column that is tracked, or could be */
typedef struct TrackedSearch
{
	const Dataset *collection;
	const FoundSource *found;
	Oid table;
	bool is_tracked;
} TrackedSearch;

static uint32
room_for_objects(const StoreIndex *index)
{
	return index->objects.matcher->names.max_slots / 8 * 5;
}

/* As memory runs out, match ever fewer, so that all of the listing has some. */
static void
take_listed(const Listed *entry, void *arg)
{
	StoreSample *sample = arg;
	const Matcher *matcher = sample->index->objects.matcher;

	if (entry->key[0] == '.' || strstr(entry->key, "/."))
		return;
	if (matcher->names.count >= sample->limit && !matcher_is_full(matcher))
	{
		sample->stride = Min(sample->stride * 8, PG_INT32_MAX);
		sample->limit +=
			(room_for_objects(sample->index) - sample->limit + 1) / 2;
	}
	store_index_add(sample->index, entry->key, entry->bytes,
					sample->listed++ % sample->stride == 0 &&
						!matcher_is_full(matcher));
}

static StoreIndex *
sample_store(const Store *store)
{
	size_t bytes = (size_t) maintenance_work_mem * 1024;
	StoreSample sample = {store_index_create(EXPECTED_OBJECTS, bytes,
											 bytes / 8),
						  .stride = 1};

	sample.limit = room_for_objects(sample.index) / 5 * 4;
	store->kind->list(store, "", take_listed, &sample);
	store_index_finish(sample.index);
	return sample.index;
}

static void
take_value(int column, const char *value, size_t length, void *arg)
{
	const TableSample *sample = arg;
	MemoryContext caller = MemoryContextSwitchTo(sample->memory);

	discovery_read(sample->columns[column], value, length);
	MemoryContextSwitchTo(caller);
}

static void
read_sample(TableSample *sample, const char *clauses)
{
	TableReader *reader = sample->reader;

	reader->stops_at =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), MAX_SAMPLE_MS);
	reader_read(reader, sample->table, clauses, take_value, sample);
	sample->is_partial |= reader->was_stopped;
}

/*
 * The first read tells the table's size.  Of a large one, read some pages from
 * all over, and the last, which have what the application writes today.
 */
static void
sample_table(void *arg)
{
	TableSample *sample = arg;
	int64 third = sample->pages / 3;
	int64 size;

	read_sample(sample,
				psprintf("WHERE ctid < '(%u,0)'", (BlockNumber) third));
	size = sample->reader->pages;
	if (size <= third)
		return;
	read_sample(sample,
				psprintf("WHERE ctid >= '(%u,0)'",
						 (BlockNumber) (size > sample->pages ? size - third :
															   third)));
	if (size <= sample->pages)
		return;
	sample->is_partial = true;
	read_sample(sample,
				psprintf("TABLESAMPLE SYSTEM (%f) REPEATABLE (0) WHERE ctid >= '(%u,0)' AND ctid < '(%u,0)'",
						 100.0 * (double) third / (double) size,
						 (BlockNumber) third, (BlockNumber) (size - third)));
}

/* Returns false if some rows were left out. */
static bool
sample_tables(Discovery *discovery, TableReader *reader)
{
	const List *columns = reader_columns(reader);
	const List *tables = tables_of_columns(columns);
	TableSample sample = {reader, .memory = CurrentMemoryContext,
						  .pages =
							  Max(SAMPLED_PAGES / Max(list_length(tables), 1),
								  MIN_SAMPLED_PAGES)};

	foreach_ptr(SearchColumn, column, columns)
		if (column->problem)
			(void) discovery_add_column(discovery, column);
	foreach_ptr(SearchTable, table, tables)
	{
		const ErrorData *error;

		sample.table = table;
		sample.columns =
			palloc(sizeof(DiscoveredColumn *) * list_length(table->columns));
		foreach_ptr(SearchColumn, column, table->columns)
			sample.columns[foreach_current_index(column)] =
				discovery_add_column(discovery, column);
		error = table->from ?
					attempt_in_subtransaction(sample_table, &sample) :
					NULL;
		for (int i = 0; error && i < list_length(table->columns); i++)
			sample.columns[i]->problem = error->message;
	}
	return !sample.is_partial;
}

static void
warn_of_unread(const Discovery *discovery)
{
	const DiscoveredColumn *first = NULL;
	int count = 0;

	for (int i = 0; i < discovery->ncolumns; i++)
		if (discovery->columns[i]->problem && count++ == 0)
			first = discovery->columns[i];
	if (first)
		ereport(WARNING, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg_plural("%d column was not read, and may name objects",
							  "%d columns were not read, and may name objects",
							  count, count),
				errdetail("The first is %s.%s: %s.", first->column.root,
						  first->column.expression, first->problem),
				errhint("The tables are read as the store's owner."));
}

static char *
urls_literal(const SourceProposal *proposal)
{
	return proposal->nbases == 0 ?
			   NULL :
			   row_text(query_row("SELECT $1::text",
								  q_texts(proposal->bases, proposal->nbases)),
						0);
}

/* By the same expression or the whole column, and with at least these bases */
static void
find_tracked(void *arg)
{
	TrackedSearch *search = arg;
	const SourceProposal *proposal = search->found->proposal;
	const char *urls = urls_literal(proposal);

	LockRelationOid(search->table, AccessShareLock);
	search->is_tracked =
		query_row("SELECT FROM reclaim.gc_source WHERE tbl = $2 AND collection_id = $1"
				  " AND dropped IS NULL AND expression IN ($3, $4) AND prefix = $5"
				  " AND coalesce(urls @> $6::text[], urls IS NULL AND $6 IS NULL)",
				  q_int(search->collection->id), q_oid(search->table),
				  q_text(
					  expression_text(expression_with_urls(search->table,
														   proposal->source,
														   urls, InvalidOid),
									  search->table)),
				  q_text(search->found->column->column.expression),
				  q_bool(proposal->form == FORM_PREFIX), q_text(urls)) != NULL;
}

/* It parses the source, and so takes a lock that we do not keep. */
static void
find_tracked_briefly(void *search)
{
	run_and_roll_back(find_tracked, search);
}

static Oid
root_of(const SearchColumn *column)
{
	const Row *row =
		query_row("SELECT coalesce(pg_partition_root($1)::oid, $1)",
				  q_oid(column->table));

	return row_oid(row, 0);
}

/* Without a collection, the first statement makes one with the store's name. */
static void
output_sources(const Discovery *discovery, const Store *store,
			   const Dataset *collection, Output *output)
{
	const char *name = collection ? collection->name : store->name;
	const char *create = collection ?
							 "" :
							 psprintf("SELECT gc_create(%s, %s); ",
									  sql_literal(name), sql_literal(name));

	for (int i = 0; i < discovery->nsources; i++)
	{
		const FoundSource *found = &discovery->sources[i];
		const SourceProposal *proposal = found->proposal;
		const SearchColumn *column = &found->column->column;
		TrackedSearch search = {collection, found, root_of(column)};

		if (collection && proposal->source)
			(void) attempt_in_subtransaction(find_tracked_briefly, &search);
		output_row(output,
				   q_datum(REGCLASSOID, ObjectIdGetDatum(search.table)),
				   q_text(proposal->source ? proposal->source :
											 column->expression),
				   q_text(form_name(proposal->form)),
				   q_bigint(found->column->objects.usage.values),
				   q_bigint(proposal->matches), q_bool(search.is_tracked),
				   q_text(psprintf("%s%s", i == 0 ? create : "",
								   proposal->source ?
									   track_statement(name, column->root,
													   proposal) :
									   NO_STATEMENT)));
	}
}

/* The same source in tables of one name suggests a schema for each tenant. */
static void
advise_matching(const Discovery *discovery, const char *collection)
{
	KeySet *calls = keyset_create();

	for (int i = 0; i < discovery->nsources; i++)
	{
		const FoundSource *found = &discovery->sources[i];
		const char *table = get_rel_name(root_of(&found->column->column));
		Key *call;

		if (found->proposal->source == NULL || table == NULL)
			continue;
		call =
			keyset_add(calls, psprintf("SELECT gc_track_matching(%s, %s, %s);",
									   sql_literal(collection),
									   sql_literal(psprintf("%%.%s", table)),
									   track_arguments(found->proposal)));
		if (++call->count < 2)
			continue;
		ereport(NOTICE,
				errmsg("several schemas have a table %s that names objects",
					   quote_identifier(table)),
				errdetail(
					"A pattern covers those that are empty or yet to come, too."),
				errhint("%s", call->text));
		return;
	}
}

static const Dataset *
collection_of(const Store *store)
{
	const Row *row =
		query_row("SELECT id FROM reclaim.dataset WHERE store_id = $1 LIMIT 1",
				  q_int(store->id));
	const Dataset *dataset = row ? dataset_get(row_int(row, 0)) : NULL;

	if (store->kind->list == NULL ||
		!(store->kind->content & gc_rule.contents))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot discover what names the objects of store \"%s\"",
					   store->name),
				errdetail(
					"That takes files or large objects that the server can list."),
				errhint(
					"For files that only an agent sees, run \"pg_reclaim scan\" there."));
	if (dataset && dataset->rule != &gc_rule)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("store \"%s\" belongs to %s \"%s\"", store->name,
					   dataset->rule->noun, dataset->name),
				errdetail(
					"Rows decide only about the objects of a collection."));
	return dataset;
}

Datum
gc_discover(PG_FUNCTION_ARGS)
{
	const Store *store = store_open(arg_text(fcinfo, 0, "store"));
	const Dataset *collection = collection_of(store);
	Output *output = output_begin(fcinfo);
	TableReader reader = {store->owner, collection ? collection->name : NULL,
						  .with_integers =
							  store->kind->content == CONTENT_LARGE_OBJECTS};
	Discovery *discovery;
	bool is_whole;

	(void) schema_check_current(ERROR);
	if (store->kind->check)
		store->kind->check(store);
	discovery = discovery_begin(sample_store(store));
	reader.with_uuids = discovery->index->has_uuids;
	is_whole = sample_tables(discovery, &reader);
	discovery_conclude(discovery);

	output_sources(discovery, store, collection, output);
	warn_of_unread(discovery);
	advise_matching(discovery, collection ? collection->name : store->name);
	warn_of_unexplained(discovery->index, is_whole);
	return (Datum) 0;
}
