/*
 * restore.c
 *		Tracked tables, or their rows, that a restore did not bring back.
 *
 * A table that lacks a partition, or all of its rows, looks like any other.
 * So each dump lists the tables that had rows, in reclaim.gc_dumped_table.
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "base/args.h"
#include "base/ref_types.h"
#include "base/schema.h"
#include "model/identity/dump.h"
#include "rules/gc/track/restore.h"

PG_FUNCTION_INFO_V1(gc_dumped_table_rows);

#define DUMPED_COLUMNS \
	" t.source_id, t.tbl, t.name, t.is_root, t.had_rows, t.is_lacking "

enum
{
	DUMPED_SOURCE,
	DUMPED_TABLE,
	DUMPED_NAME,
	DUMPED_IS_ROOT,
	DUMPED_HAD_ROWS,
	DUMPED_IS_LACKING,
};

static bool
is_missing(const Row *dumped)
{
	return row_oid(dumped, DUMPED_TABLE) == NOT_RESTORED;
}

/* Is the table missing, or without the rows that it had? */
static bool
is_lacking(const Row *dumped)
{
	return row_bool(dumped, DUMPED_IS_LACKING) || is_missing(dumped) ||
		   (row_bool(dumped, DUMPED_HAD_ROWS) &&
			relation_is_blank(row_oid(dumped, DUMPED_TABLE)));
}

static void
output_dumped(Output *output, const Row *dumped, bool had_rows, bool lacks)
{
	Oid table_ref = TupleDescAttr(output->layout, DUMPED_TABLE)->atttypid;

	output_row(output, q_int(row_int(dumped, DUMPED_SOURCE)),
			   q_datum(table_ref, dumped->values[DUMPED_TABLE]),
			   q_text(row_text(dumped, DUMPED_NAME)),
			   q_bool(row_bool(dumped, DUMPED_IS_ROOT)), q_bool(had_rows),
			   q_bool(lacks));
}

Datum
gc_dumped_table_rows(PG_FUNCTION_ARGS)
{
	const QueryMode mode = dump_begin("gc_dumped_table");
	Output *output = output_begin(fcinfo);

	/* Here "had_rows" says only that the table can have rows. */
	foreach_row(row,
				query_run(&mode,
						  "WITH RECURSIVE tree (source, rel, is_root) AS ("
						  "  SELECT id, tbl::oid, true FROM reclaim.gc_source WHERE dropped IS NULL"
						  "  UNION SELECT source, inhrelid, false FROM tree JOIN pg_inherits ON inhparent = rel)"
						  " SELECT source, rel, rel::regclass::text, is_root,"
						  "  c.relkind = 'r' AND c.relpersistence <> 't'"
						  " FROM tree JOIN pg_class c ON c.oid = rel ORDER BY 1, 3",
						  QUERY_ARGS()))
	{
		bool has_rows = row_bool(row, DUMPED_HAD_ROWS) &&
						dump_sees_rows(&mode, row_oid(row, DUMPED_TABLE));

		if (has_rows || row_bool(row, DUMPED_IS_ROOT))
			output_dumped(output, row, has_rows, false);
	}

	/* A copy of an incomplete copy is incomplete too. */
	foreach_row(row, query_run(&mode,
							   "SELECT" DUMPED_COLUMNS
							   "FROM reclaim.gc_dumped_table t",
							   QUERY_ARGS()))
		if (is_lacking(row))
			output_dumped(output, row, row_bool(row, DUMPED_HAD_ROWS), true);
	return (Datum) 0;
}

Hold *
restore_problem(int32 source, Oid table, const char *expression)
{
	Hold hold = {"suspended"};

	foreach_row(dumped,
				query("SELECT" DUMPED_COLUMNS "FROM reclaim.gc_dumped_table t"
					  " WHERE source_id = $1 ORDER BY is_root DESC, name",
					  q_int(source)))
	{
		if (!is_lacking(dumped))
			continue;
		hold.holder = row_text(dumped, DUMPED_NAME);
		hold.detail =
			psprintf(table == NOT_RESTORED ?
						 "the tracked table %s was not restored" :
					 is_missing(dumped) ?
						 "%s, a part of a tracked table, was not restored" :
						 "the rows of %s were not restored",
					 hold.holder);
		hold.hint =
			table == NOT_RESTORED ?
				"Track whatever took its place with gc_track(), and then call gc_untrack() on it." :
				"Load the rows, unless their objects may be deleted. Then call gc_track() again.";
		return linitial(append_hold(NIL, &hold));
	}
	if (table != NOT_RESTORED)
		return NULL;

	/* A dump of 0.1.0 has no list, so the table's name is not known. */
	hold.holder = expression;
	hold.detail =
		psprintf("the table of the source %s was not restored", expression);
	hold.hint =
		"Track whatever took its place with gc_track(), and then call gc_untrack() with NULL for the table.";
	return linitial(append_hold(NIL, &hold));
}

#define IS_OF_COLLECTION \
	" source_id IN (SELECT id FROM reclaim.gc_source WHERE collection_id = $1) "

void
restore_settle(const Dataset *collection)
{
	foreach_row(dumped,
				query("SELECT" DUMPED_COLUMNS "FROM reclaim.gc_dumped_table t"
					  " WHERE" IS_OF_COLLECTION,
					  q_int(collection->id)))
	{
		Oid table = row_oid(dumped, DUMPED_TABLE);

		LockRelationOid(table, AccessShareLock);
		if (is_lacking(dumped))
			query("UPDATE reclaim.gc_dumped_table SET is_lacking = true"
				  " WHERE source_id = $1 AND tbl = $2",
				  q_int(row_int(dumped, DUMPED_SOURCE)), q_oid(table));
		UnlockRelationOid(table, AccessShareLock);
	}
	query("DELETE FROM reclaim.gc_dumped_table"
		  " WHERE NOT is_lacking AND" IS_OF_COLLECTION,
		  q_int(collection->id));
}

void
restore_forget(int32 source)
{
	if (schema_is_current())
		query("DELETE FROM reclaim.gc_dumped_table WHERE source_id = $1",
			  q_int(source));
}
