/*
 * normalizer.c
 *		Merging small neighbours without being asked.
 *
 * It carries out the plan one merge at a time, so that it never has more than
 * one run of regions closed, or more than one copy of partitions on disk.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/ids.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "rules/region/merge/driver.h"
#include "rules/region/merge/machine.h"
#include "rules/region/merge/operations.h"
#include "rules/region/normalizer.h"
#include "runtime/step.h"

/* A plan reads every region, so a worker spends at most 1/20 of its time so. */
#define PLAN_INTERVAL_FACTOR 20

typedef struct NextPlan
{
	int32 keyspace;
	TimestampTz due;
} NextPlan;

typedef struct NormalizerJob
{
	const Dataset *keyspace;
	List *runs;
	const RegionRun *run;
	bool is_busy; /* another merge is under way */
} NormalizerJob;

List *
normalizer_plan(const Dataset *keyspace)
{
	const MergeOperations *operations = merge_operations(keyspace);
	MergeCriteria criteria =
		{setting_count(&keyspace->settings, "target_size"),
		 GetCurrentTimestamp() - setting_usecs(&keyspace->settings, "min_age"),
		 operations->max_regions};

	return runs_to_merge(operations->regions(keyspace), &criteria);
}

static NextPlan *
next_plan_of(const Dataset *keyspace)
{
	static List *plans = NIL;
	MemoryContext caller;
	NextPlan *added;

	foreach_ptr(NextPlan, next, plans)
		if (next->keyspace == keyspace->id)
			return next;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	added = palloc(sizeof(NextPlan));
	*added = (NextPlan){keyspace->id};
	plans = lappend(plans, added);
	MemoryContextSwitchTo(caller);
	return added;
}

static bool
touches(const RegionRun *run, const int64 *sorted_ids, int count)
{
	foreach_ptr(Region, region, run->regions)
		if (ids_contain(sorted_ids, count, region->id))
			return true;
	return false;
}

/* Is it there, still to be normalized, and with no merge under way? */
static const Dataset *
idle_keyspace(const NormalizerJob *job)
{
	const Dataset *keyspace = dataset_get(job->keyspace->id);

	return keyspace && setting_bool(&keyspace->settings, "auto_merge") &&
				   merges_unfinished(keyspace) == NIL ?
			   keyspace :
			   NULL;
}

/* Leaves out regions whose last merge was rolled back, as it would be again. */
static void
make_plan(void *arg)
{
	NormalizerJob *job = arg;
	const Dataset *keyspace = idle_keyspace(job);
	const int64 *rolled_back;
	int count;

	if (keyspace == NULL)
		return;
	rolled_back =
		row_bigints(query_row("SELECT ARRAY(SELECT unnest(region_ids) FROM reclaim.merge"
							  " WHERE keyspace_id = $1 AND finished_at > $2"
							  "  AND stage = 'rolled_back' ORDER BY 1)",
							  q_int(keyspace->id),
							  q_time(GetCurrentTimestamp() -
									 setting_usecs(&keyspace->settings,
												   "merge_timeout"))),
					0, &count);
	foreach_ptr(RegionRun, run, normalizer_plan(keyspace))
		if (!touches(run, rolled_back, count))
			job->runs = lappend(job->runs, run);
}

static void
request_merge(void *arg)
{
	const NormalizerJob *job = arg;
	const Region *first = linitial(job->run->regions);
	const Region *last = llast(job->run->regions);

	merge_request(job->keyspace,
				  &(MergeRequest){first->name, last->name, .is_range = true});
}

/* There is no caller to tell, so a refusal is recorded as a rolled-back merge.
 */
static void
record_merge(void *arg)
{
	NormalizerJob *job = arg;
	ErrorData *error;
	Merge refused = {.keyspace = job->keyspace};

	job->is_busy = idle_keyspace(job) == NULL;
	error =
		job->is_busy ? NULL : attempt_in_subtransaction(request_merge, job);
	if (error == NULL)
		return;
	if (failure_is_lock(error))
		ReThrowError(error);
	refused.id = merge_next_id();
	merge_insert(&refused, job->run->regions);
	merge_fail(refused.id, error->sqlerrcode, failure_text(error));
	merge_save(merge_get(refused.id), STAGE_ROLLED_BACK);
}

static void
carry_out(NormalizerJob *job, Pass *pass)
{
	TimestampTz start = GetCurrentTimestamp();

	foreach_ptr(RegionRun, run, job->runs)
	{
		job->run = run;
		step_run(record_merge, job);
		if (job->is_busy || !step_may_go_on())
			return;
		merges_drive(job->keyspace, pass);
		if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   STEP_TURN_MS))
		{
			pass->again = true;
			return;
		}
	}
}

void
normalizer_work(const Dataset *keyspace, Pass *pass)
{
	TimestampTz start = GetCurrentTimestamp();
	NormalizerJob job = {keyspace};
	NextPlan *next;

	if (!setting_bool(&keyspace->settings, "auto_merge"))
		return;
	next = next_plan_of(keyspace);
	if (start < next->due && !pass->is_call)
		return;
	step_run(make_plan, &job);
	next->due = start + (GetCurrentTimestamp() - start) * PLAN_INTERVAL_FACTOR;
	carry_out(&job, pass);
}
