/*
 * batch.c
 *		Choosing the next objects to delete, and marking them.
 *
 * Choosing takes no lock and writes nothing.  Marking then locks, and checks
 * again all that may have changed in between.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"

#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/identity/binding.h"
#include "model/object.h"
#include "model/object_state.h"
#include "model/rule.h"
#include "purge/batch.h"
#include "purge/gate.h"
#include "purge/history.h"
#include "runtime/lock.h"
#include "runtime/step.h"

/*
 * A prerequisite that was handed over does not count: its store keeps the
 * order.
 */
#define CHOICE_COLUMNS \
	REMOVAL_COLUMNS_WITH("e.retry_at IS DISTINCT FROM 'infinity'")

typedef struct Member
{
	int64 object;
	int wave;
} Member;

void
batch_keep_order(Batch *batch)
{
	HASHCTL layout = {.keysize = sizeof(int64),
					  .entrysize = sizeof(Member),
					  .hcxt = CurrentMemoryContext};
	HTAB *members =
		hash_create("pg_reclaim batch", list_length(batch->removals) + 1,
					&layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	List *kept = NIL;

	foreach_ptr(Removal, removal, batch->removals)
	{
		removal->wave = 0;
		for (int i = 0; i < removal->noutlives && !removal->spared; i++)
		{
			const Member *prerequisite =
				hash_search(members, &removal->outlives[i], HASH_FIND, NULL);

			if (prerequisite)
				removal->wave = Max(removal->wave, prerequisite->wave + 1);
			else
				removal->spared = true;
		}
		if (removal->spared)
			continue;
		((Member *) hash_search(members, &removal->object, HASH_ENTER, NULL))
			->wave = removal->wave;
		kept = lappend(kept, removal);
	}
	hash_destroy(members);
	batch->removals = kept;
}

/* Spare the condemned beyond the first "allowance" of them. */
static void
keep_within(Batch *batch, int64 allowance)
{
	batch_keep_order(batch);
	if (allowance >= list_length(batch->removals))
		return;
	foreach_ptr(Removal, removal, batch->removals)
		if (!removal->is_deleting && --allowance < 0)
			removal->spared = true;
	batch_keep_order(batch);
}

static int
compare_condemnations(const ListCell *a, const ListCell *b)
{
	return timestamp_cmp_internal(((Removal *) lfirst(a))->condemned_at,
								  ((Removal *) lfirst(b))->condemned_at);
}

static void
add_companions(Batch *batch, const Gate *gate, const Horizon *horizon)
{
	const Dataset *owner = dataset_owning(batch->store);
	const List *keys = owner && owner->rule->companions ?
						   owner->rule->companions(owner, batch->removals) :
						   NIL;

	if (keys == NIL)
		return;
	foreach_ptr(char, key, keys)
	{
		const Row *row =
			query_row("SELECT" REMOVAL_COLUMNS "FROM reclaim.object o"
					  " WHERE o.store_id = $1 AND o.key = $2"
					  "  AND o.state =" SQL_CONDEMNED "AND NOT" IS_PINNED,
					  q_int(batch->store->id), q_text(key));
		Removal *removal = row ? removal_from_row(row) : NULL;

		if (removal && gate_grace_is_over(gate, removal) &&
			gate_readers_are_done(gate, horizon, removal))
			batch->removals = lappend(batch->removals, removal);
	}
	list_sort(batch->removals, compare_condemnations);
}

/*
 * The queue's index does not include the state, so that the mark is a HOT
 * update.  Instead, no deleting object was condemned after deleting_through.
 */
static const Rows *
read_queue(const Batch *batch, const Gate *gate)
{
	return query("SELECT" CHOICE_COLUMNS "FROM reclaim.object o"
				 " WHERE o.store_id = $1 AND (o.condemned_at, o.id) > ($2, $3)"
				 "  AND o.condemned_at <= greatest($4, (SELECT deleting_through"
				 "   FROM reclaim.store_state WHERE store_id = $1))"
				 "  AND (o.state =" SQL_DELETING
				 "   OR o.condemned_at <= $4 AND NOT ($5 AND" IS_PINNED "))"
				 "  AND (o.retry_at IS NULL OR o.retry_at <= clock_timestamp()"
				 "   OR $6 AND (o.setback = 'lock' OR o.setback = 'error' AND o.tried_at < $7))"
				 " ORDER BY o.condemned_at, o.id LIMIT $8",
				 q_int(batch->store->id), q_time(batch->place.condemned_at),
				 q_bigint(batch->place.object),
				 q_time(gate->allowance > 0 ? gate->cutoff : DT_NOBEGIN),
				 q_bool(gate->has_pins), q_bool(batch->pass->is_call),
				 q_time(batch->pass->started), q_int(batch->size));
}

/* All at once, since they may link to each other.  A failure is tried once. */
static const Rows *
read_erased(const Batch *batch)
{
	return query("SELECT" CHOICE_COLUMNS
				 "FROM reclaim.object o WHERE o.id = ANY ($1)"
				 " AND (o.state =" SQL_DELETING "OR o.state =" SQL_CONDEMNED
				 "AND NOT" IS_PINNED ")"
				 " AND (o.retry_at IS NULL OR o.setback = 'lock' OR o.setback = 'error' AND o.tried_at < $2)"
				 " ORDER BY o.condemned_at, o.id",
				 q_bigints(batch->pass->erased, batch->pass->nerased),
				 q_time(batch->pass->started));
}

void
batch_choose(void *arg)
{
	Batch *batch = arg;
	const Gate *gate;
	const Rows *page;
	Horizon horizon;

	batch->store = store_reload(batch->store);
	batch->removals = NIL;
	batch->place.is_at_end = true;
	if (binding_hold(batch->store) || gate_resumes_at(batch->store))
		return;

	gate = gate_read(batch->store);
	page = batch->pass->only_erases ? read_erased(batch) :
									  read_queue(batch, gate);
	horizon = horizon_take();

	foreach_row(row, page)
	{
		Removal *removal = removal_from_row(row);

		removal->is_erased = batch->pass->only_erases;
		batch->place.condemned_at = removal->condemned_at;
		batch->place.object = removal->object;
		batch->must_wait |= removal->noutlives > 0 || removal->is_deleting;
		if (removal->is_deleting ||
			gate_readers_are_done(gate, &horizon, removal))
			batch->removals = lappend(batch->removals, removal);
		else
			batch->pass->waiting = true;
	}

	/* If snapshots hold this whole page, they hold the later ones too. */
	batch->place.is_at_end = batch->pass->only_erases ||
							 page->nrows < batch->size ||
							 batch->removals == NIL;
	if (!batch->place.is_at_end)
		add_companions(batch, gate, &horizon);
	keep_within(batch, gate->allowance);

	foreach_int(id, removal_datasets(batch->removals))
	{
		Dataset *dataset = dataset_get(id);

		if (dataset)
			batch->datasets = lappend(batch->datasets, dataset);
	}
}

static void
spare_pinned(const Batch *batch)
{
	int count = list_length(batch->removals);

	foreach_row(row,
				query("SELECT c.n::int FROM unnest($1) WITH ORDINALITY c (id, n)"
					  " JOIN reclaim.object o ON o.id = c.id"
					  " WHERE o.state =" SQL_CONDEMNED "AND" IS_PINNED,
					  q_bigints(removal_ids(batch->removals), count)))
		((Removal *) list_nth(batch->removals, row_int(row, 0) - 1))->spared =
			true;
}

/*
 * Lock the rows, and spare those that were rescued, condemned anew or pinned
 * since they were chosen, or that someone else has locked.
 */
static void
lock_unchanged(const Batch *batch, const Gate *gate)
{
	Metatable *objects = metatable_begin("object", "object_pkey", true);

	if (gate->has_pins)
		spare_pinned(batch);
	foreach_ptr(Removal, removal, batch->removals)
	{
		const Row *row =
			removal->spared ? NULL : removal_find(objects, removal);

		removal->spared =
			row == NULL ||
			row_time(row, OBJECT_CONDEMNED_AT) != removal->condemned_at ||
			!(removal->is_deleting || gate_grace_is_over(gate, removal)) ||
			!metatable_try_lock(objects);
		batch->pass->waiting |= removal->spared;
	}
	metatable_finish(objects);
}

static void
mark_locked(const Batch *batch)
{
	Metatable *objects = metatable_begin("object", "object_pkey", true);
	Datum deleting = CStringGetTextDatum(STATE_DELETING);
	Datum now = TimestampTzGetDatum(GetCurrentTransactionStartTimestamp());

	foreach_ptr(Removal, removal, batch->removals)
	{
		Row *row = removal_find(objects, removal);

		Assert(!removal->spared);
		if (row == NULL)
			elog(ERROR, "locked object " INT64_FORMAT " is missing",
				 removal->object);
		row_set(row, OBJECT_STATE, deleting);
		if (removal->was_looked_at)
			object_resize(row, removal->bytes);
		if (row_is_null(row, OBJECT_DELETING_AT))
			row_set(row, OBJECT_DELETING_AT, now);
		removal->place = metatable_save(objects);
	}
	metatable_finish(objects);
}

static List *
still_condemned(const List *removals)
{
	List *condemned = NIL;

	foreach_ptr(Removal, removal, removals)
		if (!removal->is_deleting)
			condemned = lappend(condemned, removal);
	return condemned;
}

static void
ask_rules(Batch *batch)
{
	const List *condemned = still_condemned(batch->removals);

	foreach_int(id, removal_datasets(condemned))
	{
		const Dataset *dataset = dataset_get(id);
		List *removals = removals_of_dataset(condemned, id);

		if (dataset == NULL)
			elog(ERROR, "dataset %d of a condemned object does not exist", id);
		if (dataset->rule->confirm)
			dataset->rule->confirm(dataset, removals);
	}
	batch_keep_order(batch);
}

/* What is not in the store needs no mark. */
static void
record_absent(Batch *batch)
{
	List *present = NIL;
	List *absent = NIL;

	foreach_ptr(Removal, removal, batch->removals)
		if (removal->is_absent)
		{
			removal->outcome = OUTCOME_MISSING;
			absent = lappend(absent, removal);
		}
		else
			present = lappend(present, removal);
	if (absent != NIL)
		batch->pass->again |= history_record(batch->store, absent);
	batch->removals = present;
	batch->absent = list_length(absent);
}

/*
 * Those that are deleting already are marked again, because nothing says that
 * the first mark ever reached the disk or the standbys.
 */
void
batch_mark(void *arg)
{
	Batch *batch = arg;
	/* A pin or suspension that has not committed yet holds this lock. */
	bool gate_is_ours = lock_try_for(LOCK_GATE, batch->store->id,
									 ExclusiveLock, STEP_BUDGET_MS);
	const Gate *gate;
	const Removal *last;

	batch->store = store_reload(batch->store);
	gate = gate_read(batch->store);
	batch->pass->waiting |= !gate_is_ours;
	keep_within(batch, gate_is_ours ? gate->allowance : 0);
	lock_unchanged(batch, gate);
	batch_keep_order(batch);
	ask_rules(batch);
	record_absent(batch);
	if (batch->removals == NIL)
		return;

	last = llast(batch->removals);
	mark_locked(batch);
	query("UPDATE reclaim.store_state"
		  " SET deleting_through = greatest(deleting_through, $2),"
		  " marker_counter = marker_counter + 1 WHERE store_id = $1",
		  q_int(batch->store->id), q_time(last->condemned_at));
	gate_count_marks(batch->store,
					 list_length(still_condemned(batch->removals)));
}
