/*
 * trim_partitions.c
 *		The judge of a topic on partitions.
 *
 * A finished partition's ids are read and noted once.  It is sealed only when
 * that note makes it garbage, so it takes late rows and updates for as long as
 * it is kept.  Then its ids are read again, and only this final note can
 * condemn it.
 *
 * A pass reads and seals in steps of their own, before it judges, because
 * without an index a read takes long.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat/foreach.h"
#include "compat/sequence.h"
#include "model/dataset.h"
#include "partition/partition.h"
#include "rules/ledger/cursor.h"
#include "rules/ledger/outbox/id_fence.h"
#include "rules/ledger/outbox/id_horizon.h"
#include "rules/ledger/topic.h"
#include "rules/ledger/trim.h"
#include "runtime/step.h"

/* A live partition, and its row of reclaim.outbox_partition */
typedef struct TopicPartition
{
	Partition *partition;
	bool is_noted;
	bool is_final;
	int64 first_id;
	Span span;
} TopicPartition;

typedef struct Layout
{
	const Dataset *topic;
	Pass *pass; /* NULL: all runs in the caller's transaction */
	const Outbox *outbox;
	PartitionedTable *table;
	int64 last_id; /* that was drawn */
	List *parts;

	/* For the steps */
	Trim *trim;
	TopicPartition *current;
	const Hold *obstacle;
} Layout;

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

static const Row *
read_ids(const Layout *layout, const TopicPartition *part)
{
	const char *column =
		quote_identifier(setting_text(&layout->topic->settings, "id_column"));
	const Row *row = result_first(
		query_as(layout->topic->owner,
				 psprintf("SELECT min(%s)::bigint, max(%s)::bigint, %s::regclass::oid FROM %s",
						  column, column,
						  quote_literal_cstr(part->partition->name),
						  part->partition->name)));

	/* The name may have gone to another table since the listing. */
	if (row_oid(row, 2) != part->partition->relation)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("partition %s was renamed meanwhile",
					   part->partition->name));
	return row;
}

static TopicPartition *
make_part(const Layout *layout, Partition *partition, const Row *note)
{
	TopicPartition *part = palloc0(sizeof(TopicPartition));

	part->partition = partition;
	part->span.bytes = partition->bytes;
	part->span.is_closed = partition->is_finished;
	part->span.closed_at =
		layout->table->is_by_time ? partition->upper : GetCurrentTimestamp();
	part->is_noted = partition->is_finished && !row_is_null(note, 2);
	if (part->is_noted)
	{
		take_ids(part, note);
		part->span.closed_at = row_time(note, 2);
		part->is_final = row_bool(note, 3) && partition->seal != SEAL_NONE;
	}
	return part;
}

static void
list_parts(Layout *layout, PartitionedTable *table)
{
	int64 *objects = palloc(sizeof(int64) * list_length(table->partitions));
	int count = 0;
	const Rows *notes;

	layout->outbox = outbox_open(layout->topic);
	layout->table = table;
	layout->last_id = sequence_last_drawn(layout->outbox->sequence);
	foreach_ptr(Partition, partition, table->partitions)
		objects[count++] = partition->object;
	notes =
		query("SELECT p.first_id, p.last_id, p.closed_at, p.is_final"
			  " FROM unnest($1) WITH ORDINALITY o (id, n)"
			  " LEFT JOIN reclaim.outbox_partition p ON p.id = o.id ORDER BY o.n",
			  q_bigints(objects, count));
	for (int i = 0; i < count; i++)
	{
		Partition *partition = list_nth(table->partitions, i);

		if (partition->is_live)
			layout->parts = lappend(layout->parts, make_part(layout, partition,
															 &notes->rows[i]));
	}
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
		Span *span = &((TopicPartition *) list_nth(layout->parts, i))->span;

		span->bytes_after = bytes_after;
		if (span->entries > 0)
			bytes_after = add_bytes(bytes_after, span->bytes);
	}
}

static Backlog
backlog_of(const Layout *layout, Position mark)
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

/* Begin a judgement, and apply TTL and eviction, up to the horizon at most. */
static Trim *
begin_and_push(const Layout *layout, Judgement *judgement)
{
	Trim *trim = trim_begin(layout->topic, judgement);

	topic_require_row(trim != NULL);
	link_spans(layout);
	if (!trim_may_skip(trim))
		return trim;
	foreach_ptr(TopicPartition, part, layout->parts)
		if ((part->span.is_closed && !part->is_noted) ||
			!trim_skip(trim, &part->span))
			break;
	if (judgement->purpose == JUDGE_TO_CONDEMN)
		trim->floor.entry =
			Min(trim->floor.entry, id_horizon_published(layout->topic->id));
	trim_push_cursors(trim);
	return trim;
}

static void
run(Layout *layout, StepFunction function)
{
	CHECK_FOR_INTERRUPTS();
	if (layout->pass)
		step_run(function, layout);
	else
		function(layout);
}

static void
start_preparing(void *arg)
{
	Layout *layout = arg;
	int32 topic = layout->topic->id;

	/* Keeps it from being forgotten during this step */
	if (dataset_get(topic) == NULL)
		return;
	list_parts(layout, partitions_sync(layout->topic));
	outbox_check_guard(layout->outbox);
	(void) id_horizon_advance(layout->outbox);
	id_horizon_prune(topic);
	query("DELETE FROM reclaim.outbox_partition p WHERE topic_id = $1"
		  " AND NOT EXISTS (SELECT FROM reclaim.object WHERE id = p.id OFFSET 0)",
		  q_int(topic));
}

static void
note_ids(void *arg)
{
	const Layout *layout = arg;
	TopicPartition *part = layout->current;

	take_ids(part, read_ids(layout, part));
	part->is_noted = true;
	part->is_final = part->partition->seal != SEAL_NONE;
	query("INSERT INTO reclaim.outbox_partition"
		  " SELECT id, CASE WHEN $2 <= $3 THEN $2 END, CASE WHEN $2 <= $3 THEN $3 END, $4, dataset_id, $5"
		  " FROM reclaim.object WHERE id = $1 ON CONFLICT (id) DO UPDATE"
		  " SET first_id = excluded.first_id, last_id = excluded.last_id, is_final = $5",
		  q_bigint(part->partition->object), q_bigint(part->first_id),
		  q_bigint(part->span.end.entry), q_time(part->span.closed_at),
		  q_bool(part->is_final));
}

/* A note from an earlier seal, which somebody lifted, is not final any more. */
static void
seal(void *arg)
{
	Layout *layout = arg;
	Partition *partition = layout->current->partition;

	layout->obstacle =
		dataset_get(layout->topic->id) ?
			partition_seal(layout->table, partition, SEAL_NEW_ROWS) :
			partition_open_hold(layout->table, partition);
	if (layout->obstacle == NULL)
		query("UPDATE reclaim.outbox_partition SET is_final = false WHERE id = $1 AND is_final",
			  q_bigint(partition->object));
}

static void
judge_without_writing(void *arg)
{
	Layout *layout = arg;
	Judgement *judgement = palloc0(sizeof(Judgement));

	judgement->purpose = JUDGE_DRY_RUN;
	layout->trim = begin_and_push(layout, judgement);
}

/* Give a final note to each partition that the judge will find to be garbage. */
static void
prepare(Layout *layout)
{
	run(layout, start_preparing);
	if (layout->table == NULL)
		return;
	foreach_ptr(TopicPartition, part, layout->parts)
	{
		layout->current = part;
		if (part->span.is_closed && !part->is_noted &&
			part->partition->object != 0)
			run(layout, note_ids);
	}

	run(layout, judge_without_writing);
	foreach_ptr(TopicPartition, part, layout->parts)
	{
		layout->current = part;
		if (!part->is_noted ||
			span_keepers(&part->span, &layout->trim->facts) != 0)
			return;
		if (part->is_final)
			continue;
		run(layout, seal);
		if (layout->obstacle)
			return;
		run(layout, note_ids);
		if (span_keepers(&part->span, &layout->trim->facts) != 0)
			return;
	}
}

void
outbox_work(const Dataset *topic, Pass *pass)
{
	Layout layout = {topic, pass};

	partitions_work(topic, pass);
	prepare(&layout);
	pass->waiting |= layout.obstacle != NULL;
}

static void
condemn_final(Layout *layout, Judgement *judgement)
{
	Trim *trim = begin_and_push(layout, judgement);
	const Limits *limits = &trim->facts.limits;
	int64 backlog = trim->facts.has_cursor ?
						backlog_of(layout, trim->facts.slowest).bytes :
						0;

	id_fences_set_full(layout->topic->id,
					   !limits->evicts && limits->backlog_bytes >= 0 &&
						   backlog > 0 && backlog >= limits->backlog_bytes);
	foreach_ptr(TopicPartition, part, layout->parts)
	{
		const Partition *partition = part->partition;

		if (!part->is_final || span_keepers(&part->span, &trim->facts) != 0)
			break;
		judgement_deliver(judgement,
						  &(Verdict){partition->object, partition->key,
									 partition->bytes});
	}
}

/* The ids that prepare() would go by: the higher of the noted and the present */
static void
refresh_ids(const Layout *layout, TopicPartition *part)
{
	TopicPartition noted = *part;

	take_ids(part, read_ids(layout, part));
	if (noted.is_noted && noted.span.end.entry > part->span.end.entry)
		*part = noted;
	part->is_noted = true;
}

static List *
explain_part(const Layout *layout, Trim *trim, const TopicPartition *part)
{
	const Partition *partition = part->partition;
	List *holds = trim_holds(trim, &part->span, partition->name);
	Hold *obstacle;

	if (!partition->is_finished)
		linitial(holds) = partition_open_hold(layout->table, partition);
	if (holds != NIL || (obstacle = partition_seal_hold(partition)) == NULL)
		return holds;
	trim_note_survivor(trim, partition->name, obstacle);
	return list_make1(obstacle);
}

static void
judge_all(Layout *layout, Judgement *judgement)
{
	Trim *trim;

	foreach_ptr(TopicPartition, part, layout->parts)
		if (part->span.is_closed && !part->is_final)
			refresh_ids(layout, part);
	trim = begin_and_push(layout, judgement);
	foreach_ptr(TopicPartition, part, layout->parts)
	{
		const Partition *partition = part->partition;
		List *holds = explain_part(layout, trim, part);

		judgement_deliver(judgement,
						  &(Verdict){partition->object,
									 partition->object ? partition->key :
														 partition->name,
									 partition->bytes,
									 holds ? partition->bytes : 0, holds});
	}
}

void
trim_partitions(const Dataset *topic, Judgement *judgement)
{
	bool condemns = judgement->purpose == JUDGE_TO_CONDEMN;
	Layout layout = {topic};

	if (condemns && !judgement->is_step)
		prepare(&(Layout){topic});
	list_parts(&layout, partitions_to_judge(topic, judgement));
	outbox_check_guard(layout.outbox);
	if (condemns)
		condemn_final(&layout, judgement);
	else
		judge_all(&layout, judgement);
}

Backlog
outbox_backlog(const Dataset *topic, Position mark)
{
	Layout layout = {topic};

	list_parts(&layout, partitions_read(topic->store));
	link_spans(&layout);
	return backlog_of(&layout, mark);
}
