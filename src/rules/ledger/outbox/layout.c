/*
 * layout.c
 *		A topic's partitions as spans.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "base/schema.h"
#include "compat/foreach.h"
#include "compat/sequence.h"
#include "partition/catalog.h"
#include "rules/ledger/outbox/id_horizon.h"
#include "rules/ledger/outbox/layout.h"
#include "rules/ledger/topic.h"

enum
{
	NOTE_FIRST_ID,
	NOTE_LAST_ID,
	NOTE_CLOSED_AT,
	NOTE_IS_FINAL,
	NOTE_HAS_IDS,
	NOTE_LAST_LSN,
};

#define NOTES_IN_ORDER \
	" FROM unnest($1) WITH ORDINALITY o (id, n)" \
	" LEFT JOIN reclaim.outbox_partition p ON p.id = o.id ORDER BY o.n"

static void
set_ids(TopicPartition *part, int64 first_id, int64 last_id)
{
	bool is_empty = first_id > last_id;

	part->first_id = first_id;
	part->span.end.entry = is_empty ? PG_INT64_MIN : last_id;
	part->span.entries = is_empty ?
							 0 :
							 (int64) Min((uint64) last_id - (uint64) first_id,
										 PG_INT64_MAX - 1) +
								 1;
}

/* From a row that starts with the lowest and the highest id */
static void
take_ids(TopicPartition *part, const Row *row)
{
	if (row_is_null(row, 0))
		set_ids(part, PG_INT64_MAX, PG_INT64_MIN);
	else
		set_ids(part, row_bigint(row, 0), row_bigint(row, 1));
}

static void
read_ids(const Layout *layout, TopicPartition *part)
{
	const Partition *partition = part->partition;
	const char *column = outbox_id_column(layout->outbox);
	const Row *row = result_first(
		query_as(layout->topic->owner,
				 psprintf("SELECT min(%s)::bigint, max(%s)::bigint, %s::regclass::oid FROM %s",
						  column, column, quote_literal_cstr(partition->name),
						  partition->name)));

	/* The name may have gone to another table since the listing. */
	if (row_oid(row, 2) != partition->relation)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("partition %s was renamed meanwhile", partition->name));
	take_ids(part, row);
}

static XLogRecPtr
end_of_wal(void)
{
	return RecoveryInProgress() ? PG_UINT64_MAX : GetXLogInsertRecPtr();
}

static TopicPartition *
make_part(const Layout *layout, Partition *partition, const Row *note)
{
	TopicPartition *part = palloc0(sizeof(TopicPartition));
	bool has_note =
		partition->is_finished && !row_is_null(note, NOTE_CLOSED_AT);

	part->partition = partition;
	part->span.bytes = partition->bytes;
	part->span.is_closed = partition->is_finished;
	if (layout->table->is_by_time)
		part->span.closed_at = partition->upper;
	else
		part->span.closed_at =
			has_note ? row_time(note, NOTE_CLOSED_AT) : GetCurrentTimestamp();
	part->is_noted =
		has_note && (row_bool(note, NOTE_HAS_IDS) || !layout->outbox->has_ids);
	if (part->is_noted)
	{
		take_ids(part, note);
		part->span.end_lsn = (XLogRecPtr) row_bigint(note, NOTE_LAST_LSN);
		part->is_final =
			row_bool(note, NOTE_IS_FINAL) && partition->seal != SEAL_NONE;
	}
	return part;
}

Layout *
layout_make(const Dataset *topic, PartitionedTable *table, bool with_condemned)
{
	Layout *layout = palloc(sizeof(Layout));
	int64 *objects = palloc(sizeof(int64) * list_length(table->partitions));
	int count = 0;
	const Rows *notes;

	*layout = (Layout){topic, outbox_open(topic), table, PG_INT64_MIN};
	if (layout->outbox->has_ids && OidIsValid(layout->outbox->sequence))
		layout->last_id = sequence_last_drawn(layout->outbox->sequence);
	foreach_ptr(Partition, partition, table->partitions)
		objects[count++] = partition->object;
	notes =
		schema_is_current() ?
			query("SELECT p.first_id, p.last_id, p.closed_at, p.is_final, p.has_ids, p.last_lsn" NOTES_IN_ORDER,
				  q_bigints(objects, count)) :
			query("SELECT p.first_id, p.last_id, p.closed_at, p.is_final, true, NULL" NOTES_IN_ORDER,
				  q_bigints(objects, count));
	for (int i = 0; i < count; i++)
	{
		Partition *partition = list_nth(table->partitions, i);

		if (partition->is_live || (with_condemned && !partition->is_deleting))
			layout->parts = lappend(layout->parts, make_part(layout, partition,
															 &notes->rows[i]));
	}
	return layout;
}

/* Under a seal every writer has ended, so its commit is before the WAL's end. */
static void
read_partition(const Layout *layout, TopicPartition *part)
{
	if (layout->outbox->has_ids)
		read_ids(layout, part);
	else
		set_ids(part, PG_INT64_MAX, PG_INT64_MIN);
	part->span.end_lsn = end_of_wal();
	part->is_noted = true;
}

void
layout_note(const Layout *layout, TopicPartition *part)
{
	read_partition(layout, part);
	part->is_final = part->partition->seal != SEAL_NONE;
	query("INSERT INTO reclaim.outbox_partition"
		  " SELECT id, CASE WHEN $2 <= $3 THEN $2 END, CASE WHEN $2 <= $3 THEN $3 END,"
		  "  $4, dataset_id, $5, $6, $7"
		  " FROM reclaim.object WHERE id = $1 ON CONFLICT (id) DO UPDATE"
		  " SET first_id = excluded.first_id, last_id = excluded.last_id,"
		  "  is_final = $5, has_ids = $6, last_lsn = $7",
		  q_bigint(part->partition->object), q_bigint(part->first_id),
		  q_bigint(part->span.end.entry), q_time(part->span.closed_at),
		  q_bool(part->is_final), q_bool(layout->outbox->has_ids),
		  q_datum(PG_LSNOID, UInt64GetDatum(part->span.end_lsn)));
}

/* A pass would go by the higher of the noted and the present ids. */
void
layout_refresh(const Layout *layout, TopicPartition *part)
{
	TopicPartition noted = *part;

	read_partition(layout, part);
	if (noted.is_noted && noted.span.end.entry > part->span.end.entry)
		set_ids(part, noted.first_id, noted.span.end.entry);
}

/* An unread partition has the ids in its bounds, or else all that are left. */
static void
guess_ids(const Layout *layout, TopicPartition *part, int64 taken_through)
{
	const Partition *partition = part->partition;
	const PartitionedTable *table = layout->table;

	if (taken_through >= layout->last_id ||
		(!partition->is_default && partition->lower > table->position))
		set_ids(part, PG_INT64_MAX, PG_INT64_MIN);
	else if (!partition->is_default &&
			 strcmp(table->key_column,
					setting_text(&layout->topic->settings, "id_column")) == 0)
		set_ids(part, Max(partition->lower, taken_through + 1),
				Min(partition->upper - 1, layout->last_id));
	else
		set_ids(part, taken_through + 1, layout->last_id);
}

/* An empty partition's size must not count towards retention_bytes. */
static bool
may_have_rows(const Layout *layout, const TopicPartition *part)
{
	const Partition *partition = part->partition;

	if (layout->outbox->is_guarded ||
		(layout->outbox->has_ids && part->is_noted))
		return part->span.entries > 0;
	return !partition->is_default && entry_of(partition)->blocks != 0;
}

/* Fill in what each span takes from the others. */
static void
link_spans(const Layout *layout)
{
	int64 taken_through = layout->outbox->start;
	int64 bytes_after = 0;
	TimestampTz previous_close = DT_NOBEGIN;

	foreach_ptr(TopicPartition, part, layout->parts)
	{
		const Partition *partition = part->partition;

		if (!part->is_noted)
			guess_ids(layout, part, taken_through);
		taken_through = Max(taken_through, part->span.end.entry);
		if (layout->table->is_by_time && !partition->is_default &&
			partition->lower != BOUND_MIN)
			part->span.opened_at = partition->lower;
		else if (partition->object == 0)
			part->span.opened_at = GetCurrentTimestamp();
		else
			part->span.opened_at = Max(partition->created_at, previous_close);
		if (part->span.is_closed)
			previous_close = part->span.closed_at;
	}
	for (int i = list_length(layout->parts) - 1; i >= 0; i--)
	{
		TopicPartition *part = list_nth(layout->parts, i);

		part->span.bytes_after = bytes_after;
		if (may_have_rows(layout, part))
			bytes_after = add_bytes(bytes_after, part->span.bytes);
	}
}

Backlog
layout_backlog(const Layout *layout, Position mark)
{
	Backlog backlog = {0};

	foreach_ptr(TopicPartition, part, layout->parts)
	{
		int64 unread = span_unread(&part->span, mark);

		if (unread > 0 && backlog.entries == 0)
			backlog = (Backlog){0, span_backlog(&part->span, mark),
								part->span.opened_at};
		backlog.entries = add_bytes(backlog.entries, unread);
	}
	return backlog;
}

Trim *
layout_begin_trim(const Layout *layout, Judgement *judgement,
				  bool ignore_pushes)
{
	Trim *trim = trim_begin(layout->topic, judgement);

	topic_require_row(trim != NULL);
	if (ignore_pushes)
		trim_ignore_pushes(trim);
	link_spans(layout);
	if (!trim_may_skip(trim) || !layout->outbox->has_ids)
		return trim;
	foreach_ptr(TopicPartition, part, layout->parts)
		if ((part->span.is_closed && !part->is_noted) ||
			!trim_skip(trim, &part->span))
			break;
	if (judgement->purpose == JUDGE_TO_CONDEMN && layout->outbox->is_guarded &&
		trim->floor.entry > id_horizon_published(layout->topic->id))
	{
		if (position_precedes(trim->facts.slowest, trim->floor))
			trim->next_due = DT_NOBEGIN;
		trim->floor.entry = id_horizon_published(layout->topic->id);
	}
	trim_push_cursors(trim);
	return trim;
}

Backlog
outbox_backlog(const Dataset *topic, Position mark)
{
	const Layout *layout =
		layout_make(topic, partitions_read(topic->store), false);

	link_spans(layout);
	return layout_backlog(layout, mark);
}
