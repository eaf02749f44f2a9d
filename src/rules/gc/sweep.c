/*
 * sweep.c
 *		Comparing the store with the references: sweeps, and reclaim_verify().
 *
 * A sweep only condemns.  What it finds goes through the same grace and the
 * same last look as a key that a trigger queued.  Unless it is forced, it
 *first collects the orphans, and searches the database for mentions of them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "base/schema.h"
#include "model/failure.h"
#include "model/identity/binding.h"
#include "model/identity/marker.h"
#include "model/kind.h"
#include "model/object_state.h"
#include "purge/condemn.h"
#include "rules/gc/folder/derived.h"
#include "rules/gc/gc.h"
#include "rules/gc/search/mention.h"
#include "rules/gc/search/orphans.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/lookup.h"
#include "runtime/step.h"
#include "runtime/wake.h"
#include "runtime/worker_slots.h"

#define SWEEP_BATCH 50000

/* Of a value that is too long to be a key */
#define SHOWN_VALUE_BYTES 200

typedef struct Sweep
{
	const Dataset *collection;
	bool in_steps; /* the listing runs between them */
	bool yields;   /* it is scheduled */
	bool leaves_hidden;
	Output *output;
	bool dry_run;

	/* If one of these is set, the orphans go there and nowhere else. */
	Listing *orphans;
	Orphans *unsearched;

	bool only_counts;
	Orphans *searched; /* those that are mentioned hold others */
	bool is_traced;	   /* the batch's keys are known to be orphans */

	MemoryContext memory;
	Trace *batch;
	int64 listed;
	int64 found;
	const char *error;
} Sweep;

typedef struct Values
{
	const Dataset *collection;
	Listing *valid;
	Listing *invalid;
	bool are_prefixes;
} Values;

static void
trace_listed(const Sweep *sweep)
{
	int nlisted = list_length(sweep->batch->set->keys);

	trace_add_ancestors(sweep->batch);
	trace_run(sweep->batch);
	foreach_ptr(Key, key, sweep->searched ? sweep->batch->set->keys : NIL)
		if (foreach_current_index(key) >= nlisted &&
			orphans_may_be_mentioned(sweep->searched, key->text))
			trace_hold(key);
}

static void
judge_listed(void *arg)
{
	Sweep *sweep = arg;
	const List *listed = list_copy(sweep->batch->set->keys);
	Judgement *judgement =
		&condemnation_begin(sweep->collection, sweep->output, sweep->dry_run)
			 ->judgement;
	const char *reason = psprintf("found by a %s at %s",
								  sweep->yields ? "scheduled sweep" : "sweep",
								  timestamptz_to_str(GetCurrentTimestamp()));

	if (!sweep->dry_run && !sweep->unsearched && !sweep->only_counts)
		lock_take(LOCK_JUDGE, sweep->collection->id, ExclusiveLock);
	if (!sweep->is_traced)
		trace_listed(sweep);
	foreach_ptr(Key, key, listed)
	{
		if (key->origin || key->fence != FENCE_NONE)
			continue;
		sweep->found++;
		if (sweep->only_counts)
			continue;
		if (sweep->orphans)
			listing_add(sweep->orphans,
						&(Listed){key->text, key->bytes, key->modified});
		else if (sweep->unsearched)
			orphans_add(sweep->unsearched,
						&(Listed){key->text, key->bytes, key->modified});
		else
			judgement_deliver(judgement, &(Verdict){.key = key->text,
													.bytes = key->bytes,
													.reason = reason});
	}
	judgement_flush(judgement);
}

static void
finish_batch(Sweep *sweep)
{
	MemoryContext caller = MemoryContextSwitchTo(sweep->memory);

	if (sweep->batch && sweep->in_steps)
		step_run(judge_listed, sweep);
	else if (sweep->batch)
		judge_listed(sweep);
	worker_slot_progress(sweep->listed, 0);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sweep->memory);
	sweep->batch = NULL;
}

static void
take_in(const Listed *entry, void *arg)
{
	Sweep *sweep = arg;
	MemoryContext caller;
	Key *key;

	if (!pg_verifymbstr(entry->key, (int) strlen(entry->key), true) ||
		!is_valid_key(sweep->collection, entry->key) ||
		(sweep->leaves_hidden &&
		 (entry->key[0] == '.' || strstr(entry->key, "/."))))
		return;
	caller = MemoryContextSwitchTo(sweep->memory);
	if (sweep->batch == NULL)
		sweep->batch = trace_begin(sweep->collection, sweep->yields);
	key = trace_add(sweep->batch, entry->key);
	key->bytes = entry->bytes;
	key->modified = entry->modified;
	MemoryContextSwitchTo(caller);
	if (++sweep->listed % SWEEP_BATCH == 0)
		finish_batch(sweep);
}

static void
start(Sweep *sweep)
{
	sweep->listed = sweep->found = 0;
	sweep->memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim sweep",
							  ALLOCSET_DEFAULT_SIZES);
}

static void
take_in_all(Sweep *sweep, Listing *listing)
{
	const Listed *entry;

	while ((entry = listing_next(listing)) != NULL)
		take_in(entry, sweep);
	finish_batch(sweep);
}

/* Any column that holds OIDs may be what keeps large objects. */
static void
check_oid_columns(const Dataset *collection, int level)
{
	const Row *untracked = result_first(
		query_run(&(QueryMode){.bulk = true},
				  "WITH RECURSIVE holds_oids (type) AS (SELECT 'oid'::regtype::oid"
				  "  UNION SELECT t.oid FROM holds_oids h"
				  "  JOIN pg_type t ON h.type IN (t.typbasetype, t.typelem))"
				  " SELECT format('%s.%I', c.oid::regclass, a.attname), count(*) OVER ()"
				  " FROM pg_attribute a JOIN holds_oids h ON h.type = a.atttypid"
				  " JOIN pg_class c ON c.oid = a.attrelid"
				  " WHERE c.relkind IN ('r', 'p', 'm') AND c.relpersistence <> 't'"
				  "  AND a.attnum > 0 AND a.attinhcount = 0 AND c.relnamespace::regnamespace::text"
				  "   NOT IN ('pg_catalog', 'information_schema', 'reclaim')"
				  "  AND NOT EXISTS (SELECT FROM reclaim.gc_source s WHERE s.collection_id = $1"
				  "   AND s.tbl = c.oid AND a.attname = ANY (s.columns))"
				  " ORDER BY 1 LIMIT 1",
				  QUERY_ARGS(q_int(collection->id))));

	if (untracked)
		ereport(level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("column %s may refer to large objects, and is not tracked",
					   row_text(untracked, 0)),
				errdetail("Untracked columns that hold OIDs: %lld.",
						  (long long) row_bigint(untracked, 1)),
				errhint("Track them with gc_track(), or pass force => true."));
}

static void
check_may_sweep(const Dataset *collection, int level)
{
	const Store *store = collection->store;

	if (store == NULL || store->kind->list == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot sweep collection \"%s\"", collection->name),
				errdetail("It has no store that this server can list."));
	(void) schema_check_current(ERROR);
	(void) binding_report_copy(collection, ERROR);
	collection_check(collection, ERROR);
	if (store->kind->content == CONTENT_LARGE_OBJECTS)
		check_oid_columns(collection, level);
}

static void
check_share(const Sweep *sweep, int level)
{
	if (sweep->found * 2 > sweep->listed)
		ereport(level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("over half of store \"%s\" looks orphaned",
					   sweep->collection->store->name),
				errdetail("Nothing refers to %lld of its %lld objects.",
						  (long long) sweep->found, (long long) sweep->listed),
				errhint(
					"Check that every table is tracked, and that the rows hold bare keys. If so, pass force => true."));
}

static void
list_store(void *arg)
{
	Sweep *sweep = arg;
	const Store *store = sweep->collection->store;
	Listing *listing;

	start(sweep);
	if (sweep->yields)
	{
		store->kind->list(store, "", take_in, sweep);
		finish_batch(sweep);
		return;
	}
	listing = listing_of_store(store, NULL);
	take_in_all(sweep, listing);
	listing_end(listing);
}

static void
forget_mentions(void *arg)
{
	mentions_forget_swept(((Sweep *) arg)->collection);
}

static void
take_in_unmentioned(Sweep *sweep, bool only_counts)
{
	int64 listed = sweep->listed;

	sweep->listed = sweep->found = 0;
	sweep->only_counts = only_counts;
	orphans_list_unmentioned(sweep->searched, take_in, sweep);
	finish_batch(sweep);
	sweep->listed = listed;
}

/* If some are mentioned, trace the rest again for what those keep alive. */
static void
search_and_condemn(Sweep *sweep, Orphans *orphans)
{
	sweep->unsearched = orphans;
	sweep->in_steps =
		sweep->yields && sweep->collection->store->kind->is_outside;
	if (sweep->yields && !sweep->in_steps)
		step_run(list_store, sweep);
	else
		list_store(sweep);

	sweep->in_steps = sweep->yields;
	if (sweep->in_steps)
		step_run(forget_mentions, sweep);
	else if (!sweep->dry_run)
		forget_mentions(sweep);
	sweep->is_traced = orphans_search(orphans, sweep->dry_run) == 0;
	sweep->unsearched = NULL;
	sweep->searched = orphans;

	/* Steps cannot be rolled back, so count before condemning any. */
	if (!sweep->is_traced)
		take_in_unmentioned(sweep, true);
	check_share(sweep, sweep->dry_run ? WARNING : ERROR);
	take_in_unmentioned(sweep, false);
}

static void
sweep_unforced(Sweep *sweep)
{
	Orphans *orphans = orphans_begin(sweep->collection, sweep->yields);

	sweep->leaves_hidden = true;
	PG_TRY();
	{
		search_and_condemn(sweep, orphans);
	}
	PG_FINALLY();
	{
		orphans_end(orphans);
	}
	PG_END_TRY();
}

void
collection_sweep(const Dataset *collection, Output *output, bool dry_run,
				 bool force)
{
	Sweep sweep = {collection, .output = output, .dry_run = dry_run};

	check_may_sweep(collection, force ? DEBUG1 : dry_run ? WARNING : ERROR);
	marker_check(collection->store);
	if (force && !dry_run)
		mentions_forget_swept(collection);
	if (force)
		list_store(&sweep);
	else
		sweep_unforced(&sweep);
	if (!dry_run)
		purge_at_commit();
}

static void
check_scheduled(void *arg)
{
	const Dataset *collection = ((Sweep *) arg)->collection;

	check_may_sweep(collection, ERROR);
	if (derived_needs_listing(collection))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"a scheduled sweep cannot tell what derives from the objects under a tracked prefix"),
				errhint(
					"Call gc_sweep_orphans() instead, or use a derived_prefix that has the key unchanged."));
}

static void
sweep_on_schedule(void *arg)
{
	Sweep *sweep = arg;

	step_run(check_scheduled, sweep);
	marker_check(sweep->collection->store);
	sweep_unforced(sweep);
}

static void
is_sweep_due(void *arg)
{
	Sweep *sweep = arg;

	if (!query_row("SELECT FROM reclaim.gc_collection c"
				   " JOIN reclaim.dataset d USING (id) WHERE id = $1 AND" SWEEP_IS_DUE,
				   q_int(sweep->collection->id)))
		sweep->collection = NULL;
}

static void
record_sweep(void *arg)
{
	const Sweep *sweep = arg;

	query("UPDATE reclaim.gc_collection"
		  " SET swept_at = clock_timestamp(), sweep_error = $2 WHERE id = $1",
		  q_int(sweep->collection->id), q_text(sweep->error));
}

/* A refusal waits for the next sweep, and must not hold up the queue. */
void
collection_sweep_if_due(const Dataset *collection, Pass *pass)
{
	Sweep sweep = {collection, .yields = true};
	const ErrorData *error;

	if (setting_text(&collection->settings, "sweep_interval") == NULL)
		return;
	step_run(is_sweep_due, &sweep);
	if (sweep.collection == NULL)
		return;

	worker_slot_report("sweeping", 0, collection->id);
	error = step_attempt(sweep_on_schedule, &sweep);
	if (error && failure_is_lock(error))
	{
		pass->waiting = true;
		return;
	}
	if (error)
	{
		failure_warn("collection", collection->name, error);
		sweep.error = failure_text(error);
	}
	step_run(record_sweep, &sweep);
}

static void
sort_value(const char *value, void *arg)
{
	const Values *values = arg;
	bool is_valid =
		queue_entry(values->collection, value, values->are_prefixes) != NULL;
	int length = (int) strlen(value);

	if (is_valid && values->valid)
		listing_add(values->valid, &(Listed){value, -1});
	else if (!is_valid && values->invalid)
		listing_add(values->invalid,
					&(Listed){
						length == 0 ?
							"''" :
							pnstrdup(value, pg_mbcliplen(value, length,
														 SHOWN_VALUE_BYTES))});
}

/* Sessions are left out: they may hold what is still to be uploaded. */
static Listing *
list_references(const Dataset *collection)
{
	Values values = {collection, listing_begin()};
	Lookup *lookup = lookup_begin(collection, false);
	QueryScan *named =
		query_scan("SELECT key FROM reclaim.gc_alias WHERE collection_id = $1"
				   " UNION ALL SELECT to_key FROM reclaim.gc_link l"
				   " WHERE collection_id = $1 AND NOT EXISTS (SELECT FROM reclaim.object"
				   "  WHERE store_id = $2 AND key = l.to_key AND state <>" SQL_LIVE
				   ")",
				   q_int(collection->id), q_int(collection->store->id));
	const Row *row;

	while ((row = query_scan_next(named)) != NULL)
	{
		char *key = row_text(row, 0);

		sort_value(key, &values);
		pfree(key);
	}
	query_scan_close(named);
	foreach_ptr(Source, source, lookup->sources)
		if (!source->is_prefix)
			lookup_find(lookup, source, source->table, NULL, true, sort_value,
						&values);
	lookup_end(lookup);
	return values.valid;
}

/* A key that is queued is accounted for: the next pass sees to it. */
static void
keep_unqueued(const Dataset *collection, Listing *suspects, Listing *orphans)
{
	listing_compare(suspects,
					query_scan("SELECT key, 0::bigint, false FROM reclaim.gc_queue"
							   " WHERE collection_id = $1 AND key > '' ORDER BY key",
							   q_int(collection->id)),
					orphans, NULL);
	listing_end(suspects);
}

void
collection_compare(const Dataset *collection, Listing *listing,
				   Listing *orphans, Listing *missing)
{
	Sweep sweep = {collection, .dry_run = true};
	Listing *references;
	const Listed *wanted;
	const Listed *entry;

	/* collection_verify() says why. */
	if (collection_problems(collection) != NIL)
		return;
	sweep.orphans = listing_begin();
	references = list_references(collection);
	start(&sweep);
	entry = listing_next(listing);
	while ((wanted = listing_next(references)) != NULL)
	{
		for (; entry && strcmp(entry->key, wanted->key) < 0;
			 entry = listing_next(listing))
			take_in(entry, &sweep);
		if (!entry || strcmp(entry->key, wanted->key) != 0)
			listing_add(missing, wanted);
	}
	if (entry)
		take_in(entry, &sweep);
	take_in_all(&sweep, listing);
	listing_end(references);
	keep_unqueued(collection, sweep.orphans, orphans);
}

void
collection_verify(const Dataset *collection, ProblemFunction report, void *arg)
{
	const List *problems = collection_problems(collection);
	Lookup *lookup;

	foreach_ptr(Hold, problem, problems)
		report(NULL, problem->detail, -1, arg);
	if (problems != NIL)
		return;

	lookup = lookup_begin(collection, false);
	foreach_ptr(Source, source, lookup->sources)
	{
		Values values = {collection, NULL, listing_begin(), source->is_prefix};
		const char *problem =
			psprintf("not a valid %s, in %s of %s",
					 source->is_prefix ? "prefix" : "key", source->expression,
					 table_name(source->table));
		const Listed *value;

		lookup_find(lookup, source, source->table, NULL, true, sort_value,
					&values);
		while ((value = listing_next(values.invalid)) != NULL)
			report(value->key, problem, -1, arg);
		listing_end(values.invalid);
	}
	lookup_end(lookup);
}
