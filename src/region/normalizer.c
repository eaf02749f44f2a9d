/*
 * normalizer.c
 *		Merging small neighbours without being asked.
 *
 * It carries out the plan one merge at a time, so that it never has more than
 * one run of regions closed, or more than one copy of partitions on disk.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "core/each.h"
#include "core/step.h"
#include "region/driver.h"
#include "region/machine.h"
#include "region/medium.h"
#include "region/normalizer.h"

/* After this long on one plan, a worker gives other datasets their turn. */
#define TURN_MS 2000

/* A plan reads every region, so a worker spends 1/20 of its time on it at
 * most. */
#define REST_FACTOR 20

typedef struct Rest
{
	int32 keyspace;
	TimestampTz until;
} Rest;

typedef struct Job
{
	const Dataset *keyspace;
	List *runs;
	const Run *run;
	bool is_busy; /* another merge is under way */
	bool is_recorded;
} Job;

List *
normalizer_plan(const Dataset *keyspace)
{
	const Medium *medium = medium_of(keyspace);
	Norm norm = {setting_count(&keyspace->settings, "target_size"),
				 GetCurrentTimestamp() -
					 setting_usecs(&keyspace->settings, "min_age"),
				 medium->max_regions};

	return runs_to_merge(medium->regions(keyspace), &norm);
}

static Rest *
rest_of(const Dataset *keyspace)
{
	static List *rests = NIL;
	MemoryContext caller;
	Rest *added;

	foreach_ptr(Rest, rest, rests)
		if (rest->keyspace == keyspace->id)
			return rest;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	added = palloc(sizeof(Rest));
	*added = (Rest){keyspace->id};
	rests = lappend(rests, added);
	MemoryContextSwitchTo(caller);
	return added;
}

static void
make_plan(void *arg)
{
	Job *job = arg;

	if (dataset_get(job->keyspace->id) && !merges_unfinished(job->keyspace))
		job->runs = normalizer_plan(job->keyspace);
}

/* A veto, or a person's rollback, would only be repeated. */
static bool
was_rolled_back_lately(const Dataset *keyspace, const Region *region)
{
	return query_row("SELECT FROM reclaim.merge"
					 " WHERE keyspace_id = $1 AND finished_at > $2"
					 "  AND stage = 'rolled_back' AND $3 = ANY (region_ids) LIMIT 1",
					 q_int(keyspace->id),
					 q_time(
						 GetCurrentTimestamp() -
						 setting_usecs(&keyspace->settings, "merge_timeout")),
					 q_bigint(region->id)) != NULL;
}

static void
record_merge(void *arg)
{
	Job *job = arg;
	const Dataset *keyspace = dataset_get(job->keyspace->id);
	const Region *first = linitial(job->run->regions);
	const Region *last = llast(job->run->regions);

	job->is_busy = keyspace == NULL || merges_unfinished(keyspace) != NIL;
	if (job->is_busy || was_rolled_back_lately(keyspace, first) ||
		was_rolled_back_lately(keyspace, last))
		return;
	merge_request(keyspace,
				  &(MergeRequest){first->name, last->name, .is_range = true});
	job->is_recorded = true;
}

/* A run that is refused must not hold up the others, but it is reported. */
static void
carry_out(Job *job, Pass *pass)
{
	TimestampTz start = GetCurrentTimestamp();
	ErrorData *refusal = NULL;

	foreach_ptr(Run, run, job->runs)
	{
		ErrorData *error;

		job->run = run;
		job->is_recorded = false;
		error = step_try(record_merge, job);
		refusal = refusal ? refusal : error;
		if (job->is_busy || !step_may_go_on())
			break;
		if (!job->is_recorded)
			continue;
		merges_drive(job->keyspace, pass);
		if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(), TURN_MS))
		{
			pass->again = true;
			break;
		}
	}
	if (refusal)
		ReThrowError(refusal);
}

void
normalizer_work(const Dataset *keyspace, Pass *pass)
{
	TimestampTz start = GetCurrentTimestamp();
	Job job = {keyspace};
	Rest *rest;

	if (!setting_bool(&keyspace->settings, "auto_merge"))
		return;
	rest = rest_of(keyspace);
	if (start < rest->until && !pass->is_call)
		return;
	step_run(make_plan, &job);
	rest->until = start + (GetCurrentTimestamp() - start) * REST_FACTOR;
	carry_out(&job, pass);
}
