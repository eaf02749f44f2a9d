/*
 * requests.c
 *		Asking the writer to flush, and noticing when a flush does not end.
 */
#include "postgres.h"

#include "commands/async.h"

#include "rules/wal/snapshot.h"
#include "rules/wal/requests.h"

#define CHANNEL "wal_flush_needed"

void
requests_notify(const Dataset *wal)
{
	Async_Notify(CHANNEL, wal->name);
}

/* The first sealed segment after this one that edits may hold, or 0 */
static int64
next_candidate(const WalSnapshot *snapshot, int64 after)
{
	return row_bigint(result_first(
						  query_run(&snapshot->mode,
									"SELECT min((SELECT id FROM reclaim.wal_segment s"
									"  WHERE wal_id = $1 AND s.stage = c.stage AND id > $2"
									"  ORDER BY id LIMIT 1))"
									" FROM (VALUES ('due'), ('held')) c (stage)",
									QUERY_ARGS(q_int(snapshot->wal->id),
											   q_bigint(after)))),
					  0);
}

/* The oldest sealed segment that an edit holds, or 0 */
static int64
oldest_held(WalSnapshot *snapshot)
{
	int64 segment = 0;

	while ((segment = next_candidate(snapshot, segment)) != 0)
	{
		MarkScan scan = marks_begin(snapshot, segment, 0);
		const Mark *mark;

		while ((mark = marks_next(&scan)) != NULL)
			if (mark_is_held(snapshot, mark))
				return segment;
	}
	return 0;
}

const Rows *
flushes_needed(const Dataset *wal)
{
	WalSnapshot *snapshot = wal_snapshot_begin(wal);
	const Rows *needed =
		query_run(&snapshot->mode,
				  "SELECT region, family FROM reclaim.wal_must_flush WHERE segment_id = $2"
				  " UNION SELECT region, family FROM reclaim.wal_must_flush_to_merge"
				  " WHERE wal_id = $1 ORDER BY 1, 2",
				  QUERY_ARGS(q_int(wal->id), q_bigint(oldest_held(snapshot))));

	wal_snapshot_end(snapshot);
	return needed;
}

#define HELD " FROM reclaim.wal_segment WHERE wal_id = $1 AND stage = 'held' "

/*
 * Only the segment is recorded, and the view works out who holds it, so a pass
 * need not read its thousands of regions.  The writer is told when the oldest
 * changes, and again at each new segment, in case it was not listening.
 */
static void
record_excess(const Dataset *wal)
{
	QueryArg id = q_int(wal->id);
	const Row *excess =
		query_row("SELECT (SELECT id" HELD "ORDER BY id LIMIT 1),"
				  " (SELECT id" HELD "ORDER BY id DESC LIMIT 1)"
				  " FROM (SELECT" HELD
				  "ORDER BY id OFFSET $2 LIMIT 1) over_the_limit",
				  id, q_bigint(setting_count(&wal->settings, "max_segments")));
	const Row *known =
		query_row("SELECT oldest, newest FROM reclaim.wal_excess WHERE wal_id = $1",
				  id);

	if (excess == NULL)
		query("DELETE FROM reclaim.wal_excess WHERE wal_id = $1", id);
	else if (known == NULL || row_bigint(known, 0) != row_bigint(excess, 0) ||
			 row_bigint(known, 1) < row_bigint(excess, 1))
	{
		query("INSERT INTO reclaim.wal_excess AS e VALUES ($1, $2, $3, clock_timestamp())"
			  " ON CONFLICT (wal_id) DO UPDATE SET oldest = $2, newest = $3,"
			  "  since = CASE e.oldest WHEN $2 THEN e.since ELSE excluded.since END",
			  id, q_bigint(row_bigint(excess, 0)),
			  q_bigint(row_bigint(excess, 1)));
		requests_notify(wal);
	}
}

/* An append that was in flight may have committed since a merge last asked. */
void
requests_refresh(const Dataset *wal)
{
	record_excess(wal);
	if (query_row("SELECT FROM reclaim.wal_must_flush_to_merge WHERE wal_id = $1 LIMIT 1",
				  q_int(wal->id)))
		requests_notify(wal);
}

void
flag_slow_flushes(const Dataset *wal)
{
	const Rows *slow =
		query("UPDATE reclaim.wal_flush SET slow = true WHERE region_id = ANY (ARRAY("
			  "  SELECT region_id FROM reclaim.wal_flush"
			  "  WHERE wal_id = $1 AND NOT slow AND started_at <= $2"
			  "  LIMIT 100 FOR UPDATE SKIP LOCKED))"
			  " RETURNING (SELECT name FROM reclaim.wal_region WHERE id = region_id)",
			  q_int(wal->id),
			  q_time(GetCurrentTimestamp() -
					 setting_usecs(&wal->settings, "slow_flush")));

	foreach_row(row, slow)
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("the flush of region \"%s\" of wal \"%s\" has run for over %s",
					   row_text(row, 0), wal->name,
					   setting_text(&wal->settings, "slow_flush")),
				errhint("If its writer is gone, call wal_flush_abort()."));
}
