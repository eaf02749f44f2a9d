/*
 * plan.c
 *		Whether a compaction is due, and which segments it should rewrite.
 *
 * The inputs are a run of neighbours, so that the output can take their place.
 * The run is closed: its negatives point at no kept segment outside it.  So
 * its deletes hide nothing that stays, and the output can leave them all out.
 *
 * A segment is worth rewriting by as much as its live bytes fall short of
 * compact_live_share of its size.  The plan is the closed run that is worth
 * the most, so it never copies more than that share of what it replaces.
 */
#include "postgres.h"

#include "base/server_settings.h"
#include "rules/journal/compaction/plan.h"
#include "rules/journal/journal.h"
#include "runtime/lock.h"
#include "runtime/wake.h"

/*
 * A review reads every segment, so there is at most one for this many of them.
 */
#define SEGMENTS_PER_SEAL 100

/* More spent segments than this are condemned before they are looked at. */
#define REVIEW_BACKLOG 500

/* A place at which a run that reaches the present segment could start */
typedef struct Start
{
	int64 place;
	int64 segments_before;
	double worth_before;
} Start;

typedef struct RunSearch
{
	Plan *plan;
	double live_share;
	SpillArray *pending_bytes; /* of unfinished transactions, by segment */

	/* A stack, in which each is better than those below it */
	SpillArray *starts;
	int64 nstarts;
	int64 reach; /* no run can end before this place */

	/* Of the sealed segments so far that are not garbage */
	int64 segments;
	double worth;

	double best_worth;
} RunSearch;

/* From a row of (segment, bytes) */
static void
note_pending(SegmentScan *scan, const Row *row)
{
	const RunSearch *search = scan->arg;

	*(int64 *) scan_element(scan, search->pending_bytes, row_bigint(row, 0)) +=
		row_bigint(row, 1);
}

/* Where the writer reports no sizes, every record weighs the same. */
static double
worth_of(const SegmentScan *scan, const LiveSegment *segment)
{
	const RunSearch *search = scan->arg;
	int64 pending =
		*(int64 *) scan_element(scan, search->pending_bytes, segment->id);

	if (segment->bytes == 0)
		return search->live_share * (double) segment->records -
			   (double) (segment->live_positives + pending);
	return search->live_share * (double) segment->bytes -
		   (double) (segment->live_bytes + pending);
}

static Start *
best_start(const RunSearch *search)
{
	return search->nstarts > 0 ?
			   spill_at(search->starts, search->nstarts - 1) :
			   NULL;
}

/* Rule out the runs that would hold this segment without its targets. */
static void
keep_closed(SegmentScan *scan, const LiveSegment *segment)
{
	RunSearch *search = scan->arg;
	bool strict = search->plan->replays_garbage;

	for (int i = 0; i < segment->noutlives; i++)
	{
		SegmentNote target = scan_note(scan, segment->outlives[i]);

		if (target.is_seen && !target.is_garbage)
		{
			search->reach = Max(search->reach, target.place);
			while (search->nstarts > 0 &&
				   best_start(search)->place > target.place)
				search->nstarts--;
		}
		else if (strict)
			search->nstarts = 0;
	}
}

/* Extend the candidate runs by one segment, and remember the best so far. */
static void
consider(SegmentScan *scan, const LiveSegment *segment)
{
	RunSearch *search = scan->arg;
	Plan *plan = search->plan;
	SegmentFate fate = scan_decide(scan, segment);
	CompactionAdmission admission =
		plan->admit ? plan->admit(segment->id, plan->arg) : ADMIT_ANYWHERE;
	const Start *start;

	plan->segments++;
	if (admission != ADMIT_ANYWHERE ||
		(fate == FATE_GARBAGE && plan->replays_garbage))
		search->nstarts = 0;
	if (fate == FATE_GARBAGE || fate == FATE_OPEN)
		return;

	start = best_start(search);
	if (admission != ADMIT_NOWHERE &&
		(start == NULL || search->worth <= start->worth_before))
		*(Start *) spill_at(search->starts, search->nstarts++) =
			(Start){segment->place, search->segments, search->worth};
	search->segments++;
	search->worth += worth_of(scan, segment);
	keep_closed(scan, segment);

	start = best_start(search);
	if (start && search->reach <= segment->place &&
		search->segments - start->segments_before <=
			(plan->max_inputs ? plan->max_inputs : MAX_BATCH) &&
		search->worth - start->worth_before > search->best_worth)
	{
		search->best_worth = search->worth - start->worth_before;
		plan->first_place = start->place;
		plan->last_place = segment->place;
	}
}

bool
plan_choose(Plan *plan, SegmentScan *scan)
{
	const Settings *settings = &plan->journal->settings;
	RunSearch search = {plan, setting_fraction(settings, "compact_live_share"),
						spill_create(sizeof(int64)),
						spill_create(sizeof(Start)), .reach = PG_INT64_MIN};
	bool is_due;

	scan->arg = &search;
	visit_rows(scan,
			   "SELECT segment_id, CASE bytes WHEN 0 THEN cardinality(records) / 3 ELSE bytes END"
			   " FROM reclaim.journal_tx_part WHERE journal_id = $1",
			   note_pending);
	visit_segments(scan, consider);
	scan->arg = NULL;
	spill_destroy(search.starts);
	spill_destroy(search.pending_bytes);

	is_due =
		search.segments > setting_count(settings, "compact_min_segments") &&
		search.worth > 0;
	return search.best_worth > 0 && (is_due || plan->force);
}

bool
plan_find(Plan *plan)
{
	SegmentScan scan;
	bool found;

	segment_scan_begin(&scan, plan->journal, NULL);
	found = plan_choose(plan, &scan);
	segment_scan_end(&scan);
	return found;
}

bool
plan_review(Plan *plan)
{
	QueryArg journal = q_int(plan->journal->id);
	const Row *due =
		query_row("SELECT seals FROM reclaim.journal j WHERE id = $1 AND" REVIEW_IS_DUE
				  " AND NOT EXISTS (SELECT FROM reclaim.journal_spent WHERE journal_id = $1 OFFSET $2)",
				  journal, q_int(REVIEW_BACKLOG));
	bool found;

	if (due == NULL)
		return false;
	found = plan_find(plan);
	if (lock_try(LOCK_JOURNAL_REVIEW, plan->journal->id, ExclusiveLock))
		query("INSERT INTO reclaim.journal_review VALUES ($1, $2)"
			  " ON CONFLICT (id) DO UPDATE SET at_seals = $2",
			  journal,
			  q_bigint(row_bigint(due, 0) + 1 +
					   plan->segments / SEGMENTS_PER_SEAL));
	return found;
}

void
plan_review_soon(const Dataset *journal)
{
	lock_take(LOCK_JOURNAL_REVIEW, journal->id, ExclusiveLock);
	query("DELETE FROM reclaim.journal_review WHERE id = $1",
		  q_int(journal->id));
	wake_at_commit();
}
