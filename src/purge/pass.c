/*
 * pass.c
 *		One round of every rule and then the purge.
 *
 * A round in which nothing has changed is a single read-only step.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/replication.h"
#include "base/schema.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "model/identity/binding.h"
#include "model/rule.h"
#include "model/totals.h"
#include "purge/adopt.h"
#include "purge/condemn.h"
#include "purge/history.h"
#include "purge/pass.h"
#include "purge/purge.h"
#include "runtime/lock.h"
#include "runtime/step.h"
#include "runtime/worker_slots.h"

/* On a busy server there is always something new, and a CALL must end. */
#define MAX_BUSY_ROUNDS 8

#define SETTLE_POLL_MS 20

typedef struct PassWork
{
	Pass *pass;
	List *datasets;
	List *stores;
	List *chores;			/* what each kind of store has found, or NULL */
	List *to_keep_writable; /* datasets, before the extension's update */
	List *to_rebind;		/* stores to rebind, and purge next round */
	List *failing;			/* those of the above that failed last time */
	bool must_prune;
	bool must_sum;
} PassWork;

typedef struct Visit
{
	Pass *pass;
	int32 subject;
	Dataset *dataset;
	bool unfinished;
	bool skipped; /* so its old failure stands */
} Visit;

/* In a database's own worker: when chores are due again, or 0 */
static TimestampTz chores_at = 0;

static void
find_chores(void *arg)
{
	PassWork *work = arg;

	if (!schema_is_installed() || replication_is_following() ||
		schema_version() == SCHEMA_UNKNOWN)
		return;
	for (int i = 0; store_kinds[i]; i++)
		work->chores =
			lappend(work->chores, store_kinds[i]->find_chores ?
									  store_kinds[i]->find_chores(work->pass) :
									  NULL);
}

static void
do_chores(const PassWork *work)
{
	Pass *pass = work->pass;

	pass->chores_at = 0;
	for (int i = 0; i < list_length(work->chores); i++)
		if (list_nth(work->chores, i))
			store_kinds[i]->do_chores(list_nth(work->chores, i), pass);
	if (pass->start_helper || pass->only_chores)
		chores_at = pass->chores_at;
}

/* If that fails, the next pass meets the error again and reports it. */
long
pass_do_due_chores(void)
{
	if (chores_at != 0 && chores_at <= GetCurrentTimestamp())
	{
		MemoryContext memory =
			AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim chores",
								  ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(memory);
		PassWork work = {&(Pass){.only_chores = true}};

		if (step_try(find_chores, &work))
			work.chores = NIL;
		do_chores(&work);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(memory);
	}
	return chores_at == 0 ?
			   PG_INT32_MAX :
			   TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
											   chores_at);
}

/* Leave out the stores and datasets whose next attempt is not due yet. */
static void
skip_backed_off(PassWork *work)
{
	foreach_row(row, query("SELECT subject, retry_at <= clock_timestamp()"
						   "  OR $1 AND (hold = 'lock' OR tried_at < $2)"
						   " FROM reclaim.failure",
						   q_bool(work->pass->is_call),
						   q_time(work->pass->started)))
	{
		int32 subject = row_int(row, 0);

		if (row_bool(row, 1))
			work->failing = lappend_int(work->failing, subject);
		else
		{
			work->datasets = list_delete_int(work->datasets, subject);
			work->stores = list_delete_int(work->stores, subject);
			work->to_rebind = list_delete_int(work->to_rebind, subject);
		}
	}
}

static void
list_stores(void *arg)
{
	PassWork *work = arg;

	work->stores =
		list_difference_int(work->pass->only_erases ?
								list_make1_int(work->pass->only_store) :
								stores_due(work->pass->only_store),
							work->to_rebind);
	skip_backed_off(work);
}

/* Before the extension's update, a pass only keeps the application going. */
static void
list_writable_datasets(PassWork *work)
{
	if (schema_version() != SCHEMA_OLDER)
		return;
	for (int i = 0; rules[i]; i++)
		if (rules[i]->keep_writable)
			work->to_keep_writable =
				list_concat(work->to_keep_writable,
							datasets_due(rules[i], work->pass->only_store,
										 true));
}

static void
list_everything(void *arg)
{
	PassWork *work = arg;

	if (!schema_is_installed() || replication_is_following())
		return;
	if (work->pass->apply_rules || !schema_is_current())
		find_chores(work);
	if (!schema_is_current())
	{
		list_writable_datasets(work);
		return;
	}
	for (int i = 0; work->pass->apply_rules && rules[i]; i++)
		work->datasets =
			list_concat(work->datasets,
						datasets_due(rules[i], work->pass->only_store, false));
	work->to_rebind = stores_to_rebind(work->pass->only_store);
	work->must_prune = history_is_overgrown();
	work->must_sum = totals_need_summing();
	list_stores(work);
}

static void
clear_failure(void *subject)
{
	failure_clear(*(int32 *) subject);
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

	worker_slot_report("applying the rule", 0, visit->subject);
	step_run(load_dataset, visit);
	if (visit->dataset == NULL)
		return;
	if (visit->dataset->rule->work)
		visit->dataset->rule->work(visit->dataset, visit->pass);

	worker_slot_report("applying the rule", 0, visit->subject);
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
		(void) pass_do_due_chores();
		MemoryContextSwitchTo(memory);
		if (pass_attempt(pass, subject, function, &visit) && !visit.skipped &&
			list_member_int(failing, subject))
			step_run(clear_failure, &subject);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
}

static void
run_round(void *arg)
{
	PassWork *work = arg;

	step_run(list_everything, work);
	do_chores(work);
	visit_each(work->pass, work->to_keep_writable, NIL,
			   visit_to_keep_writable);
	visit_each(work->pass, work->to_rebind, work->failing, visit_binding);
	visit_each(work->pass, work->datasets, work->failing, visit_dataset);
	if (work->datasets != NIL)
		step_run(list_stores, work);
	visit_each(work->pass, work->stores, work->failing, visit_store);
	if (work->must_prune)
		history_prune();
	if (work->must_sum)
		step_run(totals_sum, NULL);
}

/* A lock on one of our own tables, such as VACUUM FULL's, only delays it. */
void
pass_run(Pass *pass)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim pass",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	PassWork work = {pass};
	ErrorData *error;

	pass->memory = memory;
	pass->progress = pass->waiting = pass->again = false;
	error = step_attempt(run_round, &work);
	if (error && !failure_is_lock(error))
		ReThrowError(error);
	if (error)
		pass->waiting = true;
	worker_slot_report(NULL, 0, 0);
	worker_slot_pass_done();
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
		wait_sleep(SETTLE_POLL_MS, WAIT_FOR_TRANSACTIONS);
	}
}
