/*
 * universe.c
 *		CALL gc_stop_the_universe(): a consistent cut, its counts, and a trace.
 *
 * Whoever changes references holds LOCK_GC_CHANGE until it commits.  Each node
 * takes that lock, then a snapshot, and keeps the lock until all have.  Only
 * that is the pause: the counting reads the snapshots afterwards.
 *
 * The trace only condemns.  The purge verifies each key as it does any other.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/schema.h"
#include "base/server_settings.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "purge/condemn.h"
#include "rules/gc/cluster/cut.h"
#include "rules/gc/cluster/membership.h"
#include "rules/gc/cluster/sync.h"
#include "rules/gc/gc.h"
#include "rules/gc/session.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/source.h"
#include "runtime/step.h"
#include "runtime/wake.h"
#include "runtime/worker_slots.h"

PG_FUNCTION_INFO_V1(gc_stop_the_universe);

#define COUNT_BATCH 20000

/* Of the limit; the rest is for waking the writers up */
#define USABLE_SHARE 0.9

typedef struct Universe
{
	int32 id;
	int64 limit; /* microseconds */

	/* Of one attempt */
	const Dataset *collection;
	List *nodes;
	TimestampTz stopped_at;
	int64 pause;
	bool is_stopping; /* so that an error says only that it took too long */
	KeySet *counts;	  /* a batch, in a memory context of its own */
	KeySet *graph;	  /* a Key's count is that of the links to it */
	List *times;
	int64 condemned;
} Universe;

/* Stop here, and then on each node, within what is left of the limit. */
static void
stop_all(void *arg)
{
	Universe *universe = arg;
	TimestampTz deadline = universe->stopped_at +
						   (int64) ((double) universe->limit * USABLE_SHARE);
	int64 left;

	cut_take(universe->collection, deadline);
	left = deadline - GetCurrentTimestamp();
	nodes_ask_within(universe->nodes, &(Request){"stop", NUMBERS(left)},
					 (int) Max(left / 1000, 1));
}

/* Stop everywhere, take the snapshots, and go on. */
static void
take_cut(Universe *universe)
{
	const List *nodes = universe->nodes;

	/* Connecting, and warming the nodes up, come before the pause. */
	nodes_ask(nodes, &(Request){"ping"});
	nodes_execute(nodes,
				  psprintf("BEGIN ISOLATION LEVEL READ COMMITTED;"
						   " SET LOCAL idle_in_transaction_session_timeout = %d;"
						   " SAVEPOINT stopped",
						   reclaim_io_timeout_ms));
	nodes_check(nodes);

	universe->is_stopping = true;
	universe->stopped_at = GetCurrentTimestamp();
	run_and_roll_back(stop_all, universe);
	nodes_execute(nodes, "ROLLBACK TO stopped");
	universe->pause = GetCurrentTimestamp() - universe->stopped_at;
	nodes_check(nodes);
	if (universe->pause > universe->limit)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the nodes were slow to go on"));
	universe->is_stopping = false;
}

static void
add_to_totals(const Universe *universe, const List *keys)
{
	int64 *counts = palloc(sizeof(int64) * list_length(keys));

	for (int i = 0; i < list_length(keys); i++)
		counts[i] = ((Key *) list_nth(keys, i))->count;
	query("INSERT INTO reclaim.gc_count AS c"
		  " SELECT $1, key, count, $4 FROM unnest($2, $3) t (key, count)"
		  " ON CONFLICT (collection_id, key) DO UPDATE SET count = c.count + excluded.count",
		  q_int(universe->id), q_keys(keys),
		  q_bigints(counts, list_length(keys)), q_time(universe->stopped_at));
}

static void
flush_counts(Universe *universe)
{
	MemoryContext memory = universe->counts->memory;
	MemoryContext caller = MemoryContextSwitchTo(memory);

	add_to_totals(universe, universe->counts->keys);
	MemoryContextReset(memory);
	universe->counts = keyset_create();
	MemoryContextSwitchTo(caller);
}

/* Add a reply to "count" to the totals or the graph. */
static void
take_in(const Reference *answer, void *arg)
{
	Universe *universe = arg;

	if (strcmp(answer->kind, "time") == 0)
		universe->times =
			add_reference(universe->times,
						  (Reference){.count = answer->count,
									  .since = answer->since,
									  .node = answer->node ? answer->node :
															 "local"});
	else if (!is_valid_key(universe->collection, answer->key))
		return;
	else if (strcmp(answer->kind, "link") == 0)
	{
		Key *source = keyset_add(universe->graph, answer->holder);
		Key *target = keyset_add(universe->graph, answer->key);

		source->dependents = lappend(source->dependents, target);
		target->count++;
	}
	else
	{
		keyset_add(universe->counts, answer->key)->count += answer->count;
		if (list_length(universe->counts->keys) == COUNT_BATCH)
			flush_counts(universe);
	}
}

/* The nodes come first, as their sessions end if they are left idle. */
static void
count_roots(Universe *universe)
{
	MemoryContext caller = CurrentMemoryContext;

	universe->graph = keyset_create();
	MemoryContextSwitchTo(AllocSetContextCreate(caller, "pg_reclaim counts",
												ALLOCSET_DEFAULT_SIZES));
	universe->counts = keyset_create();
	MemoryContextSwitchTo(caller);

	nodes_stream(universe->nodes, &(Request){"count"}, take_in, universe);
	nodes_check(universe->nodes);
	remotes_hang_up();
	cut_count(universe->collection, take_in, universe);
	flush_counts(universe);
}

/* Hold what the roots lead to, and then add the links to the totals. */
static void
trace_graph(Universe *universe)
{
	KeySet *graph = universe->graph;
	List *linked = NIL;

	foreach_row(row, query("SELECT key FROM unnest($2) k JOIN reclaim.gc_count"
						   " ON collection_id = $1 AND key = k",
						   q_int(universe->id), q_keys(graph->keys)))
		trace_hold(keyset_find(graph, row_text(row, 0)));
	foreach_ptr(Key, key, graph->keys)
		if (key->count > 0)
			linked = lappend(linked, key);
	add_to_totals(universe, linked);
}

/*
 * Condemn what the cut left unreachable, unless parent_key or a newer
 * reference holds it.
 */
static void
condemn_unreachable(Universe *universe)
{
	const Dataset *collection = universe->collection;
	Condemnation *condemnation = condemnation_begin(collection, NULL, false);
	Trace *trace = trace_begin(collection, true);

	foreach_ptr(Key, key, universe->graph->keys)
		if (!key->origin && is_valid_key(collection, key->text))
			trace_add(trace, key->text);
	trace_run(trace);
	foreach_ptr(Key, key, trace->set->keys)
		if (key->is_subject && !key->origin && key->fence == FENCE_NONE)
			judgement_deliver(&condemnation->judgement,
							  &(Verdict){.key = key->text});
	judgement_flush(&condemnation->judgement);
	collection_judge(collection, &condemnation->judgement);
	universe->condemned = condemnation->count;
}

/* Returns the last key sent, or "" at the end. */
static char *
share_some_totals(const Universe *universe, char *after)
{
	const Rows *page =
		query("SELECT key, count FROM reclaim.gc_count"
			  " WHERE collection_id = $1 AND key > $2 ORDER BY key LIMIT $3",
			  q_int(universe->id), q_text(after), q_int(COUNT_BATCH));
	int64 *numbers = palloc(sizeof(int64) * (page->nrows + 1));
	KeySet *keys = keyset_add_rows(keyset_create(), page);
	char *last =
		page->nrows == COUNT_BATCH ? ((Key *) llast(keys->keys))->text : "";

	for (int i = 0; i < page->nrows; i++)
		numbers[i] = row_bigint(&page->rows[i], 1);
	numbers[page->nrows] = universe->stopped_at;
	nodes_ask(universe->nodes,
			  &(Request){"totals", numbers, page->nrows + 1, keys->keys,
						 list_make2(after, last)});
	nodes_check(universe->nodes);
	return last;
}

static void
share_totals(const Universe *universe)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim totals",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	char after[MAX_KEY_BYTES + 1] = "";

	do
	{
		strlcpy(after, share_some_totals(universe, after), sizeof(after));
		MemoryContextReset(memory);
	} while (after[0] != '\0');
	MemoryContextSwitchTo(caller);
}

static void
record_times(const Universe *universe)
{
	query("DELETE FROM reclaim.gc_pause WHERE collection_id = $1",
		  q_int(universe->id));
	foreach_ptr(Reference, time, universe->times)
		query("INSERT INTO reclaim.gc_pause SELECT $1, $2, $3, $4 * us, $5 * us, $6 * us"
			  " FROM (VALUES (interval '1 microsecond')) unit (us)",
			  q_int(universe->id), q_text(time->node),
			  q_time(universe->stopped_at), q_bigint(universe->pause),
			  q_bigint(time->count), q_bigint(time->since));
}

/* One try at the whole job, in one transaction */
static void
attempt(void *arg)
{
	Universe *universe = arg;

	*universe =
		(Universe){universe->id, universe->limit, dataset_get(universe->id)};
	if (universe->collection == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the collection no longer exists"));
	check_is_coordinator(universe->collection);
	collection_check(universe->collection, ERROR);
	if (!lock_try_for(LOCK_JUDGE, universe->id, ExclusiveLock,
					  STEP_PATIENCE_MS))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("another transaction is reclaiming the collection"));

	/* Expired sessions, and the links of deleted objects, must not count. */
	while (sessions_expire(universe->collection))
		;
	(void) nodes_sync(universe->collection);
	query("DELETE FROM reclaim.gc_count WHERE collection_id = $1",
		  q_int(universe->id));
	universe->nodes = nodes_of(universe->collection);
	take_cut(universe);
	count_roots(universe);
	trace_graph(universe);
	if (universe->nodes != NIL)
		share_totals(universe);
	condemn_unreachable(universe);
	record_times(universe);
	purge_at_commit();
}

static void
report(const Universe *universe)
{
	StringInfoData times;

	initStringInfo(&times);
	foreach_ptr(Reference, time, universe->times)
		appendStringInfo(&times,
						 "%s%s: stopped in %.1f ms, counted in %.1f ms",
						 times.len ? "; " : "", time->node,
						 (double) time->count / 1000,
						 (double) time->since / 1000);
	ereport(NOTICE,
			errmsg("the pause was %.1f ms; objects condemned: %lld",
				   (double) universe->pause / 1000,
				   (long long) universe->condemned),
			errdetail("%s.", times.data));
}

/* Between attempts, the writers get as long as an attempt may take. */
static void
keep_trying(void *arg)
{
	Universe *universe = arg;
	TimestampTz start = GetCurrentTimestamp();
	ErrorData *error;

	worker_slot_report("stopping the universe", 0, universe->id);
	while ((error = step_try(attempt, universe)) != NULL)
	{
		remotes_hang_up();
		if ((!universe->is_stopping && !failure_is_lock(error)) ||
			error->sqlerrcode == ERRCODE_FEATURE_NOT_SUPPORTED)
			ReThrowError(error);
		if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   STEP_PATIENCE_MS))
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("could not stop the universe within %.0f ms",
						   (double) universe->limit / 1000),
					errdetail("The last attempt gave way: %s.",
							  error->message),
					errhint(
						"End long transactions that change references, or raise max_pause."));
		wait_sleep(Min(universe->limit / 1000, WAIT_POLL_MS),
				   WAIT_FOR_TRANSACTIONS);
	}
	report(universe);
}

Datum
gc_stop_the_universe(PG_FUNCTION_ARGS)
{
	Universe universe = {dataset_from_arg(fcinfo, &gc_rule)->id,
						 interval_usecs(DatumGetIntervalP(
											arg_datum(fcinfo, 1, "max_pause")),
										"max_pause")};

	if (universe.limit < 1000 || universe.limit > USECS_PER_MINUTE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"max_pause\" must be between 1 ms and 1 minute"));
	(void) schema_check_current(ERROR);
	step_run_procedure(fcinfo, "gc_stop_the_universe()", keep_trying,
					   &universe);
	PG_RETURN_VOID();
}
