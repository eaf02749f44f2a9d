/*
 * judge.c
 *		Feeding segments to the decision, and putting its answer in words.
 *
 * To condemn, only the queue of spent segments is read.  One that an older
 * segment holds leaves the queue, and comes back when that one is condemned.
 * So a pass costs in proportion to what changed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/object.h"
#include "core/spill.h"
#include "core/survey.h"
#include "journal/bucket.h"
#include "journal/decide.h"
#include "journal/journal.h"

#define JUDGE_BATCH 500

/* The columns of SEGMENT_FACTS, a SELECT list over a segment "s" and its
 * object "o" */
enum
{
	ID,
	PLACE,
	KEY,
	BYTES,
	CREATED_AT,
	SEALED,
	POSITIVES,
	CANCELLED,
	LIVE_BYTES,
	LIVE_TARGETS,
	ALL_TARGETS,
	/* Only in a sweep: what the open segment cancels in it */
	PENDING_COUNT,
	PENDING_BYTES,
	OPEN_SEGMENT,
};

#define TARGETS(condition) \
	" ARRAY(SELECT t.id FROM reclaim.journal_negative n, LATERAL (" \
	"   SELECT id, state FROM reclaim.object WHERE id = n.target_id OFFSET 0) t" \
	"  WHERE n.segment_id = s.id AND n.target_id <> s.id AND " condition \
	"  ORDER BY n.target_id)"

#define SEGMENT_FACTS \
	" s.id, s.place, o.key, o.bytes, o.created_at, s.sealed, s.positives," \
	" s.cancelled, s.live_bytes," TARGETS("t.state = 'live'") "," TARGETS( \
		"true") " "

/* What we remember of a segment while we judge the later ones */
typedef struct Note
{
	bool is_garbage;
	bool has_record;
	int64 record;		   /* one of its live records */
	int64 root;			   /* the segment whose records keep it, in the end */
	int64 pinned_segments; /* those whose root it is */
	int64 pinned_bytes;
} Note;

typedef struct Judge
{
	const Dataset *journal;
	Judgement *judgement;
	SpillArray *notes;
	int64 first_id; /* no live segment has a lower one */
	QueryMode mode;
} Judge;

typedef void (*Visit)(Judge *judge, const Row *segment);

static Note *
note_on(const Judge *judge, int64 segment)
{
	return spill_at(judge->notes, segment - judge->first_id);
}

static bool
goes_too(int64 segment, void *arg)
{
	const Judge *judge = arg;

	return segment >= judge->first_id && note_on(judge, segment)->is_garbage;
}

static SegmentFacts
facts_of(const Row *segment)
{
	SegmentFacts facts = {row_bool(segment, SEALED),
						  row_bigint(segment, POSITIVES),
						  row_bigint(segment, CANCELLED)};

	facts.targets = row_bigints(segment, LIVE_TARGETS, &facts.ntargets);
	return facts;
}

static Fate
decide(Judge *judge, const Row *segment)
{
	SegmentFacts facts = facts_of(segment);
	Fate fate = segment_fate(&facts, goes_too, judge);

	note_on(judge, row_bigint(segment, ID))->is_garbage = fate == FATE_GARBAGE;
	return fate;
}

static void
deliver(Judge *judge, const Row *segment, int64 live_bytes, List *holds)
{
	Verdict verdict = {row_bigint(segment, ID), row_text(segment, KEY),
					   row_bigint(segment, BYTES), live_bytes, holds};

	verdict.outlives = row_bigints(segment, ALL_TARGETS, &verdict.noutlives);
	judgement_deliver(judge->judgement, &verdict);
}

static void
deliver_if_garbage(Judge *judge, const Row *segment)
{
	if (decide(judge, segment) == FATE_GARBAGE)
		deliver(judge, segment, 0, NIL);
}

List *
journals_due(void)
{
	return result_ints(query("SELECT id FROM reclaim.journal j WHERE EXISTS ("
							 " SELECT FROM reclaim.journal_spent"
							 " WHERE journal_id = j.id OFFSET 0)"));
}

/* Queue the spent segments that these held.  Returns the first one's place. */
static int64
queue_followers(const Dataset *journal, const int64 *condemned, int count)
{
	const Row *first =
		query_row("WITH queued AS (INSERT INTO reclaim.journal_spent"
				  "  SELECT DISTINCT s.id, s.place, $1 FROM reclaim.journal_negative n,"
				  "  LATERAL (SELECT * FROM reclaim.journal_segment"
				  "   WHERE id = n.segment_id OFFSET 0) s"
				  "  WHERE n.target_id = ANY ($2) AND s.sealed AND s.cancelled = s.positives"
				  "   AND (SELECT state FROM reclaim.object WHERE id = s.id) = 'live'"
				  "  RETURNING place)"
				  " SELECT min(place) FROM queued",
				  q_int(journal->id), q_bigints(condemned, count));

	return row_is_null(first, 0) ? PG_INT64_MAX : row_bigint(first, 0);
}

/* Take a batch off the queue, from this place on.  Returns where to go on. */
static int64
condemn_batch(Judge *judge, int64 from)
{
	const Rows *batch =
		query("WITH taken AS (DELETE FROM reclaim.journal_spent WHERE ctid = ANY (ARRAY("
			  "   SELECT ctid FROM reclaim.journal_spent WHERE journal_id = $1 AND place >= $2"
			  "   ORDER BY place LIMIT $3)) RETURNING segment_id, place)"
			  " SELECT f.*, t.place FROM (SELECT DISTINCT * FROM taken) t"
			  " LEFT JOIN LATERAL (SELECT" SEGMENT_FACTS
			  "  FROM reclaim.journal_segment s JOIN reclaim.object o ON o.id = s.id"
			  "  WHERE s.id = t.segment_id AND o.state = 'live' OFFSET 0) f ON true"
			  " ORDER BY t.place",
			  q_int(judge->journal->id), q_bigint(from), q_int(JUDGE_BATCH));
	int64 *condemned = palloc(sizeof(int64) * batch->nrows);
	int count = 0;
	int64 next = PG_INT64_MAX;

	judge->first_id = PG_INT64_MAX;
	foreach_row(segment, batch)
		if (!row_is_null(segment, ID))
			judge->first_id = Min(judge->first_id, row_bigint(segment, ID));

	judge->notes = spill_create(sizeof(Note));
	foreach_row(segment, batch)
	{
		next = row_bigint(segment, ALL_TARGETS + 1);
		if (row_is_null(segment, ID))
			continue;
		deliver_if_garbage(judge, segment);
		if (goes_too(row_bigint(segment, ID), judge))
			condemned[count++] = row_bigint(segment, ID);
	}
	spill_destroy(judge->notes);
	if (count == 0)
		return next;

	judgement_flush(judge->judgement);
	from = queue_followers(judge->journal, condemned, count);
	return Min(next, from);
}

static void
condemn_spent(Judge *judge)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "pg_reclaim segments",
												 ALLOCSET_DEFAULT_SIZES);
	int64 from = 0;

	MemoryContextSwitchTo(memory);
	do
	{
		MemoryContextReset(memory);
		from = condemn_batch(judge, from);
	} while (from != PG_INT64_MAX &&
			 !judgement_is_out_of_time(judge->judgement));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

static void
visit_rows(Judge *judge, QueryScan *scan, Visit visit)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "pg_reclaim segment",
												 ALLOCSET_DEFAULT_SIZES);
	const Row *row;

	while ((row = query_scan_next(scan)) != NULL)
	{
		MemoryContextSwitchTo(memory);
		visit(judge, row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	query_scan_close(scan);
	MemoryContextDelete(memory);
}

/* Every live segment, oldest first */
static void
sweep(Judge *judge, Visit visit)
{
	visit_rows(judge,
			   query_scan_open(&judge->mode,
							   "SELECT" SEGMENT_FACTS
							   ", p.count, p.bytes, p.segment_id"
							   " FROM reclaim.journal_segment s"
							   " JOIN LATERAL (SELECT * FROM reclaim.object"
							   "  WHERE id = s.id OFFSET 0) o ON o.state = 'live'"
							   " LEFT JOIN LATERAL (SELECT * FROM reclaim.journal_negative"
							   "  WHERE target_id = s.id AND segment_id = (SELECT open_segment"
							   "   FROM reclaim.journal WHERE id = $1) OFFSET 0) p ON true"
							   " WHERE s.journal_id = $1 ORDER BY s.place",
							   QUERY_ARGS(q_int(judge->journal->id))),
			   visit);
}

/* From a row of (first_id, shares) */
static void
note_live_records(Judge *judge, const Row *bucket)
{
	BucketReader reader;
	const Share *share;

	bucket_read_begin(&reader, DatumGetByteaPP(bucket->values[1]));
	while ((share = bucket_read(&reader)) != NULL)
	{
		Note *note = note_on(judge, Max(share->segment, judge->first_id));

		if (!note->has_record)
			note->record = row_bigint(bucket, 0) + share->slot;
		note->has_record = true;
	}
}

/* Charge a segment that only its deletes keep to the one that is to blame. */
static void
note_blame(Judge *judge, const Row *segment)
{
	SegmentFacts facts = facts_of(segment);
	int64 id = row_bigint(segment, ID);
	int64 root = id;

	if (decide(judge, segment) == FATE_OLDER_SEGMENT)
	{
		Note *blamed;

		root =
			note_on(judge, oldest_kept_target(&facts, goes_too, judge))->root;
		blamed = note_on(judge, Max(root, judge->first_id));
		blamed->pinned_segments++;
		blamed->pinned_bytes =
			add_bytes(blamed->pinned_bytes, row_bigint(segment, BYTES));
	}
	note_on(judge, id)->root = root;
}

static List *
live_records_hold(const Judge *judge, const Row *segment)
{
	Note note = *note_on(judge, row_bigint(segment, ID));
	int64 positives = row_bigint(segment, POSITIVES);
	int64 live = positives - row_bigint(segment, CANCELLED) -
				 row_bigint(segment, PENDING_COUNT);
	const char *pins = note.pinned_segments == 0 ?
						   "" :
						   psprintf("; pins " INT64_FORMAT " segment%s (%s)",
									note.pinned_segments,
									note.pinned_segments == 1 ? "" : "s",
									pretty_bytes(note.pinned_bytes));

	if (live == 0)
		return add_hold(NIL, .kind = "live_records",
						.holder =
							object_key(row_bigint(segment, OPEN_SEGMENT)),
						.since = row_time(segment, CREATED_AT),
						.detail =
							psprintf("its last records are deleted in that open segment%s",
									 pins),
						.hint =
							"Start a new segment, or call journal_seal().");
	return add_hold(NIL, .kind = "live_records",
					.holder =
						note.has_record ?
							psprintf("record " INT64_FORMAT, note.record) :
							judge->journal->name,
					.since = row_time(segment, CREATED_AT),
					.detail = psprintf(INT64_FORMAT " of " INT64_FORMAT
													" records live%s",
									   live, positives, pins),
					.hint = "Delete the record, or compact.");
}

static List *
older_segment_hold(Judge *judge, const Row *segment)
{
	SegmentFacts facts = facts_of(segment);
	int64 target = oldest_kept_target(&facts, goes_too, judge);
	int64 root = note_on(judge, target)->root;
	const char *key = object_key(target);
	const char *root_key = root == target ? key : object_key(root);
	const Row *negatives = result_first(
		query_run(&judge->mode,
				  "SELECT count FROM reclaim.journal_negative WHERE segment_id = $1 AND target_id = $2",
				  QUERY_ARGS(q_bigint(row_bigint(segment, ID)),
							 q_bigint(target))));
	int64 count = row_bigint(negatives, 0);

	return add_hold(NIL, .kind = "older_segment", .holder = key,
					.since = row_time(segment, CREATED_AT),
					.detail = psprintf("deletes " INT64_FORMAT
									   " record%s that %s adds",
									   count, count == 1 ? "" : "s",
									   key ? key : "it"),
					.hint = root_key ?
								psprintf("See what holds \"%s\".", root_key) :
								NULL);
}

static void
explain_segment(Judge *judge, const Row *segment)
{
	const char *wanted = judge->judgement->key;
	List *holds = NIL;

	if (wanted && strcmp(wanted, row_text(segment, KEY)) != 0)
		return;
	switch (decide(judge, segment))
	{
		case FATE_GARBAGE:
			break;
		case FATE_OPEN:
			holds =
				add_hold(NIL, .kind = "open", .holder = judge->journal->name,
						 .since = row_time(segment, CREATED_AT),
						 .detail = "the journal is still appending to it",
						 .hint =
							 "Start a new segment, or call journal_seal().");
			break;
		case FATE_LIVE_RECORDS:
			holds = live_records_hold(judge, segment);
			break;
		case FATE_OLDER_SEGMENT:
			holds = older_segment_hold(judge, segment);
			break;
	}
	deliver(judge, segment,
			row_bigint(segment, LIVE_BYTES) -
				row_bigint(segment, PENDING_BYTES),
			holds);
}

/* Dry runs and explanations look at every segment, in one snapshot. */
static void
judge_all(Judge *judge)
{
	QueryArg journal = q_int(judge->journal->id);

	judge->mode =
		(QueryMode){.snapshot = RegisterSnapshot(GetLatestSnapshot()),
					.keep_plan = true};
	judge->first_id =
		row_bigint(result_first(
					   query_run(&judge->mode,
								 "SELECT min(id) FROM reclaim.object WHERE dataset_id = $1",
								 QUERY_ARGS(journal))),
				   0);
	judge->notes = spill_create(sizeof(Note));

	if (judge->judgement->purpose == JUDGE_DRY_RUN)
		sweep(judge, deliver_if_garbage);
	else
	{
		visit_rows(judge,
				   query_scan_open(&judge->mode,
								   "SELECT first_id, shares FROM reclaim.journal_bucket"
								   " WHERE journal_id = $1 ORDER BY first_id",
								   QUERY_ARGS(journal)),
				   note_live_records);
		sweep(judge, note_blame);
		sweep(judge, explain_segment);
	}
	spill_destroy(judge->notes);
	UnregisterSnapshot(judge->mode.snapshot);
}

void
journal_judge(const Dataset *journal, Judgement *judgement)
{
	Judge judge = {journal, judgement};

	if (judgement->purpose == JUDGE_TO_CONDEMN)
		condemn_spent(&judge);
	else
		judge_all(&judge);
}
