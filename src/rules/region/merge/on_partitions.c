/*
 * on_partitions.c
 *		The steps of a merge, where regions are partitions.
 *
 * Nothing is ever closed to readers or writers.  Each step is a phase of a
 * rewrite, and the point of no return is its swap.
 */
#include "postgres.h"

#include "access/xact.h"

#include "compat/foreach.h"
#include "model/failure.h"
#include "partition/idle.h"
#include "partition/rewrite/rewrite.h"
#include "rules/region/merge/operations.h"
#include "rules/region/normalizer.h"
#include "runtime/step.h"

typedef struct PlanCheck
{
	const PartitionedTable *table;
	RewritePlan plan;
} PlanCheck;

static const Merge *
merge_of(const List *merges, const Partition *partition)
{
	foreach_ptr(Merge, merge, merges)
	{
		if (merge->step == PONR && strcmp(merge->merged, partition->key) == 0)
			return merge;
		for (int i = 0; i < merge->nregions; i++)
			if (merge->region_ids[i] == partition->object)
				return merge;
	}
	return NULL;
}

static const char *
state_in(const Merge *merge)
{
	if (merge == NULL || merge->step == NO_STEP)
		return "open";
	return merge->step == PONR ? "opening" : "merging";
}

static List *
regions_from(const Dataset *keyspace, const PartitionedTable *table,
			 const List *partitions)
{
	const List *merges = merges_unfinished(keyspace);
	const Partition *previous = NULL;
	List *regions = NIL;

	foreach_ptr(Partition, partition, partitions)
	{
		const Merge *merge = merge_of(merges, partition);
		Region *region = palloc(sizeof(Region));

		*region = (Region){.id = partition->object,
						   .name = partition->name,
						   .state = state_in(merge),
						   .merge = merge ? merge->id : 0,
						   .bytes = partition->bytes,
						   .created_at = partition->created_at,
						   .follows_gap =
							   previous && previous->upper != partition->lower,
						   .is_exempt = partition->object == 0 ||
										!partition->is_finished ||
										!partition->is_plain ||
										partition->seal != SEAL_NONE ||
										partition->is_detaching,
						   .first_seq = -1};
		if (!partition->is_default)
		{
			region->lower_bound =
				partition_bound_text(table, partition->lower);
			region->upper_bound =
				partition_bound_text(table, partition->upper);
		}
		if (table->is_by_time && !region->is_exempt)
		{
			region->first_time = partition->lower;
			region->last_time = partition->upper - 1;
		}
		regions = lappend(regions, region);
		previous = partition;
	}
	return regions;
}

static List *
all_regions(const Dataset *keyspace)
{
	const PartitionedTable *table = partitions_read(keyspace->store);

	return regions_from(keyspace, table, table->partitions);
}

static void
begin_idle(const Dataset *keyspace, const PartitionedTable *table,
		   ChangeCount before)
{
	IdleTerms terms = {.until = DT_NOEND};

	if (merges_unfinished(keyspace) != NIL)
		return;
	if (setting_bool(&keyspace->settings, "auto_merge"))
		terms.until =
			normalizer_idle_until(keyspace, regions_from(keyspace, table,
														 table->partitions));
	partitions_begin_idle(keyspace, table, before, &terms);
}

/* The swap condemns what it replaces, so there is never any garbage here. */
static void
judge(const Dataset *keyspace, Judgement *judgement)
{
	ChangeCount before = partitions_count_changes();
	const PartitionedTable *table;

	if (partitions_are_idle(keyspace, judgement))
		return;
	table = partitions_to_judge(keyspace, judgement);
	if (judgement->is_step)
		begin_idle(keyspace, table, before);
	if (judgement->purpose != JUDGE_TO_EXPLAIN ||
		partitions_dataset(keyspace->store->id)->id != keyspace->id)
		return;
	foreach_ptr(Partition, partition, table->partitions)
		if (partition->is_live)
			judgement_deliver(judgement,
							  &(Verdict){partition->object, partition->key,
										 partition->bytes, partition->bytes,
										 add_hold(NIL, .kind = "region",
												  .holder = partition->key,
												  .since =
													  partition->created_at,
												  .detail =
													  psprintf("a partition of %s",
															   table->name))});
}

static Partition *
must_find(const Dataset *keyspace, const PartitionedTable *table,
		  const char *name)
{
	Partition *partition = partition_named(table, name);

	if (partition == NULL)
		keyspace_lacks_region(keyspace, name);
	else if (partition->is_default)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot merge %s, which is the DEFAULT partition",
					   partition->name),
				errdetail("It has no bounds, and so no neighbours."));
	return partition;
}

static List *
span(const Dataset *keyspace, const char *one, const char *other)
{
	const PartitionedTable *table = partitions_sync(keyspace);
	const Partition *a = must_find(keyspace, table, one);
	const Partition *b = must_find(keyspace, table, other);
	List *between = NIL;
	int ends_seen = 0;

	foreach_ptr(Partition, partition, table->partitions)
	{
		ends_seen += (partition == a) + (partition == b);
		if (ends_seen > 0)
			between = lappend(between, partition);
		if (ends_seen == 2)
			break;
	}
	return regions_from(keyspace, table, between);
}

static RewritePlan *
plan_for(const Merge *merge, const PartitionedTable *table)
{
	RewritePlan *plan = palloc0(sizeof(RewritePlan));

	plan->name = merge->merged;
	for (int i = 0; i < merge->nregions; i++)
	{
		Partition *source = partition_of_object(table, merge->region_ids[i]);

		if (source == NULL)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
					errmsg("a partition of merge %lld was dropped or detached",
						   (long long) merge->id));
		plan->sources = lappend(plan->sources, source);
	}
	return plan;
}

static void
prepare(Merge *merge)
{
	const PartitionedTable *table = partitions_sync(merge->keyspace);

	merge->merged = rewrite_check(table, plan_for(merge, table));
}

static void
check_plan(void *arg)
{
	const PlanCheck *check = arg;

	(void) rewrite_check(check->table, &check->plan);
}

static void
check_and_unlock(void *check)
{
	run_and_roll_back(check_plan, check);
}

/* A foreign key or a publication rules out every run, and is reported once. */
static List *
feasible(const Dataset *keyspace, const List *runs)
{
	const PartitionedTable *table = partitions_read(keyspace->store);
	const char *last_reason = "";
	List *accepted = NIL;

	foreach_ptr(RegionRun, run, runs)
	{
		PlanCheck check = {table};
		const ErrorData *error;
		const char *reason;

		foreach_ptr(Region, region, run->regions)
		{
			Partition *source = partition_of_object(table, region->id);

			if (source)
				check.plan.sources = lappend(check.plan.sources, source);
		}
		if ((error = attempt_in_subtransaction(check_and_unlock, &check)) ==
			NULL)
		{
			accepted = lappend(accepted, run);
			continue;
		}
		reason = error->detail ? error->detail : error->message;
		if (strcmp(reason, last_reason) != 0)
			ereport(WARNING, errcode(error->sqlerrcode),
					errmsg("the plan leaves out merges that would be refused: %s",
						   failure_text(error)),
					error->hint ? errhint("%s", error->hint) : 0);
		last_reason = reason;
	}
	return accepted;
}

static char *
hold_as_text(const Hold *hold)
{
	if (hold == NULL)
		return NULL;
	return psprintf("a %s of %s", hold->kind, hold->holder);
}

static char *
old_snapshot(const Merge *merge)
{
	return merge->step + 1 == PONR ?
			   hold_as_text(rewrite_wait_hold(merge->rewrite)) :
			   NULL;
}

/* Each phase counts on others having seen the last one committed. */
static void
check_transaction(const Merge *merge)
{
	static FullTransactionId last_step;

	if (IsolationUsesXactSnapshot() ||
		FullTransactionIdEquals(last_step, GetTopFullTransactionId()))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("each step of merge %lld needs a READ COMMITTED transaction of its own",
					   (long long) merge->id),
				errdetail("It merges partitions that others may be writing."));
	last_step = GetTopFullTransactionId();
}

/* Work on the rewrite, and return true once it is past this phase. */
static bool
pass_phase(const Merge *merge, RewritePhase phase)
{
	return rewrite_phase(merge->rewrite) > phase ||
		   rewrite_advance(merge->rewrite, NULL, NULL) > phase;
}

static bool
take(Merge *merge, MergeStep step)
{
	const PartitionedTable *table;

	switch (step)
	{
		case CREATED_MERGE_DIR:
			table = partitions_sync(merge->keyspace);
			merge->rewrite = rewrite_begin(table, plan_for(merge, table));
			break;
		case CLOSED_REGION_A:
			return pass_phase(merge, REWRITE_COPY);
		case OFFLINED_REGION_A:
			return pass_phase(merge, REWRITE_BUILD);
		case CLOSED_REGION_B:
			return pass_phase(merge, REWRITE_CATCH_UP);
		case OFFLINED_REGION_B:
			return pass_phase(merge, REWRITE_CONSTRAIN);
		case STARTED_MERGED_REGION_CREATION:
			return pass_phase(merge, REWRITE_VALIDATE);
		case PONR:
			(void) rewrite_swap(merge->rewrite);
			break;
		default:
			break;
	}
	return true;
}

/* All that the later steps made goes with the new table. */
static char *
undo(const Merge *merge, MergeStep step)
{
	return step == CREATED_MERGE_DIR && merge->rewrite != 0 ?
			   hold_as_text(rewrite_abandon(merge->rewrite)) :
			   NULL;
}

const MergeOperations partition_merge_operations = {
	.max_regions = REWRITE_MAX_SOURCES,
	.judge = judge,
	.forget = partitions_forget,
	.regions = all_regions,
	.span = span,
	.prepare = prepare,
	.feasible = feasible,
	.obstacle = old_snapshot,
	.check_transaction = check_transaction,
	.take = take,
	.undo = undo,
};
