/*
 * examine.c
 *		The last look for references, and the decision to mark.
 *
 * By the time of the look, each writer that could have missed a key's fence
 * has ended.  A later one locks the fence and queues the key.  So a key that
 * nothing held then, whose fence we have locked, and that is not in the queue,
 * has no reference and will get none.
 *
 * With nodes, all of them fence and wait before any is looked at, and they
 * mark before we do.  Our own mark is the commit point.  If we do not mark a
 * key, nodes_settle() clears the nodes' marks.
 */
#include "postgres.h"

#include "purge/look.h"
#include "rules/gc/barrier.h"
#include "rules/gc/cluster/node_fence.h"
#include "rules/gc/gc.h"
#include "rules/gc/links.h"
#include "rules/gc/search/mention.h"
#include "rules/gc/search/search.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/fence.h"
#include "runtime/step.h"

/* The note on each Removal that was examined */
typedef struct Examination
{
	const Dataset *collection;
	const List *removals;
	Pass *pass;
	Trace *trace;
	List *nodes;
	int64 round; /* tells the nodes this examination from an earlier one */
} Examination;

static KeySet *
keys_of(const List *removals)
{
	KeySet *set = keyset_create();

	foreach_ptr(Removal, removal, removals)
		keyset_add(set, removal->key);
	return set;
}

typedef struct Companions
{
	ReferenceQuery ref_query;
	KeySet *batch;
	List *keys;
} Companions;

static void
find_companions(void *arg)
{
	Companions *search = arg;

	foreach_ptr(Reference, ancestor,
				reference_query(&search->ref_query, ASK_ANCESTORS,
								search->batch->keys))
		if (!keyset_find(search->batch, ancestor->key))
			search->keys =
				lappend(search->keys,
						keyset_add(search->batch, ancestor->key)->text);
}

/*
 * The keys that link to these.  Ignore errors here: collection_examine() meets
 * them again and records them.
 */
List *
collection_companions(const Dataset *collection, List *removals)
{
	Companions search = {{collection, true}, keys_of(removals)};

	return attempt_in_subtransaction(find_companions, &search) ? NIL :
																 search.keys;
}

/* Forget earlier DDL, since we look after it, and read the list of nodes. */
static void
prepare(void *arg)
{
	Examination *examination = arg;

	fences_renew(examination->collection);
	examination->nodes = nodes_of(examination->collection);
}

/*
 * Look for references, and queue the keys that have one for the judge to save.
 */
static void
look(void *arg)
{
	const Examination *examination = arg;
	const Dataset *collection = examination->collection;
	Trace *trace = examination->trace;
	const KeySet *queued;
	List *held = NIL;

	trace_run(trace);

	/* Only the judge makes an object live again. */
	foreach_ptr(Key, key, trace->set->keys)
		if (key->is_subject && key->origin)
			held = lappend(held, key);
	queued = queue_find(collection, held);
	foreach_ptr(Key, key, held)
		if (!keyset_find(queued, key->text))
			queue_add(collection, list_make1(key));
	examination->pass->progress |= held && examination->pass->apply_rules;

	/* What is condemned and not going with this batch may yet be rescued. */
	foreach_ptr(Key, key, trace->set->keys)
		if (!key->is_subject && key->fence == FENCE_CONDEMNED)
			trace_hold(key);
}

/* Add to the trace the keys whose fences no open writer can have missed. */
static void
wait_for_writers(const Examination *examination, const List *removals)
{
	FullTransactionId newest = InvalidFullTransactionId;
	FullTransactionId settled;

	foreach_ptr(Removal, removal, removals)
		if (!removal->is_deleting)
			newest = FullTransactionIdNewer(newest, removal->condemned_xid);
	if (!FullTransactionIdIsValid(newest))
		return;

	settled = barrier_wait(examination->collection, newest);
	foreach_ptr(Removal, removal, removals)
	{
		Key *key;

		if (removal->is_deleting)
			continue;
		if (!FullTransactionIdPrecedes(removal->condemned_xid, settled))
		{
			examination->pass->waiting = true;
			continue;
		}
		key = trace_add(examination->trace, removal->key);
		key->fence = FENCE_CONDEMNED;
		key->was_looked_up = true;
	}
}

/* Have all nodes take a step for these Keys.  Returns those that one refused. */
static List *
refused_by_nodes(const Examination *examination, const char *step,
				 const List *keys)
{
	const Store *store = examination->collection->store;
	List *refused = NIL;

	if (examination->nodes == NIL || keys == NIL)
		return NIL;
	nodes_step(examination->nodes,
			   &(Request){step,
						  NUMBERS(examination->round,
								  setting_bool(&store->settings,
											   "wait_for_snapshots")),
						  keys});
	nodes_check(examination->nodes);
	for (int i = 0; i < list_length(keys); i++)
		foreach_ptr(Peer, node, examination->nodes)
			if (!node_agreed(node, i))
				refused = lappend(refused, list_nth(keys, i));
	examination->pass->waiting |= refused != NIL;
	return refused;
}

/*
 * The Keys that the nodes are to mark.  They refuse a marked key to writers,
 * so leave out those that the store will not give up, or does not have.  But
 * the rescue of one that is not there may still save what it links to.
 */
static List *
keys_to_mark(const Examination *examination)
{
	const KeySet *set = examination->trace->set;
	List *unheld = NIL;
	List *keys = NIL;

	if (examination->nodes == NIL)
		return NIL;
	foreach_ptr(Removal, removal, examination->removals)
	{
		const Key *key = keyset_find(set, removal->key);

		if (key && key->is_subject && !key->origin)
			unheld = lappend(unheld, removal);
	}
	look_before_marking(examination->collection->store, unheld,
						examination->pass);
	foreach_ptr(Removal, removal, unheld)
	{
		Key *key = keyset_find(set, removal->key);

		if (removal->spared)
			trace_hold(key);
		else if (!removal->is_absent || key->dependents != NIL)
			keys = lappend(keys, key);
	}
	return keys;
}

/* Fence on the nodes, look everywhere, and have the nodes mark. */
static void
examine_everywhere(void *arg)
{
	Examination *examination = arg;
	const KeySet *set = examination->trace->set;
	const List *unheld;

	foreach_ptr(Key, key, refused_by_nodes(examination, "fence", set->keys))
		key->is_subject = false;
	step_run(look, examination);
	unheld = keys_to_mark(examination);
	foreach_ptr(Key, key, refused_by_nodes(examination, "mark", unheld))
		trace_hold(key);

	/* Come back soon: the nodes' marks must be confirmed or cleared. */
	examination->pass->waiting |= unheld != NIL;
}

static void
settle_nodes(void *arg)
{
	const Examination *examination = arg;

	nodes_settle(examination->collection, examination->nodes);
}

/* If one node fails, take back the marks of the others at once. */
static void
examine_or_settle(Examination *examination)
{
	ErrorData *error;

	remotes_keep_for(examination->pass->memory);
	error = step_attempt(examine_everywhere, examination);
	if (error && examination->nodes != NIL)
		(void) step_try(settle_nodes, examination);
	if (error)
		ReThrowError(error);
}

/* The others stay out of the trace, and so are spared with all that they hold.
 */
static List *
cleared_by_search(const Dataset *collection, const List *removals, Pass *pass)
{
	const KeySet *vetoed = search_for_removals(collection, removals, pass);
	List *cleared = NIL;

	foreach_ptr(Removal, removal, removals)
		if (!keyset_find(vetoed, removal->key))
			cleared = lappend(cleared, removal);
	return cleared;
}

void
collection_examine(const Dataset *collection, List *removals, Pass *pass)
{
	Examination *examination = palloc(sizeof(Examination));
	Trace *trace = trace_begin(collection, true);

	*examination = (Examination){collection, removals, pass,
								 trace,		 NIL,	   GetCurrentTimestamp()};
	wait_for_writers(examination,
					 cleared_by_search(collection, removals, pass));
	if (trace->set->keys != NIL)
	{
		step_run(prepare, examination);
		examine_or_settle(examination);
	}

	foreach_ptr(Removal, removal, removals)
	{
		const Key *key = keyset_find(trace->set, removal->key);

		removal->note = examination;
		removal->spared |=
			!removal->is_deleting && (!key || !key->is_subject || key->origin);
	}
}

/*
 * Spare the keys that were queued again since the look, or all of them if DDL
 * voided the fences.  A key that is spared keeps all that it links to.
 */
void
collection_confirm(const Dataset *collection, List *removals)
{
	const Examination *examination = ((Removal *) linitial(removals))->note;
	const KeySet *examined = examination->trace->set;
	const KeySet *locked = keys_of(removals);
	bool fences_are_sound = fences_stand(collection);
	const KeySet *queued = queue_find(collection, locked->keys);
	const KeySet *vetoed =
		search_vetoes(collection, removals, examination->pass);

	Assert(examination->collection->id == collection->id);
	examination->pass->waiting |= !fences_are_sound;
	examination->pass->progress |=
		queued->keys && examination->pass->apply_rules;
	foreach_ptr(Key, key, examined->keys)
		if (key->is_subject &&
			(!fences_are_sound || !keyset_find(locked, key->text) ||
			 keyset_find(queued, key->text) || keyset_find(vetoed, key->text)))
			trace_hold(key);
	foreach_ptr(Removal, removal, removals)
		removal->spared |= keyset_find(examined, removal->key)->origin != NULL;
}

bool
collection_removed(const Dataset *collection, List *removals)
{
	const List *keys = keys_of(removals)->keys;

	mentions_forget(collection, keys);
	return links_remove(collection, keys) ||
		   setting_text(&collection->settings, "parent_key") != NULL;
}
