/*
 * holds.c
 *		Every hold on every object: the rule's and the core's together.
 *
 * The rule gives the holds on live objects.  Condemned and deleting ones are
 * read from reclaim.object, and merged in by id.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "model/identity/binding.h"
#include "model/object.h"
#include "model/object_state.h"
#include "model/rule.h"
#include "purge/gate.h"
#include "purge/holds.h"
#include "runtime/lock.h"
#include "runtime/step.h"

/* The columns of the queue after those of a Removal */
enum
{
	SETBACK = REMOVAL_NCOLUMNS,
	SETBACK_HOLDER,
	SETBACK_DETAIL,
	ATTEMPTS,
	RETRY_TIME,
	DELETING_AT,
};

#define QUEUE_COLUMNS \
	REMOVAL_COLUMNS ", o.setback, o.setback_holder, o.setback_detail," \
					" o.attempts, o.retry_at, o.deleting_at "

typedef struct HoldCollector
{
	Judgement judgement;
	const Dataset *dataset;
	HoldFunction report;
	void *arg;
	MemoryContext memory; /* for one object */

	const Gate *gate;
	Horizon horizon;
	bool gate_is_busy;
	const Hold *store_failure;
	const Hold *dataset_failure;

	QueryScan *queue;
	const Row *next_queued;
	int64 verdicts;
} HoldCollector;

char *
pretty_bytes(int64 bytes)
{
	return TextDatumGetCString(
		DirectFunctionCall1(pg_size_pretty, Int64GetDatum(bytes)));
}

static List *
add_if_any(List *holds, const Hold *hold)
{
	return hold ? append_hold(holds, hold) : holds;
}

static List *
add_grace(List *holds, const Gate *gate, const Removal *removal)
{
	TimestampTz end = removal->condemned_at + gate->store->grace;

	return add_hold(holds, .kind = "grace", .holder = gate->store->name,
					.since = removal->condemned_at,
					.detail =
						psprintf("until %s%s",
								 timestamptz_to_str(Max(end, gate->resumes_at)),
								 gate->resumes_at > end ?
									 "; it started again after a restore, a promotion or an adoption" :
									 ""),
					.hint =
						"Wait, or shorten the store's grace with reclaim_alter().");
}

/* What keeps an object that is marked already from going */
static List *
deleting_holds(const HoldCollector *collector, const Removal *removal)
{
	const Gate *gate = collector->gate;
	const Hold *copy = binding_hold(gate->store);

	if (copy)
		return append_hold(NIL, copy);
	return gate->resumes_at ? add_grace(NIL, gate, removal) : NIL;
}

/* What keeps a condemned object from being marked */
static List *
gate_holds(const HoldCollector *collector, const Removal *removal)
{
	const Gate *gate = collector->gate;
	List *holds =
		list_concat(gate_pins(gate, removal->key), gate->suspensions);

	if (!gate_grace_is_over(gate, removal))
		holds = add_grace(holds, gate, removal);
	else if (!gate_readers_are_done(gate, &collector->horizon, removal))
		holds =
			add_hold(holds, .kind = "snapshot",
					 .holder = horizon_holder(&collector->horizon),
					 .since = removal->condemned_at,
					 .detail =
						 "its snapshot may be older than the condemnation",
					 .hint =
						 "End that transaction, or set wait_for_snapshots to false.");
	if (holds == NIL && collector->gate_is_busy)
		holds =
			add_hold(holds, .kind = "lock", .holder = "an open transaction",
					 .detail =
						 "it is changing the store's pins, suspensions or settings",
					 .hint = "End that transaction.");
	return holds;
}

/* Say, with the grace, why the object was condemned. */
static void
add_reason(const List *holds, const Removal *removal)
{
	foreach_ptr(Hold, hold, holds)
		if (strcmp(hold->kind, "grace") == 0)
		{
			Metatable *objects =
				metatable_begin("object", "object_pkey", false);
			const Row *row = removal_find(objects, removal);

			if (row && !row_is_null(row, OBJECT_REASON))
				hold->detail = psprintf("%s; %s", hold->detail,
										row_text(row, OBJECT_REASON));
			metatable_finish(objects);
		}
}

static List *
queued_holds(const HoldCollector *collector, const Removal *removal,
			 const Row *row)
{
	const Dataset *dataset = collector->dataset;
	List *holds = removal->is_deleting ? deleting_holds(collector, removal) :
										 gate_holds(collector, removal);
	bool is_due = holds == NIL;

	if (dataset->rule->owns_store)
		add_reason(holds, removal);
	if (removal->noutlives > 0)
		holds = add_hold(holds, .kind = "order",
						 .holder = object_key(removal->outlives[0]),
						 .since = removal->condemned_at,
						 .detail = "that object must be gone first");
	if (!row_is_null(row, SETBACK))
		holds =
			add_hold(holds, .kind = row_text(row, SETBACK),
					 .holder = row_is_null(row, SETBACK_HOLDER) ?
								   dataset->store->name :
								   row_text(row, SETBACK_HOLDER),
					 .since = Max(row_time(row, DELETING_AT),
								  removal->condemned_at),
					 .detail = row_text(row, SETBACK_DETAIL),
					 .hint =
						 psprintf("It is retried without end; attempts so far: %d.",
								  row_int(row, ATTEMPTS)));
	if (dataset->rule->explain_removal)
		holds = list_concat(holds,
							dataset->rule->explain_removal(dataset, removal));
	if (is_due)
		holds = add_if_any(add_if_any(holds, collector->store_failure),
						   collector->dataset_failure);

	if (holds == NIL && row_time(row, RETRY_TIME) == DT_NOEND)
		holds = add_hold(holds, .kind = "pending", .holder = "agent",
						 .since = row_time(row, DELETING_AT),
						 .detail = "waiting for an agent to delete it",
						 .hint = "Check that an agent serves this store.");
	if (holds == NIL)
		holds =
			add_hold(holds, .kind = "pending", .holder = "purge",
					 .since = removal->condemned_at,
					 .detail = "waiting for the next purge",
					 .hint = "Wait for the worker, or CALL reclaim_purge().");
	return holds;
}

static void
report_queued_before(HoldCollector *collector, int64 object)
{
	while (collector->next_queued &&
		   row_bigint(collector->next_queued, 0) < object)
	{
		MemoryContext caller = MemoryContextSwitchTo(collector->memory);
		const Removal *removal = removal_from_row(collector->next_queued);
		Verdict verdict = {.object = removal->object,
						   .key = removal->key,
						   .bytes = removal->bytes,
						   .holds = queued_holds(collector, removal,
												 collector->next_queued)};

		collector->report(&verdict, true, collector->arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(collector->memory);
		CHECK_FOR_INTERRUPTS();
		collector->next_queued = query_scan_next(collector->queue);
	}
}

static void
report_live(Judgement *judgement, const Verdict *verdict)
{
	HoldCollector *collector = (HoldCollector *) judgement;
	bool is_garbage = verdict->holds == NIL;
	Verdict whole = *verdict;
	MemoryContext caller;

	if (judgement->most > 0 && ++collector->verdicts > judgement->most)
		elog(ERROR, "enough verdicts");
	report_queued_before(collector, verdict->object);
	caller = MemoryContextSwitchTo(collector->memory);
	whole.holds =
		list_concat(gate_pins(collector->gate, verdict->key), verdict->holds);
	if (is_garbage)
		whole.holds =
			add_if_any(list_concat(whole.holds, collector->gate->suspensions),
					   collector->dataset_failure);
	if (whole.holds == NIL)
		whole.holds =
			add_hold(NIL, .kind = "pending", .holder = "rule",
					 .detail = "garbage, waiting for the next pass",
					 .hint = "Wait for the worker, or CALL reclaim_run().");
	collector->report(&whole, is_garbage, collector->arg);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(collector->memory);
}

static void
ask_rule(void *arg)
{
	HoldCollector *collector = arg;

	collector->dataset->rule->judge(collector->dataset, &collector->judgement);
}

/* The rule failed: give its error as the hold on every live object. */
static void
report_unjudged(HoldCollector *collector, const ErrorData *error)
{
	List *holds =
		add_hold(NIL, .kind = failure_is_lock(error) ? "lock" : "error",
				 .holder = collector->dataset->name,
				 .detail = failure_text(error), .hint = error->hint);
	QueryScan *live;
	const Row *row;

	if (collector->judgement.key)
	{
		report_live(&collector->judgement,
					&(Verdict){.key = collector->judgement.key,
							   .holds = holds});
		return;
	}
	live = query_scan("SELECT id, key, bytes FROM reclaim.object"
					  " WHERE dataset_id = $1 AND state =" SQL_LIVE
					  "ORDER BY id LIMIT nullif($2, 0)",
					  q_int(collector->dataset->id),
					  q_bigint(collector->judgement.most));
	collector->verdicts = 0;
	while ((row = query_scan_next(live)) != NULL)
	{
		char *key = row_text(row, 1);

		report_live(&collector->judgement,
					&(Verdict){row_bigint(row, 0), key, row_bigint(row, 2),
							   row_bigint(row, 2), holds});
		pfree(key);
	}
	query_scan_close(live);
}

/* The queue's index gives the oldest with no walk past the live ones. */
static QueryScan *
scan_queue(const Dataset *dataset, const char *key, int64 most)
{
	if (key)
		return query_scan("SELECT" QUEUE_COLUMNS "FROM reclaim.object o"
						  " WHERE store_id = $1 AND key = $2 AND state <>" SQL_LIVE,
						  q_int(dataset->store->id), q_text(key));
	if (most == 0)
		return query_scan("SELECT" QUEUE_COLUMNS "FROM reclaim.object o"
						  " WHERE dataset_id = $1 AND state <>" SQL_LIVE
						  "ORDER BY id",
						  q_int(dataset->id));
	return query_scan("SELECT" QUEUE_COLUMNS "FROM reclaim.object o"
					  " WHERE store_id = $1 AND condemned_at IS NOT NULL AND dataset_id + 0 = $2"
					  " ORDER BY condemned_at LIMIT $3",
					  q_int(dataset->store->id), q_int(dataset->id),
					  q_bigint(most));
}

void
holds_of_dataset(const Dataset *dataset, const char *key, int64 most,
				 HoldFunction report, void *arg)
{
	const Store *store = dataset->store;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim holds",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	HoldCollector collector =
		{.judgement = {.purpose = JUDGE_TO_EXPLAIN,
					   .key = key,
					   .most = most,
					   .deliver = report_live},
		 .dataset = dataset,
		 .report = report,
		 .arg = arg,
		 .memory = AllocSetContextCreate(memory, "pg_reclaim object",
										 ALLOCSET_DEFAULT_SIZES),
		 .gate = gate_read(store),
		 .gate_is_busy = !lock_is_free(LOCK_GATE, store->id, ExclusiveLock),
		 .store_failure = failure_hold(store->id, store->name),
		 .dataset_failure = failure_hold(dataset->id, dataset->name)};
	const ErrorData *error = NULL;

	collector.queue = scan_queue(dataset, key, most);
	collector.next_queued = query_scan_next(collector.queue);
	collector.horizon = horizon_take();

	if (key == NULL || collector.next_queued == NULL)
		error = attempt_in_subtransaction(ask_rule, &collector);
	if (error && (most == 0 || collector.verdicts <= most))
		report_unjudged(&collector, error);
	report_queued_before(&collector, PG_INT64_MAX);
	query_scan_close(collector.queue);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

void
holds_of_store(const Store *store, const char *key, int64 most,
			   HoldFunction report, void *arg)
{
	const Dataset *owner = dataset_owning(store);
	const List *datasets;

	if (owner)
		datasets = list_make1_int(owner->id);
	else if (key)
		datasets = result_ints(query("SELECT dataset_id FROM reclaim.object"
									 " WHERE store_id = $1 AND key = $2",
									 q_int(store->id), q_text(key)));
	else
		datasets = result_ints(query("SELECT id FROM reclaim.dataset"
									 " WHERE store_id = $1 ORDER BY id",
									 q_int(store->id)));

	foreach_int(id, datasets)
	{
		const Dataset *dataset = dataset_get(id);

		if (dataset)
			holds_of_dataset(dataset, key, most, report, arg);
	}
}
