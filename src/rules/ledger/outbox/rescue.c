/*
 * rescue.c
 *		Saving a topic's condemned partitions, and letting them take rows again.
 *
 * A partition is judged again whenever the answer may have changed: when a
 * limit or a cursor is changed, in each pass, and last before it is marked,
 * because a consumer that keeps its own position can go back unannounced.
 *
 * One that is still garbage is left alone, or its grace would start again.  So
 * is one that only an unknown position holds: it waits as it is.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "model/object.h"
#include "model/object_state.h"
#include "partition/catalog.h"
#include "rules/ledger/outbox/poll.h"
#include "rules/ledger/outbox/rescue.h"
#include "runtime/step.h"

typedef struct LastLook
{
	int32 topic;
	List *removals;
} LastLook;

/* The highest ids that are being deleted, and that are that or dropped */
static int64
find_gone(const Outbox *outbox, int64 *gone)
{
	const Row *row =
		query_row("SELECT greatest(d.last_id, t.start), greatest(d.last_id, t.gone_through)"
				  " FROM reclaim.outbox t, (SELECT max(p.last_id) FROM reclaim.outbox_partition p"
				  "  JOIN reclaim.object o ON o.id = p.id"
				  "  WHERE p.topic_id = $1 AND o.state =" SQL_DELETING
				  ") d (last_id) WHERE t.id = $1",
				  q_int(outbox->topic->id));

	*gone = row_bigint(row, 1);
	return row_bigint(row, 0);
}

/* The purge may have marked it first, and then it must stay sealed. */
static void
save(int64 object)
{
	if (objects_rescue(&object, 1) == 1)
		partition_rescue(object);
	dataset_invalidate_all();
}

/* Rescue first: after that, no more of these partitions can become deleting. */
int64
outbox_rescue(const Outbox *outbox, int64 after, int64 *gone)
{
	foreach_row(row, query("SELECT n.id FROM reclaim.outbox_partition n"
						   " JOIN reclaim.partition p ON p.id = n.id"
						   " WHERE n.topic_id = $1 AND n.last_id > $2"
						   "  AND p.seal > 0 AND NOT p.is_retired",
						   q_int(outbox->topic->id), q_bigint(after)))
		save(row_bigint(row, 0));
	return find_gone(outbox, gone);
}

/* A live one stays sealed while it only waits for the cursors to get there. */
static bool
must_be_saved(const Layout *layout, const Trim *trim,
			  const TopicPartition *part)
{
	const Partition *partition = part->partition;
	int keepers = span_keepers(&part->span, &trim->facts);

	if (partition->seal == SEAL_NONE)
		return false;
	if (layout->table->is_by_time &&
		partition->upper >
			trim->facts.now -
				setting_usecs(&layout->table->store->settings, "seal_after"))
		return true;
	if (partition->is_live)
		return (keepers & (KEPT_BY_LIMITS | KEPT_FOR_EVER)) != 0;
	return !part->is_noted || (keepers & ~KEPT_IN_DOUBT) != 0;
}

/* Trimming stops at the first survivor, so all after it are saved too. */
static bool
save_kept(const Layout *layout, const Trim *trim)
{
	bool is_saving = false;

	foreach_ptr(TopicPartition, part, layout->parts)
	{
		is_saving = is_saving || must_be_saved(layout, trim, part);
		if (is_saving && part->partition->seal != SEAL_NONE)
			save(part->partition->object);
	}
	return is_saving;
}

static Trim *
judge_again(const Layout *layout, bool is_step, bool ignore_pushes)
{
	Judgement *judgement = palloc(sizeof(Judgement));

	*judgement = (Judgement){.purpose = JUDGE_DRY_RUN, .is_step = is_step};
	return layout_begin_trim(layout, judgement, ignore_pushes);
}

static bool
has_sealed(const PartitionedTable *table)
{
	foreach_ptr(Partition, partition, table->partitions)
		if (partition->seal != SEAL_NONE)
			return true;
	return false;
}

bool
outbox_rescue_kept(const Dataset *topic, PartitionedTable *table, bool is_step)
{
	const Layout *layout;

	if (!has_sealed(table))
		return false;
	layout = layout_make(topic, table, true);
	return save_kept(layout, judge_again(layout, is_step, false));
}

void
outbox_limits_changed(const Dataset *topic)
{
	const Layout *layout;
	const Trim *trim;
	int64 gone;

	if (relation_name(partitions_relation(topic->store)) == NULL)
		return;
	layout = layout_make(topic, partitions_read(topic->store), true);
	trim = judge_again(layout, false, true);
	(void) save_kept(layout, trim);
	(void) find_gone(layout->outbox, &gone);
	cursors_return(topic, position_max(trim->floor, (Position){0, gone}));
}

/* What is saved here is no longer condemned, so the purge does not mark it. */
static void
examine_step(void *arg)
{
	const LastLook *look = arg;
	const Dataset *topic = dataset_get(look->topic);
	const Layout *layout;
	const Trim *trim;

	if (topic == NULL ||
		relation_name(partitions_relation(topic->store)) == NULL)
		return;
	(void) cursors_poll(topic);
	layout = layout_make(topic, partitions_read(topic->store), true);
	trim = judge_again(layout, false, false);
	(void) save_kept(layout, trim);
	foreach_ptr(TopicPartition, part, layout->parts)
	{
		if (part->partition->is_live ||
			span_keepers(&part->span, &trim->facts) == 0)
			continue;
		foreach_ptr(Removal, removal, look->removals)
			removal->spared |= removal->object == part->partition->object;
	}
}

void
outbox_examine(const Dataset *topic, List *removals, Pass *pass)
{
	step_run(examine_step, &(LastLook){topic->id, removals});
}

List *
outbox_explain_removal(const Dataset *topic, const Removal *removal)
{
	if (removal->is_deleting ||
		!query_row("SELECT FROM reclaim.outbox_partition WHERE id = $1",
				   q_bigint(removal->object)))
		return NIL;
	return add_doubt_holds(NIL, cursors_of(topic->id));
}
