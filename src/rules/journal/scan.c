/*
 * scan.c
 *		Feeding a journal's segments to the decision.
 *
 * Dry runs, explanations and plans look at the segments in one snapshot and in
 * bounded memory.  A segment's id says nothing of its place: a compaction's
 * output is new, and stands among the old.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "model/object_state.h"
#include "rules/journal/bucket.h"
#include "rules/journal/scan.h"

/* To list more would cost memory, and save little beside visiting all. */
#define MAX_ONLY 50000

/* Of LIVE_SEGMENT_COLUMNS */
enum
{
	ID,
	PLACE,
	KEY,
	BYTES,
	CREATED_AT,
	SEALED,
	RECORDS,
	POSITIVES,
	CANCELLED,
	LIVE_BYTES,
	LIVE_TARGETS,
	ALL_TARGETS,
};

LiveSegment
live_segment_from_row(const Row *row)
{
	LiveSegment segment = {.id = row_bigint(row, ID),
						   .place = row_bigint(row, PLACE),
						   .key = row_text(row, KEY),
						   .bytes = row_bigint(row, BYTES),
						   .created_at = row_time(row, CREATED_AT),
						   .records = row_bigint(row, RECORDS),
						   .facts = {row_bool(row, SEALED),
									 row_bigint(row, POSITIVES),
									 row_bigint(row, CANCELLED)},
						   .live_bytes = row_bigint(row, LIVE_BYTES)};

	segment.live_positives = segment.facts.positives - segment.facts.cancelled;
	segment.facts.targets =
		row_bigints(row, LIVE_TARGETS, &segment.facts.ntargets);
	segment.outlives = row_bigints(row, ALL_TARGETS, &segment.noutlives);
	return segment;
}

void
live_segment_deliver(const LiveSegment *segment, Judgement *judgement,
					 List *holds)
{
	judgement_deliver(judgement,
					  &(Verdict){segment->id, segment->key, segment->bytes,
								 segment->live_bytes, holds, segment->outlives,
								 segment->noutlives});
}

SegmentNote
scan_note(const SegmentScan *scan, int64 segment)
{
	return *(SegmentNote *) scan_element(scan, scan->notes, segment);
}

static bool
goes_too(int64 segment, void *scan)
{
	return scan_note(scan, segment).is_garbage;
}

SegmentFate
scan_decide(SegmentScan *scan, const LiveSegment *segment)
{
	SegmentFate fate = segment_fate(&segment->facts, goes_too, scan);
	SegmentNote *note = scan_element(scan, scan->notes, segment->id);

	scan->found_garbage |= fate == FATE_GARBAGE && !note->is_garbage;
	*note = (SegmentNote){true, fate == FATE_GARBAGE, segment->place};
	return fate;
}

/* Each visit has a memory context of its own. */
void
visit_rows(SegmentScan *scan, const char *sql, RowVisit visit)
{
	QueryScan *rows =
		query_scan_open(&scan->mode, sql,
						QUERY_ARGS(q_int(scan->journal->id),
								   q_bigints(scan->only, scan->nonly)));
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim segment",
							  ALLOCSET_DEFAULT_SIZES);
	const Row *row;

	scan->has_enough = false;
	while (!scan->has_enough && (row = query_scan_next(rows)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		visit(scan, row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	query_scan_close(rows);
	MemoryContextDelete(memory);
}

static void
visit_segment_row(SegmentScan *scan, const Row *row)
{
	LiveSegment segment = live_segment_from_row(row);

	segment.live_positives -= row_bigint(row, LIVE_SEGMENT_NCOLUMNS);
	segment.live_bytes -= row_bigint(row, LIVE_SEGMENT_NCOLUMNS + 1);
	scan->segment_visit(scan, &segment);
}

#define SEGMENTS_FROM(segments) \
	"SELECT" LIVE_SEGMENT_COLUMNS ", p.count, p.bytes FROM " segments \
	" JOIN LATERAL (SELECT * FROM reclaim.object" \
	"  WHERE id = s.id OFFSET 0) o ON o.state =" SQL_LIVE \
	" LEFT JOIN LATERAL (SELECT * FROM reclaim.journal_negative" \
	"  WHERE target_id = s.id AND segment_id = (SELECT open_segment" \
	"   FROM reclaim.journal WHERE id = $1) OFFSET 0) p ON true" \
	" WHERE s.journal_id = $1 ORDER BY s.place"

void
visit_segments(SegmentScan *scan, SegmentVisit visit)
{
	scan->segment_visit = visit;
	visit_rows(scan,
			   scan->only ?
				   SEGMENTS_FROM(
					   "unnest($2) u (id) CROSS JOIN LATERAL (SELECT *"
					   " FROM reclaim.journal_segment WHERE id = u.id OFFSET 0) s") :
				   SEGMENTS_FROM("reclaim.journal_segment s"),
			   visit_segment_row);
}

static void
visit_bucket_row(SegmentScan *scan, const Row *row)
{
	BucketReader reader;
	const Share *share;

	bucket_read_begin(&reader, DatumGetByteaPP(row->values[1]));
	while ((share = bucket_read(&reader)) != NULL)
		scan->share_visit(scan,
						  (int64) ((uint64) row_bigint(row, 0) + share->slot),
						  share->segment, share->positives);
}

void
visit_shares(SegmentScan *scan, ShareVisit visit)
{
	scan->share_visit = visit;
	visit_rows(scan,
			   "SELECT first_id, shares FROM reclaim.journal_bucket"
			   " WHERE journal_id = $1 ORDER BY first_id",
			   visit_bucket_row);
	if (singles_exist())
		visit_rows(scan,
				   "SELECT first_id, shares FROM reclaim.journal_single"
				   " WHERE journal_id = $1 ORDER BY first_id",
				   visit_bucket_row);
}

static void
decide_only(SegmentScan *scan, const LiveSegment *segment)
{
	scan_decide(scan, segment);
}

void
scan_decide_all(SegmentScan *scan)
{
	scan->found_garbage = false;
	visit_segments(scan, decide_only);
}

/* SQL: only then does a segment's fate depend on its targets. */
#define IS_SPENT(segment) \
	" (SELECT sealed AND cancelled = positives FROM reclaim.journal_segment" \
	"  WHERE id = " segment ") "

/*
 * SQL: these objects, the segments that wait for them if "with_waiting", and
 * all that any of those depend on.  The arrays keep the planner's guess small,
 * and with it the hash table of the UNION.
 */
/* clang-format off */
#define SEGMENTS_NEAR(with_waiting, objects) \
	"WITH RECURSIVE near (id, with_waiting) AS ((SELECT id, " with_waiting \
	"  FROM reclaim.object WHERE store_id = $1 AND dataset_id + 0 = $2 AND " objects ")" \
	" UNION SELECT more.* FROM near d, LATERAL (" \
	"  SELECT unnest(ARRAY(SELECT target_id FROM reclaim.journal_negative" \
	"   WHERE segment_id = d.id AND" IS_SPENT("d.id") ")), false" \
	"  UNION ALL SELECT unnest(ARRAY(SELECT segment_id FROM reclaim.journal_negative n" \
	"   WHERE d.with_waiting AND target_id = d.id AND" IS_SPENT("n.segment_id") ")), true) more)" \
	" SELECT array_agg(DISTINCT id), count(*) BETWEEN 1 AND $4 FROM (TABLE near LIMIT $4 + 1) listed"
/* clang-format on */

static void
narrow(SegmentScan *scan, const Judgement *judgement)
{
	const char *sql =
		judgement->key ?
			SEGMENTS_NEAR("true", "key = $3") :
			SEGMENTS_NEAR("false",
						  "condemned_at IS NULL ORDER BY condemned_at, id LIMIT $3");
	QueryArg which =
		judgement->key ? q_text(judgement->key) : q_bigint(judgement->most);
	const Row *near =
		result_first(query_run(&scan->mode, sql,
							   QUERY_ARGS(q_int(scan->journal->store->id),
										  q_int(scan->journal->id), which,
										  q_int(MAX_ONLY))));

	if (row_bool(near, 1))
		scan->only = row_bigints(near, 0, &scan->nonly);
}

void
segment_scan_begin(SegmentScan *scan, const Dataset *journal, void *arg)
{
	segment_scan_begin_for(scan, journal, &(Judgement){0}, arg);
}

void
segment_scan_begin_for(SegmentScan *scan, const Dataset *journal,
					   const Judgement *judgement, void *arg)
{
	const Row *head;

	*scan = (SegmentScan){journal,
						  {.snapshot = RegisterSnapshot(GetLatestSnapshot()),
						   .keep_plan = true},
						  .notes = spill_create(sizeof(SegmentNote)),
						  .arg = arg};
	head = result_first(
		scan_query(scan,
				   "SELECT (SELECT min(id) FROM reclaim.object WHERE dataset_id = $1),"
				   " j.open_segment, j.looks_ahead FROM (SELECT) one"
				   " LEFT JOIN reclaim.journal j ON j.id = $1",
				   q_int(journal->id)));
	scan->first_id = row_bigint(head, 0);
	scan->open_segment = row_bigint(head, 1);
	if (judgement->key || judgement->most > 0)
		narrow(scan, judgement);

	/* Where a segment may wait for a later one, one round does not settle it. */
	for (bool again = row_bool(head, 2); again; again = scan->found_garbage)
		scan_decide_all(scan);
}

void
segment_scan_end(SegmentScan *scan)
{
	spill_destroy(scan->notes);
	UnregisterSnapshot(scan->mode.snapshot);
}
