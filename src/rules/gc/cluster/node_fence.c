/*
 * node_fence.c
 *		The fences on a node: putting them up, marking, and settling them.
 *
 * A node is fenced only when the purge has come to a key.  Before that a new
 * reference there needs no signal, because the last look will find it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "funcapi.h"

#include "base/metatable/metatable.h"
#include "base/schema.h"
#include "model/object_state.h"
#include "rules/gc/barrier.h"
#include "rules/gc/cluster/node_fence.h"
#include "rules/gc/gc.h"
#include "rules/gc/links.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/source.h"
#include "runtime/horizon.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(gc_serve_in_steps);

#define SETTLE_BATCH 5000

/* The numbers of "fence" and "mark" */
enum
{
	ROUND, /* also the time, by the coordinator's clock */
	WAITS_FOR_SNAPSHOTS,
};

#define FENCE_KEY(call, key) \
	METATABLE_KEY(Int32GetDatum((call)->collection->id), \
				  CStringGetTextDatum((key)->text))

typedef struct Fencing
{
	NodeCall *call;
	FullTransactionId newest;
	FullTransactionId settled;
	KeySet *agreed;
} Fencing;

static Metatable *
open_fences(void)
{
	return metatable_begin("gc_fence", "gc_fence_pkey", true);
}

static bool
is_deleted(const Row *fence)
{
	return row_time(fence, GC_FENCE_DELETED_AT) != DT_NOEND;
}

static void
set_state(Row *fence, const char *state, TimestampTz since)
{
	row_set(fence, GC_FENCE_STATE, CStringGetTextDatum(state));
	row_set(fence, GC_FENCE_SINCE, TimestampTzGetDatum(since));
	row_set(fence, GC_FENCE_DELETED_AT,
			TimestampTzGetDatum(strcmp(state, "deleted") == 0 ? since :
																DT_NOEND));
}

static void
put_up_fence(Metatable *fences, const NodeCall *call, const Key *key,
			 Datum xid)
{
	bool is_new;
	Row *fence =
		metatable_find_or_start(fences, &is_new, FENCE_KEY(call, key));

	if (is_new || is_deleted(fence))
	{
		set_state(fence, STATE_CONDEMNED,
				  GetCurrentTransactionStartTimestamp());
		row_set(fence, GC_FENCE_FENCED_XID, xid);
	}
	row_set(fence, GC_FENCE_CHANGED_XID, xid);
	metatable_put(fences, is_new);
}

/*
 * Fence the keys, and record the round.  If a late request overwrites the
 * round, the present one marks nothing, which is safe.
 */
static void
put_up_fences(void *arg)
{
	Fencing *fencing = arg;
	const NodeCall *call = fencing->call;
	Metatable *fences;

	query("UPDATE reclaim.gc_member SET round = $2 WHERE collection_id = $1",
		  q_int(call->collection->id), q_bigint(call_number(call, ROUND)));
	fences_renew(call->collection);
	fencing->newest = GetTopFullTransactionId();

	fences = open_fences();
	foreach_ptr(Key, key, call->keys->keys)
		put_up_fence(fences, call, key,
					 FullTransactionIdGetDatum(fencing->newest));
	metatable_finish(fences);
}

/* Agree to the keys whose fences no writer or snapshot is older than. */
static void
find_settled(void *arg)
{
	Fencing *fencing = arg;
	const NodeCall *call = fencing->call;
	Horizon horizon = horizon_take();

	if (call_number(call, WAITS_FOR_SNAPSHOTS) &&
		FullTransactionIdPrecedes(horizon.xmin, fencing->settled))
		fencing->settled = horizon.xmin;
	if (FullTransactionIdPrecedes(fencing->newest, fencing->settled))
		fencing->agreed = call->keys;
	else
		keyset_add_rows(fencing->agreed,
						query("SELECT key FROM unnest($2) k JOIN reclaim.gc_fence"
							  " ON collection_id = $1 AND key = k WHERE fenced_xid < $3",
							  q_int(call->collection->id),
							  q_keys(call->keys->keys),
							  q_xid(fencing->settled)));
}

static void
fence(void *arg)
{
	Fencing *fencing = arg;

	step_run(put_up_fences, fencing);
	fencing->settled =
		barrier_wait(fencing->call->collection, fencing->newest);
	step_run(find_settled, fencing);
}

/* Returns the Keys whose fences stand, and that no writer has locked. */
static List *
lock_fences(const NodeCall *call)
{
	Metatable *fences = open_fences();
	List *locked = NIL;

	foreach_ptr(Key, key, call->keys->keys)
	{
		const Row *fence = metatable_find(fences, FENCE_KEY(call, key));

		if (fence && !is_deleted(fence) && metatable_try_lock(fences))
			locked = lappend(locked, key);
	}
	metatable_finish(fences);
	return locked;
}

static void
mark_locked(const NodeCall *call, const List *keys)
{
	Metatable *fences = open_fences();

	foreach_ptr(Key, key, keys)
	{
		Row *fence = metatable_find(fences, FENCE_KEY(call, key));

		if (fence == NULL)
			elog(ERROR, "the locked fence of \"%s\" is missing", key->text);
		set_state(fence, STATE_DELETING, call_number(call, ROUND));
		row_set(fence, GC_FENCE_CHANGED_XID,
				FullTransactionIdGetDatum(GetTopFullTransactionId()));
		metatable_save(fences);
	}
	metatable_finish(fences);
}

/*
 * Mark the keys that no writer has rescued.  A rescue moves from the queue to
 * a parcel, and then to the coordinator, which spares the key itself.  We look
 * in that order, so we cannot miss it.
 */
static void
mark_unrescued(void *arg)
{
	Fencing *fencing = arg;
	const NodeCall *call = fencing->call;
	QueryArg id = q_int(call->collection->id);
	const List *locked;
	KeySet *rescued;

	if (!query_row("SELECT FROM reclaim.gc_member"
				   " WHERE collection_id = $1 AND round = $2 FOR UPDATE",
				   id, q_bigint(call_number(call, ROUND))) ||
		!fences_stand(call->collection))
		return;
	collection_check(call->collection, ERROR);

	locked = lock_fences(call);
	rescued = queue_find(call->collection, locked);
	keyset_add_rows(rescued,
					query("SELECT unnest(keys) FROM reclaim.gc_parcel"
						  " WHERE collection_id = $1 AND id > $2",
						  id, q_bigint(call->header[HEADER_RECEIVED])));
	foreach_ptr(Key, key, locked)
		if (!keyset_find(rescued, key->text))
			keyset_add(fencing->agreed, key->text);
	mark_locked(call, fencing->agreed->keys);
}

static void
mark(void *fencing)
{
	step_run(mark_unrescued, fencing);
	step_make_durable();
}

Datum
gc_serve_in_steps(PG_FUNCTION_ARGS)
{
	Fencing fencing = {call_begin(fcinfo), .agreed = keyset_create()};
	const List *keys = fencing.call->keys->keys;
	bool is_fence = strcmp(fencing.call->name, "fence") == 0;
	StringInfoData reply;
	TupleDesc layout;

	if (!is_fence && strcmp(fencing.call->name, "mark") != 0)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("unknown step \"%s\"", fencing.call->name));
	(void) schema_check_current(ERROR);
	step_run_procedure(fcinfo, "gc_serve_in_steps()", is_fence ? fence : mark,
					   &fencing);

	initStringInfo(&reply);
	foreach_ptr(Key, key, keys)
		appendStringInfoChar(&reply, keyset_find(fencing.agreed, key->text) ?
										 'y' :
										 'n');
	get_call_result_type(fcinfo, NULL, &layout);
	return HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(layout),
						(Datum[]){CStringGetTextDatum(reply.data)},
						(bool[]){false}));
}

/* The unsettled fences after the key in the first text */
void
serve_fences(NodeCall *call)
{
	foreach_row(row,
				query("SELECT key, state, changed_xid, since FROM reclaim.gc_fence"
					  " WHERE collection_id = $1 AND deleted_at = 'infinity' AND key > $2"
					  " ORDER BY key LIMIT $3",
					  q_int(call->collection->id), q_text(call_text(call, 0)),
					  q_int(SETTLE_BATCH)))
		call_reply(&(Reference){row_text(row, 0), row_text(row, 1),
								.count = row_bigint(row, 2),
								.since = row_time(row, 3)},
				   call);
}

/* For each key: a text with its new state, and the changed_xid that was seen */
void
serve_settle(NodeCall *call)
{
	Metatable *fences = open_fences();
	List *deleted = NIL;

	for (int i = 0; i < list_length(call->keys->keys); i++)
	{
		Key *key = list_nth(call->keys->keys, i);
		const char *state = call_text(call, i);
		Row *fence = strcmp(state, "none") == 0 ?
						 NULL :
						 metatable_find_locked(fences, FENCE_KEY(call, key));

		if (fence == NULL ||
			row_bigint(fence, GC_FENCE_CHANGED_XID) != call_number(call, i))
			continue;
		set_state(fence, state, GetCurrentTransactionStartTimestamp());
		if (is_deleted(fence))
			deleted = lappend(deleted, key);
		metatable_save(fences);
	}
	metatable_finish(fences);
	links_remove(call->collection, deleted);

	/* Last, because writers wait for this. */
	query("DELETE FROM reclaim.gc_fence WHERE ctid = ANY (ARRAY("
		  " SELECT f.ctid FROM unnest($2, $3, $4) s (key, state, seen)"
		  " JOIN reclaim.gc_fence f ON f.collection_id = $1 AND f.key = s.key"
		  " WHERE s.state = 'none' AND f.changed_xid = s.seen::text::xid8"
		  " FOR UPDATE OF f SKIP LOCKED))",
		  q_int(call->collection->id), q_keys(call->keys->keys),
		  call_texts(call), call_numbers(call));
}

/*
 * The coordinator's state for each of a node's fences.  Only a deletion after
 * the node's mark counts, as the key may have been reused since an earlier
 * one.
 */
static Rows *
fates_of(const Dataset *collection, const List *fences)
{
	char **keys = palloc(sizeof(char *) * list_length(fences));
	int64 *marked_at = palloc(sizeof(int64) * list_length(fences));
	int count = 0;

	foreach_ptr(Reference, fence, fences)
	{
		keys[count] = unconstify(char *, fence->key);
		marked_at[count++] =
			strcmp(fence->kind, STATE_DELETING) == 0 ? fence->since : -1;
	}
	return query("SELECT coalesce("
				 " (SELECT state FROM reclaim.object"
				 "  WHERE store_id = $1 AND key = f.key AND state <>" SQL_LIVE
				 "),"
				 " (SELECT 'deleted' FROM reclaim.deletion WHERE store_id = $1"
				 "  AND key = f.key AND f.marked_at >= 0 AND NOT reused"
				 "  AND deleted_at - $4 >= f.marked_at * interval '1 microsecond' LIMIT 1),"
				 " 'none') FROM unnest($2, $3) WITH ORDINALITY f (key, marked_at, n) ORDER BY n",
				 q_int(collection->store->id), q_texts(keys, count),
				 q_bigints(marked_at, count), q_time(0));
}

/* Give the node its "settle".  Returns false if it needs none. */
static bool
prepare_settlement(const Dataset *collection, Peer *node)
{
	const Row *fate = fates_of(collection, node->answers)->rows;
	int64 *seen = palloc(sizeof(int64) * list_length(node->answers));
	KeySet *keys = keyset_create();
	List *states = NIL;

	foreach_ptr(Reference, fence, node->answers)
	{
		char *state = row_text(fate++, 0);

		if (strcmp(state, fence->kind) == 0 ||
			strcmp(state, STATE_DELETING) == 0)
			continue;
		seen[list_length(states)] = fence->count;
		keyset_add(keys, fence->key);
		states = lappend(states, state);
	}
	node_prepare(node, &(Request){"settle", seen, list_length(states),
								  keys->keys, states});
	return states != NIL;
}

/* Returns the nodes that have more, each with its next request. */
static List *
settle_page(const Dataset *collection, const List *nodes)
{
	List *changed = NIL;
	List *unfinished = NIL;
	List *last_keys = NIL;

	nodes_ask(nodes, NULL);
	foreach_ptr(Peer, node, nodes)
	{
		if (node->answers && prepare_settlement(collection, node))
			changed = lappend(changed, node);
		if (list_length(node->answers) < SETTLE_BATCH)
			continue;
		unfinished = lappend(unfinished, node);
		last_keys = lappend(last_keys, llast(node->answers));
	}
	nodes_ask(changed, NULL);
	for (int i = 0; i < list_length(unfinished); i++)
		node_prepare(list_nth(unfinished, i),
					 &(Request){"fences",
								.texts = list_make1(pstrdup(
									((Reference *) list_nth(last_keys, i))
										->key))});
	return unfinished;
}

/*
 * Needs LOCK_PURGE: a purge relies on the nodes' marks until it has made its
 * own.
 */
void
nodes_settle(const Dataset *collection, const List *nodes)
{
	if (nodes == NIL ||
		!lock_try_session(LOCK_PURGE, collection->store->id, ExclusiveLock))
		return;
	PG_TRY();
	{
		const List *unfinished = nodes;

		foreach_ptr(Peer, node, nodes)
			node_prepare(node, &(Request){"fences", .texts = list_make1("")});
		while (unfinished != NIL)
			unfinished = settle_page(collection, unfinished);
	}
	PG_FINALLY();
	{
		lock_release_session(LOCK_PURGE, collection->store->id, ExclusiveLock);
	}
	PG_END_TRY();
}
