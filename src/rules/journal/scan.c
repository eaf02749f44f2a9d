/*
 * scan.c
 *		Feeding a journal's segments to the decision.
 *
 * Dry runs, explanations and plans look at every segment, in one snapshot and
 * in bounded memory.  A segment's id says nothing of its place: a compaction's
 * output is new, and stands among the old.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "model/object_state.h"
#include "rules/journal/bucket.h"
#include "rules/journal/scan.h"

/* Of SWEPT_COLUMNS */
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

typedef struct Scan
{
	QueryScan *rows;
	MemoryContext caller;
	MemoryContext memory; /* for one row */
} Scan;

Swept
swept_from_row(const Row *row)
{
	Swept segment = {.id = row_bigint(row, ID),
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
swept_deliver(const Swept *segment, Judgement *judgement, List *holds)
{
	judgement_deliver(judgement,
					  &(Verdict){segment->id, segment->key, segment->bytes,
								 segment->live_bytes, holds, segment->outlives,
								 segment->noutlives});
}

Note
sweep_note(const SegmentScan *sweep, int64 segment)
{
	return *(Note *) sweep_element(sweep, sweep->notes, segment);
}

static bool
goes_too(int64 segment, void *sweep)
{
	return sweep_note(sweep, segment).is_garbage;
}

SegmentFate
sweep_decide(SegmentScan *sweep, const Swept *segment)
{
	SegmentFate fate = segment_fate(&segment->facts, goes_too, sweep);
	Note *note = sweep_element(sweep, sweep->notes, segment->id);

	sweep->found_garbage |= fate == FATE_GARBAGE && !note->is_garbage;
	*note = (Note){true, fate == FATE_GARBAGE, segment->place};
	return fate;
}

static Scan
scan_begin(const SegmentScan *sweep, const char *sql)
{
	return (Scan){query_scan_open(&sweep->mode, sql,
								  QUERY_ARGS(q_int(sweep->journal->id))),
				  CurrentMemoryContext,
				  AllocSetContextCreate(CurrentMemoryContext,
										"pg_reclaim segment",
										ALLOCSET_DEFAULT_SIZES)};
}

/* Returns in the row's own memory, until the end. */
static const Row *
scan_next(const Scan *scan)
{
	const Row *row;

	MemoryContextSwitchTo(scan->caller);
	MemoryContextReset(scan->memory);
	row = query_scan_next(scan->rows);
	if (row)
		MemoryContextSwitchTo(scan->memory);
	else
	{
		query_scan_close(scan->rows);
		MemoryContextDelete(scan->memory);
	}
	return row;
}

void
sweep_rows(SegmentScan *sweep, const char *sql, RowVisit visit)
{
	Scan scan = scan_begin(sweep, sql);
	const Row *row;

	while ((row = scan_next(&scan)) != NULL)
		visit(sweep, row);
}

void
sweep_segments(SegmentScan *sweep, SegmentVisit visit)
{
	Scan scan =
		scan_begin(sweep,
				   "SELECT" SWEPT_COLUMNS ", p.count, p.bytes"
				   " FROM reclaim.journal_segment s"
				   " JOIN LATERAL (SELECT * FROM reclaim.object"
				   "  WHERE id = s.id OFFSET 0) o ON o.state =" SQL_LIVE
				   " LEFT JOIN LATERAL (SELECT * FROM reclaim.journal_negative"
				   "  WHERE target_id = s.id AND segment_id = (SELECT open_segment"
				   "   FROM reclaim.journal WHERE id = $1) OFFSET 0) p ON true"
				   " WHERE s.journal_id = $1 ORDER BY s.place");
	const Row *row;

	while ((row = scan_next(&scan)) != NULL)
	{
		Swept segment = swept_from_row(row);

		segment.live_positives -= row_bigint(row, SWEPT_NCOLUMNS);
		segment.live_bytes -= row_bigint(row, SWEPT_NCOLUMNS + 1);
		visit(sweep, &segment);
	}
}

void
sweep_shares(SegmentScan *sweep, ShareVisit visit)
{
	Scan scan =
		scan_begin(sweep, "SELECT first_id, shares FROM reclaim.journal_bucket"
						  " WHERE journal_id = $1 ORDER BY first_id");
	const Row *row;

	while ((row = scan_next(&scan)) != NULL)
	{
		BucketReader reader;
		const Share *share;

		bucket_read_begin(&reader, DatumGetByteaPP(row->values[1]));
		while ((share = bucket_read(&reader)) != NULL)
			visit(sweep, row_bigint(row, 0) + share->slot, share->segment,
				  share->positives);
	}
}

static void
decide_only(SegmentScan *sweep, const Swept *segment)
{
	sweep_decide(sweep, segment);
}

void
sweep_decide_all(SegmentScan *sweep)
{
	sweep->found_garbage = false;
	sweep_segments(sweep, decide_only);
}

void
sweep_begin(SegmentScan *sweep, const Dataset *journal)
{
	const Row *head;

	*sweep = (SegmentScan){journal,
						   {.snapshot = RegisterSnapshot(GetLatestSnapshot()),
							.keep_plan = true},
						   .notes = spill_create(sizeof(Note))};
	head = result_first(
		sweep_query(sweep,
					"SELECT (SELECT min(id) FROM reclaim.object WHERE dataset_id = $1),"
					" j.open_segment, j.looks_ahead FROM (SELECT) one"
					" LEFT JOIN reclaim.journal j ON j.id = $1",
					q_int(journal->id)));
	sweep->first_id = row_bigint(head, 0);
	sweep->open_segment = row_bigint(head, 1);

	/* Where a segment may wait for a later one, one round does not settle it. */
	for (bool again = row_bool(head, 2); again; again = sweep->found_garbage)
		sweep_decide_all(sweep);
}

void
sweep_end(SegmentScan *sweep)
{
	spill_destroy(sweep->notes);
	UnregisterSnapshot(sweep->mode.snapshot);
}
