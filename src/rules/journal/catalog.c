/*
 * catalog.c
 *		A journal's segments, and the negatives between them.
 *
 * The open segment's negatives are only noted.  Sealing it applies them to
 * their targets, and queues every segment that is spent by then for the judge.
 * A commit may also give negatives to a sealed segment; those apply at once.
 */
#include "postgres.h"

#include "base/metatable/metatable.h"
#include "model/object.h"
#include "model/object_state.h"
#include "model/removal.h"
#include "rules/journal/catalog.h"
#include "rules/journal/decide.h"
#include "runtime/lock.h"
#include "runtime/wake.h"

static const char *const style_names[] = {
	[STYLE_RECORDS] = "records",
	[STYLE_COUNTS] = "counts",
};

void
journal_register(const Dataset *journal)
{
	query("INSERT INTO reclaim.journal (id) VALUES ($1)", q_int(journal->id));
}

void
segments_forget(const Dataset *journal)
{
	QueryArg id = q_int(journal->id);

	query("DELETE FROM reclaim.journal_negative n USING reclaim.journal_segment s"
		  " WHERE s.journal_id = $1 AND n.segment_id = s.id",
		  id);
	query("DELETE FROM reclaim.journal_segment WHERE journal_id = $1", id);
	query("DELETE FROM reclaim.journal_spent WHERE journal_id = $1", id);
}

void
journal_forget(const Dataset *journal)
{
	QueryArg id = q_int(journal->id);

	segments_forget(journal);
	query("DELETE FROM reclaim.journal_bucket WHERE journal_id = $1", id);
	query("DELETE FROM reclaim.journal_single WHERE journal_id = $1", id);
	query("DELETE FROM reclaim.journal_tx_part WHERE journal_id = $1", id);
	query("DELETE FROM reclaim.journal_review WHERE id = $1", id);
	query("DELETE FROM reclaim.journal WHERE id = $1", id);
}

void
journal_lock(const Dataset *journal)
{
	lock_take(LOCK_JOURNAL, journal->id, ExclusiveLock);
}

int64
journal_next_change(void)
{
	return metatable_next_id("journal_change_seq");
}

static Row *
must_find(Metatable *table, Datum id)
{
	Row *row = metatable_find(table, METATABLE_KEY(id));

	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a row of the journal's metadata is missing"),
				errhint(
					"If a restore is running, wait for it. Otherwise see reclaim_verify()."));
	return row;
}

bool
segment_find(const Dataset *journal, const char *key, Segment *segment)
{
	int64 id = object_find(journal, key);
	Metatable *segments;
	const Row *row;

	if (id == 0)
		return false;
	segments =
		metatable_begin("journal_segment", "journal_segment_pkey", false);
	row = metatable_find(segments, METATABLE_KEY(Int64GetDatum(id)));
	if (row)
		*segment = (Segment){id,
							 row_bool(row, JOURNAL_SEGMENT_SEALED),
							 row_bigint(row, JOURNAL_SEGMENT_RECORDS),
							 row_bigint(row, JOURNAL_SEGMENT_POSITIVES),
							 row_bigint(row, JOURNAL_SEGMENT_CANCELLED),
							 row_bigint(row, JOURNAL_SEGMENT_LIVE_BYTES),
							 row_bigint(row, JOURNAL_SEGMENT_PLACE)};
	metatable_finish(segments);
	return row != NULL;
}

void
segment_check_open(const Dataset *journal, const char *key,
				   const Segment *segment)
{
	const Row *open;

	if (!segment->sealed)
		return;
	open =
		query_row("SELECT o.key FROM reclaim.journal j"
				  " JOIN reclaim.object o ON o.id = j.open_segment WHERE j.id = $1",
				  q_int(journal->id));
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot append to segment \"%s\" of journal \"%s\"", key,
				   journal->name),
			errdetail("The segment is sealed."),
			open ? errhint("Append to \"%s\", or name a new segment.",
						   row_text(open, 0)) :
				   errhint("Name a new segment."));
}

/*
 * Write a segment's row back, and queue it if all its positives are cancelled.
 */
static void
save_and_queue_if_spent(Metatable *segments, const Row *segment,
						Metatable *queue)
{
	SegmentFacts facts = {row_bool(segment, JOURNAL_SEGMENT_SEALED),
						  row_bigint(segment, JOURNAL_SEGMENT_POSITIVES),
						  row_bigint(segment, JOURNAL_SEGMENT_CANCELLED)};

	if (segment_is_spent(&facts))
	{
		Row *row = metatable_blank(queue);

		row_set(row, JOURNAL_SPENT_SEGMENT_ID,
				segment->values[JOURNAL_SEGMENT_ID]);
		row_set(row, JOURNAL_SPENT_PLACE,
				segment->values[JOURNAL_SEGMENT_PLACE]);
		row_set(row, JOURNAL_SPENT_JOURNAL_ID,
				segment->values[JOURNAL_SEGMENT_JOURNAL_ID]);
		metatable_add(queue);
		wake_at_commit();
	}
	metatable_save(segments);
}

static void
cancel(Row *segment, const Negatives *negatives)
{
	row_add(segment, JOURNAL_SEGMENT_CANCELLED, negatives->count);
	row_add(segment, JOURNAL_SEGMENT_LIVE_BYTES, -negatives->bytes);
}

/* Seal the open segment of this row of reclaim.journal, and note that in it. */
static void
seal(Row *head)
{
	int64 id = row_bigint(head, JOURNAL_OPEN_SEGMENT);
	Metatable *segments =
		metatable_begin("journal_segment", "journal_segment_pkey", true);
	Metatable *noted =
		metatable_begin("journal_negative", "journal_negative_pkey", false);
	Metatable *queue = metatable_begin("journal_spent", NULL, true);
	Negatives own = {id, id};
	Row *row;

	Assert(id != 0);
	metatable_seek(noted, METATABLE_KEY(Int64GetDatum(id)));
	while ((row = metatable_next(noted)) != NULL)
	{
		Negatives negatives = {id, row_bigint(row, JOURNAL_NEGATIVE_TARGET_ID),
							   row_bigint(row, JOURNAL_NEGATIVE_COUNT),
							   row_bigint(row, JOURNAL_NEGATIVE_BYTES)};

		if (negatives.target == id)
			own = negatives;
		if (negatives.target == id || negatives.count == 0)
			continue;
		row = must_find(segments, Int64GetDatum(negatives.target));
		cancel(row, &negatives);
		save_and_queue_if_spent(segments, row, queue);
	}

	row = must_find(segments, Int64GetDatum(id));
	cancel(row, &own);
	row_set(row, JOURNAL_SEGMENT_SEALED, BoolGetDatum(true));
	save_and_queue_if_spent(segments, row, queue);

	metatable_finish(queue);
	metatable_finish(noted);
	metatable_finish(segments);
	head->nulls[JOURNAL_OPEN_SEGMENT] = true;
	row_add(head, JOURNAL_SEALS, 1);
	wake_at_commit();
}

void
journal_seal_open(const Dataset *journal)
{
	Metatable *journals = metatable_begin("journal", "journal_pkey", true);
	Row *head = must_find(journals, Int32GetDatum(journal->id));

	if (!row_is_null(head, JOURNAL_OPEN_SEGMENT))
	{
		seal(head);
		metatable_save(journals);
	}
	metatable_finish(journals);
}

Style
journal_style(const Dataset *journal)
{
	Metatable *journals = metatable_begin("journal", "journal_pkey", false);
	const char *used =
		row_text(must_find(journals, Int32GetDatum(journal->id)),
				 JOURNAL_STYLE);

	metatable_finish(journals);
	return used && strcmp(used, style_names[STYLE_COUNTS]) == 0 ?
			   STYLE_COUNTS :
			   STYLE_RECORDS;
}

static void
check_style(const Dataset *journal, const Row *head, Style style)
{
	const char *used = row_text(head, JOURNAL_STYLE);

	if (used && strcmp(used, style_names[style]) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("journal \"%s\" takes %s, not %s", journal->name, used,
					   style_names[style]),
				errdetail(
					"A journal's writer reports either its records or its counts, never both."));
}

/* Segments are created in turn, so their objects' ids give their order. */
static void
insert_segment(const Dataset *journal, int64 id)
{
	Metatable *segments = metatable_begin("journal_segment", NULL, true);
	Row *row = metatable_blank(segments);

	row_set(row, JOURNAL_SEGMENT_ID, Int64GetDatum(id));
	row_set(row, JOURNAL_SEGMENT_PLACE, Int64GetDatum(id));
	for (int column = JOURNAL_SEGMENT_RECORDS;
		 column <= JOURNAL_SEGMENT_LIVE_BYTES; column++)
		row_set(row, column, Int64GetDatum(0));
	row_set(row, JOURNAL_SEGMENT_JOURNAL_ID, Int32GetDatum(journal->id));
	row_set(row, JOURNAL_SEGMENT_SEALED, BoolGetDatum(false));
	metatable_add(segments);
	metatable_finish(segments);
}

Segment
segment_start(const Dataset *journal, const char *key, Style style)
{
	Metatable *journals = metatable_begin("journal", "journal_pkey", true);
	Row *head = must_find(journals, Int32GetDatum(journal->id));
	int64 id;

	check_style(journal, head, style);
	id = object_create(journal, key, 0);

	/* A late retry must not bring a reclaimed segment's records back. */
	if (object_was_deleted(journal->store, key))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot append to segment \"%s\" of journal \"%s\"",
					   key, journal->name),
				errdetail("The segment was sealed, and has been deleted."),
				errhint(
					"Name a new segment. To use this name again, write its file first."));

	if (!row_is_null(head, JOURNAL_OPEN_SEGMENT))
		seal(head);
	insert_segment(journal, id);
	row_set(head, JOURNAL_STYLE, CStringGetTextDatum(style_names[style]));
	row_set(head, JOURNAL_OPEN_SEGMENT, Int64GetDatum(id));
	metatable_save(journals);
	metatable_finish(journals);
	return (Segment){id};
}

/* Record negatives, without changing the counts of their targets. */
static void
note_negatives(const Negatives *negatives, int count)
{
	Metatable *noted =
		metatable_begin("journal_negative", "journal_negative_pkey", true);
	int64 change = journal_next_change();

	for (const Negatives *each = negatives; each < negatives + count; each++)
	{
		Row *row =
			metatable_find(noted, METATABLE_KEY(Int64GetDatum(each->segment),
												Int64GetDatum(each->target)));
		bool is_new = row == NULL;

		if (is_new)
		{
			row = metatable_blank(noted);
			row_set(row, JOURNAL_NEGATIVE_SEGMENT_ID,
					Int64GetDatum(each->segment));
			row_set(row, JOURNAL_NEGATIVE_TARGET_ID,
					Int64GetDatum(each->target));
		}
		row_add(row, JOURNAL_NEGATIVE_COUNT, each->count);
		row_add(row, JOURNAL_NEGATIVE_BYTES, each->bytes);
		row_set(row, JOURNAL_NEGATIVE_CHANGED, Int64GetDatum(change));
		row_set(row, JOURNAL_NEGATIVE_ENDS_TX,
				BoolGetDatum(each->ends_tx ||
							 row_bool(row, JOURNAL_NEGATIVE_ENDS_TX)));
		if (is_new)
			metatable_add(noted);
		else
			metatable_save(noted);
	}
	metatable_finish(noted);
}

static void
add_positives(int64 records, const Positives *positives)
{
	Metatable *segments =
		metatable_begin("journal_segment", "journal_segment_pkey", true);
	Row *row = must_find(segments, Int64GetDatum(positives->segment));

	row_add(row, JOURNAL_SEGMENT_RECORDS, records);
	row_add(row, JOURNAL_SEGMENT_POSITIVES, positives->count);
	row_add(row, JOURNAL_SEGMENT_LIVE_BYTES, positives->bytes);
	metatable_save(segments);
	metatable_finish(segments);
}

/*
 * Apply the negatives of a sealed segment to their target.  The target may be
 * the later one: a delete takes effect at its commit, so it can hide what was
 * written in between.
 */
static void
cancel_at_once(const Dataset *journal, const Negatives *negatives)
{
	Metatable *segments =
		metatable_begin("journal_segment", "journal_segment_pkey", true);
	Metatable *queue = metatable_begin("journal_spent", NULL, true);
	int64 place =
		row_bigint(must_find(segments, Int64GetDatum(negatives->segment)),
				   JOURNAL_SEGMENT_PLACE);
	Row *target = must_find(segments, Int64GetDatum(negatives->target));
	bool looks_ahead = row_bigint(target, JOURNAL_SEGMENT_PLACE) > place;

	cancel(target, negatives);
	save_and_queue_if_spent(segments, target, queue);
	metatable_finish(queue);
	metatable_finish(segments);
	if (looks_ahead)
		query("UPDATE reclaim.journal SET looks_ahead = true WHERE id = $1 AND NOT looks_ahead",
			  q_int(journal->id));
}

void
segment_grow(const Dataset *journal, const char *key, int64 segment,
			 const Growth *growth)
{
	/* This comes first because it refuses a size that could overflow. */
	object_add_bytes(journal, key, growth->bytes);
	add_positives(growth->records, &(Positives){segment, growth->positives,
												growth->live_bytes});
	for (int i = 0; i < growth->ncommitted; i++)
		add_positives(0, &growth->committed[i]);

	if (growth->nnegatives > 0)
		note_negatives(growth->negatives, growth->nnegatives);
	for (int i = 0; i < growth->nnegatives; i++)
		if (growth->negatives[i].segment != segment)
			cancel_at_once(journal, &growth->negatives[i]);
}

void
segment_insert_sealed(const Dataset *journal, const Segment *segment)
{
	query("INSERT INTO reclaim.journal_segment VALUES ($1, $2, $3, $4, $5, $6, $7, true)",
		  q_bigint(segment->id), q_bigint(segment->place),
		  q_bigint(segment->records), q_bigint(segment->positives),
		  q_bigint(segment->cancelled), q_bigint(segment->live_bytes),
		  q_int(journal->id));
	if (segment->cancelled == segment->positives)
		query("INSERT INTO reclaim.journal_spent VALUES ($1, $2, $3)",
			  q_bigint(segment->id), q_bigint(segment->place),
			  q_int(journal->id));
}

void
segments_cancel(const Dataset *journal, const Negatives *negatives, int count)
{
	note_negatives(negatives, count);
	for (int i = 0; i < count; i++)
		cancel_at_once(journal, &negatives[i]);
}

Negatives
negatives_pro_rata(int64 segment, const Segment *target, int64 count)
{
	int64 left = target->positives - target->cancelled;
	double share = (double) count / (double) left;

	return (Negatives){segment, target->id, count,
					   count >= left ?
						   target->live_bytes :
						   Min((int64) (share * (double) target->live_bytes),
							   target->live_bytes)};
}

int64
segments_queue_followers(const Dataset *journal, const int64 *segments,
						 int count)
{
	const Row *first =
		query_row("WITH queued AS (INSERT INTO reclaim.journal_spent"
				  "  SELECT DISTINCT s.id, s.place, $1 FROM reclaim.journal_negative n,"
				  "  LATERAL (SELECT * FROM reclaim.journal_segment"
				  "   WHERE id = n.segment_id OFFSET 0) s"
				  "  WHERE n.target_id = ANY ($2) AND s.sealed AND s.cancelled = s.positives"
				  "   AND (SELECT state FROM reclaim.object WHERE id = s.id) =" SQL_LIVE
				  "  RETURNING place)"
				  " SELECT min(place) FROM queued",
				  q_int(journal->id), q_bigints(segments, count));

	return row_is_null(first, 0) ? PG_INT64_MAX : row_bigint(first, 0);
}

/* Negatives against a removed segment stay until their own segment goes. */
void
segments_removed(List *removals)
{
	const int64 *ids = removal_ids(removals);

	metatable_delete_ids("journal_negative", "journal_negative_pkey", ids,
						 list_length(removals));
	metatable_delete_ids("journal_segment", "journal_segment_pkey", ids,
						 list_length(removals));
}
