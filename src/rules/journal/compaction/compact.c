/*
 * compact.c
 *		Putting a compaction's output in the place of its inputs.
 *
 * The output holds what was live in the inputs when the plan was made.  It
 * takes over all that is still live, and the negatives that have come since:
 * their segments must outlive it.  So must a segment that ends a transaction
 * whose records were copied.  Older negatives hide nothing in the output.
 *
 * That leaves the inputs spent, and the rule condemns them like any others.
 * If it does not, their deletes are still needed, and the swap is refused.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "model/kind.h"
#include "model/object.h"
#include "model/object_state.h"
#include "model/store.h"
#include "purge/condemn.h"
#include "rules/journal/compaction/compact.h"
#include "rules/journal/journal.h"
#include "rules/journal/records.h"
#include "rules/journal/scan.h"
#include "runtime/wake.h"

#define PLAN_AGAIN \
	"Remove the output, and ask journal_compaction_plan() again."

typedef struct CompactionSwap
{
	const Dataset *journal;
	int64 *inputs; /* ascending */
	QueryArg ids;  /* the same */
	int64 first_place;
	int64 last_place;
	QueryArg open_segment;
	int64 output;
} CompactionSwap;

/*
 * The output must be in the store, or the records that it takes over are lost.
 */
static void
check_output_exists(const Compaction *compaction)
{
	const Store *store = compaction->journal->store;

	store_check_key(store, compaction->output);
	if (store->kind->look &&
		store_look(store, compaction->output).presence != PRESENCE_OBJECT)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE),
				errmsg("output \"%s\" is not in store \"%s\"",
					   compaction->output, store->name),
				errhint("Write and sync the output before you report it."));
}

static void
refuse(const Dataset *journal, const char *key, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot compact segment \"%s\" of journal \"%s\": %s", key,
				   journal->name, reason),
			errhint(PLAN_AGAIN));
}

/*
 * Look up the inputs, and refuse any that is not live and sealed.  One that
 * went after the plan may have held the deletes of records that were copied.
 */
static void
find_inputs(CompactionSwap *swap, const Compaction *compaction)
{
	const Dataset *journal = swap->journal;
	int count = 0;

	foreach_row(row,
				query("SELECT i.key, s.id, s.place, s.sealed FROM unnest($3) i (key)"
					  " LEFT JOIN LATERAL (SELECT s.* FROM reclaim.object o"
					  "  JOIN reclaim.journal_segment s ON s.id = o.id"
					  "  WHERE o.store_id = $1 AND o.key = i.key COLLATE \"C\" AND s.journal_id = $2"
					  "   AND o.state =" SQL_LIVE
					  "OFFSET 0) s ON true ORDER BY s.id",
					  q_int(journal->store->id), q_int(journal->id),
					  q_texts(compaction->inputs, compaction->ninputs)))
	{
		if (row_is_null(row, 1))
			refuse(journal, row_text(row, 0),
				   "it is unknown, or was reclaimed or compacted since the plan");
		if (!row_bool(row, 3))
			refuse(journal, row_text(row, 0), "it is still open");
		if (count > 0 && swap->inputs[count - 1] == row_bigint(row, 1))
			refuse(journal, row_text(row, 0), "it is named twice");
		swap->inputs[count++] = row_bigint(row, 1);
		swap->first_place = Min(swap->first_place, row_bigint(row, 2));
		swap->last_place = Max(swap->last_place, row_bigint(row, 2));
	}
	swap->ids = q_bigints(swap->inputs, count);
}

/* Refuse a plan that saw deletes which were since rolled back or lost. */
static void
check_as_of(const CompactionSwap *swap, int64 as_of)
{
	if (as_of > 0 &&
		!query_row("SELECT FROM reclaim.journal_negative"
				   " WHERE target_id = ANY ($1) AND changed >= $2 LIMIT 1",
				   swap->ids, q_bigint(as_of)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("as_of %lld is not that of a plan for these segments of journal \"%s\"",
					   (long long) as_of, swap->journal->name),
				errdetail("It is later than any change to them."),
				errhint(PLAN_AGAIN));
}

/*
 * Point at the output the negatives that came after the plan, and the ends of
 * transactions whose records were copied.
 */
static void
inherit_negatives(const CompactionSwap *swap, int64 as_of)
{
	query("INSERT INTO reclaim.journal_negative"
		  " SELECT n.segment_id, $2, coalesce(sum(n.count) FILTER (WHERE n.changed > $3), 0),"
		  "  coalesce(sum(n.bytes) FILTER (WHERE n.changed > $3), 0), max(n.changed), bool_or(n.ends_tx)"
		  " FROM reclaim.journal_segment s,"
		  " LATERAL (SELECT s.positives > s.cancelled OR max(changed) > $3 AS was_copied"
		  "  FROM reclaim.journal_negative WHERE target_id = s.id) c,"
		  " LATERAL (SELECT * FROM reclaim.journal_negative WHERE target_id = s.id OFFSET 0) n"
		  " WHERE s.id = ANY ($1) AND (n.changed > $3 OR n.ends_tx AND c.was_copied)"
		  "  AND (SELECT place NOT BETWEEN $4 AND $5 FROM reclaim.journal_segment WHERE id = n.segment_id)"
		  " GROUP BY n.segment_id",
		  swap->ids, q_bigint(swap->output), q_bigint(as_of),
		  q_bigint(swap->first_place), q_bigint(swap->last_place));
}

/* Returns the size of the records that it holds, as they were reported. */
static int64
insert_output(const CompactionSwap *swap)
{
	const Row *row =
		query_row("SELECT (live.count - noted.count + later.count)::bigint, later.sealed_count::bigint,"
				  "  (live.bytes - noted.bytes + later.bytes - later.sealed_bytes)::bigint,"
				  "  (later.sealed_bytes + pending.bytes)::bigint, (pending.records - pending.pins)::bigint FROM"
				  " (SELECT sum(positives - cancelled) AS count, sum(live_bytes) AS bytes"
				  "  FROM reclaim.journal_segment WHERE id = ANY ($1)) live,"
				  " (SELECT coalesce(sum(count), 0) AS count, coalesce(sum(bytes), 0) AS bytes"
				  "  FROM reclaim.journal_negative WHERE segment_id = $3 AND target_id = ANY ($1)) noted,"
				  " (SELECT coalesce(sum(count), 0) AS count, coalesce(sum(bytes), 0) AS bytes,"
				  "   coalesce(sum(count) FILTER (WHERE segment_id <> $3), 0) AS sealed_count,"
				  "   coalesce(sum(bytes) FILTER (WHERE segment_id <> $3), 0) AS sealed_bytes"
				  "  FROM reclaim.journal_negative WHERE target_id = $2) later,"
				  " (SELECT coalesce(sum(bytes), 0) AS bytes, count(*) FILTER (WHERE pins) AS pins,"
				  "   coalesce(sum(cardinality(records) / 3 + prepares::int), 0) AS records"
				  "  FROM reclaim.journal_tx_part WHERE journal_id = $4 AND segment_id = $2) pending",
				  swap->ids, q_bigint(swap->output), swap->open_segment,
				  q_int(swap->journal->id));
	Segment output = {swap->output,
					  true,
					  .records = row_bigint(row, 0) + row_bigint(row, 4),
					  .positives = row_bigint(row, 0),
					  .cancelled = row_bigint(row, 1),
					  .live_bytes = row_bigint(row, 2),
					  .place = swap->last_place};

	segment_insert_sealed(swap->journal, &output);
	return output.live_bytes + row_bigint(row, 3);
}

/* Cancel what is left in the inputs, and queue them for the rule. */
static void
spend_inputs(const CompactionSwap *swap)
{
	/* Sealing must not come looking for them, for they may be gone by then. */
	query("UPDATE reclaim.journal_negative SET count = 0, bytes = 0"
		  " WHERE segment_id = $2 AND target_id = ANY ($1)",
		  swap->ids, swap->open_segment);

	/* Inputs that each must outlive the other would never go. */
	query("DELETE FROM reclaim.journal_negative n WHERE segment_id = ANY ($1)"
		  " AND (SELECT t.place > s.place AND t.place <= $2"
		  "  FROM reclaim.journal_segment s, reclaim.journal_segment t"
		  "  WHERE s.id = n.segment_id AND t.id = n.target_id)",
		  swap->ids, q_bigint(swap->last_place));

	/* A record's delete outlives the output, and so the add in the input too. */
	query("INSERT INTO reclaim.journal_negative SELECT $2, unnest($1), 0, 0, 0, false",
		  swap->ids, q_bigint(swap->output));

	query("WITH spent AS (UPDATE reclaim.journal_segment SET cancelled = positives, live_bytes = 0"
		  "  WHERE id = ANY ($1) RETURNING id, place, journal_id)"
		  " INSERT INTO reclaim.journal_spent SELECT * FROM spent",
		  swap->ids);
}

static void
condemn_garbage(const Dataset *journal)
{
	Condemnation *condemnation = condemnation_begin(journal, NULL, false);

	segments_judge(journal, &condemnation->judgement);
	judgement_flush(&condemnation->judgement);
}

/* Refuse if a segment between the inputs is needed.  Garbage there is fine. */
static void
check_neighbours(const CompactionSwap *swap)
{
	const Rows *between =
		query("SELECT s.id, o.key FROM reclaim.journal_segment s,"
			  " LATERAL (SELECT * FROM reclaim.object WHERE id = s.id OFFSET 0) o"
			  " WHERE s.journal_id = $1 AND s.place BETWEEN $2 AND $3"
			  "  AND o.state =" SQL_LIVE
			  "AND s.id NOT IN (SELECT unnest($4)) ORDER BY s.place",
			  q_int(swap->journal->id), q_bigint(swap->first_place),
			  q_bigint(swap->last_place), swap->ids);
	SegmentScan scan;

	if (between->nrows == 0)
		return;
	segment_scan_begin(&scan, swap->journal, NULL);
	scan_decide_all(&scan);
	foreach_row(row, between)
		if (!scan_note(&scan, row_bigint(row, 0)).is_garbage)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot compact around segment \"%s\" of journal \"%s\"",
						   row_text(row, 1), swap->journal->name),
					errdetail(
						"It lies between the inputs, and is not one of them."),
					errhint(PLAN_AGAIN));
	segment_scan_end(&scan);
}

/* Refuse if the rule kept an input: its deletes are still needed. */
static void
check_inputs_went(const CompactionSwap *swap)
{
	const Row *kept =
		query_row("SELECT o.key FROM reclaim.object o"
				  " JOIN reclaim.journal_segment s ON s.id = o.id"
				  " WHERE o.id = ANY ($1) AND o.state =" SQL_LIVE
				  "ORDER BY s.place LIMIT 1",
				  swap->ids);

	if (kept)
		refuse(swap->journal, row_text(kept, 0),
			   "it deletes or commits records of a segment that is not an input");
}

void
compaction_swap(const Compaction *compaction)
{
	const Dataset *journal = compaction->journal;
	CompactionSwap swap = {journal,
						   palloc(sizeof(int64) * compaction->ninputs),
						   .first_place = PG_INT64_MAX,
						   .last_place = PG_INT64_MIN};
	int64 bytes;

	PreventCommandIfReadOnly("journal_compacted()");
	check_output_exists(compaction);

	/* In this order, no writer waits behind us while we wait for a reclaimer. */
	lock_take(LOCK_JUDGE, journal->id, ExclusiveLock);
	journal_lock(journal);
	swap.open_segment = q_bigint(
		row_bigint(query_row("SELECT max(open_segment) FROM reclaim.journal WHERE id = $1",
							 q_int(journal->id)),
				   0));
	find_inputs(&swap, compaction);
	check_neighbours(&swap);
	check_as_of(&swap, compaction->as_of);
	swap.output = object_create(journal, compaction->output, 0);

	records_move(journal, swap.inputs, compaction->ninputs, swap.output);
	query("UPDATE reclaim.journal_tx_part SET segment_id = $3"
		  " WHERE journal_id = $1 AND segment_id IN (SELECT unnest($2)) IS TRUE",
		  q_int(journal->id), swap.ids, q_bigint(swap.output));
	inherit_negatives(&swap, compaction->as_of);
	bytes = insert_output(&swap);
	object_set_bytes(journal, compaction->output,
					 compaction->bytes == UNKNOWN_NUMBER ? bytes :
														   compaction->bytes);
	spend_inputs(&swap);

	condemn_garbage(journal);
	check_inputs_went(&swap);
	purge_at_commit();
}
