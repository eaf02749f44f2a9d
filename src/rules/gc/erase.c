/*
 * erase.c
 *		gc_erase(): deleting some keys now, with what derives from them.
 *
 * They are condemned like any other, and go through the same search, the same
 * last look and the same purge.  Only the grace is left out, and only in this
 * call: what it leaves behind is ordinary garbage.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/schema.h"
#include "model/failure.h"
#include "model/identity/binding.h"
#include "model/kind.h"
#include "model/object_state.h"
#include "purge/condemn.h"
#include "purge/gate.h"
#include "purge/holds.h"
#include "purge/pass.h"
#include "rules/gc/folder/derived.h"
#include "rules/gc/gc.h"
#include "rules/gc/search/mention.h"
#include "rules/gc/search/search.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/source.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(gc_erase);

#define MAX_ERASED 100000
#define MAX_GENERATIONS 8
#define LISTED_PER_STEP 20000

typedef struct Erasure
{
	const Dataset *collection;
	Pass pass;
	KeySet *keys; /* the user's come first */
	int ngiven;
	int nfollowed; /* what derives from these has been added */
	const KeySet *folders;
	KeySet
		*listed; /* for parent_key: in a memory context of its own; or NULL */
} Erasure;

typedef struct HoldSearch
{
	const Hold *hold;
	MemoryContext memory;
} HoldSearch;

static void
add_key(Erasure *erasure, const char *key)
{
	keyset_add(erasure->keys, key);
	if (list_length(erasure->keys->keys) > MAX_ERASED)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("gc_erase() takes at most %d objects, with those that derive from them",
					   MAX_ERASED),
				errhint("Pass fewer keys at a time."));
}

static bool
may_be_key(const Erasure *erasure, const Listed *entry)
{
	return pg_verifymbstr(entry->key, (int) strlen(entry->key), true) &&
		   is_valid_key(erasure->collection, entry->key);
}

static void
take_derived(const Listed *entry, void *erasure)
{
	if (may_be_key(erasure, entry))
		add_key(erasure, entry->key);
}

/* Add the listed keys that have one of ours among their parents by parent_key.
 */
static void
add_listed_children(void *arg)
{
	Erasure *erasure = arg;
	Trace *trace = trace_begin(erasure->collection, false);

	foreach_ptr(Key, key, erasure->listed->keys)
		trace_add(trace, key->text);
	trace_add_parent_keys(trace);
	foreach_ptr(Key, key, trace_subjects(trace))
	{
		const Key *parent = key->parent;

		for (int i = 0; i < MAX_GENERATIONS && parent;
			 i++, parent = parent->parent)
			if (keyset_find(erasure->keys, parent->text))
				add_key(erasure, key->text);
	}
}

static void
flush_listed(Erasure *erasure)
{
	MemoryContext caller;

	if (erasure->listed == NULL)
		return;
	caller = MemoryContextSwitchTo(erasure->listed->memory);
	step_run(add_listed_children, erasure);
	MemoryContextDelete(MemoryContextSwitchTo(caller));
	erasure->listed = NULL;
}

static void
take_possible_child(const Listed *entry, void *arg)
{
	Erasure *erasure = arg;

	if (erasure->listed == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(
			AllocSetContextCreate(erasure->keys->memory, "pg_reclaim listed",
								  ALLOCSET_DEFAULT_SIZES));

		erasure->listed = keyset_create();
		MemoryContextSwitchTo(caller);
	}
	if (may_be_key(erasure, entry))
		keyset_add(erasure->listed, entry->key);
	if (list_length(erasure->listed->keys) == LISTED_PER_STEP)
		flush_listed(erasure);
}

/* Add what the new keys link to, and find their derived folders. */
static void
follow_new_keys(void *arg)
{
	Erasure *erasure = arg;
	ReferenceQuery ref_query = {erasure->collection};

	foreach_ptr(Reference, linked,
				reference_query(&ref_query, ASK_DESCENDANTS,
								list_copy_tail(erasure->keys->keys,
											   erasure->nfollowed)))
		add_key(erasure, linked->key);
	erasure->folders = derived_folders(erasure->collection,
									   list_copy_tail(erasure->keys->keys,
													  erasure->nfollowed));
	erasure->nfollowed = list_length(erasure->keys->keys);
}

/* parent_key cannot be run backwards, so it takes a listing of the whole
 * store. */
static void
add_derived(Erasure *erasure)
{
	const Store *store = erasure->collection->store;
	bool has_listed =
		store->kind->list == NULL || !store->kind->is_outside ||
		!setting_text(&erasure->collection->settings, "parent_key");

	for (int i = 0; i < MAX_GENERATIONS &&
					erasure->nfollowed < list_length(erasure->keys->keys);
		 i++)
	{
		step_run(follow_new_keys, erasure);
		foreach_ptr(Key, folder, erasure->folders->keys)
			store->kind->list(store, folder->text, take_derived, erasure);
		if (has_listed)
			continue;
		store->kind->list(store, "", take_possible_child, erasure);
		flush_listed(erasure);
		has_listed = true;
	}
}

static void
refuse(const char *key, const Hold *hold)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("cannot erase \"%s\": it has the hold \"%s\" of %s", key,
				   hold->kind, hold->holder),
			hold->detail ? errdetail_internal("%s", hold->detail) : 0,
			hold->hint ? errhint("%s", hold->hint) : 0);
}

static void
refuse_if_any(const char *key, const List *holds)
{
	if (holds != NIL)
		refuse(key, linitial(holds));
}

static char *
copy_text(const char *text)
{
	return text ? pstrdup(text) : NULL;
}

/* The first hold that is not the grace, or else that */
static void
take_holds(const Verdict *verdict, bool is_garbage, void *arg)
{
	HoldSearch *search = arg;
	MemoryContext caller = MemoryContextSwitchTo(search->memory);

	foreach_ptr(Hold, hold, verdict->holds)
		if (search->hold == NULL || strcmp(search->hold->kind, "grace") == 0)
			search->hold = linitial(add_hold(NIL, .kind = pstrdup(hold->kind),
											 .holder = copy_text(hold->holder),
											 .detail = copy_text(hold->detail),
											 .hint = copy_text(hold->hint)));
	MemoryContextSwitchTo(caller);
}

static const Hold *
first_hold(const Erasure *erasure, const char *key)
{
	HoldSearch search = {.memory = CurrentMemoryContext};

	holds_of_dataset(erasure->collection, key, 0, take_holds, &search);
	return search.hold;
}

/* Keys leave the queue before their references are read: see judge.c. */
static void
condemn(void *arg)
{
	Erasure *erasure = arg;
	const Dataset *collection = erasure->collection;
	const Gate *gate = gate_read(store_reload(collection->store));
	Judgement *judgement =
		&condemnation_begin(collection, NULL, false)->judgement;
	Trace *trace = trace_begin(collection, false);

	lock_take(LOCK_JUDGE, collection->id, ExclusiveLock);
	(void) queue_take(collection, erasure->keys->keys);
	foreach_ptr(Key, key, erasure->keys->keys)
		trace_add(trace, key->text);
	trace_run(trace);
	foreach_ptr(Key, key, trace_subjects(trace))
	{
		const Hold *hold;

		if (foreach_current_index(key) < erasure->ngiven)
		{
			refuse_if_any(key->text, gate->suspensions);
			refuse_if_any(key->text, gate_pins(gate, key->text));
			if (key->origin && (hold = first_hold(erasure, key->text)) != NULL)
				refuse(key->text, hold);
		}
		if (key->origin)
			queue_add(collection, list_make1(key));
		else
			judgement_deliver(judgement,
							  &(Verdict){.key = key->text,
										 .reason =
											 "gc_erase() was called for it"});
	}
	judgement_flush(judgement);
}

/* Refuse a key that the search found, before anything goes. */
static void
choose_objects(void *arg)
{
	Erasure *erasure = arg;
	const Dataset *collection = erasure->collection;
	const List *given =
		list_truncate(list_copy(erasure->keys->keys), erasure->ngiven);

	foreach_ptr(Key, key,
				search_is_on(collection) ?
					mentions_find(collection, given)->keys :
					NIL)
		refuse_if_any(key->text, mention_holds(collection, key->text));
	erasure->pass.erased =
		row_bigints(query_row("SELECT array_agg(id) FROM unnest($2) k"
							  " JOIN reclaim.object ON store_id = $1 AND key = k",
							  q_int(collection->store->id),
							  q_keys(erasure->keys->keys)),
					0, &erasure->pass.nerased);
}

/* What has no line of history from this call is still there. */
static void
check_result(void *arg)
{
	Erasure *erasure = arg;
	const Store *store = erasure->collection->store;
	const char *example = NULL;
	const Hold *its_hold = NULL;
	int64 staying = 0;
	int64 handed_over = 0;

	foreach_row(row,
				query("SELECT k, n <= $4, EXISTS (SELECT FROM reclaim.object"
					  "  WHERE store_id = $1 AND key = k AND retry_at = 'infinity')"
					  " FROM unnest($2) WITH ORDINALITY u (k, n)"
					  " WHERE NOT EXISTS (SELECT FROM reclaim.deletion"
					  "  WHERE store_id = $1 AND key = k AND deleted_at >= $3 OFFSET 0) ORDER BY n",
					  q_int(store->id), q_keys(erasure->keys->keys),
					  q_time(erasure->pass.started), q_int(erasure->ngiven)))
	{
		const char *key = row_text(row, 0);
		const Hold *hold = row_bool(row, 2) ? NULL : first_hold(erasure, key);

		handed_over += row_bool(row, 2);
		if (hold && row_bool(row, 1))
			refuse(key, hold);
		if (hold && staying++ == 0)
		{
			example = key;
			its_hold = hold;
		}
	}
	if (its_hold)
		ereport(WARNING, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg_plural("%lld object that derives from these keys stays",
							  "%lld objects that derive from these keys stay",
							  staying, (long long) staying),
				errdetail("\"%s\" has the hold \"%s\" of %s.", example,
						  its_hold->kind, its_hold->holder));
	if (handed_over > 0)
		ereport(WARNING,
				errmsg_plural("%lld object is not gone until the store's agent has deleted it",
							  "%lld objects are not gone until the store's agent has deleted them",
							  handed_over, (long long) handed_over),
				errhint("It then shows in reclaim.history."));
	ereport(NOTICE,
			errmsg("objects erased: %lld, bytes freed: %lld",
				   (long long)
					   row_bigint(query_row("SELECT count(*) FROM reclaim.deletion WHERE deleted_at >= $2"
											" AND store_id = $1 AND outcome <> 'missing'",
											q_int(store->id),
											q_time(erasure->pass.started)),
								  0),
				   (long long) erasure->pass.bytes));
}

/* The worker's judge has the lock for moments at a time. */
static void
condemn_patiently(Erasure *erasure)
{
	ErrorData *error;

	while ((error = step_try(condemn, erasure)) != NULL)
	{
		if (!failure_is_lock(error) ||
			TimestampDifferenceExceeds(erasure->pass.started,
									   GetCurrentTimestamp(),
									   STEP_PATIENCE_MS))
			ReThrowError(error);
		wait_sleep(STEP_BUDGET_MS, WAIT_FOR_LOCK);
	}
}

/* The first rounds have no object to purge, and only search. */
static void
erase(void *arg)
{
	Erasure *erasure = arg;

	add_derived(erasure);
	erasure->pass.started = GetCurrentTimestamp();
	condemn_patiently(erasure);
	pass_settle(&erasure->pass);
	step_run(choose_objects, erasure);
	pass_settle(&erasure->pass);
	step_run(check_result, erasure);
}

Datum
gc_erase(PG_FUNCTION_ARGS)
{
	const Dataset *collection = dataset_from_arg(fcinfo, &gc_rule);
	Erasure erasure = {collection, .keys = keyset_create()};

	(void) schema_check_current(ERROR);
	(void) binding_report_copy(collection, ERROR);
	if (collection->store == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("collection \"%s\" has no store", collection->name),
				errhint("Call gc_erase() on its coordinator."));
	collection_check(collection, ERROR);
	foreach_ptr(Key, key, arg_keys(collection, fcinfo, 1, "keys"))
		add_key(&erasure, key->text);
	erasure.ngiven = list_length(erasure.keys->keys);
	erasure.pass = (Pass){collection->store->id, .apply_rules = true,
						  .is_call = true, .only_erases = true};
	step_run_procedure(fcinfo, "gc_erase()", erase, &erasure);
	PG_RETURN_VOID();
}
