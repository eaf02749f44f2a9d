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

/* SQL: the other segments "t" that the negatives of segment "s" point at */
#define TARGETS(condition) \
	" ARRAY(SELECT t.id FROM reclaim.journal_negative n, LATERAL (" \
	"   SELECT id, state FROM reclaim.object WHERE id = n.target_id OFFSET 0) t" \
	"  WHERE n.segment_id = s.id AND n.target_id <> s.id AND " condition \
	"  ORDER BY n.target_id) "
#define SQL_LIVE_TARGETS TARGETS("t.state =" SQL_LIVE)
#define SQL_ALL_TARGETS TARGETS("true")

/*
 * What live_segment_from_row() expects: a SELECT list over a segment "s" and
 * its object "o"
 */
#define LIVE_SEGMENT_COLUMNS \
	" s.id, s.place, o.key, o.bytes, o.created_at, s.sealed, s.records, s.positives," \
	" s.cancelled, s.live_bytes," SQL_LIVE_TARGETS "," SQL_ALL_TARGETS
#define LIVE_SEGMENT_NCOLUMNS 12

/* A live segment */
typedef struct LiveSegment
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
} LiveSegment;

/* What is remembered of a segment while the others are visited */
typedef struct SegmentNote
{
	bool is_seen;
	bool is_garbage;
	int64 place;
} SegmentNote;

typedef struct SegmentScan SegmentScan;

typedef void (*SegmentVisit)(SegmentScan *scan, const LiveSegment *segment);
typedef void (*RowVisit)(SegmentScan *scan, const Row *row);
typedef void (*ShareVisit)(SegmentScan *scan, int64 record, int64 segment,
						   int64 positives);

struct SegmentScan
{
	const Dataset *journal;
	QueryMode mode; /* its one snapshot */
	int64 open_segment;
	int64 first_id;	   /* no segment that it notes has a lower one */
	const int64 *only; /* unless NULL, the segments to visit */
	int nonly;
	bool has_enough; /* a visit sets this to end its visit_rows() */
	SpillArray *notes;
	bool found_garbage;
	void *arg; /* for the visits */
	SegmentVisit segment_visit;
	ShareVisit share_visit;
};

extern LiveSegment live_segment_from_row(const Row *row);
extern void live_segment_deliver(const LiveSegment *segment,
								 Judgement *judgement, List *holds);

extern void segment_scan_begin(SegmentScan *scan, const Dataset *journal,
							   void *arg);

/*
 * The same, but it may leave out the segments that make no difference to those
 * which the judgement asks about.
 */
extern void segment_scan_begin_for(SegmentScan *scan, const Dataset *journal,
								   const Judgement *judgement, void *arg);
extern void segment_scan_end(SegmentScan *scan);

/* Visit every live segment, oldest first. */
extern void visit_segments(SegmentScan *scan, SegmentVisit visit);

/* Visit the rows of a literal SELECT: $1 is the journal's id, and $2 "only". */
extern void visit_rows(SegmentScan *scan, const char *sql, RowVisit visit);

#define scan_query(scan, sql, ...) \
	query_run(&(scan)->mode, "" sql, QUERY_ARGS(__VA_ARGS__))

/* Visit each share of each live record. */
extern void visit_shares(SegmentScan *scan, ShareVisit visit);

/* Decide a segment's fate, and note it. */
extern SegmentFate scan_decide(SegmentScan *scan, const LiveSegment *segment);
extern void scan_decide_all(SegmentScan *scan);
extern SegmentNote scan_note(const SegmentScan *scan, int64 segment);

/* A segment's element in an array of the caller's own */
static inline void *
scan_element(const SegmentScan *scan, SpillArray *array, int64 segment)
{
	return spill_at(array, segment < scan->first_id ?
							   0 :
							   segment - scan->first_id + 1);
}

#endif
