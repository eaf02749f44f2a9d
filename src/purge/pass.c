/*
 * pass.c
 *		One round of every rule and then the purge.
 *
 * A round in which nothing has changed is a single read-only step.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/adopt.h"
#include "core/binding.h"
#include "core/condemn.h"
#include "core/each.h"
#include "core/failure.h"
#include "core/history.h"
#include "core/lock.h"
#include "core/purge.h"
#include "core/replication.h"
#include "core/roster.h"
#include "core/rule.h"
#include "core/schema.h"
#include "core/step.h"

/* On a busy server there is always something new, and a CALL must end. */
#define MAX_BUSY_ROUNDS 8

#define SETTLE_POLL_MS 20

typedef struct Agenda
{
	Pass *pass;
	List *datasets;
	List *stores;
	List *to_keep_writable; /* datasets, before the extension's update */
	List *unsettled;		/* stores to rebind, and purge next round */
	List *failing;			/* those of the above that failed last time */
	bool must_prune;
} Agenda;

typedef struct Visit
{
	Pass *pass;
	int32 subject;
	Dataset *dataset;
	bool unfinished;
	bool skipped; /* so its old failure stands */
} Visit;

typedef struct Mishap
{
	int32 subject;
	const ErrorData *error;
} Mishap;

List *
datasets_due(const Rule *rule, int32 only_store, bool all)
{
	const List *due;
	int64 *ids;
	int count = 0;

	if (all || !rule->due)
		return result_ints(
			query("SELECT d.id FROM reclaim.dataset d"
				  " LEFT JOIN reclaim.store s ON s.id = d.store_id"
				  " WHERE d.kind = $1 AND $2 IN (0, d.store_id)"
				  "  AND pg_has_role($3, coalesce(s.owner, d.owner), 'USAGE')"
				  " ORDER BY d.id",
				  q_text(rule->noun), q_int(only_store), q_oid(GetUserId())));

	/* Most rules are not in use, and their queries not worth planning. */
	if (!query_row("SELECT FROM reclaim.dataset WHERE kind = $1 LIMIT 1",
				   q_text(rule->noun)))
		return NIL;
	due = rule->due();
	ids = palloc(sizeof(int64) * list_length(due));
	foreach_int(id, due)
		ids[count++] = id;
	return result_ints(
		query("SELECT d.id FROM (SELECT unnest($4)::int"
			  "  UNION SELECT subject FROM reclaim.failure) due (id),"
			  " LATERAL (SELECT * FROM reclaim.dataset"
			  "  WHERE id = due.id OFFSET 0) d"
			  " LEFT JOIN reclaim.store s ON s.id = d.store_id"
			  " WHERE d.kind = $1 AND $2 IN (0, d.store_id)"
			  "  AND pg_has_role($3, coalesce(s.owner, d.owner), 'USAGE')"
			  " ORDER BY d.id",
			  q_text(rule->noun), q_int(only_store), q_oid(GetUserId()),
			  q_bigints(ids, count)));
}

/* Strike off those that are backing off. */
static void
mind_failures(Agenda *agenda)
{
	foreach_row(row, query("SELECT subject, retry_at <= clock_timestamp()"
						   "  OR $1 AND (hold = 'lock' OR tried_at < $2)"
						   " FROM reclaim.failure",
						   q_bool(agenda->pass->is_call),
						   q_time(agenda->pass->started)))
	{
		int32 subject = row_int(row, 0);

		if (row_bool(row, 1))
			agenda->failing = lappend_int(agenda->failing, subject);
		else
		{
			agenda->datasets = list_delete_int(agenda->datasets, subject);
			agenda->stores = list_delete_int(agenda->stores, subject);
			agenda->unsettled = list_delete_int(agenda->unsettled, subject);
		}
	}
}

static void
list_stores(void *arg)
{
	Agenda *agenda = arg;

	agenda->stores = list_difference_int(stores_due(agenda->pass->only_store),
										 agenda->unsettled);
	mind_failures(agenda);
}

/* Before the extension's update, a pass only keeps the application going. */
static void
list_writable_datasets(Agenda *agenda)
{
	if (schema_version() != SCHEMA_OLDER)
		return;
	for (int i = 0; rules[i]; i++)
		if (rules[i]->keep_writable)
			agenda->to_keep_writable =
				list_concat(agenda->to_keep_writable,
							datasets_due(rules[i], agenda->pass->only_store,
										 true));
}

static void
list_everything(void *arg)
{
	Agenda *agenda = arg;

	if (!schema_is_installed() || replication_is_following())
		return;
	if (!schema_is_current())
	{
		list_writable_datasets(agenda);
		return;
	}
	for (int i = 0; agenda->pass->apply_rules && rules[i]; i++)
		agenda->datasets =
			list_concat(agenda->datasets,
						datasets_due(rules[i], agenda->pass->only_store,
									 false));
	agenda->unsettled = stores_to_rebind(agenda->pass->only_store);
	agenda->must_prune = history_is_overgrown();
	list_stores(agenda);
}

static void
record_mishap(void *arg)
{
	const Mishap *mishap = arg;
	const Row *row =
		query_row("SELECT 'store', name FROM reclaim.store WHERE id = $1"
				  " UNION ALL SELECT kind, name FROM reclaim.dataset WHERE id = $1",
				  q_int(mishap->subject));

	if (row && !failure_is_lock(mishap->error))
		failure_warn(row_text(row, 0), row_text(row, 1), mishap->error);
	failure_record(mishap->subject, mishap->error);
}

static void
clear_mishap(void *subject)
{
	failure_clear(*(int32 *) subject);
}

bool
pass_attempt(Pass *pass, int32 subject, void (*function)(void *), void *arg)
{
	Mishap mishap = {subject, step_attempt(function, arg)};
	const ErrorData *unrecorded;

	if (mishap.error == NULL)
		return true;
	if (failure_is_lock(mishap.error))
		pass->waiting = true;
	else
		pass->failures++;

	unrecorded = step_try(record_mishap, &mishap);
	if (unrecorded && !failure_is_lock(mishap.error))
		ereport(LOG,
				errmsg("pg_reclaim could not record the failure \"%s\": %s",
					   mishap.error->message, unrecorded->message));
	return false;
}

/* Leaves the dataset NULL if it is gone, part of a copy, or has no owner. */
static void
load_dataset(void *arg)
{
	Visit *visit = arg;
	Dataset *dataset = dataset_get(visit->subject);

	visit->dataset = dataset && !binding_dataset_hold(dataset) &&
							 !owner_hold(dataset->owner) ?
						 dataset :
						 NULL;
}

static void
judge_for_a_while(void *arg)
{
	Visit *visit = arg;
	Condemnation *condemnation;

	visit->unfinished = false;
	load_dataset(visit);
	if (visit->dataset == NULL)
		return;
	if (!lock_try(LOCK_JUDGE, visit->subject, ExclusiveLock))
	{
		visit->pass->waiting = visit->skipped = true;
		return;
	}

	condemnation = condemnation_begin(visit->dataset, NULL, false);
	condemnation->judgement.is_step = true;
	condemnation->judgement.deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STEP_BUDGET_MS);
	visit->dataset->rule->judge(visit->dataset, &condemnation->judgement);
	judgement_flush(&condemnation->judgement);
	visit->unfinished = condemnation->judgement.unfinished;
	visit->pass->progress |= condemnation->count > 0;
}

static void
visit_dataset(void *arg)
{
	Visit *visit = arg;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim judgement",
							  ALLOCSET_DEFAULT_SIZES);
	TimestampTz start;

	roster_report("applying the rule", 0, visit->subject);
	step_run(load_dataset, visit);
	if (visit->dataset == NULL)
		return;
	if (visit->dataset->rule->work)
		visit->dataset->rule->work(visit->dataset, visit->pass);

	roster_report("applying the rule", 0, visit->subject);
	MemoryContextSwitchTo(memory);
	start = GetCurrentTimestamp();
	do
	{
		MemoryContextReset(memory);
		step_run(judge_for_a_while, visit);
	} while (visit->unfinished &&
			 !TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
										 STEP_TURN_MS));
	visit->pass->again |= visit->unfinished;
}

static void
visit_to_keep_writable(void *arg)
{
	Visit *visit = arg;

	step_run(load_dataset, visit);
	if (visit->dataset)
		visit->dataset->rule->keep_writable(visit->dataset, visit->pass);
}

static void
visit_binding(void *arg)
{
	const Visit *visit = arg;

	store_rebind(visit->subject);
	visit->pass->again = true;
}

static void
visit_store(void *arg)
{
	Visit *visit = arg;

	visit->skipped = !purge_store(visit->subject, visit->pass);
}

static void
visit_each(Pass *pass, const List *subjects, const List *failing,
		   StepFunction function)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "pg_reclaim visit",
												 ALLOCSET_DEFAULT_SIZES);

	foreach_int(subject, subjects)
	{
		Visit visit = {pass, subject};

		if (!step_may_go_on())
			break;
		MemoryContextSwitchTo(memory);
		if (pass_attempt(pass, subject, function, &visit) && !visit.skipped &&
			list_member_int(failing, subject))
			step_run(clear_mishap, &subject);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
}

static void
run_round(void *arg)
{
	Agenda *agenda = arg;

	step_run(list_everything, agenda);
	visit_each(agenda->pass, agenda->to_keep_writable, NIL,
			   visit_to_keep_writable);
	visit_each(agenda->pass, agenda->unsettled, agenda->failing,
			   visit_binding);
	visit_each(agenda->pass, agenda->datasets, agenda->failing, visit_dataset);
	if (agenda->datasets != NIL)
		step_run(list_stores, agenda);
	visit_each(agenda->pass, agenda->stores, agenda->failing, visit_store);
	if (agenda->must_prune)
		history_prune();
}

/* A lock on one of our own tables, such as VACUUM FULL's, only delays it. */
void
pass_run(Pass *pass)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim pass",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Agenda agenda = {pass};
	ErrorData *error;

	pass->memory = memory;
	pass->progress = pass->waiting = pass->again = false;
	error = step_attempt(run_round, &agenda);
	if (error && !failure_is_lock(error))
		ReThrowError(error);
	if (error)
		pass->waiting = true;
	roster_report(NULL, 0, 0);
	roster_pass_done();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

void
pass_settle(Pass *pass)
{
	TimestampTz stalled_since = 0;
	int busy_rounds = 0;

	while (step_may_go_on())
	{
		pass_run(pass);
		if (pass->again || (pass->progress && ++busy_rounds < MAX_BUSY_ROUNDS))
			continue;
		if (stalled_since == 0)
			stalled_since = GetCurrentTimestamp();
		if (!pass->waiting ||
			TimestampDifferenceExceeds(stalled_since, GetCurrentTimestamp(),
									   STEP_PATIENCE_MS))
			break;
		step_sleep(SETTLE_POLL_MS, WAIT_FOR_TRANSACTIONS);
	}
}
