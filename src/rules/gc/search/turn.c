/*
 * turn.c
 *		A few seconds' work on a collection's search for mentions.
 *
 * The keys are taken in the order of their objects' ids, as many as fit in
 * memory.  The tables are read once for each such share, and there is nearly
 * always just one.  A process keeps one share loaded from turn to turn.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "model/failure.h"
#include "model/object_state.h"
#include "rules/gc/gc.h"
#include "rules/gc/search/mention.h"
#include "rules/gc/search/scan.h"
#include "rules/gc/search/turn.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/fence.h"
#include "runtime/worker_slots.h"

#define KEYS_PER_STEP 50000
#define MENTIONS_PER_STEP 20000

/* A loaded share that has not been used for this long may make room. */
#define IDLE_MS 10000

typedef struct SearchTurn
{
	const Dataset *collection;
	Pass *pass;
	TimestampTz started_at;
	bool starts;
	bool is_current; /* the row of reclaim.gc_search is still this search's */

	/* The share: the objects with ids in (after, through] */
	int64 after;
	int64 through; /* 0: not chosen yet */
	int64 loaded_through;
	int64 expected;
	bool has_more;
	char last_key[MAX_KEY_BYTES + 1];

	MentionScan scan;
	const Finding *finding;
	const ErrorData *error;
} SearchTurn;

static struct
{
	Wanted *wanted; /* NULL: none */
	int32 collection;
	TimestampTz started_at;
	int64 after;
	int64 through;
	TimestampTz used_at; /* 0 after an error */
} loaded;

static void
unload(void)
{
	if (loaded.wanted)
		MemoryContextDelete(loaded.wanted->memory);
	loaded.wanted = NULL;
}

static void
start_search(SearchTurn *turn)
{
	QueryArg id = q_int(turn->collection->id);
	const Row *row;

	query("INSERT INTO reclaim.gc_search (collection_id) VALUES ($1) ON CONFLICT DO NOTHING",
		  id);
	row =
		query_row("UPDATE reclaim.gc_search SET started_at = clock_timestamp(),"
				  " snapshot = pg_current_snapshot(), finished_at = NULL, error = NULL,"
				  " after_object = 0, through_object = 0, node = '', table_oid = 0, page = 0,"
				  " table_version = '', is_rereading = false, reading = NULL,"
				  " pages_read = 0, pages_left = 0"
				  " WHERE collection_id = $1 AND (started_at IS NULL OR started_at = $2)"
				  " RETURNING started_at",
				  id, q_time(turn->started_at));
	if (row)
		turn->started_at = row_time(row, 0);
}

/* Start the search if that is asked for, and read its place. */
static void
begin_turn(void *arg)
{
	SearchTurn *turn = arg;
	ScanPlace *place = &turn->scan.place;
	const Row *row;

	if (turn->starts)
		start_search(turn);
	row =
		query_row("SELECT after_object, through_object, node, table_oid, page, table_xmin,"
				  "  table_version, is_rereading, pages_read, pages_left"
				  " FROM reclaim.gc_search"
				  " WHERE collection_id = $1 AND started_at = $2 AND finished_at IS NULL",
				  q_int(turn->collection->id), q_time(turn->started_at));
	if (!(turn->is_current = row != NULL))
		return;
	turn->after = row_bigint(row, 0);
	turn->through = row_bigint(row, 1);
	*place = (ScanPlace){.table = (Oid) row_bigint(row, 3),
						 .page = row_bigint(row, 4),
						 .is_rereading = row_bool(row, 7),
						 .pages_read = row_bigint(row, 8),
						 .pages_left = row_bigint(row, 9)};
	strlcpy(place->node, row_text(row, 2), sizeof(place->node));
	strlcpy(place->xmin, row_text(row, 5), sizeof(place->xmin));
	strlcpy(place->version, row_text(row, 6), sizeof(place->version));
}

static void
save_place(void *arg)
{
	const SearchTurn *turn = arg;
	const ScanPlace *place = &turn->scan.place;
	const ErrorData *error = turn->error;

	query("UPDATE reclaim.gc_search SET after_object = $3, through_object = $4, node = $5,"
		  " table_oid = $6, page = $7, table_xmin = $8, table_version = $9, is_rereading = $10,"
		  " pages_read = $11, pages_left = $12, reading = nullif($13, ''), error = $14,"
		  " error_code = $15, tried_at = clock_timestamp()"
		  " WHERE collection_id = $1 AND started_at = $2",
		  q_int(turn->collection->id), q_time(turn->started_at),
		  q_bigint(turn->after), q_bigint(turn->through), q_text(place->node),
		  q_bigint(place->table), q_bigint(place->page), q_text(place->xmin),
		  q_text(place->version), q_bool(place->is_rereading),
		  q_bigint(place->pages_read), q_bigint(place->pages_left),
		  q_text(place->table_name),
		  q_text(error == NULL ? NULL :
				 place->table_name[0] ?
								 psprintf("at table %s: %s", place->table_name,
										  failure_text(error)) :
								 failure_text(error)),
		  q_int(error == NULL		   ? 0 :
				failure_is_lock(error) ? ERRCODE_LOCK_NOT_AVAILABLE :
				error->sqlerrcode == ERRCODE_QUERY_CANCELED ?
										 ERRCODE_INTERNAL_ERROR :
										 error->sqlerrcode));
}

/* Few are counted.  For many, the range of their ids will do. */
static void
estimate_keys(void *arg)
{
	SearchTurn *turn = arg;

	turn->expected =
		row_bigint(query_row("SELECT CASE WHEN count(*) < $3 THEN count(*) ELSE (SELECT max(id)"
							 "  FROM reclaim.object WHERE dataset_id = $1) - min(id) END"
							 " FROM (SELECT id FROM reclaim.object"
							 "  WHERE dataset_id = $1 AND id > $2 ORDER BY id LIMIT $3) o",
							 q_int(turn->collection->id),
							 q_bigint(turn->after), q_int(KEYS_PER_STEP)),
				   0);
}

static bool
take_key(const Row *row, void *arg)
{
	SearchTurn *turn = arg;
	char *key;

	if (turn->through == 0 && wanted_is_full(loaded.wanted))
	{
		turn->through = turn->loaded_through;
		return turn->has_more = false;
	}
	key = row_text(row, 1);
	turn->loaded_through = row_bigint(row, 0);
	wanted_add(loaded.wanted, key, turn->loaded_through);
	pfree(key);
	return turn->has_more = true;
}

static void
load_some_keys(void *arg)
{
	SearchTurn *turn = arg;

	turn->has_more = false;
	query_each(&(QueryMode){.keep_plan = true},
			   "SELECT id, key FROM reclaim.object WHERE dataset_id = $1 AND id > $2"
			   " AND id <= $3 AND condemned_at IS NOT NULL ORDER BY id LIMIT $4",
			   QUERY_ARGS(q_int(turn->collection->id),
						  q_bigint(turn->loaded_through),
						  q_bigint(turn->through ? turn->through :
												   PG_INT64_MAX),
						  q_int(KEYS_PER_STEP)),
			   take_key, turn);
}

/* Load the share, and choose its end if that is still to do. */
static void
load_share(SearchTurn *turn)
{
	MemoryContext caller;

	if (loaded.wanted && loaded.collection == turn->collection->id &&
		loaded.started_at == turn->started_at && loaded.after == turn->after &&
		loaded.through == turn->through)
		return;
	unload();
	loaded.collection = 0;
	step_run(estimate_keys, turn);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	loaded.wanted =
		wanted_begin(turn->collection->store, turn->expected, true);
	MemoryContextSwitchTo(caller);

	turn->loaded_through = turn->after;
	do
		step_run(load_some_keys, turn);
	while (turn->has_more);
	if (turn->through == 0)
		turn->through = turn->loaded_through;
	if (loaded.wanted->count > 0)
		wanted_complete(loaded.wanted, turn->collection, true);
	loaded.collection = turn->collection->id;
	loaded.started_at = turn->started_at;
	loaded.after = turn->after;
	loaded.through = turn->through;
}

static void
record_finding(void *arg)
{
	const SearchTurn *turn = arg;
	const Finding *finding = turn->finding;
	int64 *objects = palloc(sizeof(int64) * finding->nkeys);

	for (int i = 0; i < finding->nkeys; i++)
		objects[i] = loaded.wanted->tags[finding->keys[i]];
	mentions_record(turn->collection, finding,
					keyset_add_rows(keyset_create(),
									query("SELECT key FROM reclaim.object WHERE id = ANY ($1)",
										  q_bigints(objects, finding->nkeys)))
						->keys,
					false);
}

static void
take_finding(const Finding *finding, void *arg)
{
	SearchTurn *turn = arg;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim finding",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	turn->finding = finding;
	step_run(record_finding, turn);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

/* Drop some of the mentions that this search did not find again. */
static void
forget_old_mentions(void *arg)
{
	SearchTurn *turn = arg;

	turn->has_more =
		query("DELETE FROM reclaim.gc_mention WHERE ctid = ANY (ARRAY("
			  " SELECT ctid FROM reclaim.gc_mention m WHERE collection_id = $1 AND found_at < $2"
			  "  AND (NOT by_sweep OR EXISTS (SELECT FROM reclaim.object"
			  "   WHERE store_id = $3 AND key = m.key AND state <>" SQL_LIVE
			  " OFFSET 0)) LIMIT $4))",
			  q_int(turn->collection->id), q_time(turn->started_at),
			  q_int(turn->collection->store->id), q_int(MENTIONS_PER_STEP))
			->processed == MENTIONS_PER_STEP;
}

/* Queue the next mentioned keys if they are held, for the judge to save. */
static void
save_some_tracked(void *arg)
{
	SearchTurn *turn = arg;
	const Rows *keys =
		query("SELECT DISTINCT key FROM reclaim.gc_mention"
			  " WHERE collection_id = $1 AND key > $2 AND NOT by_sweep"
			  " ORDER BY key LIMIT $3",
			  q_int(turn->collection->id), q_text(turn->last_key),
			  q_int(MENTIONS_PER_STEP));
	Trace *trace = trace_begin(turn->collection, true);
	List *held = NIL;

	if (!(turn->has_more = keys->nrows > 0))
		return;
	foreach_row(row, keys)
		strlcpy(turn->last_key, trace_add(trace, row_text(row, 0))->text,
				sizeof(turn->last_key));
	trace_run(trace);
	foreach_ptr(Key, key, trace->set->keys)
		if (key->is_subject && key->origin && key->fence == FENCE_CONDEMNED)
			held = lappend(held, key);
	queue_add(turn->collection, held);
	mentions_forget(turn->collection, held);
}

/* A mention may be a tracked row that no trigger saw, as on a new node. */
static void
save_tracked(SearchTurn *turn)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim trace",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	do
	{
		MemoryContextReset(memory);
		step_run(save_some_tracked, turn);
	} while (turn->has_more);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

static void
mark_finished(void *arg)
{
	const SearchTurn *turn = arg;

	query("UPDATE reclaim.gc_search SET finished_at = clock_timestamp(), error = NULL,"
		  " reading = NULL, pages_read = $3, pages_left = 0"
		  " WHERE collection_id = $1 AND started_at = $2",
		  q_int(turn->collection->id), q_time(turn->started_at),
		  q_bigint(turn->scan.place.pages_read));
}

static void
finish_search(SearchTurn *turn)
{
	unload();
	do
		step_run(forget_old_mentions, turn);
	while (turn->has_more);
	save_tracked(turn);
	step_run(mark_finished, turn);
	turn->pass->progress = true;
}

/* Is there a key after the share that the search has to cover? */
static void
find_next_share(void *arg)
{
	SearchTurn *turn = arg;

	turn->has_more =
		query_row("SELECT FROM reclaim.gc_search s, reclaim.object o"
				  " WHERE s.collection_id = $1 AND o.dataset_id = $1 AND o.id > $2"
				  "  AND pg_visible_in_snapshot(o.condemned_xid, s.snapshot) LIMIT 1",
				  q_int(turn->collection->id),
				  q_bigint(turn->through)) != NULL;
}

/* It reads for at least as long as loading took, in case it must load again. */
static void
run_turn(void *arg)
{
	SearchTurn *turn = arg;
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz now;

	load_share(turn);
	now = GetCurrentTimestamp();
	turn->scan.wanted = loaded.wanted;
	turn->scan.deadline = Max(TimestampTzPlusMilliseconds(now, STEP_TURN_MS),
							  now + (now - start));
	if (loaded.wanted->count == 0 || scan_run(&turn->scan))
	{
		step_run(find_next_share, turn);
		if (!turn->has_more)
		{
			finish_search(turn);
			return;
		}
		turn->after = turn->through;
		turn->through = 0;
		turn->scan.place =
			(ScanPlace){.pages_read = turn->scan.place.pages_read};
	}
	step_run(save_place, turn);
	loaded.used_at = GetCurrentTimestamp();
	turn->pass->again = true;
}

/* Even after an error, all that lies before the place is recorded. */
static void
run_or_record_error(SearchTurn *turn)
{
	ErrorData *error;

	step_run(begin_turn, turn);
	if (!turn->is_current)
	{
		turn->pass->progress = true;
		return;
	}
	turn->error = error = step_catch(run_turn, turn);
	if (error == NULL)
		return;
	loaded.used_at = 0;
	if (!failure_is_lock(error) || loaded.collection == 0)
		unload();
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED && !am_reclaim_worker)
		ReThrowError(error);
	turn->pass->waiting |= failure_is_lock(error);
	step_run(save_place, turn);
}

void
search_take_turn(const Dataset *collection, TimestampTz started_at,
				 bool starts, Pass *pass)
{
	SearchTurn turn = {collection, pass, started_at, starts};

	turn.scan = (MentionScan){collection, .in_steps = true,
							  .report = take_finding, .arg = &turn};

	/* One search at a time in a process, and one process at a time in a search
	 */
	if (loaded.wanted && loaded.collection != collection->id &&
		!TimestampDifferenceExceeds(loaded.used_at, GetCurrentTimestamp(),
									IDLE_MS))
	{
		pass->waiting = true;
		return;
	}
	if (!lock_try_session(LOCK_GC_SEARCH, collection->id, ExclusiveLock))
	{
		pass->waiting = true;
		pass->again |= pass->is_call;
		wait_sleep(pass->is_call ? STEP_BUDGET_MS : 0, WAIT_FOR_LOCK);
		return;
	}
	PG_TRY();
	{
		worker_slot_report("searching for mentions", 0, collection->id);
		remotes_keep_for(pass->memory);
		run_or_record_error(&turn);
	}
	PG_FINALLY();
	{
		lock_release_session(LOCK_GC_SEARCH, collection->id, ExclusiveLock);
	}
	PG_END_TRY();
}
