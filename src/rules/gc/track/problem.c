/*
 * problem.c
 *		Why a source's references cannot be trusted.
 *
 * Problems are read from the catalog and not stored, so each shows for as long
 * as it lasts, however it came about.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "base/args.h"
#include "compat/foreach.h"
#include "model/failure.h"
#include "rules/gc/setup/pattern.h"
#include "rules/gc/track/restore.h"
#include "rules/gc/track/source.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(gc_source_problem);

#define REPLACE_HINT \
	"Track whatever took its place with gc_track(), and then call gc_untrack() on it."

typedef struct SourceTrial
{
	const Source *source;
	Oid owner;
	const Expression *expression;
} SourceTrial;

/* The catalog_version() at which some collections last had no problem */
static struct
{
	int32 collection;
	uint64 version;
} sound[16];

/* Set when a table was not checked, because DDL has locked it */
static bool has_skipped;

static Hold *
suspension(const char *holder, TimestampTz since, const char *detail,
		   const char *hint)
{
	return linitial(add_hold(NIL, "suspended", holder, since, detail, hint));
}

Hold *
source_restore_problem(const Source *source)
{
	if (source->dropped || !OidIsValid(source->table) || !schema_is_current())
		return NULL;
	return restore_problem(source->id, source->table, source->expression);
}

static Hold *
dropped_problem(const Source *source)
{
	const char *name =
		source->dropped ? source->dropped : table_name(source->table);

	return suspension(name, source->dropped_at,
					  psprintf("the tracked %s %s was dropped",
							   source->dropped && source->table ? "column" :
																  "table",
							   name),
					  REPLACE_HINT);
}

/* A rename may have committed between reading the source and locking. */
static void
try_source(void *arg)
{
	SourceTrial *trial = arg;
	const Source *source = source_get(trial->source->id);

	if (source && !source->dropped)
		trial->expression =
			source_expression(source, source->table, trial->owner);
}

Hold *
source_expression_problem(const Source *source)
{
	const Dataset *collection = dataset_get(source->collection);
	SourceTrial trial = {source, collection ? collection->owner : InvalidOid};
	const ErrorData *error;

	if (collection == NULL || owner_hold(collection->owner))
		return NULL;
	if (!ConditionalLockRelationOid(source->table, AccessShareLock))
	{
		has_skipped = true;
		return NULL;
	}
	error = attempt_in_subtransaction(try_source, &trial);
	UnlockRelationOid(source->table, AccessShareLock);
	if (error && failure_is_lock(error))
		has_skipped = true;
	else if (error)
		return suspension(table_name(source->table), 0,
						  psprintf("source %s no longer works: %s",
								   source_name(source), error->message),
						  "Undo that change. Or track what gives the keys now with gc_track(), and then call gc_untrack() on this source.");
	else if (trial.expression && source->gave_many &&
			 !type_gives_many(trial.expression->type))
		return suspension(table_name(source->table), 0,
						  psprintf("source %s is no longer JSON or an array, so each value would count as one key",
								   source_name(source)),
						  "If that is right, call gc_track() again. If not, track what gives the keys now, and then call gc_untrack() on this source.");
	return NULL;
}

Hold *
source_successor(const Source *source)
{
	const Row *successor =
		!source->was_renamed ?
			NULL :
			query_row("SELECT c.oid FROM reclaim.gc_source s, unnest(s.names) name,"
					  " LATERAL (SELECT * FROM pg_class WHERE oid = to_regclass(name) OFFSET 0) c"
					  " WHERE s.id = $1 AND c.oid <> s.tbl AND c.relkind IN ('r', 'p')"
					  "  AND s.columns <@ ARRAY(SELECT attname::text COLLATE \"default\" FROM pg_attribute"
					  "   WHERE attrelid = c.oid)"
					  "  AND NOT EXISTS (SELECT FROM reclaim.gc_source"
					  "   WHERE tbl = c.oid::regclass AND collection_id = s.collection_id"
					  "    AND dropped IS NULL AND columns && s.columns OFFSET 0)"
					  " LIMIT 1",
					  q_int(source->id));
	const char *name;

	if (successor == NULL)
		return NULL;
	name = table_name(row_oid(successor, 0));
	return suspension(name, 0,
					  psprintf("table %s is not tracked, and has the former name of the tracked table %s",
							   name, table_name(source->table)),
					  psprintf("If it names no objects, call gc_track() on %s again. Or else track it: %s",
							   table_name(source->table),
							   source_statement(source, name)));
}

Hold *
source_problem(const Source *source)
{
	Hold *problem = source_restore_problem(source);

	if (problem)
		return problem;
	if (source->dropped || get_rel_name(source->table) == NULL)
		return dropped_problem(source);
	problem = source_trigger_problem(source);
	if (problem == NULL)
		problem = source_expression_problem(source);
	return problem ? problem : source_successor(source);
}

/* Every pass asks several times, and there may be thousands of sources. */
List *
collection_problems(const Dataset *collection)
{
	int slot = collection->id % (int) lengthof(sound);
	uint64 version = catalog_version();
	List *holds = NIL;

	if (sound[slot].collection == collection->id &&
		sound[slot].version == version)
		return NIL;
	has_skipped = false;
	foreach_ptr(Source, source, sources_of(collection))
	{
		Hold *problem = source_problem(source);

		if (problem)
			holds = lappend(holds, problem);
	}
	holds = list_concat(holds, patterns_problems(collection, &has_skipped));
	if (holds == NIL && !has_skipped)
	{
		sound[slot].collection = collection->id;
		sound[slot].version = version;
	}
	return holds;
}

static void
report_suspension(const Dataset *collection, const Hold *problem, int level)
{
	ereport(level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("collection \"%s\" is suspended", collection->name),
			errdetail("Its references cannot be trusted: %s.",
					  problem->detail),
			errhint("%s", problem->hint));
}

bool
collection_check(const Dataset *collection, int level)
{
	const List *problems = collection_problems(collection);

	if (problems != NIL)
		report_suspension(collection, linitial(problems), level);
	return problems == NIL;
}

void
problem_announce(int32 id, const Hold *problem)
{
	const Dataset *collection = problem ? dataset_get(id) : NULL;

	if (collection)
		ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg_internal("%s", problem->detail),
				errdetail("Collection \"%s\" deletes nothing until that is put right.",
						  collection->name),
				errhint("%s", problem->hint));
}

/* A row on which it fails shows only as the collection's last failure. */
Datum
gc_source_problem(PG_FUNCTION_ARGS)
{
	const Source *source = source_get(arg_int(fcinfo, 0, "source_id"));
	const Dataset *collection =
		source ? dataset_if_visible(source->collection) : NULL;
	const Hold *problem = collection ? source_problem(source) : NULL;

	if (collection && problem == NULL)
	{
		problem = failure_hold(collection->id, collection->name);
		if (problem && !strstr(problem->detail, psprintf("source %s fails",
														 source_name(source))))
			problem = NULL;
	}
	if (problem == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(problem->detail));
}
