/*
 * explain.c
 *		Naming the table, alias, session or chain that holds a key.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/schema.h"
#include "model/failure.h"
#include "model/object_state.h"
#include "rules/gc/barrier.h"
#include "rules/gc/cluster/node.h"
#include "rules/gc/folder/derived.h"
#include "rules/gc/gc.h"
#include "rules/gc/search/mention.h"
#include "rules/gc/search/search.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/source.h"
#include "runtime/step.h"

#define EXPLAIN_BATCH 5000

/* Of a chain, only the start and this many keys at the end are shown. */
#define SHOWN_LINKS 6

typedef struct RemovalHolds
{
	const Dataset *collection;
	const char *key;
	List *holds;
} RemovalHolds;

/* "table public.docs on node east" */
static char *
describe(const Reference *reference)
{
	const char *noun =
		strcmp(reference->kind, "row") == 0 ? "table" : reference->kind;

	return psprintf("%s %s%s%s", noun, reference->holder,
					reference->node ? " on node " : "",
					reference->node ? reference->node : "");
}

static bool
is_link(const Reference *reference)
{
	return strcmp(reference->kind, "link") == 0;
}

/* "table docs -> a -> b -> key", where "b" is the source */
static char *
chain(const Key *source, const Key *key)
{
	char *text = key->text;
	const Key *each = source;

	if (source->origin == NULL)
		return psprintf("%s -> %s, and %s", source->text, key->text,
						source->fence == FENCE_CONDEMNED ?
							"the source is only condemned" :
							"the source was never condemned");
	for (int i = 0; each && i < SHOWN_LINKS; i++, each = each->held_by)
		text = psprintf("%s -> %s", each->text, text);
	if (each)
		text = psprintf("%s -> %s%s", source->origin->text,
						each->held_by ? "... -> " : "", text);
	foreach_ptr(Reference, root, source->origin->references)
		if (!is_link(root))
			return psprintf("%s -> %s", describe(root), text);
	return text;
}

/* The hold of a row, an alias or a session */
static List *
add_root_hold(List *holds, const Reference *root)
{
	Hold hold = {root->kind, root->holder, root->since, root->detail};

	if (strcmp(root->kind, "row") == 0)
	{
		hold.detail = psprintf(INT64_FORMAT " %s in %s", root->count,
							   root->count == 1 ? "reference" : "references",
							   root->detail);
		hold.hint = "Delete the rows, or change them.";
	}
	else if (strcmp(root->kind, "alias") == 0)
		hold.hint = "Remove it with gc_unalias().";
	else if (strcmp(root->kind, "keep") == 0)
		hold.hint = "Remove the pattern with gc_unkeep().";
	else
		hold.hint = "Call gc_session_close(), or wait for it to expire.";

	if (root->node)
		hold.detail =
			psprintf("on node %s%s%s", root->node, hold.detail ? ": " : "",
					 hold.detail ? hold.detail : "");
	return append_hold(holds, &hold);
}

/* Every hold on a traced key */
static List *
holds_on(const Trace *trace, const Key *key)
{
	List *holds = NIL;

	foreach_ptr(Reference, reference, key->references)
	{
		const Key *source = keyset_find(trace->set, reference->holder);

		if (!is_link(reference))
			holds = add_root_hold(holds, reference);
		else if (source && source != key && source->fence != FENCE_DELETING)
			holds =
				add_hold(holds, .kind = "link", .holder = source->text,
						 .detail = chain(source, key),
						 .hint =
							 "Let go of the chain's start, or call gc_unlink().");
	}
	if (key->parent &&
		(key->parent->origin || key->parent->fence == FENCE_CONDEMNED))
		holds =
			add_hold(holds, .kind = "link", .holder = key->parent->text,
					 .detail = chain(key->parent, key),
					 .hint = "By parent_key, it lives as long as its parent.");
	foreach_ptr(Key, original, key->originals)
		if (original->origin || original->fence == FENCE_CONDEMNED)
			holds =
				add_hold(holds, .kind = "link", .holder = original->text,
						 .detail = chain(original, key),
						 .hint =
							 "By derived_prefix, it lives as long as that object.");
	return holds;
}

/* Find all that leads to the subjects, and who names them and those starts. */
static void
trace_references(Trace *trace)
{
	KeySet *asked = keyset_create();
	const List *subjects = trace_subjects(trace);

	trace_add_ancestors(trace);
	trace_run(trace);
	foreach_ptr(Key, key, subjects)
		keyset_add(asked, key->text);
	foreach_ptr(Key, key, trace->set->keys)
		if (key->is_rooted)
			keyset_add(asked, key->text);

	foreach_ptr(Reference, reference,
				reference_query(&trace->ref_query, ASK_REFERENCES,
								asked->keys))
	{
		Key *key = keyset_add(trace->set, reference->key);

		key->references = lappend(key->references, reference);
	}
}

/* Trace those of the keys that are queued, as the next pass will. */
static Trace *
trace_losses(const Dataset *collection, const List *keys)
{
	Trace *trace = trace_begin(collection, false);

	foreach_ptr(Key, key, queue_find(collection, keys)->keys)
		trace_add(trace, key->text);
	trace_add_descendants(trace);
	trace_run(trace);
	return trace;
}

/* Deliver a verdict on each key that is held or queued. */
static void
explain_keys(const Dataset *collection, const List *keys, Judgement *judgement)
{
	List *problems =
		list_concat(collection_problems(collection), nodes_holds(collection));
	Trace *trace = trace_begin(collection, false);
	const Trace *losses;

	if (problems != NIL)
	{
		foreach_ptr(Key, key, keys)
			judgement_deliver(judgement,
							  &(Verdict){.key = key->text, .holds = problems});
		return;
	}

	foreach_ptr(Key, key, keys)
		trace_add(trace, key->text);
	trace_references(trace);
	losses = trace_losses(collection, keys);
	foreach_ptr(Key, key, keys)
	{
		const Key *lost = keyset_find(losses->set, key->text);
		Verdict verdict = {.key = key->text};

		if (!lost || !lost->is_subject || lost->origin)
		{
			verdict.holds =
				holds_on(trace, keyset_find(trace->set, key->text));
			if (verdict.holds == NIL)
				verdict.holds =
					swept_mention_holds(collection, key->text, &verdict.bytes);
			if (verdict.holds == NIL)
				continue;
		}
		judgement_deliver(judgement, &verdict);
	}
}

/*
 * At most so many keys from each of our tables, unless that is 0.  A sweep's
 * mentions are in a table that an earlier release lacks.
 */
static QueryScan *
scan_known_keys(const Dataset *collection, int64 most)
{
#define SOME " LIMIT nullif($3, 0))"
	/* clang-format off */
	return query_scan_open(&(QueryMode){0},
		psprintf("SELECT DISTINCT key FROM ((SELECT key FROM reclaim.gc_queue"
				 "   WHERE collection_id = $1 AND key > '' AND NOT %s" SOME
				 "  UNION ALL (SELECT key FROM reclaim.gc_alias WHERE collection_id = $1" SOME
				 "  UNION ALL (SELECT key FROM reclaim.gc_hold WHERE collection_id = $1" SOME
				 "  UNION ALL (SELECT unnest(ARRAY[from_key, to_key]) FROM reclaim.gc_link"
				 "   WHERE collection_id = $1" SOME
				 "  UNION ALL (SELECT key FROM reclaim.object"
				 "   WHERE store_id = $2 AND condemned_at IS NULL" SOME " %s) known"
				 " WHERE NOT EXISTS (SELECT FROM reclaim.object o"
				 "  WHERE o.store_id = $2 AND o.key = known.key AND o.state <>" SQL_LIVE ")"
				 " ORDER BY key",
				 IS_FOLDER_ENTRY,
				 schema_is_current() ? "UNION ALL (SELECT key FROM reclaim.gc_mention"
									   " WHERE collection_id = $1 AND by_sweep" SOME : ""),
		QUERY_ARGS(q_int(collection->id), q_int(collection->store->id), q_bigint(most)));
	/* clang-format on */
}

/*
 * Without a key, explain the keys that our own tables name.  The tracked rows
 * name too many to list.
 */
void
collection_explain(const Dataset *collection, Judgement *judgement)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "pg_reclaim trace",
												 ALLOCSET_DEFAULT_SIZES);
	QueryScan *known;
	const Row *row;

	if (judgement->key)
	{
		explain_keys(collection,
					 list_make1(keyset_add(keyset_create(), judgement->key)),
					 judgement);
		return;
	}

	known = scan_known_keys(collection, judgement->most);
	MemoryContextSwitchTo(memory);
	do
	{
		KeySet *batch = keyset_create();

		while ((row = query_scan_next(known)) != NULL &&
			   keyset_add(batch, row_text(row, 0)) &&
			   list_length(batch->keys) < EXPLAIN_BATCH)
			;
		explain_keys(collection, batch->keys, judgement);
		MemoryContextReset(memory);
	} while (row != NULL);
	MemoryContextSwitchTo(caller);
	query_scan_close(known);
}

/* The references to a condemned key */
static void
find_removal_holds(void *arg)
{
	RemovalHolds *search = arg;
	Trace *trace = trace_begin(search->collection, false);
	const Key *key = trace_add(trace, search->key);
	bool is_queued =
		queue_find(search->collection, trace->set->keys)->keys != NIL;

	/*
	 * There may be millions of condemned keys.  Unless one was rescued or is
	 * derived, only its links are looked up.
	 */
	if (is_queued || derived_may_hold(search->collection, trace->set->keys))
	{
		if (collection_problems(search->collection) != NIL)
			return;
		trace_references(trace);
		search->holds = holds_on(trace, key);
		return;
	}
	foreach_row(row,
				query("SELECT l.from_key FROM reclaim.gc_link l"
					  " WHERE l.collection_id = $1 AND l.to_key = $2 AND l.from_key <> $2"
					  "  AND NOT EXISTS (SELECT FROM reclaim.object WHERE store_id = $3"
					  "   AND key = l.from_key AND state =" SQL_DELETING
					  ") ORDER BY 1",
					  q_int(search->collection->id), q_text(search->key),
					  q_int(search->collection->store->id)))
		search->holds =
			add_hold(search->holds, .kind = "link", .holder = row_text(row, 0),
					 .detail =
						 "it goes together with that object, or after it");
}

List *
collection_explain_removal(const Dataset *collection, const Removal *removal)
{
	RemovalHolds search = {collection, removal->key};
	const ErrorData *error;
	const Hold *writer;

	if (removal->is_deleting)
		return NIL;
	if ((search.holds = nodes_holds(collection)) != NIL)
		return search.holds;
	error = attempt_in_subtransaction(find_removal_holds, &search);
	if (error)
		return add_hold(NIL, .kind = "error", .holder = collection->name,
						.detail = failure_text(error), .hint = error->hint);

	if (search.holds == NIL)
		search.holds = search_holds(collection, removal);
	writer = removal->condemned_at + collection->store->grace <=
					 GetCurrentTimestamp() ?
				 barrier_hold(collection, removal->condemned_xid) :
				 NULL;
	return writer ? append_hold(search.holds, writer) : search.holds;
}

List *
collection_holders(const Dataset *collection, const List *keys)
{
	ReferenceQuery ref_query = {collection};
	KeySet *set = keyset_create();
	List *holders = NIL;

	foreach_ptr(char, key, keys)
		keyset_add(set, key);
	foreach_ptr(Reference, reference,
				reference_query(&ref_query, ASK_REFERENCES,
								list_copy(set->keys)))
	{
		Key *key = keyset_add(set, reference->key);
		const char *holder =
			strcmp(reference->kind, "row") == 0 && !reference->node ?
				reference->holder :
				describe(reference);

		key->reason = key->reason == NULL ?
						  holder :
					  key->count++ < SHOWN_LINKS ?
						  psprintf("%s, %s", key->reason, holder) :
						  key->reason;
	}
	foreach_ptr(char, key, keys)
		holders = lappend(holders,
						  unconstify(char *, keyset_find(set, key)->reason));
	return holders;
}
