/*
 * ignore.c
 *		What the search leaves out: gc_ignore(), and what it cannot read.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "base/schema.h"
#include "rules/gc/gc.h"
#include "rules/gc/search/reader.h"
#include "rules/gc/search/search.h"
#include "rules/gc/search/wanted.h"
#include "rules/gc/track/source.h"
#include "runtime/wake.h"

PG_FUNCTION_INFO_V1(gc_ignore);
PG_FUNCTION_INFO_V1(gc_unignore);
PG_FUNCTION_INFO_V1(gc_unsearched);

typedef struct Unsearched
{
	TableReader reader;
	List *columns;
} Unsearched;

static const Dataset *
collection_to_change(FunctionCallInfo fcinfo)
{
	const Dataset *collection = dataset_from_arg(fcinfo, &gc_rule);

	(void) schema_check_current(ERROR);
	PreventCommandIfReadOnly("changing what a collection ignores");
	return collection;
}

static void
check_ignorable(Oid table, const char *column)
{
	char kind = get_rel_relkind(table);

	if (kind == '\0')
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table with OID %u does not exist", table));
	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
		 kind != RELKIND_FOREIGN_TABLE) ||
		get_rel_persistence(table) == RELPERSISTENCE_TEMP)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot ignore %s", table_name(table)),
				errdetail("Only tables that are not temporary are searched."));
	if (column && get_attnum(table, column) <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("table %s has no column \"%s\"", table_name(table),
					   column),
				errhint("Give its name as it is, with no quotes around it."));
}

/* A search records each column that mentions a key, so the rest still hold. */
Datum
gc_ignore(PG_FUNCTION_ARGS)
{
	const Dataset *collection = collection_to_change(fcinfo);
	Oid table = DatumGetObjectId(arg_datum(fcinfo, 1, "tbl"));
	const char *column = arg_text_or_null(fcinfo, 2);

	check_ignorable(table, column);
	query("INSERT INTO reclaim.gc_ignore SELECT $1, $2, $3, now() WHERE NOT EXISTS ("
		  " SELECT FROM reclaim.gc_ignore"
		  " WHERE collection_id = $1 AND tbl = $2 AND col IS NOT DISTINCT FROM $3)",
		  q_int(collection->id), q_oid(table), q_text(column));
	query("DELETE FROM reclaim.gc_mention WHERE collection_id = $1 AND node = ''"
		  " AND tbl = $2::regclass::text AND col = coalesce($3, col)",
		  q_int(collection->id), q_oid(table), q_text(column));
	wake_at_commit();
	PG_RETURN_VOID();
}

/* Without a column, it takes back all that was said of the table. */
Datum
gc_unignore(PG_FUNCTION_ARGS)
{
	const Dataset *collection = collection_to_change(fcinfo);
	Oid table = DatumGetObjectId(arg_datum(fcinfo, 1, "tbl"));

	if (!query_row("DELETE FROM reclaim.gc_ignore WHERE collection_id = $1"
				   " AND tbl = $2 AND ($3 IS NULL OR col = $3) RETURNING 1",
				   q_int(collection->id), q_oid(table),
				   q_text(arg_text_or_null(fcinfo, 2))))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("collection \"%s\" was not told to ignore that",
					   collection->name),
				errhint("The view reclaim.ignored lists what is ignored."));
	search_invalidate(collection);
	PG_RETURN_VOID();
}

static void
list_columns(void *arg)
{
	Unsearched *unsearched = arg;

	unsearched->columns = reader_columns(&unsearched->reader);
}

/* A node that does not answer has a row with its error. */
static void
report_unsearched(const Dataset *collection, Peer *node, Output *output)
{
	Unsearched unsearched = {
		{collection->owner, collection->name, node,
		 .with_integers =
			 collection->store->kind->content == CONTENT_LARGE_OBJECTS}};
	QueryArg name = q_text(node ? node->remote.server : "local");
	const ErrorData *error =
		attempt_in_subtransaction(list_columns, &unsearched);

	if (error)
		output_row(output, name, q_text(NULL), q_text(NULL),
				   q_text(error->message));
	foreach_ptr(SearchColumn, column, unsearched.columns)
		if (column->problem)
			output_row(output, name, q_text(column->root),
					   q_text(column->name), q_text(column->problem));
}

Datum
gc_unsearched(PG_FUNCTION_ARGS)
{
	const Dataset *collection =
		dataset_if_visible(arg_int(fcinfo, 0, "collection_id"));
	Output *output = output_begin(fcinfo);

	if (collection == NULL || collection->rule != &gc_rule ||
		collection->store == NULL)
		return (Datum) 0;
	report_unsearched(collection, NULL, output);
	foreach_ptr(Peer, node, nodes_of(collection))
		report_unsearched(collection, node, output);
	return (Datum) 0;
}
