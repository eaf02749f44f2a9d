/*
 * retain.c
 *		Holders that retain a range of ids, and the ids that are gone.
 */
#include "postgres.h"

#include "utils/pg_lsn.h"

#include "model/dataset.h"
#include "model/object.h"
#include "model/object_state.h"
#include "rules/wal/archive/name.h"
#include "rules/wal/arguments.h"
#include "rules/wal/catalog.h"
#include "rules/wal/retain.h"
#include "rules/wal/wal.h"

PG_FUNCTION_INFO_V1(wal_retain);
PG_FUNCTION_INFO_V1(wal_retain_lsn);
PG_FUNCTION_INFO_V1(wal_release);

#define NO_END PG_INT64_MAX

/* Beyond this many separate ranges, the gaps between them count as gone too. */
#define MAX_GONE_RANGES 1000

/* SQL for the range from $2 to $3 */
#define WANTED " int8range($2, nullif($3, 9223372036854775807), '[]') "

char *
id_text(const Dataset *wal, int64 id)
{
	return wal_is_archive(wal) ?
			   psprintf("%X/%X", LSN_FORMAT_ARGS((XLogRecPtr) id)) :
			   psprintf(INT64_FORMAT, id);
}

List *
retentions_read(const Dataset *wal, Snapshot snapshot)
{
	List *retentions = NIL;

	foreach_row(row,
				query_run(&(QueryMode){.snapshot = snapshot,
									   .keep_plan = true},
						  "SELECT id, holder, from_seq, coalesce(to_seq, $2), since"
						  " FROM reclaim.wal_retention WHERE wal_id = $1 ORDER BY holder",
						  QUERY_ARGS(q_int(wal->id), q_bigint(NO_END))))
	{
		Retention *retention = palloc(sizeof(Retention));

		*retention = (Retention){row_bigint(row, 0), row_text(row, 1),
								 row_bigint(row, 2), row_bigint(row, 3),
								 row_time(row, 4)};
		retention->detail =
			retention->to == NO_END ?
				psprintf("retains all from %s",
						 id_text(wal, retention->from)) :
				psprintf("retains %s to %s", id_text(wal, retention->from),
						 id_text(wal, retention->to));
		retention->hint = "Move the holder on, or call wal_release().";
		retentions = lappend(retentions, retention);
	}
	return retentions;
}

List *
add_retention_hold(List *holds, const Retention *retention)
{
	return add_hold(holds, .kind = "retention", .holder = retention->holder,
					.since = retention->since, .detail = retention->detail,
					.hint = retention->hint);
}

/* "found" has an array of ids.  Returns false if one is past recall. */
static bool
rescue_segments(const Row *found)
{
	int count;
	const int64 *spent = row_bigints(found, 0, &count);
	int saved;

	if (count == 0)
		return true;
	saved = objects_rescue(spent, count);
	query("WITH live AS (SELECT ARRAY(SELECT id FROM reclaim.object"
		  "  WHERE id = ANY ($1) AND state =" SQL_LIVE ") AS ids),"
		  " files AS (UPDATE reclaim.wal_file f SET spent = false"
		  "  FROM live WHERE f.id = ANY (live.ids))"
		  " UPDATE reclaim.wal_segment s SET stage = 'due'"
		  " FROM live WHERE s.id = ANY (live.ids)",
		  q_bigints(spent, count));
	return saved == count;
}

bool
range_rescue(const Dataset *wal, int64 from, int64 to)
{
	Assert(from <= to);
	return rescue_segments(
		query_row("SELECT ARRAY(SELECT id FROM reclaim.wal_segment"
				  "  WHERE wal_id = $1 AND stage = 'spent' AND ids &&" WANTED
				  "  UNION ALL SELECT id FROM reclaim.wal_file"
				  "  WHERE wal_id = $1 AND spent AND lowest BETWEEN $4 AND $3"
				  "   AND highest >= $2)",
				  q_int(wal->id), q_bigint(from), q_bigint(to),
				  q_bigint(from - MAX_SEGMENT_SIZE)));
}

void
family_rescue(const Dataset *wal, int64 region, const char *family, int64 from)
{
	lock_take(LOCK_JUDGE, wal->id, ShareLock);
	rescue_segments(
		query_row("SELECT ARRAY(SELECT id FROM reclaim.wal_segment s"
				  " WHERE wal_id = $1 AND stage = 'spent' AND EXISTS ("
				  "  SELECT FROM reclaim.wal_mark WHERE segment_id = s.id AND region_id = $2"
				  "   AND family IN ($3, '" NOT_IN_MEMORY
				  "') AND highest >= $4 OFFSET 0))",
				  q_int(wal->id), q_bigint(region), q_text(family),
				  q_bigint(from)));
}

void
segments_gone(const Dataset *wal, QueryArg segments)
{
	query("WITH marks AS (DELETE FROM reclaim.wal_mark WHERE segment_id = ANY ($2)),"
		  " segments AS (DELETE FROM reclaim.wal_segment WHERE id = ANY ($2) RETURNING ids),"
		  " files AS (DELETE FROM reclaim.wal_file WHERE id = ANY ($2) RETURNING *)"
		  " UPDATE reclaim.wal_gone g SET ids = g.ids + (SELECT coalesce(range_agg(ids), '{}')"
		  "  FROM (SELECT ids FROM segments UNION ALL SELECT int8range(lowest, highest, '[]')"
		  "   FROM files WHERE form = 'segment') went)"
		  " WHERE wal_id = $1",
		  q_int(wal->id), segments);
	query("UPDATE reclaim.wal_gone g SET ids = ids + (multirange(range_merge(ids))"
		  "  - (SELECT coalesce(range_agg(int8range(from_seq, to_seq, '[]')), '{}')"
		  "   FROM reclaim.wal_retention WHERE wal_id = $1))"
		  " WHERE wal_id = $1 AND (SELECT count(*) FROM unnest(ids)) > $2",
		  q_int(wal->id), q_int(MAX_GONE_RANGES));
}

int64
range_last_gone(const Dataset *wal, int64 from, int64 to)
{
	const Row *gone =
		query_row("SELECT upper(lost) - 1 FROM (SELECT ids * multirange(" WANTED
				  ") AS asked"
				  "  FROM reclaim.wal_gone WHERE wal_id = $1 OFFSET 0) g,"
				  " LATERAL (SELECT asked - coalesce(range_agg(int8range(lowest, highest, '[]')), '{}')"
				  "  FROM reclaim.wal_file WHERE wal_id = $1 AND NOT spent AND form = 'segment'"
				  "   AND lowest >= lower(asked) - $4 AND lowest < upper(asked)) f (lost)",
				  q_int(wal->id), q_bigint(from), q_bigint(to),
				  q_bigint(MAX_SEGMENT_SIZE));

	return gone && !row_is_null(gone, 0) ? row_bigint(gone, 0) : NO_HIGHEST;
}

/*
 * Save the condemned segments in a range, or fail if some are gone.  We share
 * LOCK_JUDGE until we commit, so that no pass condemns in a range that it
 * cannot see yet.  A segment stops being condemned and counts as gone in one
 * commit, so the two are checked in that order.
 */
static void
protect_range(const Dataset *wal, const char *holder, int64 from, int64 to)
{
	bool all_saved;
	int64 gone;

	if (from > to)
		return;
	lock_take(LOCK_JUDGE, wal->id, ShareLock);
	all_saved = range_rescue(wal, from, to);
	gone = range_last_gone(wal, from, to);
	if (!all_saved || gone != NO_HIGHEST)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("part of the range that \"%s\" wants of wal \"%s\" is already gone",
					   holder, wal->name),
				all_saved ?
					errdetail("The segment with %s has been deleted.",
							  id_text(wal, gone)) :
					errdetail("A segment in the range is being deleted."),
				errhint(
					"Start the holder again from a newer copy of the data."));
}

/* Create a holder, or move its range. */
static void
retain(const Dataset *wal, const char *holder, int64 from, int64 to)
{
	const Row *old;

	if (to < from)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the range from %s to %s ends before it starts",
					   id_text(wal, from), id_text(wal, to)));
	old =
		query_row("SELECT id, from_seq, coalesce(to_seq, $3) FROM reclaim.wal_retention"
				  " WHERE wal_id = $1 AND holder = $2 FOR UPDATE",
				  q_int(wal->id), q_text(holder), q_bigint(NO_END));

	/* What it had is safe, so a holder that only moves on takes no lock. */
	if (old == NULL)
		protect_range(wal, holder, from, to);
	else
	{
		protect_range(wal, holder, from, Min(to, row_bigint(old, 1) - 1));
		if (row_bigint(old, 2) != NO_END)
			protect_range(wal, holder, Max(from, row_bigint(old, 2) + 1), to);
	}

	/* Watchers follow only its start.  A new id wakes them all. */
	query("INSERT INTO reclaim.wal_retention AS h (from_seq, to_seq, since, wal_id, holder)"
		  " VALUES ($3, nullif($4, $5), clock_timestamp(), $1, $2)"
		  " ON CONFLICT (wal_id, holder) DO UPDATE SET from_seq = $3, to_seq = excluded.to_seq,"
		  "  since = CASE h.from_seq WHEN $3 THEN h.since ELSE excluded.since END,"
		  "  id = CASE WHEN $4 < coalesce(h.to_seq, $5) THEN excluded.id ELSE h.id END",
		  q_int(wal->id), q_text(holder), q_bigint(from), q_bigint(to),
		  q_bigint(NO_END));
	change_note(wal, old ? row_bigint(old, 0) : 0);
}

Datum
wal_retain(PG_FUNCTION_ARGS)
{
	const Dataset *wal = arg_wal_with_regions(fcinfo);
	const char *holder = arg_name(fcinfo, 1, "holder");
	int64 from = arg_seq(fcinfo, 2, "from_seq");

	retain(wal, holder, from,
		   PG_ARGISNULL(3) ? NO_END : arg_seq(fcinfo, 3, "to_seq"));
	PG_RETURN_VOID();
}

static int64
arg_lsn(FunctionCallInfo fcinfo, int n, const char *what)
{
	XLogRecPtr lsn = DatumGetLSN(arg_datum(fcinfo, n, what));

	if (lsn > MAX_LSN)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("\"%s\" must not be above %X/%X", what,
					   LSN_FORMAT_ARGS(MAX_LSN)));
	return (int64) lsn;
}

/* It may have gone before we knew the archive, or never have been archived. */
static void
warn_if_before_archive(const Dataset *wal, int64 from)
{
	const Row *first =
		query_row("SELECT lowest FROM reclaim.wal_file"
				  " WHERE wal_id = $1 AND NOT spent AND lowest IS NOT NULL"
				  " ORDER BY lowest LIMIT 1",
				  q_int(wal->id));

	if (first && from < row_bigint(first, 0))
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("the WAL at %s is already gone from archive \"%s\", or never was in it",
					   id_text(wal, from), wal->name),
				errdetail("Its oldest file starts at %s.",
						  id_text(wal, row_bigint(first, 0))));
}

Datum
wal_retain_lsn(PG_FUNCTION_ARGS)
{
	const Dataset *wal = dataset_from_arg(fcinfo, &wal_rule);
	const char *holder = arg_name(fcinfo, 1, "holder");
	int64 from = arg_lsn(fcinfo, 2, "from_lsn");

	if (!wal_is_archive(wal))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("wal \"%s\" is not an archive of PostgreSQL's WAL",
					   wal->name),
				errhint("Retain its ids with wal_retain()."));
	retain(wal, holder, from,
		   PG_ARGISNULL(3) ? NO_END : arg_lsn(fcinfo, 3, "to_lsn"));
	warn_if_before_archive(wal, from);
	PG_RETURN_VOID();
}

Datum
wal_release(PG_FUNCTION_ARGS)
{
	const Dataset *wal = dataset_from_arg(fcinfo, &wal_rule);
	const char *holder = arg_name(fcinfo, 1, "holder");
	const Row *released =
		query_row("DELETE FROM reclaim.wal_retention"
				  " WHERE wal_id = $1 AND holder = $2 RETURNING id",
				  q_int(wal->id), q_text(holder));

	if (released == NULL)
		ereport(WARNING, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("wal \"%s\" has no holder \"%s\"", wal->name, holder),
				errhint("The view reclaim.wal_holders lists them."));
	else
		change_note(wal, row_bigint(released, 0));
	PG_RETURN_VOID();
}
