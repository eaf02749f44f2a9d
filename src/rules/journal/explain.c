/*
 * explain.c
 *		Putting the decision on each segment in words.
 */
#include "postgres.h"

#include "model/object.h"
#include "purge/holds.h"
#include "rules/journal/journal.h"
#include "rules/journal/scan.h"

#define SEAL_HINT "Start a new segment, or call journal_seal()."

/* If only the oldest segments are wanted, later records go unnamed. */
#define MAX_SHARES_FOR_OLDEST 200000

/* Who keeps a segment, and what it keeps */
typedef struct Blame
{
	bool has_record;
	bool tx_is_prepared;
	int64 record;  /* one of its live records */
	int64 tx_pins; /* its positives that stand for unfinished transactions */
	int64 tx;	   /* the oldest of those */
	TimestampTz tx_since;
	int64 root;			   /* the segment whose records keep it, in the end */
	int64 pinned_segments; /* those whose root it is */
	int64 pinned_bytes;
} Blame;

typedef struct SegmentExplanation
{
	Judgement *judgement;
	KeepersFunction keepers;
	void *arg;
	SpillArray *blames;
	int64 only;	  /* the segment with the judgement's key, or 0 */
	int64 shares; /* visited so far */
} SegmentExplanation;

static Blame *
blame_on(SegmentScan *scan, int64 segment)
{
	return scan_element(scan, ((SegmentExplanation *) scan->arg)->blames,
						segment);
}

/* Records come in order, so a segment's first is all that it needs. */
static void
note_record(SegmentScan *scan, int64 record, int64 segment, int64 positives)
{
	SegmentExplanation *explanation = scan->arg;
	Blame *blame;

	if (explanation->only != 0 && segment != explanation->only)
		return;
	scan->has_enough = explanation->only != 0 ||
					   (explanation->judgement->most > 0 &&
						++explanation->shares > MAX_SHARES_FOR_OLDEST);
	blame = blame_on(scan, segment);
	if (!blame->has_record || record < blame->record)
		blame->record = record;
	blame->has_record = true;
}

/* From a row of (segment, tx, since, prepared) */
static void
note_transaction(SegmentScan *scan, const Row *row)
{
	Blame *blame = blame_on(scan, row_bigint(row, 0));

	if (blame->tx_pins++ > 0 && blame->tx_since <= row_time(row, 2))
		return;
	blame->tx = row_bigint(row, 1);
	blame->tx_since = row_time(row, 2);
	blame->tx_is_prepared = row_bool(row, 3);
}

/* The oldest of a segment's targets that is not garbage */
static SegmentNote
oldest_kept_target(const SegmentScan *scan, const LiveSegment *segment,
				   int64 *id)
{
	SegmentNote oldest = {.place = PG_INT64_MAX};

	for (int i = 0; i < segment->facts.ntargets; i++)
	{
		SegmentNote target = scan_note(scan, segment->facts.targets[i]);

		if (!target.is_garbage && target.place <= oldest.place)
		{
			oldest = target;
			*id = segment->facts.targets[i];
		}
	}
	return oldest;
}

/*
 * Count a segment that only its deletes keep against the one whose records
 * keep it.
 */
static void
note_root(SegmentScan *scan, const LiveSegment *segment)
{
	int64 root = segment->id;
	int64 target = 0;

	if (scan_decide(scan, segment) == FATE_OLDER_SEGMENT)
	{
		Blame *blamed;

		if (oldest_kept_target(scan, segment, &target).place < segment->place)
			root = blame_on(scan, target)->root;
		else
			root = target;
		blamed = blame_on(scan, root);
		blamed->pinned_segments++;
		blamed->pinned_bytes = add_bytes(blamed->pinned_bytes, segment->bytes);
	}
	blame_on(scan, segment->id)->root = root;
}

/* The end of a detail: how many segments wait for this one */
static const char *
what_it_pins(const Blame *blame)
{
	if (blame->pinned_segments == 0)
		return "";
	return psprintf("; pins " INT64_FORMAT " segment%s (%s)",
					blame->pinned_segments,
					blame->pinned_segments == 1 ? "" : "s",
					pretty_bytes(blame->pinned_bytes));
}

static Keepers
keepers_of(SegmentScan *scan, int64 segment)
{
	const SegmentExplanation *explanation = scan->arg;
	const Blame *blame = blame_on(scan, segment);

	if (explanation->keepers)
		return explanation->keepers(segment, explanation->arg);
	return (Keepers){
		blame->has_record ? psprintf(INT64_FORMAT, blame->record) : NULL};
}

static List *
live_records_holds(SegmentScan *scan, const LiveSegment *segment)
{
	Blame blame = *blame_on(scan, segment->id);
	Keepers keepers = keepers_of(scan, segment->id);
	int64 live =
		segment->live_positives - blame.tx_pins - (keepers.flaws != NIL);
	const char *pins = what_it_pins(&blame);
	List *holds = keepers.flaws;

	if (blame.tx_pins > 0)
		holds =
			add_hold(holds, .kind = "live_records",
					 .holder = psprintf("transaction " INT64_FORMAT, blame.tx),
					 .since = blame.tx_since,
					 .detail =
						 psprintf("%s, and neither committed nor rolled back%s",
								  blame.tx_is_prepared ? "prepared" : "begun",
								  pins),
					 .hint = "Report its commit or rollback, or compact.");
	if (live > 0)
		holds = add_hold(holds, .kind = "live_records",
						 .holder = keepers.record ?
									   psprintf("record %s", keepers.record) :
									   scan->journal->name,
						 .since = segment->created_at,
						 .detail = psprintf(INT64_FORMAT " of " INT64_FORMAT
														 " records live%s",
											live,
											Min(segment->facts.positives,
												segment->records),
											pins),
						 .hint = "Delete the record, or compact.");
	if (holds == NIL)
		holds =
			add_hold(holds, .kind = "live_records",
					 .holder = object_key(scan->open_segment),
					 .since = segment->created_at,
					 .detail =
						 psprintf("its last records are deleted in that open segment%s",
								  pins),
					 .hint = SEAL_HINT);
	return holds;
}

static const char *
describe_negatives(SegmentScan *scan, int64 segment, int64 target,
				   const char *key)
{
	const Row *negatives = result_first(
		scan_query(scan,
				   "SELECT count, ends_tx FROM reclaim.journal_negative WHERE segment_id = $1 AND target_id = $2",
				   q_bigint(segment), q_bigint(target)));
	int64 count = row_bigint(negatives, 0);

	if (row_bool(negatives, 1))
		return psprintf("ends a transaction that has records in %s", key);
	return psprintf("deletes " INT64_FORMAT " record%s that %s adds", count,
					count == 1 ? "" : "s", key);
}

static List *
older_segment_hold(SegmentScan *scan, const LiveSegment *segment)
{
	int64 target = 0;
	bool is_later =
		oldest_kept_target(scan, segment, &target).place > segment->place;
	int64 root = blame_on(scan, target)->root;
	const char *key = object_key(target);
	const char *root_key = root == target ? key : object_key(root);
	const char *hint =
		root_key ? psprintf("See what holds \"%s\".", root_key) : NULL;

	return add_hold(NIL, .kind = "older_segment", .holder = key,
					.since = segment->created_at,
					.detail = describe_negatives(scan, segment->id, target,
												 key ? key : "it"),
					.hint =
						is_later ?
							"That one was written before the delete was committed. Compact them both." :
							hint);
}

static List *
holds_on(SegmentScan *scan, const LiveSegment *segment)
{
	switch (scan_decide(scan, segment))
	{
		case FATE_OPEN:
			return add_hold(NIL, .kind = "open", .holder = scan->journal->name,
							.since = segment->created_at,
							.detail = "the journal is still appending to it",
							.hint = SEAL_HINT);
		case FATE_LIVE_RECORDS:
			return live_records_holds(scan, segment);
		case FATE_OLDER_SEGMENT:
			return older_segment_hold(scan, segment);
		case FATE_GARBAGE:
			break;
	}
	return NIL;
}

static void
explain_segment(SegmentScan *scan, const LiveSegment *segment)
{
	Judgement *judgement = ((SegmentExplanation *) scan->arg)->judgement;

	if (judgement->key == NULL || strcmp(judgement->key, segment->key) == 0)
		live_segment_deliver(segment, judgement, holds_on(scan, segment));
}

void
segments_explain(const Dataset *journal, Judgement *judgement,
				 KeepersFunction keepers, void *arg)
{
	SegmentExplanation explanation = {judgement, keepers, arg,
									  spill_create(sizeof(Blame))};
	SegmentScan scan;

	if (judgement->key)
		explanation.only = object_find(journal, judgement->key);
	segment_scan_begin_for(&scan, journal, judgement, &explanation);
	if (explanation.only == 0 ||
		result_first(
			scan_query(&scan,
					   "SELECT FROM reclaim.journal_segment WHERE id = $1 AND cancelled < positives",
					   q_bigint(explanation.only))))
		visit_shares(&scan, note_record);
	visit_rows(&scan,
			   "SELECT segment_id, tx, since, prepared FROM (SELECT segment_id, tx, pins,"
			   "  min(created_at) OVER whole AS since, bool_or(prepares) OVER whole AS prepared"
			   "  FROM reclaim.journal_tx_part WHERE journal_id = $1"
			   "  WINDOW whole AS (PARTITION BY tx)) part WHERE pins",
			   note_transaction);
	visit_segments(&scan, note_root);
	visit_segments(&scan, explain_segment);
	segment_scan_end(&scan);
	spill_destroy(explanation.blames);
}
