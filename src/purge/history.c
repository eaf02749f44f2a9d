/*
 * history.c
 *		Recording what became of deleting objects, and pruning old records.
 */
#include "postgres.h"

#include "access/xact.h"

#include "base/server_settings.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "model/object.h"
#include "model/object_state.h"
#include "model/rule.h"
#include "model/totals.h"
#include "purge/gate.h"
#include "purge/history.h"
#include "runtime/step.h"
#include "runtime/worker_slots.h"

#define PRUNE_BATCH 10000

/* So that pruning never keeps a pass from the work that frees space */
#define MAX_PRUNE_BATCHES 50

/*
 * An object that is missing may have gone in an attempt that we never heard
 * back from.  That cannot be so if it was never marked, or if this was the
 * first time that an agent had it.
 */
static bool
never_existed(const Dataset *dataset, const Removal *removal,
			  const Row *object)
{
	return removal->is_absent ||
		   (removal->outcome == OUTCOME_MISSING && dataset->rule->owns_store &&
			dataset->store->kind->hands_over &&
			row_is_null(object, OBJECT_TRIED_AT));
}

static void
move_to_history(const Dataset *dataset, const List *done)
{
	static const char *const words[] = {[OUTCOME_DELETED] = "deleted",
										[OUTCOME_MISSING] = "missing",
										[OUTCOME_HIDDEN] = "hidden"};
	Metatable *objects = metatable_begin("object", "object_pkey", true);
	Metatable *history = metatable_begin("deletion", NULL, true);
	Row *line = metatable_blank(history);

	row_set(line, DELETION_DELETED_AT,
			TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()));
	row_set(line, DELETION_DATASET, CStringGetTextDatum(dataset->name));
	foreach_ptr(Removal, removal, done)
	{
		const Row *object = removal_find(objects, removal);

		if (object == NULL ||
			strcmp(row_text(object, OBJECT_STATE),
				   removal->is_absent ? STATE_CONDEMNED : STATE_DELETING) !=
				0 ||
			!metatable_take(objects))
			continue;
		totals_add(row_int(object, OBJECT_STORE_ID), false, -1,
				   -row_bigint(object, OBJECT_BYTES));
		row_set(line, DELETION_REUSED,
				BoolGetDatum(never_existed(dataset, removal, object)));
		row_set(line, DELETION_CONDEMNED_AT,
				object->values[OBJECT_CONDEMNED_AT]);
		row_set(line, DELETION_BYTES,
				Int64GetDatum(
					removal->outcome == OUTCOME_MISSING ? 0 : removal->bytes));
		row_set(line, DELETION_STORE_ID, object->values[OBJECT_STORE_ID]);
		row_set(line, DELETION_KEY, object->values[OBJECT_KEY]);
		row_set(line, DELETION_OUTCOME,
				CStringGetTextDatum(words[removal->outcome]));
		metatable_add_later(history);
	}
	metatable_finish(history);
	metatable_finish(objects);
}

/* The row is still the one that the Removal was read from. */
#define IS_UNCHANGED " id = $1 AND condemned_at = $2 "

static void
record_setback(const Removal *removal)
{
	query("UPDATE reclaim.object SET setback = $3, setback_holder = $4,"
		  " setback_detail = $5, attempts = coalesce(attempts, 0) + 1,"
		  " tried_at = clock_timestamp(),"
		  " retry_at = " RETRY_AT(
			  "coalesce(attempts, 0) + 1") " WHERE" IS_UNCHANGED,
		  q_bigint(removal->object), q_time(removal->condemned_at),
		  q_text(removal->setback.kind), q_text(removal->setback.holder),
		  q_text(removal->setback.detail));
}

static void
restart_grace(const Store *store, const Removal *removal)
{
	foreach_row(row,
				query("UPDATE reclaim.object o SET condemned_at = clock_timestamp(),"
					  " condemned_xid = pg_current_xact_id(), bytes = $3," CLEAR_SETBACK
					  "FROM (SELECT bytes FROM reclaim.object WHERE id = $1 FOR UPDATE) earlier"
					  " WHERE" IS_UNCHANGED
					  "RETURNING o.bytes - earlier.bytes",
					  q_bigint(removal->object), q_time(removal->condemned_at),
					  q_bigint(removal->bytes)))
		totals_add(store->id, false, 0, row_bigint(row, 0));
}

/*
 * Let a row or a pin save these again.  Only a collection's objects can be:
 * the other rules have acted on the mark.
 */
static void
unmark(const Store *store, const List *intact)
{
	if (intact != NIL && dataset_owning(store))
		gate_count_marks(store,
						 -(int64)
							  query("UPDATE reclaim.object SET state =" SQL_CONDEMNED
									", deleting_at = NULL"
									" WHERE id = ANY ($1) AND state =" SQL_DELETING,
									q_bigints(removal_ids(intact),
											  list_length(intact)))
								  ->processed);
}

bool
history_record(const Store *store, const List *removals)
{
	List *done = NIL;
	List *handed_over = NIL;
	List *intact = NIL;
	int64 freed = 0;
	TimestampTz last_setback = DT_NOBEGIN;
	bool more_garbage = false;

	foreach_ptr(Removal, removal, removals)
	{
		freed = add_bytes(freed, removal_freed_bytes(removal));
		if (removal_is_done(removal))
			done = lappend(done, removal);
		else if (removal->outcome == OUTCOME_HANDED_OVER)
			handed_over = lappend(handed_over, removal);
		else if (removal->outcome == OUTCOME_SETBACK)
			record_setback(removal);
		else if (removal->outcome == OUTCOME_REWRITTEN)
			restart_grace(store, removal);
		if (removal->outcome == OUTCOME_SETBACK)
			last_setback = Max(last_setback, removal->condemned_at);
		if (removal->is_intact)
			intact = lappend(intact, removal);
	}

	unmark(store, intact);
	if (handed_over != NIL)
		query("UPDATE reclaim.object SET retry_at = 'infinity'"
			  " WHERE id = ANY ($1) AND state =" SQL_DELETING,
			  q_bigints(removal_ids(handed_over), list_length(handed_over)));

	foreach_int(id, removal_datasets(done))
	{
		const Dataset *dataset = dataset_get(id);
		List *its_own = removals_of_dataset(done, id);

		if (dataset == NULL)
			continue;
		move_to_history(dataset, its_own);
		if (dataset->rule->removed)
			more_garbage |= dataset->rule->removed(dataset, its_own);
	}

	query("UPDATE reclaim.store_state SET freed_objects = freed_objects + $2,"
		  " freed_bytes = freed_bytes + $3, last_run = clock_timestamp(),"
		  " deleting_through = greatest(deleting_through, $4)"
		  " WHERE store_id = $1",
		  q_int(store->id), q_bigint(list_length(done)), q_bigint(freed),
		  q_time(last_setback));
	return more_garbage;
}

static TimestampTz
history_cutoff(void)
{
	if (reclaim_history_retention_s < 0)
		return DT_NOBEGIN;
	return GetCurrentTimestamp() - reclaim_history_retention_s * USECS_PER_SEC;
}

/* Pins and suspensions that have run out go with the history of their time. */
bool
history_is_overgrown(void)
{
	return query_row("SELECT WHERE"
					 " EXISTS (SELECT FROM reclaim.deletion WHERE deleted_at < $1)"
					 " OR EXISTS (SELECT FROM reclaim.pin WHERE until < $1)"
					 " OR EXISTS (SELECT FROM reclaim.suspension WHERE until < $1)",
					 q_time(history_cutoff())) != NULL;
}

#define PRUNE(table, column) \
	query("DELETE FROM reclaim." table " WHERE ctid = ANY (ARRAY(" \
		  " SELECT ctid FROM reclaim." table " WHERE " column " < $1" \
		  " LIMIT $2 FOR UPDATE SKIP LOCKED))", \
		  q_time(history_cutoff()), q_int(PRUNE_BATCH)) \
		->processed

static void
prune_some(void *more)
{
	*(bool *) more = PRUNE("deletion", "deleted_at") + PRUNE("pin", "until") +
						 PRUNE("suspension", "until") >=
					 PRUNE_BATCH;
}

void
history_prune(void)
{
	bool more = true;

	worker_slot_report("pruning the history", 0, 0);
	for (int i = 0; more && i < MAX_PRUNE_BATCHES; i++)
		step_run(prune_some, &more);
}
