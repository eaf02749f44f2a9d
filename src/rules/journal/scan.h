/*
 * scan.h
 *		Feeding a journal's segments to the decision.
 */
#ifndef RECLAIM_RULES_JOURNAL_SCAN_H
#define RECLAIM_RULES_JOURNAL_SCAN_H

#include "base/spill.h"
#include "model/dataset.h"
#include "model/judgement.h"
#include "model/object_state.h"
#include "rules/journal/decide.h"

#define TARGETS(condition) \
	" ARRAY(SELECT t.id FROM reclaim.journal_negative n, LATERAL (" \
	"   SELECT id, state FROM reclaim.object WHERE id = n.target_id OFFSET 0) t" \
	"  WHERE n.segment_id = s.id AND n.target_id <> s.id AND " condition \
	"  ORDER BY n.target_id)"

/*
 * What swept_from_row() expects: a SELECT list over a segment "s" and its
 * object "o"
 */
#define SWEPT_COLUMNS \
	" s.id, s.place, o.key, o.bytes, o.created_at, s.sealed, s.records, s.positives," \
	" s.cancelled, s.live_bytes," TARGETS("t.state =" SQL_LIVE) "," TARGETS( \
		"true") " "
#define SWEPT_NCOLUMNS 12

/* A live segment */
typedef struct Swept
{
	int64 id;
	int64 place;
	const char *key;
	int64 bytes;
	TimestampTz created_at;
	int64 records;
	SegmentFacts facts;

	/* Its targets that are still there, live or not */
	const int64 *outlives;
	int noutlives;

	/* Less what the open segment cancels */
	int64 live_positives;
	int64 live_bytes;
} Swept;

/* What is remembered of a segment while the others are visited */
typedef struct Note
{
	bool is_seen;
	bool is_garbage;
	int64 place;
} Note;

typedef struct SegmentScan
{
	const Dataset *journal;
	QueryMode mode; /* its one snapshot */
	int64 open_segment;
	int64 first_id; /* no segment that it notes has a lower one */
	SpillArray *notes;
	bool found_garbage;
	void *arg; /* for the visits */
} SegmentScan;

typedef void (*SegmentVisit)(SegmentScan *sweep, const Swept *segment);
typedef void (*RowVisit)(SegmentScan *sweep, const Row *row);

extern Swept swept_from_row(const Row *row);
extern void swept_deliver(const Swept *segment, Judgement *judgement,
						  List *holds);

extern void sweep_begin(SegmentScan *sweep, const Dataset *journal);
extern void sweep_end(SegmentScan *sweep);

/* Visit every live segment, oldest first. */
extern void sweep_segments(SegmentScan *sweep, SegmentVisit visit);

/* Visit the rows of a literal SELECT, in which $1 is the journal's id. */
extern void sweep_rows(SegmentScan *sweep, const char *sql, RowVisit visit);

#define sweep_query(sweep, sql, ...) \
	query_run(&(sweep)->mode, "" sql, QUERY_ARGS(__VA_ARGS__))

/* Visit each share of each live record. */
typedef void (*ShareVisit)(SegmentScan *sweep, int64 record, int64 segment,
						   int64 positives);
extern void sweep_shares(SegmentScan *sweep, ShareVisit visit);

/* Decide a segment's fate, and note it. */
extern SegmentFate sweep_decide(SegmentScan *sweep, const Swept *segment);
extern void sweep_decide_all(SegmentScan *sweep);
extern Note sweep_note(const SegmentScan *sweep, int64 segment);

/* A segment's element in an array of the caller's own */
static inline void *
sweep_element(const SegmentScan *sweep, SpillArray *array, int64 segment)
{
	return spill_at(array, segment < sweep->first_id ?
							   0 :
							   segment - sweep->first_id + 1);
}

#endif
