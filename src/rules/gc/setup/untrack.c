/*
 * untrack.c
 *		gc_untrack().
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/varlena.h"

#include "base/ref_types.h"
#include "rules/gc/gc.h"
#include "rules/gc/setup/pattern.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(gc_untrack);
PG_FUNCTION_INFO_V1(gc_untrack_by_name);

typedef struct SourceText
{
	Oid table;
	const char *text;
	const char *urls;
} SourceText;

static void
make_canonical(void *arg)
{
	SourceText *written = arg;

	LockRelationOid(written->table, AccessShareLock);
	written->text =
		expression_text(expression_with_urls(written->table, written->text,
											 written->urls, InvalidOid),
						written->table);
}

/* Is this text, as a user may write it, the source?  NULL matches any. */
static bool
source_matches(const Source *source, const char *text)
{
	SourceText written = {source->table, text, source->urls};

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
				sources_query("FROM reclaim.gc_source s"
							  " WHERE collection_id = $1 AND (tbl = $2"
							  "  OR NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl) AND ($4"
							  "   OR EXISTS (SELECT FROM (SELECT dropped UNION ALL"
							  "     SELECT name FROM reclaim.gc_dumped_table"
							  "     WHERE source_id = s.id AND is_root) t (name)"
							  "    WHERE $3 IN (name, substr(name, strpos(name, '.') + 1)))))",
							  q_int(collection->id), q_oid(table),
							  q_text(name), q_bool(PG_ARGISNULL(1))))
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
	{
		if (source->is_matched && !source->dropped &&
			patterns_match(collection->id, source->table))
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("table %s is tracked because its name matches a pattern",
						   table_name(source->table)),
					errhint(
						"Call gc_untrack_matching() first, or rename the table."));
		source_remove(source);
	}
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
