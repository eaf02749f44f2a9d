/*
 * judge.c
 *		Finding a journal's garbage.
 *
 * To condemn, only the queue of spent segments is read.  One that another
 * segment holds leaves the queue, and comes back when that one is condemned.
 * So a pass costs in proportion to what changed.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "model/object_state.h"
#include "rules/journal/catalog.h"
#include "rules/journal/journal.h"
#include "rules/journal/scan.h"

#define JUDGE_BATCH 500

static void
deliver_if_garbage(SegmentScan *scan, const LiveSegment *segment)
{
	if (scan_decide(scan, segment) == FATE_GARBAGE)
		live_segment_deliver(segment, scan->arg, NIL);
}

/* Take a batch off the queue, from this place on.  Returns where to go on. */
static int64
condemn_batch(const Dataset *journal, Judgement *judgement, int64 from)
{
	const Rows *batch =
		query("WITH taken AS (DELETE FROM reclaim.journal_spent WHERE ctid = ANY (ARRAY("
			  "   SELECT ctid FROM reclaim.journal_spent WHERE journal_id = $1 AND place >= $2"
			  "   ORDER BY place LIMIT $3)) RETURNING segment_id, place)"
			  " SELECT f.*, t.place FROM (SELECT DISTINCT * FROM taken) t"
			  " LEFT JOIN LATERAL (SELECT" LIVE_SEGMENT_COLUMNS
			  "  FROM reclaim.journal_segment s JOIN reclaim.object o ON o.id = s.id"
			  "  WHERE s.id = t.segment_id AND o.state =" SQL_LIVE
			  "OFFSET 0) f ON true"
			  " ORDER BY t.place, t.segment_id",
			  q_int(journal->id), q_bigint(from), q_int(JUDGE_BATCH));
	SegmentScan scan = {journal, .first_id = PG_INT64_MAX,
						.notes = spill_create(sizeof(SegmentNote)),
						.arg = judgement};
	int64 *condemned = palloc(sizeof(int64) * batch->nrows);
	int count = 0;
	int64 next = PG_INT64_MAX;

	foreach_row(row, batch)
		if (!row_is_null(row, 0))
			scan.first_id = Min(scan.first_id, row_bigint(row, 0));
	foreach_row(row, batch)
	{
		LiveSegment segment;

		next = row_bigint(row, LIVE_SEGMENT_NCOLUMNS);
		if (row_is_null(row, 0))
			continue;
		segment = live_segment_from_row(row);
		deliver_if_garbage(&scan, &segment);
		if (scan_note(&scan, segment.id).is_garbage)
			condemned[count++] = segment.id;
	}
	spill_destroy(scan.notes);
	if (count == 0)
		return next;

	judgement_flush(judgement);
	from = segments_queue_followers(journal, condemned, count);
	return Min(next, from);
}

static void
condemn_spent(const Dataset *journal, Judgement *judgement)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "pg_reclaim segments",
												 ALLOCSET_DEFAULT_SIZES);
	int64 from = PG_INT64_MIN;

	MemoryContextSwitchTo(memory);
	do
	{
		MemoryContextReset(memory);
		from = condemn_batch(journal, judgement, from);
	} while (from != PG_INT64_MAX && !judgement_is_out_of_time(judgement));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

void
segments_judge(const Dataset *journal, Judgement *judgement)
{
	SegmentScan scan;

	if (judgement->purpose == JUDGE_TO_CONDEMN)
	{
		condemn_spent(journal, judgement);
		return;
	}
	segment_scan_begin(&scan, journal, judgement);
	visit_segments(&scan, deliver_if_garbage);
	segment_scan_end(&scan);
}
