/*
 * track.c
 *		gc_track() and gc_untrack().
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/varlena.h"

#include "base/ref_types.h"
#include "base/schema.h"
#include "rules/gc/gc.h"
#include "rules/gc/track/ddl.h"
#include "rules/gc/track/lookup.h"
#include "rules/gc/track/restore.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(gc_track);
PG_FUNCTION_INFO_V1(gc_untrack);
PG_FUNCTION_INFO_V1(gc_untrack_by_name);
PG_FUNCTION_INFO_V1(gc_source_problem);

typedef struct SourceText
{
	Oid table;
	const char *text;
} SourceText;

static void
check_trackable(Oid table)
{
	const Row *row =
		query_row("SELECT relowner, relkind IN ('r', 'p') AND relpersistence <> 't'"
				  " AND relnamespace <> 'reclaim'::regnamespace FROM pg_class WHERE oid = $1",
				  q_oid(table));

	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table with OID %u does not exist", table));
	if (!row_bool(row, 1) || IsCatalogRelationOid(table))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot track %s", table_name(table)),
				errdetail(
					"Only a user's ordinary or partitioned table that is not temporary can be tracked."));
	if (!user_may_use(row_oid(row, 0)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of table %s", table_name(table)),
				errdetail("Tracking puts triggers on it."));
}

static const Source *
find_or_add(const Dataset *collection, Oid table, const Expression *expression)
{
	QueryArg text = q_text(expression_text(expression, table));
	const Row *row =
		query_row("SELECT id FROM reclaim.gc_source WHERE tbl = $2"
				  " AND collection_id = $1 AND expression = $3 AND dropped IS NULL",
				  q_int(collection->id), q_oid(table), text);

	if (row == NULL)
		row = query_row("INSERT INTO reclaim.gc_source"
						" (collection_id, tbl, expression, columns)"
						" VALUES ($1, $2, $3, $4) RETURNING id",
						q_int(collection->id), q_oid(table), text,
						expression_columns(expression, table));
	sources_invalidate();
	return source_get(row_int(row, 0));
}

/* Say that no index serves the source, and which one would. */
static void
suggest_index(const Source *source, const Expression *expression)
{
	const char *table = table_name(source->table);

	ereport(NOTICE,
			errmsg("no index serves %s of table %s", source->expression,
				   table),
			errdetail("Each check for references will read the whole table."),
			expression->type.element == JSONBOID ?
				errhint(
					"Track an indexed expression that gives text or text[].") :
				errhint("CREATE INDEX ON %s %s(%s);", table,
						expression->type.is_array ? "USING gin " : "",
						IsA(expression->tree, Var) ||
								source->expression[0] == '(' ?
							source->expression :
							psprintf("(%s)", source->expression)));
}

Datum
gc_track(PG_FUNCTION_ARGS)
{
	const Dataset *collection = dataset_from_arg(fcinfo, &gc_rule);
	Oid table = DatumGetObjectId(arg_datum(fcinfo, 1, "tbl"));
	const char *text = arg_text(fcinfo, 2, "source");
	const Expression *expression;
	const Source *source;
	const Hold *problem;

	(void) schema_check_current(ERROR);
	PreventCommandIfReadOnly("gc_track()");

	/* Check before locking, so that a stranger cannot block the table. */
	check_trackable(table);
	LockRelationOid(table, ShareRowExclusiveLock);
	check_trackable(table);

	expression = expression_from_user(table, text);
	source = find_or_add(collection, table, expression);
	query_as(collection->owner,
			 psprintf("SELECT (%s) FROM %s LIMIT 0", source->expression,
					  table_name(table)));
	source_watch(source, table);
	if ((problem = source_restore_problem(source)) != NULL)
		ereport(WARNING, errmsg("%s", problem->detail),
				errdetail(
					"From now on, only the rows that are there keep objects."));
	restore_forget(source->id);
	if ((problem = source_problem(source)) != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot track %s: %s", table_name(table),
					   problem->detail));
	rows_arrived(collection, source, table, WARNING);
	if (!source_is_indexed(source, table, collection->owner))
		suggest_index(source, expression);
	PG_RETURN_VOID();
}

static void
make_canonical(void *arg)
{
	SourceText *written = arg;

	LockRelationOid(written->table, AccessShareLock);
	written->text =
		expression_text(expression_from_user(written->table, written->text),
						written->table);
}

/* Is this text, as a user may write it, the source?  NULL matches any. */
static bool
source_matches(const Source *source, const char *text)
{
	SourceText written = {source->table, text};

	return text == NULL || strcmp(source->expression, text) == 0 ||
		   strcmp(source->expression, quote_identifier(text)) == 0 ||
		   strcmp(source->expression, psprintf("(%s)", text)) == 0 ||
		   (OidIsValid(source->table) &&
			!attempt_in_subtransaction(make_canonical, &written) &&
			strcmp(source->expression, written.text) == 0);
}

/*
 * A name may fit both a source that was dropped, or not restored, and the one
 * that replaced it.  Then only the former is meant.
 */
static void
untrack(FunctionCallInfo fcinfo, Oid table, const char *name)
{
	const Dataset *collection = dataset_from_arg(fcinfo, &gc_rule);
	const char *text = arg_text_or_null(fcinfo, 2);
	List *dropped = NIL;
	List *working = NIL;

	(void) schema_check_current(ERROR);
	PreventCommandIfReadOnly("gc_untrack()");
	foreach_ptr(Source, source,
				sources_from_rows(
					query("SELECT" SOURCE_COLUMNS "FROM reclaim.gc_source s"
						  " WHERE collection_id = $1 AND (tbl = $2"
						  "  OR NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl) AND ($4"
						  "   OR EXISTS (SELECT FROM (SELECT dropped UNION ALL"
						  "     SELECT name FROM reclaim.gc_dumped_table"
						  "     WHERE source_id = s.id AND is_root) t (name)"
						  "    WHERE $3 IN (name, substr(name, strpos(name, '.') + 1)))))",
						  q_int(collection->id), q_oid(table), q_text(name),
						  q_bool(PG_ARGISNULL(1)))))
	{
		if (!source_matches(source, text))
			continue;
		if (source->dropped || source->table == NOT_RESTORED)
			dropped = lappend(dropped, source);
		else
			working = lappend(working, source);
	}

	if (dropped == NIL && working == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("collection \"%s\" tracks no such source",
					   collection->name),
				errhint("The view reclaim.tracked lists the sources."));
	foreach_ptr(Source, source, dropped ? dropped : working)
		source_remove(source);
}

Datum
gc_untrack(PG_FUNCTION_ARGS)
{
	Oid table = PG_ARGISNULL(1) ? InvalidOid : PG_GETARG_OID(1);

	untrack(fcinfo, table, table_name(table));
	PG_RETURN_VOID();
}

Datum
gc_untrack_by_name(PG_FUNCTION_ARGS)
{
	const char *name = arg_text_or_null(fcinfo, 1);

	untrack(fcinfo,
			name ? RangeVarGetRelid(makeRangeVarFromNameList(
										textToQualifiedNameList(
											PG_GETARG_TEXT_PP(1))),
									NoLock, true) :
				   InvalidOid,
			name);
	PG_RETURN_VOID();
}

Datum
gc_source_problem(PG_FUNCTION_ARGS)
{
	const Source *source = source_get(arg_int(fcinfo, 0, "source_id"));
	const Dataset *collection =
		source ? dataset_if_visible(source->collection) : NULL;
	const Hold *problem = NULL;

	if (collection)
		problem = source_problem(source);
	if (problem == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(problem->detail));
}
