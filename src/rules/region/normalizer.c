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
#include "partition/partition.h"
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

/* Every time zone is a multiple of this from UTC, and so is every period. */
#define QUARTER_HOUR (15 * USECS_PER_MINUTE)

void
normalizer_check_period(const Dataset *keyspace)
{
	if (setting_text(&keyspace->settings, "merge_by") &&
		!(keyspace_is_on_partitions(keyspace) &&
		  partitions_table(keyspace->store)->is_by_time))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg(
					"\"merge_by\" needs a table that is partitioned by time"),
				errhint("Use \"target_size\"."));
}

static TimestampTz
period_of(const Dataset *keyspace, TimestampTz time)
{
	const char *zone = setting_text(&keyspace->store->settings, "time_zone");

	return DatumGetTimestampTz(
		DirectFunctionCall3(timestamptz_trunc_zone,
							CStringGetTextDatum(
								setting_text(&keyspace->settings, "merge_by")),
							TimestampTzGetDatum(time),
							CStringGetTextDatum(zone ? zone : "UTC")));
}

/* Under merge_by this also sorts the regions into periods. */
static MergeCriteria
criteria_for(const Dataset *keyspace, const List *regions)
{
	const Settings *settings = &keyspace->settings;
	const Dataset *judged = keyspace_is_on_partitions(keyspace) ?
								partitions_dataset(keyspace->store->id) :
								keyspace;
	MergeCriteria criteria =
		{.target_size = setting_count(settings, "target_size"),
		 .made_before =
			 GetCurrentTimestamp() - setting_usecs(settings, "min_age"),
		 .max_regions = merge_operations(keyspace)->max_regions,
		 .by_period = setting_text(settings, "merge_by") != NULL,
		 .longest = judged->rule->longest_merge ?
						judged->rule->longest_merge(judged) :
						-1};

	if (!criteria.by_period)
		return criteria;
	criteria.made_before = period_of(keyspace, criteria.made_before);
	if (criteria.target_size < 0)
		criteria.target_size = PG_INT64_MAX;
	foreach_ptr(Region, region, regions)
		if (!region->is_exempt)
		{
			region->period = period_of(keyspace, region->first_time);
			region->is_exempt =
				region->period != period_of(keyspace, region->last_time);
		}
	return criteria;
}

static List *
plan_for(const Dataset *keyspace, const List *regions)
{
	MergeCriteria criteria = criteria_for(keyspace, regions);

	return runs_to_merge(regions, &criteria);
}

static void
explain_empty_plan(const Dataset *keyspace, const List *regions)
{
	MergeCriteria criteria = criteria_for(keyspace, regions);
	int young = 0;
	int old = 0;
	const char *reason;

	foreach_ptr(Region, region, regions)
		if (!region->is_exempt && region->merge == 0 &&
			region->references == 0)
			*(region_is_too_young(region, &criteria) ? &young : &old) += 1;
	if (list_length(regions) < MIN_REGIONS)
		reason = "It has fewer than three regions.";
	else if (young > 0 && old < 2)
		reason =
			criteria.by_period ?
				"No period with several partitions ended over min_age ago." :
				"Its regions were created, or first seen, under min_age ago.";
	else if (old < 2)
		reason =
			"Its regions are still written, merging or expiring, or hold references.";
	else if (criteria.by_period)
		reason =
			"No two neighbours are in one period, and within target_size.";
	else
		reason =
			psprintf("No two neighbours that may be merged are within %s%s.",
					 criteria.target_size < 0 ?
						 "the mean size, which is the default target_size" :
						 "target_size",
					 criteria.longest < 0 ?
						 "" :
						 ", and within the topic's retention");
	ereport(NOTICE,
			errmsg("keyspace \"%s\" has nothing to merge", keyspace->name),
			errdetail_internal("%s", reason));
}

List *
normalizer_propose(const Dataset *keyspace)
{
	const MergeOperations *operations = merge_operations(keyspace);
	const List *regions = operations->regions(keyspace);
	List *runs = plan_for(keyspace, regions);

	if (runs == NIL)
		explain_empty_plan(keyspace, regions);
	return runs != NIL && operations->feasible ?
			   operations->feasible(keyspace, runs) :
			   runs;
}

TimestampTz
normalizer_idle_until(const Dataset *keyspace, const List *regions)
{
	int64 min_age = setting_usecs(&keyspace->settings, "min_age");
	TimestampTz made_before = GetCurrentTimestamp() - min_age;
	TimestampTz next = DT_NOEND;

	if (plan_for(keyspace, regions) != NIL)
		return DT_NOBEGIN;
	if (setting_text(&keyspace->settings, "merge_by"))
		return (made_before / QUARTER_HOUR + 1) * QUARTER_HOUR + min_age;
	foreach_ptr(Region, region, regions)
		if (region->created_at >= made_before)
			next = Min(next, region->created_at + min_age);
	return next;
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
	foreach_ptr(RegionRun, run,
				plan_for(keyspace,
						 merge_operations(keyspace)->regions(keyspace)))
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
