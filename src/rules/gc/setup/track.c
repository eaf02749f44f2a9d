/*
 * track.c
 *		Tracking a table, for gc_track() and for patterns.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"

#include "base/schema.h"
#include "rules/gc/folder/prefix.h"
#include "rules/gc/gc.h"
#include "rules/gc/setup/advice.h"
#include "rules/gc/setup/track.h"
#include "rules/gc/setup/urls.h"
#include "rules/gc/track/arrival.h"
#include "rules/gc/track/lookup.h"
#include "rules/gc/track/restore.h"

PG_FUNCTION_INFO_V1(gc_track);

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

/* Before the extension's update, gc_track() has only three arguments. */
TrackRequest
track_request_from_args(FunctionCallInfo fcinfo)
{
	TrackRequest request = {dataset_from_arg(fcinfo, &gc_rule),
							arg_text(fcinfo, 2, "source")};
	const char *on_deleted;

	(void) schema_check_current(ERROR);
	PreventCommandIfReadOnly("tracking a table");
	request.urls = arg_urls(fcinfo, 3);
	request.is_prefix = arg_bool(fcinfo, 4, "prefix");
	if (request.is_prefix)
		check_has_folders(request.collection, "a source of prefixes");

	if ((on_deleted = arg_text_or_null(fcinfo, 5)) == NULL)
		return request;
	request.on_deleted = pg_strcasecmp(on_deleted, "allow") == 0  ? "allow" :
						 pg_strcasecmp(on_deleted, "refuse") == 0 ? "refuse" :
																	NULL;
	if (request.on_deleted == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("on_deleted must be 'refuse' or 'allow', not \"%s\"",
					   on_deleted));
	return request;
}

static Expression *
requested_expression(const TrackRequest *request, Oid table)
{
	Expression *expression = expression_with_urls(table, request->source,
												  request->urls, InvalidOid);
	Oid type = expression->type.element;

	if (request->is_prefix && type != TEXTOID && type != VARCHAROID &&
		type != JSONBOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("type %s cannot give prefixes", format_type_be(type)),
				errhint(
					"A prefix ends in a slash, as in 'videos/' || id::text || '/'."));
	return expression;
}

static const Source *
find_source(const TrackRequest *request, Oid table,
			const Expression *expression)
{
	const List *found =
		sources_query("FROM (SELECT * FROM reclaim.gc_source WHERE tbl = $2 OFFSET 0) s"
					  " WHERE collection_id = $1 AND dropped IS NULL"
					  " AND (expression, urls, prefix) IS NOT DISTINCT FROM ($3, $4::text[], $5)",
					  q_int(request->collection->id), q_oid(table),
					  q_text(expression_text(expression, table)),
					  q_text(request->urls), q_bool(request->is_prefix));

	return found ? linitial(found) : NULL;
}

const Source *
track_find(const TrackRequest *request, Oid table)
{
	return find_source(request, table, requested_expression(request, table));
}

/* Tracking again takes the table's present name and types as right. */
static const Source *
find_or_add(const TrackRequest *request, Oid table)
{
	const Expression *expression = requested_expression(request, table);
	const Source *known = find_source(request, table, expression);
	int32 id =
		known ?
			known->id :
			row_int(query_row("INSERT INTO reclaim.gc_source"
							  " (collection_id, tbl, expression, columns, urls, prefix, on_deleted)"
							  " VALUES ($1, $2, $3, $4, $5::text[], $6, $7) RETURNING id",
							  q_int(request->collection->id), q_oid(table),
							  q_text(expression_text(expression, table)),
							  expression_columns(expression, table),
							  q_text(request->urls),
							  q_bool(request->is_prefix),
							  q_text(request->urls ? "allow" : "refuse")),
					0);

	query("UPDATE reclaim.gc_source SET on_deleted = coalesce($2, on_deleted), gave_many = $3,"
		  " is_matched = is_matched OR $4, names = ARRAY[$5], is_new = $6 WHERE id = $1",
		  q_int(id), q_text(request->on_deleted),
		  q_bool(type_gives_many(expression->type)),
		  q_bool(request->is_matched), q_text(table_name(table)),
		  q_bool(request->collection->store != NULL));
	sources_invalidate();
	return source_get(id);
}

const Source *
track_table(const TrackRequest *request, Oid table)
{
	const Source *source;
	const Hold *problem;

	/* Check before locking, so that a stranger cannot block the table. */
	check_trackable(table);
	LockRelationOid(table, AccessShareLock);

	/* This may read the whole table, so it comes before writers are locked
	 * out. */
	source_arrived(request->collection,
				   &(Source){.table = table,
							 .expression =
								 expression_text(requested_expression(request,
																	  table),
												 table),
							 .urls = unconstify(char *, request->urls),
							 .is_prefix = request->is_prefix});
	LockRelationOid(table, ShareRowExclusiveLock);
	check_trackable(table);

	source = find_or_add(request, table);
	source_watch(source, table);
	if ((problem = source_restore_problem(source)) != NULL)
		ereport(WARNING, errmsg("%s", problem->detail),
				errdetail(
					"From now on, only the rows that are there keep objects."));
	restore_forget(source->id);
	if ((problem = source_trigger_problem(source)) != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot track %s: %s", table_name(table),
					   problem->detail));
	return source;
}

Datum
gc_track(PG_FUNCTION_ARGS)
{
	TrackRequest request = track_request_from_args(fcinfo);
	const Source *source =
		track_table(&request, DatumGetObjectId(arg_datum(fcinfo, 1, "tbl")));

	source_check_readable(source, request.collection->owner);
	advise_on_source(request.collection, source);
	PG_RETURN_VOID();
}
