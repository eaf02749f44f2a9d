/*
 * judge.c
 *		Feeding segments to the decision, and putting its answer in words.
 *
 * To condemn, only the segments that are "due" are judged: those just sealed,
 * and those whose watch has fired.  A segment that is held watches the first
 * family or holder that is found to hold it.  When that has moved past it, the
 * search for another goes on from the same place.  So a pass costs in
 * proportion to what changed, however many regions share a segment.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "compat/foreach.h"
#include "model/object.h"
#include "model/object_state.h"
#include "rules/wal/append.h"
#include "rules/wal/judge.h"
#include "rules/wal/snapshot.h"
#include "rules/wal/requests.h"
#include "rules/wal/retain.h"
#include "rules/wal/wal.h"

#define WAKE_BATCH 500
#define JUDGE_BATCH 500

/* A SELECT list over a segment "s" and its object "o" */
#define SEGMENT_FACTS \
	" s.id, o.key, o.bytes, o.created_at, s.sealed_at IS NOT NULL, s.watch_holder "
enum
{
	ID,
	KEY,
	BYTES,
	CREATED_AT,
	SEALED,
	WATCHED,
};

typedef struct WalJudge
{
	const Dataset *wal;
	Judgement *judgement;
	WalSnapshot *snapshot;
	List *retentions;
	int64 judged;	/* the last segment */
	bool left_some; /* due, because another transaction has their region */
} WalJudge;

/*
 * Where the next step goes on, if the last one left segments due.  Starting
 * over, it might spend all its time on them, and so might every step after it.
 */
static struct
{
	int32 wal;
	int64 after;
} place;

/* What a segment was found to be */
typedef struct SegmentNeeds
{
	List *holds;
	Mark watch;		  /* the first thing that holds it */
	bool is_retained; /* which is a holder, in "region" */
	int64 lowest;	  /* of its ids, if no edit holds it or we explain */
	int64 highest;
} SegmentNeeds;

/* Add the holds that one family has on the entries of a mark. */
static List *
family_holds(List *holds, const WalRegion *region, const Family *family,
			 const Mark *mark)
{
	const char *holder = psprintf("%s/%s", region->name, family->name);
	const char *here = psprintf("this segment has %s up to " INT64_FORMAT,
								strcmp(mark->family, NOT_IN_MEMORY) == 0 ?
									"the region's other entries" :
									"its edits",
								mark->highest);

	if (family->flushing <= mark->highest)
		holds =
			add_hold(holds, .kind = "flushing", .holder = holder,
					 .since = region->flush_started,
					 .detail =
						 psprintf("being flushed from id " INT64_FORMAT "; %s",
								  family->flushing, here),
					 .hint =
						 "Complete the flush, or abort it if its writer is gone.");
	if (family->lowest <= mark->highest)
		holds = add_hold(holds, .kind = "unflushed", .holder = holder,
						 .since = mark->since,
						 .detail =
							 psprintf("unflushed from id " INT64_FORMAT "; %s",
									  family->lowest, here),
						 .hint = "Flush the family.");
	return holds;
}

/* Only an explanation goes on after the first hold. */
static void
find_unflushed(const WalJudge *judge, int64 segment, int64 from_region,
			   SegmentNeeds *finding)
{
	MarkScan scan = marks_begin(judge->snapshot, segment, from_region);
	const Mark *mark;

	while ((mark = marks_next(&scan)) != NULL)
	{
		const WalRegion *region =
			wal_snapshot_region(judge->snapshot, mark->region);

		finding->lowest = Min(finding->lowest, mark->lowest);
		finding->highest = Max(finding->highest, mark->highest);
		if (!mark_is_held(judge->snapshot, mark))
			continue;
		finding->watch = *mark;
		foreach_ptr(Family, family, region->families)
			if (family_bears_on(family, mark->family))
				finding->holds =
					family_holds(finding->holds, region, family, mark);
		if (judge->judgement->purpose != JUDGE_TO_EXPLAIN)
			return;
	}
}

/* Find what holds a sealed segment. */
static SegmentNeeds
examine(const WalJudge *judge, const Row *segment)
{
	bool explaining = judge->judgement->purpose == JUDGE_TO_EXPLAIN;
	SegmentNeeds finding = {.lowest = NO_LOWEST, .highest = NO_HIGHEST};

	if (!explaining && !row_is_null(segment, WATCHED))
		find_unflushed(judge, row_bigint(segment, ID),
					   row_bigint(segment, WATCHED), &finding);
	if (finding.holds == NIL)
		find_unflushed(judge, row_bigint(segment, ID), 0, &finding);

	foreach_ptr(Retention, retention, judge->retentions)
		if ((explaining || finding.holds == NIL) &&
			finding.highest != NO_HIGHEST &&
			retention_holds(retention, finding.lowest, finding.highest))
		{
			finding.holds = add_retention_hold(finding.holds, retention);
			finding.watch = (Mark){retention->id, NOT_IN_MEMORY,
								   .highest = finding.highest};
			finding.is_retained = true;
		}
	return finding;
}

static void
deliver(const WalJudge *judge, const Row *segment, List *holds)
{
	int64 bytes = row_bigint(segment, BYTES);

	judgement_deliver(judge->judgement,
					  &(Verdict){row_bigint(segment, ID),
								 row_text(segment, KEY), bytes,
								 holds ? bytes : 0, holds});
}

static void
take_snapshot(WalJudge *judge)
{
	judge->snapshot = wal_snapshot_begin(judge->wal);
	judge->retentions =
		retentions_read(judge->wal, judge->snapshot->mode.snapshot);
}

/*
 * Queue the segments that watch this family or holder at an id below "below".
 * Returns false if time ran out.
 */
static bool
wake(const WalJudge *judge, int64 holder, const char *family, int64 below)
{
	int64 limit = judge->judgement->is_step ? WAKE_BATCH : PG_INT64_MAX;

	while (
		query("UPDATE reclaim.wal_segment SET stage = 'due', watch_seq = NULL"
			  " WHERE id = ANY (ARRAY(SELECT id FROM reclaim.wal_segment"
			  "  WHERE watch_holder = $1 AND watch_family = $2 AND watch_seq < $3"
			  "  LIMIT $4))",
			  q_bigint(holder), q_text(family), q_bigint(below),
			  q_bigint(limit))
			->processed == (uint64) limit)
		if (judgement_is_out_of_time(judge->judgement))
			return false;
	return true;
}

/* Queue the segments that a region or retention no longer holds. */
static bool
wake_watchers(const WalJudge *judge, int64 holder)
{
	const WalRegion *region = wal_region_read(judge->wal, holder, NULL);
	const Row *retention;

	foreach_ptr(Family, family, region->families)
		if (!wake(judge, holder, family->name,
				  floor_for(region->families, family->name)))
			return false;
	if (region->name != NULL)
		return true;

	retention =
		query_row("SELECT from_seq FROM reclaim.wal_retention WHERE id = $1",
				  q_bigint(holder));
	return wake(judge, holder, NOT_IN_MEMORY,
				retention ? row_bigint(retention, 0) : NO_LOWEST);
}

/*
 * Take the next changed holder off the queue, and queue its watchers.  Returns
 * false if there is none.  The change is taken before the holder is read, so a
 * change that commits in between is left for the next pass.
 */
static bool
follow_change(const WalJudge *judge, int64 *after)
{
	const Row *changed =
		query_row("WITH taken AS (DELETE FROM reclaim.wal_change"
				  "  WHERE wal_id = $1 AND holder = (SELECT holder FROM reclaim.wal_change"
				  "   WHERE wal_id = $1 AND holder > $2 ORDER BY holder LIMIT 1)"
				  "  RETURNING holder)"
				  " SELECT holder FROM taken LIMIT 1",
				  q_int(judge->wal->id), q_bigint(*after));

	if (changed == NULL)
		return false;
	*after = row_bigint(changed, 0);
	if (!wake_watchers(judge, *after))
		change_note(judge->wal, *after);
	return true;
}

/*
 * Fold a segment's remaining edits, and return true if none is left.  An entry
 * that is not in memory can be garbage before it is folded; a fold after its
 * segment has gone would leave a mark behind.
 */
static bool
is_folded(WalJudge *judge, int64 segment)
{
	int64 limit = judge->judgement->is_step ? FOLD_STEP : FOLD_BATCH;

	do
	{
		const Row *edits =
			query_row("SELECT" EDITS_FOUND "FROM (SELECT ctid, region_id"
					  " FROM reclaim.wal_edit WHERE segment_id = $1 LIMIT $2) e",
					  q_bigint(segment), q_bigint(limit));

		if (row_is_null(edits, FOUND_EDITS))
			return true;
		if (edits_try_fold(judge->wal, edits) == 0)
		{
			judge->left_some = true;
			break;
		}
	} while (!judgement_is_out_of_time(judge->judgement));
	return false;
}

/* Condemn a sealed segment, or record the first thing that holds it. */
static void
condemn_or_watch(WalJudge *judge, const Row *segment)
{
	QueryArg id = q_bigint(row_bigint(segment, ID));
	SegmentNeeds finding = examine(judge, segment);

	if (finding.holds != NIL)
		query("UPDATE reclaim.wal_segment SET stage = $2, watch_holder = $3,"
			  " watch_family = $4, watch_seq = $5 WHERE id = $1",
			  id, q_text(finding.is_retained ? "retained" : "held"),
			  q_bigint(finding.watch.region), q_text(finding.watch.family),
			  q_bigint(finding.watch.highest));
	else if (is_folded(judge, row_bigint(segment, ID)))
	{
		query("UPDATE reclaim.wal_segment SET stage = 'spent', watch_holder = NULL,"
			  " watch_family = NULL, ids = int8range(least($2, $3 + 1), $3 + 1)"
			  " WHERE id = $1",
			  id, q_bigint(finding.lowest), q_bigint(finding.highest));
		deliver(judge, segment, NIL);
	}
}

/*
 * Judge some due segments after this one, and move it on.  Returns true if
 * there may be more.
 *
 * The order matters: we see the seal, then that no append is in flight, and
 * only then take the snapshot, which therefore has all the segment's edits.
 */
static bool
judge_due(WalJudge *judge, int64 *after)
{
	const Rows *due =
		query("SELECT" SEGMENT_FACTS "FROM reclaim.wal_segment s,"
			  " LATERAL (SELECT * FROM reclaim.object WHERE id = s.id OFFSET 0) o"
			  " WHERE s.wal_id = $1 AND s.stage = 'due' AND s.id > $2"
			  " ORDER BY s.id LIMIT $3",
			  q_int(judge->wal->id), q_bigint(*after), q_int(JUDGE_BATCH));
	List *settled = NIL;

	foreach_row(segment, due)
	{
		*after = row_bigint(segment, ID);
		if (!wal_segment_is_in_flight(judge->wal, *after))
			settled = lappend(settled, unconstify(Row *, segment));
	}

	take_snapshot(judge);
	foreach_ptr(Row, segment, settled)
	{
		condemn_or_watch(judge, segment);
		judge->judged = row_bigint(segment, ID);
		if (judgement_is_out_of_time(judge->judgement))
			break;
	}
	wal_snapshot_end(judge->snapshot);
	return due->nrows == JUDGE_BATCH;
}

static void
condemn(WalJudge *judge)
{
	Judgement *judgement = judge->judgement;
	int64 holder = -1;
	int64 segment = 0;

	if (judgement->is_step && place.wal == judge->wal->id)
	{
		segment = judge->judged = place.after;
		judge->left_some = true;
		place.wal = 0;
	}
	while (follow_change(judge, &holder) &&
		   !judgement_is_out_of_time(judgement))
		MemoryContextReset(CurrentMemoryContext);
	while (!judgement->unfinished && judge_due(judge, &segment))
		MemoryContextReset(CurrentMemoryContext);
	if (!judgement->unfinished)
		requests_refresh(judge->wal);
	else if (judge->left_some)
	{
		place.wal = judge->wal->id;
		place.after = judge->judged;
	}
}

/* The holds on a segment that may still get edits */
static List *
open_holds(const WalJudge *judge, const Row *segment)
{
	if (!row_bool(segment, SEALED))
		return add_hold(NIL, .kind = "open", .holder = judge->wal->name,
						.since = row_time(segment, CREATED_AT),
						.detail = "the wal is still appending to it",
						.hint = "Start a new segment, or call wal_roll().");
	if (wal_segment_is_in_flight(judge->wal, row_bigint(segment, ID)))
		return add_hold(NIL, .kind = "open", .holder = "an open transaction",
						.since = row_time(segment, CREATED_AT),
						.detail =
							"it may have appended before the segment was sealed",
						.hint = "End that transaction.");
	return NIL;
}

/* Those that the judgement asks about */
static QueryScan *
live_segments(const WalJudge *judge)
{
	const char *key = judge->judgement->key;
	int64 only = key ? object_find(judge->wal, key) : 0;

	return query_scan_open(&judge->snapshot->mode,
						   "SELECT" SEGMENT_FACTS "FROM reclaim.object o,"
						   " LATERAL (SELECT * FROM reclaim.wal_segment WHERE id = o.id OFFSET 0) s"
						   " WHERE o.dataset_id = $1 AND o.id BETWEEN $2 AND $3"
						   "  AND o.state =" SQL_LIVE "ORDER BY o.id",
						   QUERY_ARGS(q_int(judge->wal->id), q_bigint(only),
									  q_bigint(key ? only : PG_INT64_MAX)));
}

/* Dry runs and explanations look at every live segment. */
static void
judge_all(WalJudge *judge)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "pg_reclaim segment",
												 ALLOCSET_DEFAULT_SIZES);
	QueryScan *scan;
	const Row *segment;

	take_snapshot(judge);
	scan = live_segments(judge);
	while ((segment = query_scan_next(scan)) != NULL)
	{
		List *holds;

		MemoryContextSwitchTo(memory);
		holds = open_holds(judge, segment);
		deliver(judge, segment, holds ? holds : examine(judge, segment).holds);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	query_scan_close(scan);
	wal_snapshot_end(judge->snapshot);
}

void
wal_judge(const Dataset *wal, Judgement *judgement)
{
	WalJudge judge = {wal, judgement};
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim wal",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	if (judgement->purpose == JUDGE_TO_CONDEMN)
		condemn(&judge);
	else
		judge_all(&judge);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}
