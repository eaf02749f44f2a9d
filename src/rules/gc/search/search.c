/*
 * search.c
 *		When the search for mentions runs, and which keys it has cleared.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/schema.h"
#include "model/object_state.h"
#include "rules/gc/search/mention.h"
#include "rules/gc/search/search.h"
#include "rules/gc/search/turn.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/source.h"

/*
 * The worker tries a failed search again after as long as it had been under
 * way, but after this long at most.
 */
#define MAX_RETRY_MS 30000

/* Bytes a second */
#define MIN_RATE 65536

/* A row of reclaim.search_state */
typedef struct SearchState
{
	bool is_on;
	bool is_fresh;
	TimestampTz started_at;	 /* 0: none counts */
	TimestampTz finished_at; /* 0: not yet */
	TimestampTz next_at;
	const char *error;
	int sqlerrcode;
	TimestampTz tried_at;
} SearchState;

typedef enum SearchNeed
{
	NEED_NOTHING,
	NEED_TO_START,
	NEED_TO_GO_ON,
} SearchNeed;

typedef struct SearchQuestion
{
	const Dataset *collection;
	const Pass *pass;
	const List *removals;
	SearchNeed need;
	SearchState state;
	KeySet *vetoed;
	bool has_unsearched;
} SearchQuestion;

/* SQL: has the collection of reclaim.search_state s a condemned key? */
#define HAS_KEYS \
	" EXISTS (SELECT FROM reclaim.object" \
	"  WHERE store_id = s.store_id AND condemned_at IS NOT NULL OFFSET 0) "

List *
searches_due(void)
{
	return result_ints(
		query("SELECT collection_id FROM reclaim.search_state s WHERE is_on"
			  " AND (started_at IS NOT NULL AND finished_at IS NULL"
			  "  OR (NOT $1 OR NOT is_fresh OR next_at <= clock_timestamp()) AND" HAS_KEYS
			  ")",
			  q_bool(am_reclaim_worker)));
}

static SearchState
read_state(const Dataset *collection)
{
	const char *setting = setting_text(&collection->settings, "search");
	const Row *row;

	if ((setting && strcmp(setting, "false") == 0) || !schema_is_current())
		return (SearchState){0};
	row =
		query_row("SELECT is_on, is_fresh, started_at, finished_at, next_at, error,"
				  "  error_code, tried_at"
				  " FROM reclaim.search_state WHERE collection_id = $1",
				  q_int(collection->id));
	if (row == NULL)
		return (SearchState){0};
	return (SearchState){row_bool(row, 0), row_bool(row, 1), row_time(row, 2),
						 row_time(row, 3), row_time(row, 4), row_text(row, 5),
						 row_int(row, 6),  row_time(row, 7)};
}

bool
search_is_on(const Dataset *collection)
{
	return read_state(collection).is_on;
}

/*
 * Of the keys that were condemned by then, is the newest one that the last
 * search did not cover?  An older one may be, but its turn comes.
 */
static bool
has_unsearched_key(const Dataset *collection, TimestampTz by)
{
	return query_row("SELECT FROM reclaim.gc_search s, LATERAL (SELECT condemned_xid"
					 "  FROM reclaim.object WHERE store_id = $2 AND condemned_at <= $3"
					 "  ORDER BY condemned_at DESC LIMIT 1) o"
					 " WHERE collection_id = $1 AND NOT pg_visible_in_snapshot(condemned_xid, snapshot)",
					 q_int(collection->id), q_int(collection->store->id),
					 q_time(by)) != NULL;
}

/*
 * A CALL searches once for all that waits: a key that is new, mentioned or
 * past its grace.  After that it searches again only for a new one that is due.
 */
static bool
call_should_start(const Dataset *collection, const SearchState *state,
				  const Pass *pass)
{
	TimestampTz cutoff = GetCurrentTimestamp() - collection->store->grace;

	if (state->started_at >= pass->started)
		return has_unsearched_key(collection, cutoff);
	return has_unsearched_key(collection, DT_NOEND) ||
		   query_row("SELECT WHERE EXISTS (SELECT FROM reclaim.object WHERE store_id = $2"
					 "  AND condemned_at <= $3 AND state =" SQL_CONDEMNED
					 "OFFSET 0)"
					 " OR EXISTS (SELECT FROM reclaim.gc_mention m, LATERAL (SELECT FROM reclaim.object"
					 "  WHERE store_id = $2 AND key = m.key OFFSET 0) o WHERE collection_id = $1)",
					 q_int(collection->id), q_int(collection->store->id),
					 q_time(cutoff));
}

static bool
may_retry(const SearchState *state, const Pass *pass)
{
	if (state->error == NULL ||
		state->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		return true;
	return pass->is_call ?
			   state->tried_at < pass->started :
			   TimestampDifferenceExceeds(state->tried_at,
										  GetCurrentTimestamp(),
										  (int)
											  Min(TimestampDifferenceMilliseconds(state
																					  ->started_at,
																				  state
																					  ->tried_at),
												  MAX_RETRY_MS));
}

static SearchNeed
find_need(const Dataset *collection, const SearchState *state,
		  const Pass *pass)
{
	if (!state->is_on)
		return NEED_NOTHING;
	if (state->started_at && !state->finished_at)
		return may_retry(state, pass) ? NEED_TO_GO_ON : NEED_NOTHING;
	if (!query_row("SELECT FROM reclaim.search_state s"
				   " WHERE collection_id = $1 AND" HAS_KEYS,
				   q_int(collection->id)) ||
		collection_problems(collection) != NIL)
		return NEED_NOTHING;
	if (!state->is_fresh)
		return NEED_TO_START;
	return (pass->is_call ? call_should_start(collection, state, pass) :
							state->next_at <= GetCurrentTimestamp()) ?
			   NEED_TO_START :
			   NEED_NOTHING;
}

static void
ask_need(void *arg)
{
	SearchQuestion *question = arg;

	question->state = read_state(question->collection);
	question->need =
		find_need(question->collection, &question->state, question->pass);
}

/*
 * A CALL starts its search in its second round, after the judge has condemned
 * what was queued.  So one search covers those keys too.
 */
static bool
is_first_round(const Dataset *collection, const Pass *pass)
{
	static TimestampTz call;
	static List *seen;
	MemoryContext caller;

	if (call != pass->started)
	{
		list_free(seen);
		seen = NIL;
		call = pass->started;
	}
	if (list_member_int(seen, collection->id))
		return false;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	seen = lappend_int(seen, collection->id);
	MemoryContextSwitchTo(caller);
	return true;
}

void
search_if_due(const Dataset *collection, Pass *pass)
{
	SearchQuestion question = {collection, pass};
	bool is_early = pass->is_call && is_first_round(collection, pass);

	if (collection->store == NULL)
		return;
	step_run(ask_need, &question);
	if (question.need == NEED_TO_START && is_early)
		pass->again = true;
	else if (question.need != NEED_NOTHING)
		search_take_turn(collection, question.state.started_at,
						 question.need == NEED_TO_START, pass);
}

/* A CALL goes only by a search of its own time. */
static bool
search_counts(const SearchState *state, const Pass *pass)
{
	return state->is_fresh &&
		   !(pass && pass->is_call && state->started_at < pass->started);
}

/* Add the keys whose condemnation the last search may not have seen. */
static void
add_unsearched(const Dataset *collection, const List *condemned, KeySet *set)
{
	int64 *xids = palloc(sizeof(int64) * list_length(condemned));

	foreach_ptr(Removal, removal, condemned)
		xids[foreach_current_index(removal)] =
			(int64) U64FromFullTransactionId(removal->condemned_xid);
	foreach_int(n,
				result_ints(
					query("SELECT n::int - 1 FROM reclaim.gc_search s,"
						  " unnest($2) WITH ORDINALITY c (xid, n) WHERE collection_id = $1"
						  " AND (finished_at IS NOT NULL AND"
						  "  pg_visible_in_snapshot(xid::text::xid8, s.snapshot)) IS NOT TRUE",
						  q_int(collection->id),
						  q_bigints(xids, list_length(condemned)))))
		keyset_add(set, ((Removal *) list_nth(condemned, n))->key);
}

static void
ask_vetoes(void *arg)
{
	SearchQuestion *question = arg;
	const Dataset *collection = question->collection;
	KeySet *all = keyset_create();
	List *condemned = NIL;

	question->state = read_state(collection);
	question->vetoed = keyset_create();
	foreach_ptr(Removal, removal,
				question->state.is_on ? question->removals : NIL)
		if (!removal->is_deleting)
		{
			condemned = lappend(condemned, removal);
			keyset_add(all, removal->key);
		}

	if (!search_counts(&question->state, question->pass))
		question->vetoed = all;
	else
		add_unsearched(collection, condemned, question->vetoed);
	question->has_unsearched = question->vetoed->keys != NIL;
	if (question->vetoed != all)
		foreach_ptr(Key, key, mentions_find(collection, all->keys)->keys)
			keyset_add(question->vetoed, key->text);
}

KeySet *
search_vetoes(const Dataset *collection, const List *removals,
			  const Pass *pass)
{
	SearchQuestion question = {collection, pass, removals};

	ask_vetoes(&question);
	return question.vetoed;
}

KeySet *
search_for_removals(const Dataset *collection, const List *removals,
					Pass *pass)
{
	SearchQuestion question = {collection, pass, removals};
	const SearchState *state = &question.state;

	step_run(ask_vetoes, &question);
	if (!question.has_unsearched)
		return question.vetoed;

	/* A search that is under way has had its turn in this round. */
	step_run(ask_need, &question);
	if (question.need == NEED_TO_START ||
		(question.need == NEED_TO_GO_ON && !pass->again))
	{
		search_take_turn(collection, state->started_at,
						 question.need == NEED_TO_START, pass);
		step_run(ask_vetoes, &question);
	}
	if (state->error)
		ereport(ERROR, errcode(state->sqlerrcode),
				errmsg("the search for mentions cannot go on: %s",
					   state->error),
				errhint(
					"Nothing is deleted until it has read every table, except those given to gc_ignore()."));
	return question.vetoed;
}

static const char *
describe_wait(const SearchState *state)
{
	if (state->error)
		return psprintf("the search for mentions cannot go on: %s",
						state->error);
	if (state->started_at && !state->finished_at)
		return "a search for mentions is under way: see reclaim.searches";
	if (state->is_fresh)
		return psprintf("the next search for mentions is due at %s",
						timestamptz_to_str(state->next_at));
	return "waiting for a search for mentions";
}

List *
search_holds(const Dataset *collection, const Removal *removal)
{
	SearchQuestion question = {collection, NULL,
							   list_make1(unconstify(Removal *, removal))};
	List *holds;

	if (!search_is_on(collection))
		return NIL;
	holds = mention_holds(collection, removal->key);
	if (holds != NIL || removal->condemned_at + collection->store->grace >
							GetCurrentTimestamp())
		return holds;
	ask_vetoes(&question);
	if (!question.has_unsearched)
		return NIL;
	return add_hold(NIL, .kind = "search", .holder = collection->name,
					.since = removal->condemned_at,
					.detail = describe_wait(&question.state),
					.hint = "Wait for the worker, or CALL reclaim_run().");
}

void
search_set_up(const Dataset *collection)
{
	if (collection->store && collection->store->grace > 0)
		query("INSERT INTO reclaim.gc_search (collection_id) VALUES ($1)",
			  q_int(collection->id));
}

void
search_invalidate(const Dataset *collection)
{
	fences_void(collection);
	query("UPDATE reclaim.gc_search SET started_at = NULL, finished_at = NULL,"
		  " snapshot = NULL, error = NULL WHERE collection_id = $1",
		  q_int(collection->id));
}

void
search_check_rate(const char *value)
{
	if (strtoll(value, NULL, 10) < MIN_RATE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"search_rate\" must be at least 64 kB"),
				errhint(
					"It is in bytes a second, such as '20 MB'. NULL removes the limit."));
}

void
search_altered(const Dataset *collection, const char *setting)
{
	if (collection->store == NULL &&
		setting_text(&collection->settings, setting))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("collection \"%s\" has no store", collection->name),
				errhint("Set \"%s\" on its coordinator, which searches the nodes too.",
						setting));
	if (strcmp(setting, "search") == 0)
		search_invalidate(collection);
}

void
search_forget(const Dataset *collection)
{
	query("WITH search AS (DELETE FROM reclaim.gc_search WHERE collection_id = $1),"
		  " mention AS (DELETE FROM reclaim.gc_mention WHERE collection_id = $1),"
		  " keep AS (DELETE FROM reclaim.gc_keep WHERE collection_id = $1)"
		  " DELETE FROM reclaim.gc_ignore WHERE collection_id = $1",
		  q_int(collection->id));
}
