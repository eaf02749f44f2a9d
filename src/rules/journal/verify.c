/*
 * verify.c
 *		The invariants of a journal's own tables.
 */
#include "postgres.h"

#include "model/object_state.h"
#include "rules/journal/journal.h"
#include "rules/journal/table/index.h"

typedef struct JournalCheck
{
	ProblemFunction report;
	void *arg;
	SpillArray *positives; /* of each segment, that the index accounts for */
	int64 unmatched;	   /* of those, the ones in no live segment so far */
} JournalCheck;

/* From a row of (key, problem) */
static void
report_row(SegmentScan *scan, const Row *row)
{
	const JournalCheck *check = scan->arg;

	check->report(row_text(row, 0), row_text(row, 1), -1, check->arg);
}

/* Check each segment's row against its object and its negatives. */
static void
check_rows(SegmentScan *scan)
{
	visit_rows(scan,
			   "SELECT * FROM (SELECT o.key, CASE"
			   "  WHEN s.id IS NULL AND j.style = 'rows' THEN NULL"
			   "  WHEN s.id IS NULL THEN 'its journal has no row for it'"
			   "  WHEN s.sealed = (s.id IS NOT DISTINCT FROM j.open_segment)"
			   "   THEN 'it and its journal disagree on whether it is open'"
			   "  WHEN o.state <>" SQL_LIVE
			   "THEN CASE WHEN o.condemned_at IS NOT NULL"
			   " AND (NOT s.sealed OR s.cancelled <> s.positives)"
			   "   THEN 'it is condemned, but has live records' END"
			   "  WHEN s.cancelled NOT BETWEEN 0 AND s.positives OR s.live_bytes < 0"
			   "   THEN 'more of it is cancelled than it has'"
			   "  WHEN s.cancelled <> (SELECT coalesce(sum(count), 0) FROM reclaim.journal_negative"
			   "    WHERE target_id = s.id AND segment_id IS DISTINCT FROM j.open_segment)"
			   "   THEN 'the negatives against it do not add up'"
			   "  WHEN EXISTS (SELECT FROM reclaim.journal_negative n WHERE n.target_id = s.id"
			   "    AND (SELECT state FROM reclaim.object WHERE id = n.segment_id) IS DISTINCT FROM" SQL_LIVE
			   ")"
			   "   THEN 'a segment that must outlive it is not live'"
			   "  WHEN s.sealed AND s.cancelled = s.positives"
			   "   AND" SQL_LIVE_TARGETS "= '{}'"
			   "   AND NOT EXISTS (SELECT FROM reclaim.journal_spent"
			   "    WHERE journal_id = $1 AND place = s.place AND segment_id = s.id)"
			   "   THEN 'it is garbage, but no pass will look at it'"
			   "  END AS problem"
			   " FROM reclaim.object o LEFT JOIN reclaim.journal j ON j.id = $1"
			   " LEFT JOIN LATERAL (SELECT * FROM reclaim.journal_segment WHERE id = o.id OFFSET 0) s ON true"
			   " WHERE o.dataset_id = $1 OFFSET 0) checked WHERE problem IS NOT NULL",
			   report_row);
}

static void
count_share(SegmentScan *scan, int64 record, int64 segment, int64 positives)
{
	JournalCheck *check = scan->arg;

	*(int64 *) scan_element(scan, check->positives, segment) += positives;
	check->unmatched += positives;
}

static void
count_pin(SegmentScan *scan, const Row *row)
{
	count_share(scan, 0, row_bigint(row, 0), 1);
}

static void
count_holding(SegmentScan *scan, const Holding *holding, int64 segment)
{
	count_share(scan, 0, segment, holding->positives);
}

static void
check_segment(SegmentScan *scan, const LiveSegment *segment)
{
	JournalCheck *check = scan->arg;
	int64 indexed =
		*(int64 *) scan_element(scan, check->positives, segment->id);

	if (indexed != segment->live_positives)
		check->report(segment->key,
					  "its counts and the index of live records disagree", -1,
					  check->arg);
	check->unmatched -= indexed;
}

/* Check each segment's counts against the index of live records. */
static void
check_index(SegmentScan *scan)
{
	JournalCheck *check = scan->arg;

	check->positives = spill_create(sizeof(int64));
	visit_shares(scan, count_share);
	visit_holdings(scan, count_holding);
	visit_rows(scan,
			   "SELECT segment_id FROM reclaim.journal_tx_part WHERE journal_id = $1 AND pins"
			   " UNION ALL SELECT DISTINCT segment_id FROM reclaim.journal_flaw f WHERE journal_id = $1"
			   "  AND EXISTS (SELECT FROM reclaim.journal_segment WHERE id = f.segment_id)",
			   count_pin);
	visit_segments(scan, check_segment);
	if (check->unmatched != 0)
		check
			->report(NULL,
					 psprintf("journal \"%s\" has live records in no live segment",
							  scan->journal->name),
					 -1, check->arg);
	spill_destroy(check->positives);
}

void
journal_verify(const Dataset *journal, ProblemFunction report, void *arg)
{
	JournalCheck check = {.report = report, .arg = arg};
	SegmentScan scan;

	segment_scan_begin(&scan, journal, &check);
	check_rows(&scan);
	if (scan_query(&scan,
				   "SELECT FROM reclaim.journal WHERE id = $1 AND style <> 'counts'",
				   q_int(journal->id))
			->nrows > 0)
		check_index(&scan);
	segment_scan_end(&scan);
}
