/*
 * trim_partitions.c
 *		The judge of a topic on partitions.
 *
 * A finished partition is read and noted once.  It is sealed only when that
 * note makes it garbage, so it takes late rows and updates for as long as it
 * is kept.  Then it is noted again, and only this final note can condemn it.
 *
 * A pass reads and seals in steps of their own, before it judges, because
 * without an index a read takes long.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"

#include "compat/foreach.h"
#include "model/dataset.h"
#include "partition/idle.h"
#include "rules/ledger/outbox/id_fence.h"
#include "rules/ledger/outbox/id_horizon.h"
#include "rules/ledger/outbox/poll.h"
#include "rules/ledger/outbox/rescue.h"
#include "rules/ledger/topic.h"
#include "runtime/step.h"

/* What a judgement that found nothing to do went by */
typedef struct IdleTopic
{
	bool has_survivor;
	Span survivor; /* the first, which keeps all later ones */
	TopicFacts facts;
} IdleTopic;

typedef struct Preparation
{
	const Dataset *topic;
	Pass *pass;		/* NULL: all runs in the caller's transaction */
	Layout *layout; /* NULL: the topic was forgotten */
	bool has_slot;
	bool is_idle;
	Trim *trim;
	TopicPartition *current;
	bool is_waiting; /* for another transaction */
} Preparation;

static void
run(Preparation *job, StepFunction function)
{
	CHECK_FOR_INTERRUPTS();
	if (job->pass)
		step_run(function, job);
	else
		function(job);
}

/* What changes with no change to the partitions */
static void
follow_consumers(void *arg)
{
	Preparation *job = arg;
	const Outbox *outbox;

	if (dataset_get(job->topic->id) == NULL)
		return;
	foreach_ptr(Cursor, cursor, cursors_poll(job->topic))
		job->has_slot |= cursor->slot != NULL;
	outbox = outbox_open(job->topic);
	if (outbox->is_guarded)
	{
		(void) id_horizon_advance(outbox);
		id_horizon_prune(job->topic->id);
	}
}

/* A cursor that went back may save something, and any move changes a backlog. */
static void
check_idle(void *arg)
{
	Preparation *job = arg;
	const IdleTopic *idle = partitions_check_idle(job->topic);
	const Trim *trim =
		idle ? trim_begin(job->topic, &(Judgement){.purpose = JUDGE_DRY_RUN,
												   .is_step = true}) :
			   NULL;

	job->is_idle =
		trim &&
		(!idle->has_survivor ||
		 span_keepers(&idle->survivor, &trim->facts) != 0) &&
		!position_precedes(trim->facts.slowest, idle->facts.slowest) &&
		trim->facts.slowest_lsn >= idle->facts.slowest_lsn &&
		(trim->facts.limits.backlog_bytes < 0 ||
		 position_equals(trim->facts.slowest, idle->facts.slowest));
	if (!job->is_idle)
		partitions_end_idle(job->topic);
}

static void
list_partitions(void *arg)
{
	Preparation *job = arg;
	const Dataset *topic = dataset_get(job->topic->id);
	PartitionedTable *table;

	if (topic == NULL)
		return;
	table = partitions_sync(topic);
	if (outbox_rescue_kept(topic, table, job->pass != NULL))
		table = partitions_read(topic->store);
	job->layout = layout_make(topic, table, false);
	outbox_check(job->layout->outbox);
	query("DELETE FROM reclaim.outbox_partition p WHERE topic_id = $1"
		  " AND (NOT EXISTS (SELECT FROM reclaim.object WHERE id = p.id OFFSET 0)"
		  "  OR EXISTS (SELECT FROM reclaim.partition WHERE id = p.id AND is_retired OFFSET 0))",
		  q_int(topic->id));
}

static void
drop_idle_trigger(void *arg)
{
	Preparation *job = arg;

	if (dataset_get(job->topic->id))
		job->is_waiting |= !outbox_drop_idle_trigger(outbox_open(job->topic));
}

/* A slot reads only flushed WAL, and a step's commit is not flushed. */
static void
note(void *arg)
{
	const Preparation *job = arg;

	layout_note(job->layout, job->current);
	if (job->has_slot)
		XLogFlush(XactLastRecEnd);
}

/* A note from an earlier seal, which somebody lifted, is not final any more. */
static void
seal(void *arg)
{
	const Preparation *job = arg;
	Partition *partition = job->current->partition;

	if (dataset_get(job->topic->id) &&
		partition_seal(job->layout->table, partition, SEAL_NEW_ROWS) == NULL)
		query("UPDATE reclaim.outbox_partition SET is_final = false WHERE id = $1 AND is_final",
			  q_bigint(partition->object));
}

static void
judge_without_writing(void *arg)
{
	Preparation *job = arg;
	Judgement *judgement = palloc(sizeof(Judgement));

	*judgement =
		(Judgement){.purpose = JUDGE_DRY_RUN, .is_step = job->pass != NULL};
	job->trim = layout_begin_trim(job->layout, judgement, false);
}

static bool
looks_like_garbage(const Trim *trim, const TopicPartition *part)
{
	return part->is_noted && part->partition->rewrite == 0 &&
		   span_keepers(&part->span, &trim->facts) == 0;
}

/*
 * Give a final note to each partition that the judge will find to be garbage.
 * A slot is always behind a new note, so that alone does not end the sealing.
 */
static void
seal_garbage(Preparation *job)
{
	run(job, judge_without_writing);
	foreach_ptr(TopicPartition, part, job->layout->parts)
	{
		job->current = part;
		if (part->is_final)
		{
			if ((span_keepers(&part->span, &job->trim->facts) &
				 ~KEPT_BY_SLOT) != 0)
				return;
			continue;
		}
		if (!looks_like_garbage(job->trim, part))
			return;
		run(job, seal);
		if (part->partition->seal == SEAL_NONE)
		{
			job->is_waiting = true;
			return;
		}
		run(job, note);
		if ((span_keepers(&part->span, &job->trim->facts) & ~KEPT_BY_SLOT) !=
			0)
			return;
	}
}

static void
prepare(Preparation *job)
{
	run(job, list_partitions);
	if (job->layout == NULL)
		return;
	foreach_ptr(TopicPartition, part, job->layout->parts)
	{
		job->current = part;
		if (part->span.is_closed && !part->is_noted &&
			part->partition->object != 0)
			run(job, note);
	}
	seal_garbage(job);
}

void
outbox_work(const Dataset *topic, Pass *pass)
{
	Preparation job = {topic, pass};

	run(&job, follow_consumers);
	run(&job, drop_idle_trigger);
	run(&job, check_idle);
	if (!job.is_idle)
	{
		partitions_work(topic, pass);
		prepare(&job);
	}
	pass->waiting |= job.is_waiting;
}

static void
condemn_final(const Layout *layout, Trim *trim)
{
	const Limits *limits = &trim->facts.limits;
	int64 backlog = trim->facts.has_cursor ?
						layout_backlog(layout, trim->facts.slowest).bytes :
						0;

	id_fences_set_full(layout->topic->id,
					   !limits->evicts && limits->backlog_bytes >= 0 &&
						   backlog > 0 && backlog >= limits->backlog_bytes);
	foreach_ptr(TopicPartition, part, layout->parts)
	{
		const Partition *partition = part->partition;

		if (!part->is_final || !looks_like_garbage(trim, part))
			break;
		judgement_deliver(trim->judgement,
						  &(Verdict){partition->object, partition->key,
									 partition->bytes});
	}
}

static void
begin_idle(const Layout *layout, const Trim *trim, ChangeCount before)
{
	const Limits *limits = &trim->facts.limits;
	IdleTopic idle = {.has_survivor = layout->parts != NIL,
					  .facts = trim->facts};

	foreach_ptr(TopicPartition, part, layout->parts)
		if (part->span.is_closed && !part->is_noted)
			return;
	if (idle.has_survivor)
		idle.survivor = ((TopicPartition *) linitial(layout->parts))->span;
	partitions_begin_idle(layout->topic, layout->table, before,
						  &(IdleTerms){trim->next_due,
									   limits->retention_bytes >= 0 ||
										   limits->backlog_bytes >= 0,
									   &idle, sizeof(idle)});
}

static Hold *
merge_hold(const Partition *partition)
{
	return linitial(
		add_hold(NIL, .kind = "region", .holder = partition->key,
				 .detail = "it is being merged",
				 .hint = "Wait for that, or call region_merge_rollback()."));
}

static List *
explain_part(const Layout *layout, Trim *trim, const TopicPartition *part)
{
	const Partition *partition = part->partition;
	List *holds = trim_holds(trim, &part->span, partition->name);
	Hold *obstacle;

	if (!partition->is_finished)
		linitial(holds) = partition_open_hold(layout->table, partition);
	if (holds != NIL)
		return holds;
	obstacle = partition->rewrite ? merge_hold(partition) :
									partition_seal_hold(partition);
	if (obstacle == NULL)
		return NIL;
	trim_note_survivor(trim, partition->name, obstacle);
	return list_make1(obstacle);
}

static void
judge_all(const Layout *layout, Judgement *judgement)
{
	Trim *trim;

	foreach_ptr(TopicPartition, part, layout->parts)
		if (part->span.is_closed && !part->is_final)
			layout_refresh(layout, part);
	trim = layout_begin_trim(layout, judgement, false);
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
	ChangeCount before = partitions_count_changes();
	const Layout *layout;
	Trim *trim;

	if (partitions_are_idle(topic, judgement))
		return;
	if (condemns && !judgement->is_step)
	{
		Preparation job = {topic};

		follow_consumers(&job);
		prepare(&job);
	}
	layout = layout_make(topic, partitions_to_judge(topic, judgement), false);
	outbox_check(layout->outbox);
	if (!condemns)
	{
		judge_all(layout, judgement);
		return;
	}
	trim = layout_begin_trim(layout, judgement, false);
	condemn_final(layout, trim);
	if (judgement->is_step)
		begin_idle(layout, trim, before);
}
