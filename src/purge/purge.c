/*
 * purge.c
 *		Deleting a store's objects: from condemned, through deleting, to the
 *		history.
 *
 * For each batch: choose, look, mark as deleting, make the mark durable, check
 * the marker, remove the bytes, record the outcome.  A crash before the last
 * leaves a deleting record, which the next purge finishes.
 *
 * Where the store allows it, the batch before is recorded and the next is
 * marked while the bytes of this one go.
 *
 * One process at a time purges a store.  That is a lock and not a lease,
 * because no lease can stop a deleter that was only paused.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "base/server_settings.h"
#include "compat/foreach.h"
#include "model/failure.h"
#include "model/identity/marker.h"
#include "model/kind.h"
#include "model/rule.h"
#include "model/store.h"
#include "purge/batch.h"
#include "purge/history.h"
#include "purge/look.h"
#include "purge/purge.h"
#include "runtime/lock.h"
#include "runtime/step.h"
#include "runtime/worker_slots.h"

/* How often a long purge shows in the marker that it is active */
#define MARKER_INTERVAL_MS 60000

/*
 * What is marked goes even if the store is suspended then, so a batch must not
 * take long.  Where removing is quick, a larger one spreads the cost of syncing
 * the WAL and the folders.  It is still small enough to mark in a step.
 */
#define BATCH_OBJECTS 4000
#define QUICK_BATCH_OBJECTS 12000
#define QUICK_REMOVAL_US 25

typedef struct Purge
{
	Pass *pass;
	int32 store_id;
	Store *store;
	MemoryContext memory;
	TimestampTz started;
	TimestampTz marker_advanced;
	int64 removed;
	QueuePlace place;
	bool is_quick; /* the last batch went at QUICK_REMOVAL_US for each object */

	Batch *previous; /* tried, and not yet recorded */
	Batch *current;
	Batch *next;	  /* marked ahead of its turn */
	ErrorData *error; /* from the work on those two, held until the I/O ends */
} Purge;

/* One call of a rule's "examine" or "release" */
typedef struct RuleCall
{
	void (*callback)(const Dataset *, List *, Pass *);
	const Dataset *dataset;
	List *removals;
	Pass *pass;
} RuleCall;

List *
stores_due(int32 only_store)
{
	return result_ints(
		query("SELECT s.id FROM reclaim.store s"
			  " JOIN reclaim.store_state t ON t.store_id = s.id"
			  " WHERE $1 IN (0, s.id) AND pg_has_role($2, s.owner, 'USAGE')"
			  "  AND ((SELECT o.condemned_at FROM reclaim.object o"
			  "    WHERE o.store_id = s.id AND o.condemned_at IS NOT NULL"
			  "    ORDER BY o.condemned_at LIMIT 1)"
			  "   <= greatest(t.deleting_through, clock_timestamp() - reclaim.fixed(s.grace))"
			  "   AND s.grace_from <= clock_timestamp() - reclaim.fixed(s.grace)"
			  "   OR EXISTS (SELECT FROM reclaim.failure WHERE subject = s.id))"
			  " ORDER BY s.id",
			  q_int(only_store), q_oid(GetUserId())));
}

static void
load_store(void *arg)
{
	Purge *purge = arg;
	Store *store = store_get(purge->store_id);

	if (store && store->kind->check)
		store->kind->check(store);
	purge->store = store;
}

static void
call_rule(void *arg)
{
	const RuleCall *call = arg;

	call->callback(call->dataset, call->removals, call->pass);
}

/* In doubt, keep: a rule that fails spares all its dataset's objects. */
static void
call_rules(Batch *batch, bool is_marked)
{
	foreach_ptr(Dataset, dataset, batch->datasets)
	{
		RuleCall call = {is_marked ? dataset->rule->release :
									 dataset->rule->examine,
						 dataset, NIL, batch->pass};

		if (call.callback)
			call.removals = removals_of_dataset(batch->removals, dataset->id);
		if (call.removals == NIL ||
			pass_attempt(batch->pass, dataset->id, call_rule, &call))
			continue;
		foreach_ptr(Removal, removal, call.removals)
			removal->spared = true;
	}
	batch_keep_order(batch);
}

/*
 * A worker stops early to serve other stores, or for a user who wants this
 * one.
 */
static bool
should_yield(const Purge *purge)
{
	return !purge->pass->is_call &&
		   (TimestampDifferenceExceeds(purge->started, GetCurrentTimestamp(),
									   STEP_TURN_MS) ||
			!lock_is_free(LOCK_PURGE_WANTED, purge->store_id, ExclusiveLock));
}

static void
record(void *arg)
{
	Batch *batch = arg;

	batch->pass->again |=
		history_record(store_reload(batch->store), batch->removals);
}

/* The bytes are gone already, so retry for a while if a lock is in the way. */
static void
record_patiently(Batch *batch)
{
	TimestampTz start = GetCurrentTimestamp();
	ErrorData *error;

	while ((error = step_try(record, batch)) != NULL)
	{
		if (!failure_is_lock(error) ||
			TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   STEP_PATIENCE_MS))
			ReThrowError(error);
		wait_sleep(STEP_BUDGET_MS, WAIT_FOR_LOCK);
	}
}

static void
add_to_totals(const Batch *batch)
{
	Pass *pass = batch->pass;

	foreach_ptr(Removal, removal, batch->removals)
	{
		if (removal_is_done(removal))
		{
			pass->progress = true;
			pass->objects++;
			pass->bytes = add_bytes(pass->bytes, removal_freed_bytes(removal));
		}
		else if (removal->outcome == OUTCOME_REWRITTEN)
			pass->progress = true;
		else if (removal->outcome != OUTCOME_SETBACK)
			continue;
		else if (strcmp(removal->setback.kind, "lock") == 0)
			pass->waiting = true;
		else
			pass->failures++;
	}
}

static void
record_previous(Purge *purge)
{
	Batch *batch = purge->previous;

	if (batch == NULL)
		return;
	purge->previous = NULL;
	MemoryContextSwitchTo(batch->memory);
	if (batch->removals != NIL)
		record_patiently(batch);
	add_to_totals(batch);
	MemoryContextSwitchTo(purge->memory);
	MemoryContextDelete(batch->memory);
}

/* Even a retry leaves bytes that came after the condemnation. */
static void
look_at_batch(Batch *batch)
{
	foreach_ptr(Removal, removal, batch->removals)
		if (removal->is_deleting)
			removal->written_by = removal->condemned_at;
	look_before_marking(batch->store, batch->removals, batch->pass);
	batch_keep_order(batch);
}

/* Leaves in the batch only what is durably deleting. */
static void
mark_durably(const Purge *purge, Batch *batch)
{
	call_rules(batch, false);
	if (batch->removals == NIL)
		return;

	/*
	 * Check that the store is reachable first: a marked object cannot be
	 * rescued.
	 */
	if (purge->removed == 0 && purge->current == NULL)
		marker_check_counter(batch->store);
	if (batch->datasets &&
		((Dataset *) linitial(batch->datasets))->rule->owns_store)
		look_at_batch(batch);
	if (batch->store->kind->examine)
	{
		batch->store->kind->examine(batch->store, batch->removals,
									batch->pass);
		batch_keep_order(batch);
	}
	if (batch->removals == NIL)
		return;
	step_run(batch_mark, batch);
	batch->pass->objects += batch->absent;
	batch->pass->progress |= batch->absent > 0;
	if (batch->removals == NIL)
		return;
	step_make_durable();
	call_rules(batch, true);
}

/* Leaves "next" NULL if the batch has to wait for the current one. */
static void
prepare_next(Purge *purge)
{
	MemoryContext memory =
		AllocSetContextCreate(purge->memory, "pg_reclaim batch",
							  ALLOCSET_DEFAULT_SIZES);
	Batch *batch;

	MemoryContextSwitchTo(memory);
	batch = palloc(sizeof(Batch));
	*batch =
		(Batch){purge->pass, purge->store, purge->place,
				purge->is_quick ? QUICK_BATCH_OBJECTS : BATCH_OBJECTS, memory};
	step_run(batch_choose, batch);
	if (purge->current == NULL || !batch->must_wait)
	{
		purge->place = batch->place;
		mark_durably(purge, batch);
		purge->next = batch;
	}
	MemoryContextSwitchTo(purge->memory);
	if (purge->next == NULL)
		MemoryContextDelete(memory);
}

static void
work_ahead(void *arg)
{
	Purge *purge = arg;

	record_previous(purge);
	if (!purge->place.is_at_end && !should_yield(purge))
		prepare_next(purge);
}

static void
meanwhile(void *arg)
{
	Purge *purge = arg;
	MemoryContext caller = MemoryContextSwitchTo(purge->memory);

	purge->error = step_attempt(work_ahead, purge);
	MemoryContextSwitchTo(caller);
}

/* "done" holds the ids of the batch's objects that are durably gone. */
static bool
prerequisites_are_gone(const Removal *removal, HTAB *done)
{
	for (int i = 0; i < removal->noutlives; i++)
		if (!hash_search(done, &removal->outlives[i], HASH_FIND, NULL))
			return false;
	return true;
}

/* The store makes each wave durable before the next begins. */
static void
remove_in_waves(Purge *purge)
{
	const Batch *batch = purge->current;
	const StoreKind *kind = batch->store->kind;
	List **waves =
		palloc0(sizeof(List *) * (list_length(batch->removals) + 1));
	HASHCTL layout = {.keysize = sizeof(int64),
					  .entrysize = sizeof(int64),
					  .hcxt = CurrentMemoryContext};
	HTAB *done =
		hash_create("pg_reclaim removed", list_length(batch->removals),
					&layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	foreach_ptr(Removal, removal, batch->removals)
		waves[removal->wave] = lappend(waves[removal->wave], removal);

	for (int wave = 0; waves[wave] != NIL; wave++)
	{
		List *ready = NIL;

		foreach_ptr(Removal, removal, waves[wave])
			if (prerequisites_are_gone(removal, done))
				ready = lappend(ready, removal);
		if (ready == NIL)
			break;
		if (wave > 0 && should_yield(purge))
		{
			/* This may be the last batch, and then nothing else says so. */
			purge->pass->again = true;
			break;
		}

		if (wave == 0 && kind->remove_while)
			kind->remove_while(batch->store, ready, meanwhile, purge);
		else
			kind->remove(batch->store, ready);
		foreach_ptr(Removal, removal, ready)
			if (removal_is_done(removal))
			{
				hash_search(done, &removal->object, HASH_ENTER, NULL);
				purge->removed++;
			}
		worker_slot_progress(purge->removed, 0);
	}
}

/* Every mark so far is durable, and the marker's counter with it. */
static void
check_marker(Purge *purge)
{
	TimestampTz now = GetCurrentTimestamp();

	if (TimestampDifferenceExceeds(purge->marker_advanced, now,
								   MARKER_INTERVAL_MS))
	{
		marker_advance(purge->current->store);
		purge->marker_advanced = now;
	}
	else
		marker_check(purge->current->store);
}

static void
remove_current(Purge *purge)
{
	const Batch *batch = purge->current;
	TimestampTz start = GetCurrentTimestamp();

	Assert(lock_is_held(LOCK_PURGE, purge->store_id, ExclusiveLock));
	if (batch->store->kind->hands_over)
	{
		batch->store->kind->remove(batch->store, batch->removals);
		purge->removed += list_length(batch->removals);
	}
	else
		remove_in_waves(purge);
	purge->is_quick =
		batch->store->kind->remove_while &&
		GetCurrentTimestamp() - start <
			(int64) QUICK_REMOVAL_US * list_length(batch->removals);
}

static void
purge_batches(void *arg)
{
	Purge *purge = arg;

	while (purge->error == NULL && (purge->next || !purge->place.is_at_end))
	{
		if (purge->next == NULL)
		{
			record_previous(purge);
			if (purge->removed > 0 && should_yield(purge))
			{
				purge->pass->again = true;
				return;
			}
			prepare_next(purge);
		}
		purge->current = purge->next;
		purge->next = NULL;

		MemoryContextSwitchTo(purge->current->memory);
		if (purge->current->removals != NIL)
		{
			check_marker(purge);
			remove_current(purge);
		}
		MemoryContextSwitchTo(purge->memory);
		record_previous(purge);
		purge->previous = purge->current;
		purge->current = NULL;
	}
}

/* Whatever went before an error is recorded all the same. */
static void
purge_locked(Purge *purge)
{
	ErrorData *error;

	step_run(load_store, purge);
	if (purge->store == NULL)
		return;
	error = step_attempt(purge_batches, purge);
	record_previous(purge);
	purge->previous = purge->current;
	record_previous(purge);
	if (error || purge->error)
		ReThrowError(error ? error : purge->error);
}

/* A user waits for the present purger, who stops early if it is a worker. */
static bool
lock_store(const Purge *purge)
{
	volatile bool locked = false;

	if (!purge->pass->is_call)
		return !should_yield(purge) &&
			   lock_try_session(LOCK_PURGE, purge->store_id, ExclusiveLock);

	while (!lock_try_session(LOCK_PURGE_WANTED, purge->store_id, ShareLock))
		wait_sleep(1, WAIT_FOR_LOCK);
	PG_TRY();
	{
		while (!(locked = lock_try_session(LOCK_PURGE, purge->store_id,
										   ExclusiveLock)) &&
			   !TimestampDifferenceExceeds(purge->pass->started,
										   GetCurrentTimestamp(),
										   reclaim_io_timeout_ms))
			wait_sleep(5, WAIT_FOR_LOCK);
	}
	PG_FINALLY();
	{
		lock_release_session(LOCK_PURGE_WANTED, purge->store_id, ShareLock);
	}
	PG_END_TRY();
	return locked;
}

void
purge_keep_out(int32 store)
{
	lock_take(LOCK_PURGE_WANTED, store, ShareLock);
	lock_take(LOCK_PURGE, store, ExclusiveLock);
}

bool
purge_store(int32 store, Pass *pass)
{
	Purge purge = {.pass = pass,
				   .store_id = store,
				   .memory = CurrentMemoryContext,
				   .started = GetCurrentTimestamp(),
				   .place = {DT_NOBEGIN}};

	worker_slot_report("purging", store, 0);
	if (!lock_store(&purge))
	{
		pass->waiting = true;
		return false;
	}
	PG_TRY();
	{
		purge_locked(&purge);
	}
	PG_FINALLY();
	{
		lock_release_session(LOCK_PURGE, store, ExclusiveLock);
	}
	PG_END_TRY();
	return true;
}
