/*
 * judge.c
 *		Fencing the queued keys that nothing holds, and freeing those rescued.
 *
 * Keys leave the queue before their references are read.  So a change that the
 * judge does not see has left a row that it did not take.
 *
 * A mistake here deletes nothing: the purge verifies for itself.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "model/kind.h"
#include "model/object.h"
#include "model/store.h"
#include "rules/gc/cluster/sync.h"
#include "rules/gc/folder/derived.h"
#include "rules/gc/folder/expand.h"
#include "rules/gc/gc.h"
#include "rules/gc/session.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/arrival.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/source.h"
#include "runtime/step.h"

#define PROBED_BATCH 2000

/* Where a table has to be read whole, that is done for many keys at once. */
#define SCANNED_BATCH 50000

/* A call spends this long on asking the store for sizes, and no longer. */
#define SIZING_MS 500

/* Busy nodes always have more, and the judge must get its turn. */
#define MAX_SYNCS 100

/* The keys in one folder may have folders that derive from them. */
#define MAX_EXPANSIONS 8

typedef struct GcJudge
{
	const Dataset *collection;
	Judgement *judgement;
	TimestampTz sizing_ends; /* 0: sizes are not asked for */
	KeySet *linked;	 /* a dry run has judged these along with an earlier key */
	bool has_queued; /* it has put keys into the queue itself */
} GcJudge;

/*
 * Where the last step stopped.  Starting over would walk all the index entries
 * that it left dead.
 */
static struct
{
	int32 collection;
	int batch;
	char after[MAX_KEY_BYTES + 1];
} place;

typedef struct Sizing
{
	const Store *store;
	Key *key;
} Sizing;

/*
 * The next batch of queued keys.  A dry run cannot end expired sessions, so it
 * adds their keys.
 */
static Rows *
next_keys(const GcJudge *judge)
{
	return query("SELECT key FROM ((SELECT DISTINCT key FROM reclaim.gc_queue"
				 "   WHERE collection_id = $1 AND key > $2 AND NOT" IS_FOLDER_ENTRY
				 "ORDER BY key LIMIT $3)"
				 "  UNION (SELECT DISTINCT h.key FROM reclaim.gc_session s"
				 "   JOIN reclaim.gc_hold h ON h.session_id = s.id"
				 "   WHERE $4 AND s.collection_id = $1 AND h.key > $2 AND" SESSION_IS_OVER
				 "   ORDER BY h.key LIMIT $3)) due ORDER BY key LIMIT $3",
				 q_int(judge->collection->id), q_text(place.after),
				 q_int(place.batch), q_bool(judge->linked != NULL));
}

/*
 * Take the keys out of the queue, or in a dry run only note which are there.
 */
static void
take_from_queue(const GcJudge *judge, const Trace *trace, const List *keys)
{
	const KeySet *taken;

	if (keys == NIL)
		return;
	taken = judge->linked ? queue_find(judge->collection, keys) :
							queue_take(judge->collection, keys);
	foreach_ptr(Key, key, taken->keys)
	{
		Key *traced = keyset_find(trace->set, key->text);

		traced->was_queued = true;
		traced->reason = key->reason;
	}
}

static void
ask_for_size(void *arg)
{
	const Sizing *sizing = arg;

	sizing->key->bytes = store_look(sizing->store, sizing->key->text).bytes;
}

/* The size is only for show, so a store that fails is not asked again. */
static void
deliver_garbage(GcJudge *judge, Key *key)
{
	if (judge->sizing_ends != 0 &&
		(GetCurrentTimestamp() > judge->sizing_ends ||
		 attempt_in_subtransaction(ask_for_size,
								   &(Sizing){judge->collection->store, key})))
		judge->sizing_ends = 0;
	judgement_deliver(judge->judgement,
					  &(Verdict){.key = key->text,
								 .bytes = key->bytes,
								 .reason =
									 key->reason ?
										 key->reason :
										 "only lost objects link to it"});
}

/* What derives from these Keys shares their fate. */
static void
follow_derived(GcJudge *judge, const List *garbage, const List *rescued)
{
	if (judge->linked)
	{
		foreach_ptr(Key, folder,
					derived_folders(judge->collection, garbage)->keys)
			folder_preview(judge->collection, folder->text, judge->judgement);
		return;
	}
	derived_lose(judge->collection, garbage);
	judge->has_queued |= derived_rescue(judge->collection, rescued);
}

/*
 * Condemn what nothing holds, and rescue what is held.  A key that was queued
 * again restarts its grace; one that was only reached through a link does not.
 */
static void
deliver_verdicts(GcJudge *judge, const Trace *trace)
{
	int64 *rescued = palloc(sizeof(int64) * list_length(trace->set->keys));
	List *rescued_keys = NIL;
	List *garbage = NIL;

	foreach_ptr(Key, key, trace->set->keys)
	{
		if (!key->is_subject || key->fence == FENCE_DELETING ||
			!is_valid_key(judge->collection, key->text) ||
			(judge->linked && keyset_find(judge->linked, key->text)))
			continue;
		if (key->origin && key->fence == FENCE_CONDEMNED)
		{
			rescued[list_length(rescued_keys)] = key->object;
			rescued_keys = lappend(rescued_keys, key);
		}
		else if (!key->origin && (key->was_queued || key->fence == FENCE_NONE))
		{
			deliver_garbage(judge, key);
			garbage = lappend(garbage, key);
		}
	}
	judgement_flush(judge->judgement);
	if (rescued_keys != NIL && !judge->linked)
		objects_rescue(rescued, list_length(rescued_keys));
	follow_derived(judge, garbage, rescued_keys);
}

/* Returns false at the end of the queue. */
static bool
judge_batch(GcJudge *judge)
{
	const Rows *due = next_keys(judge);
	bool is_full = due->nrows == place.batch;
	Trace *trace = trace_begin(judge->collection, judge->judgement->is_step);
	const List *descendants;

	trace->ref_query.ignores_expired = judge->linked != NULL;
	foreach_row(row, due)
		trace_add(trace, row_text(row, 0));
	take_from_queue(judge, trace, trace->set->keys);
	descendants = trace_add_descendants(trace);
	take_from_queue(judge, trace, descendants);
	trace_run(trace);
	deliver_verdicts(judge, trace);

	foreach_ptr(Key, key, judge->linked ? trace->set->keys : NIL)
		if (key->is_subject && descendants != NIL)
			keyset_add(judge->linked, key->text);
	strlcpy(place.after,
			is_full ? row_text(&due->rows[due->nrows - 1], 0) : "",
			sizeof(place.after));
	if (trace->ref_query.has_scanned)
		place.batch = SCANNED_BATCH;
	return is_full;
}

/*
 * Drop the records of rescued objects.  Writers that name such a key wait for
 * our commit, so only a step does this, and last of all.
 */
static void
forget_rescued(const Dataset *collection)
{
	const Row *row =
		query_row("SELECT array_agg(id) FROM (SELECT id FROM reclaim.object"
				  " WHERE store_id = $1 AND condemned_at IS NULL"
				  " LIMIT $2 FOR UPDATE SKIP LOCKED) rescued",
				  q_int(collection->store->id), q_int(PROBED_BATCH));
	int count;
	const int64 *objects = row_bigints(row, 0, &count);

	if (count > 0)
		objects_forget(objects, count);
}

/* Judge batch after batch, from where the last step stopped. */
static void
judge_queue(GcJudge *judge)
{
	Judgement *judgement = judge->judgement;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim trace",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	bool began_midway;
	bool more;

	if (!judgement->is_step || place.collection != judge->collection->id ||
		place.after[0] == '\0')
	{
		place.collection = judge->collection->id;
		place.batch = PROBED_BATCH;
		place.after[0] = '\0';
	}
	began_midway = place.after[0] != '\0';
	do
	{
		MemoryContextReset(memory);
		more = judge_batch(judge) || began_midway;
		began_midway &= place.after[0] != '\0';
		if (!more)
		{
			more = judge->has_queued;
			judge->has_queued = false;
		}
	} while (more && !judgement_is_out_of_time(judgement));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

/* Fetch the nodes' losses, unless we are partway through the queue. */
static void
catch_up_with_nodes(const Dataset *collection, Judgement *judgement)
{
	bool is_midway = judgement->is_step &&
					 place.collection == collection->id &&
					 place.after[0] != '\0';

	for (int i = 0; !is_midway && i < MAX_SYNCS; i++)
		if (!nodes_sync(collection))
			break;
}

void
collection_judge(const Dataset *collection, Judgement *judgement)
{
	GcJudge judge = {collection, judgement};

	if (judgement->purpose == JUDGE_TO_EXPLAIN)
	{
		collection_explain(collection, judgement);
		return;
	}
	if (judgement->purpose == JUDGE_DRY_RUN)
		judge.linked = keyset_create();
	else
	{
		detached_keys_settle(collection);
		while (sessions_expire(collection))
			if (judgement_is_out_of_time(judgement))
				return;
	}

	/* Without a store, the queue is for the node that has one. */
	if (collection->store == NULL ||
		!collection_check(collection, judgement->is_step ? DEBUG1 : WARNING))
		return;
	if (!judge.linked)
	{
		new_sources_settle(collection, judgement->is_step);
		catch_up_with_nodes(collection, judgement);
	}
	if (!judgement->is_step && collection->store->kind->look)
		judge.sizing_ends =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), SIZING_MS);
	judge_queue(&judge);

	/* A step may not list the store, so a pass expands folders before it. */
	if (judgement->is_step)
		forget_rescued(collection);
	else if (judge.linked)
		folders_preview(collection, judgement);
	else
		for (int i = 0; i < MAX_EXPANSIONS && folders_expand(collection, NULL);
			 i++)
			judge_queue(&judge);
}
