/*
 * pattern.c
 *		Tracking the tables whose names match, today and tomorrow.
 *
 * A pattern acts with the rights of the role that declared it.  A table that
 * lacks the source's columns names no objects, and is left until it has them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "base/args.h"
#include "base/replication.h"
#include "compat/foreach.h"
#include "rules/gc/gc.h"
#include "rules/gc/setup/advice.h"
#include "rules/gc/setup/pattern.h"
#include "rules/gc/setup/track.h"
#include "rules/gc/track/lookup.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(gc_track_matching);
PG_FUNCTION_INFO_V1(gc_untrack_matching);

#define MAX_PATTERN_BYTES 256

/* SQL: does the name of the row "c" of pg_class match this pattern? */
#define NAME_MATCHES(c, pattern) \
	" (SELECT nspname || '.' || " c ".relname FROM pg_namespace" \
	"  WHERE oid = " c ".relnamespace) LIKE " pattern " COLLATE \"C\" "

/* SQL: is the row "c" of pg_class a user's table, and the topmost that
 * matches? */
#define IS_CANDIDATE(pattern) \
	" c.oid >= 16384 AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'" \
	" AND c.relnamespace <> 'reclaim'::regnamespace AND" NAME_MATCHES("c", \
																	  pattern) " AND NOT EXISTS (SELECT FROM pg_inherits JOIN pg_class up ON up.oid = inhparent" \
																			   "  WHERE c.relispartition AND inhrelid = c.oid AND" NAME_MATCHES("up", \
																																				pattern) "OFFSET 0) "

/* SQL: the patterns "p" and the tables "c" that they may still have to track */
#define SELECT_MATCHES \
	"SELECT c.oid, p.collection_id, p.pattern, p.expression, p.urls::text, p.prefix," \
	"  p.on_deleted, p.owner FROM reclaim.gc_pattern p, pg_class c" \
	" WHERE" IS_CANDIDATE( \
		"p.pattern") "AND NOT EXISTS (SELECT FROM reclaim.gc_source s" \
					 "  WHERE s.tbl = c.oid::regclass AND s.dropped IS NULL AND s.collection_id = p.collection_id" \
					 "   AND (s.expression, s.urls, s.prefix) IS NOT DISTINCT FROM (p.expression, p.urls, p.prefix)" \
					 "  OFFSET 0) "

/* A pattern and a table that it matches */
typedef struct PatternMatch
{
	Oid table;
	const char *pattern;
	Oid owner;
	TrackRequest request;
	bool only_looks;
	const Source *source; /* once it is tracked */
} PatternMatch;

static PatternMatch
match_from_row(const Row *row)
{
	return (PatternMatch){row_oid(row, 0),
						  row_text(row, 2),
						  row_oid(row, 7),
						  {dataset_get(row_int(row, 1)), row_text(row, 3),
						   row_text(row, 4), row_bool(row, 5),
						   row_text(row, 6), .is_matched = true}};
}

static void
find_or_track(void *arg)
{
	PatternMatch *match = arg;

	LockRelationOid(match->table, AccessShareLock);
	match->source = track_find(&match->request, match->table);
	UnlockRelationOid(match->table, AccessShareLock);
	if (match->source == NULL && !match->only_looks)
		match->source = track_table(&match->request, match->table);
}

static void
find_or_track_as_owner(void *match)
{
	call_as(((PatternMatch *) match)->owner, find_or_track, match);
}

/* Returns why the table is not tracked although it should be, or NULL. */
static Hold *
settle_match(PatternMatch *match)
{
	const ErrorData *error =
		attempt_in_subtransaction(find_or_track_as_owner, match);
	const char *table = table_name(match->table);

	if (error ? error->sqlerrcode == ERRCODE_UNDEFINED_COLUMN ||
					get_rel_name(match->table) == NULL :
				match->source != NULL)
		return NULL;
	return linitial(
		add_hold(NIL, .kind = "suspended", .holder = table,
				 .detail =
					 psprintf("table %s matches the pattern \"%s\", but is not tracked%s%s",
							  table, match->pattern, error ? ": " : "",
							  error ? error->message : ""),
				 .hint =
					 "Call gc_track_matching() again, as a role that owns the table. Or rename the table."));
}

bool
patterns_exist(void)
{
	return schema_is_current() &&
		   query_row(
			   "SELECT FROM reclaim.gc_pattern WHERE collection_id > 0 LIMIT 1");
}

/* A follower gets its sources from its publisher. */
void
patterns_apply(Oid table)
{
	if (!patterns_exist() || replication_is_following())
		return;
	foreach_row(row, OidIsValid(table) ?
						 query(SELECT_MATCHES "AND c.oid = $1", q_oid(table)) :
						 query(SELECT_MATCHES "ORDER BY c.oid"))
	{
		PatternMatch match = match_from_row(row);

		if (match.request.collection)
			problem_announce(match.request.collection->id,
							 settle_match(&match));
	}
}

bool
patterns_match(int32 collection, Oid table)
{
	return patterns_exist() &&
		   query_row("SELECT FROM reclaim.gc_pattern p, pg_class c"
					 " WHERE p.collection_id = $1 AND c.oid = $2 AND" IS_CANDIDATE(
						 "p.pattern") "LIMIT 1",
					 q_int(collection), q_oid(table));
}

List *
patterns_problems(const Dataset *collection, bool *skipped)
{
	List *holds = NIL;

	if (!patterns_exist())
		return NIL;
	foreach_row(row,
				query(SELECT_MATCHES "AND p.collection_id = $1 ORDER BY c.oid",
					  q_int(collection->id)))
	{
		PatternMatch match = match_from_row(row);
		Hold *problem;

		if (!ConditionalLockRelationOid(match.table, AccessShareLock))
		{
			*skipped = true;
			continue;
		}
		match.only_looks = true;
		if ((problem = settle_match(&match)) != NULL)
			holds = lappend(holds, problem);
		UnlockRelationOid(match.table, AccessShareLock);
	}
	return holds;
}

static char *
arg_pattern(FunctionCallInfo fcinfo)
{
	char *pattern = arg_text(fcinfo, 1, "pattern");
	size_t length = strlen(pattern);

	if (length > MAX_PATTERN_BYTES || strpbrk(pattern, "*\"") ||
		!(strchr(pattern, '.') || pattern[0] == '%') ||
		pattern[length - 1] == '\\')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid pattern \"%s\"", pattern),
				errdetail("A pattern is compared by LIKE with schema.table, written without quotes, and has at most %d bytes.",
						  MAX_PATTERN_BYTES),
				errhint("For example, 'tenant_%%.photos' or '%%.photos'."));
	return pattern;
}

/* Track today's tables, and return the first source or NULL.  Errors are the
 * user's. */
static const Source *
track_all(const TrackRequest *request, const char *pattern)
{
	const Source *first = NULL;
	const ErrorData *lacking = NULL;

	foreach_row(row, query("SELECT c.oid FROM pg_class c WHERE" IS_CANDIDATE(
							   "$1") "ORDER BY c.oid",
						   q_text(pattern)))
	{
		PatternMatch match = {row_oid(row, 0), .request = *request,
							  .only_looks = true};
		ErrorData *error = attempt_in_subtransaction(find_or_track, &match);
		const Source *source;

		if (error && error->sqlerrcode == ERRCODE_UNDEFINED_COLUMN)
		{
			lacking = error;
			continue;
		}
		source = track_table(request, match.table);
		source_check_readable(source, request->collection->owner);
		first = first ? first : source;
	}
	if (first == NULL)
		ereport(WARNING,
				lacking ?
					errmsg("no table that matches \"%s\" is tracked yet: %s",
						   pattern, lacking->message) :
					errmsg("no table matches \"%s\" yet", pattern));
	return first;
}

Datum
gc_track_matching(PG_FUNCTION_ARGS)
{
	TrackRequest request = track_request_from_args(fcinfo);
	const char *pattern = arg_pattern(fcinfo);
	QueryArg id = q_int(request.collection->id);
	const Source *first;

	request.is_matched = true;
	first = track_all(&request, pattern);
	if (first == NULL && strpbrk(request.source, "()'\"|;>"))
		expression_check_syntax(request.source);

	/* The canonical text means the same under any search_path. */
	query("WITH earlier AS (DELETE FROM reclaim.gc_pattern WHERE collection_id = $1"
		  "  AND (pattern, source, urls, prefix) IS NOT DISTINCT FROM ($2, $3, $5::text[], $6)"
		  "  RETURNING on_deleted)"
		  " INSERT INTO reclaim.gc_pattern VALUES ($1, $2, $3, $4, $5::text[], $6,"
		  "  coalesce($7, (SELECT max(on_deleted) FROM earlier)), $8)",
		  id, q_text(pattern), q_text(request.source),
		  q_text(first ? first->expression : request.source),
		  q_text(request.urls), q_bool(request.is_prefix),
		  q_text(request.on_deleted), q_oid(GetUserId()));
	sources_invalidate();
	if (first)
		advise_on_source(request.collection, first);
	PG_RETURN_VOID();
}

Datum
gc_untrack_matching(PG_FUNCTION_ARGS)
{
	const Dataset *collection = dataset_from_arg(fcinfo, &gc_rule);
	const char *pattern = arg_text(fcinfo, 1, "pattern");

	(void) schema_check_current(ERROR);
	PreventCommandIfReadOnly("gc_untrack_matching()");
	if (query("DELETE FROM reclaim.gc_pattern WHERE collection_id = $1 AND pattern = $2"
			  " AND coalesce($3 IN (source, expression), true)",
			  q_int(collection->id), q_text(pattern),
			  q_text(arg_text_or_null(fcinfo, 2)))
			->processed == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("collection \"%s\" has no such pattern",
					   collection->name),
				errhint(
					"The view reclaim.tracked_patterns lists the patterns."));
	sources_invalidate();
	PG_RETURN_VOID();
}
