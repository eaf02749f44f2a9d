/*
 * expand.c
 *		Turning the folders in the queue into the keys under them.
 *
 * This only queues keys.  Each is then judged, waits out its grace and is
 * looked for once more like any other.  A folder leaves the queue after all
 * its keys are in, so a crash loses none.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "model/identity/marker.h"
#include "model/object_state.h"
#include "rules/gc/cluster/node.h"
#include "rules/gc/cluster/sync.h"
#include "rules/gc/folder/expand.h"
#include "rules/gc/folder/prefix.h"
#include "rules/gc/gc.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/fence.h"
#include "runtime/step.h"

#define FOLDERS_PER_ROUND 1000
#define KEYS_PER_STEP 2000

/* The columns of next_entries() */
enum
{
	ENTRY_TEXT,
	ENTRY_WRITERS, /* the xmins of the rows that were seen */
	ENTRY_LOST_BY,
	ENTRY_LOST_AT,
};

typedef struct Expansion
{
	const Dataset *collection;
	bool in_steps;
	Judgement *preview; /* if set, nothing is written */
	const char *after;
	const Rows *entries;
	KeySet *held; /* the prefixes that a row names */

	/* The folder that is being listed */
	const char *prefix;
	Loss loss;
	bool only_unfenced;
	MemoryContext memory;
	KeySet *listed; /* in that memory; or NULL */
} Expansion;

static void
run(Expansion *expansion, StepFunction function)
{
	if (expansion->in_steps)
		step_run(function, expansion);
	else
		function(expansion);
}

static void
next_entries(void *arg)
{
	Expansion *expansion = arg;
	const Dataset *collection = expansion->collection;
	ReferenceQuery ref_query = {collection, expansion->in_steps};
	KeySet *prefixes = keyset_create();

	expansion->entries =
		query("SELECT key, array_agg(DISTINCT xmin::text)::text,"
			  " (array_agg(lost_by ORDER BY lost_at DESC NULLS LAST))[1], max(lost_at)"
			  " FROM reclaim.gc_queue WHERE collection_id = $1 AND key > $2 AND" IS_FOLDER_ENTRY
			  "GROUP BY key ORDER BY key LIMIT $3",
			  q_int(collection->id), q_text(expansion->after),
			  q_int(FOLDERS_PER_ROUND));
	if (expansion->entries->nrows > 0 && !collection_check(collection, DEBUG1))
		expansion->entries = palloc0(sizeof(Rows));

	foreach_row(entry, expansion->entries)
		keyset_add(prefixes, row_text(entry, ENTRY_TEXT) + 1);
	expansion->held = keyset_create();
	foreach_ptr(Reference, root,
				reference_query(&ref_query, ASK_ROOTED, prefixes->keys))
		keyset_add(expansion->held, root->key);
}

/* The judge's dry run has the keys that are queued themselves. */
static void
preview_listed(const Expansion *expansion)
{
	Trace *trace = trace_begin(expansion->collection, false);
	const KeySet *queued =
		queue_find(expansion->collection, expansion->listed->keys);

	foreach_ptr(Key, key, expansion->listed->keys)
		trace_add(trace, key->text);
	trace_run(trace);
	foreach_ptr(Key, key, expansion->listed->keys)
	{
		const Key *traced = keyset_find(trace->set, key->text);

		if (!traced->origin && traced->fence == FENCE_NONE &&
			!keyset_find(queued, key->text))
			judgement_deliver(expansion->preview,
							  &(Verdict){.key = key->text,
										 .bytes = key->bytes});
	}
}

/* Queueing a condemned key would start its grace again. */
static void
queue_listed(void *arg)
{
	const Expansion *expansion = arg;
	List *keys = NIL;

	if (expansion->only_unfenced)
		fences_read(expansion->collection, expansion->listed->keys);
	foreach_ptr(Key, key, expansion->listed->keys)
		if (key->fence == FENCE_NONE)
			keys = lappend(keys, key);
	queue_add_lost(expansion->collection, keys, expansion->loss);
}

static void
flush_listed(Expansion *expansion)
{
	MemoryContext caller = MemoryContextSwitchTo(expansion->memory);

	if (expansion->listed && expansion->preview)
		preview_listed(expansion);
	else if (expansion->listed)
		run(expansion, queue_listed);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(expansion->memory);
	expansion->listed = NULL;
}

static void
take_listed(const Listed *entry, void *arg)
{
	Expansion *expansion = arg;
	MemoryContext caller;

	if (strncmp(entry->key, expansion->prefix, strlen(expansion->prefix)) !=
			0 ||
		!pg_verifymbstr(entry->key, (int) strlen(entry->key), true) ||
		!is_valid_key(expansion->collection, entry->key))
		return;
	caller = MemoryContextSwitchTo(expansion->memory);
	if (expansion->listed == NULL)
		expansion->listed = keyset_create();
	keyset_add(expansion->listed, entry->key)->bytes = entry->bytes;
	MemoryContextSwitchTo(caller);
	if (list_length(expansion->listed->keys) == KEYS_PER_STEP)
		flush_listed(expansion);
}

static void
list_folder(Expansion *expansion, const char *prefix)
{
	const Store *store = expansion->collection->store;

	if (store->kind->list == NULL ||
		!is_valid_prefix(expansion->collection, prefix))
		return;
	expansion->memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim folder",
							  ALLOCSET_DEFAULT_SIZES);
	expansion->prefix = prefix;
	store->kind->list(store, prefix, take_listed, expansion);
	flush_listed(expansion);
	MemoryContextDelete(expansion->memory);
}

static void
finish_entries(void *arg)
{
	const Expansion *expansion = arg;

	foreach_row(entry, expansion->entries)
	{
		const char *text = row_text(entry, ENTRY_TEXT);

		if (text[0] == FOLDER_OF_ROW && keyset_find(expansion->held, text + 1))
			(void) queue_condemned_under(expansion->collection, text + 1);
		query("DELETE FROM reclaim.gc_queue WHERE ctid = ANY (ARRAY(SELECT ctid"
			  " FROM reclaim.gc_queue WHERE collection_id = $1 AND key = $2"
			  "  AND xmin::text = ANY ($3::text[]) FOR UPDATE SKIP LOCKED))",
			  q_int(expansion->collection->id), q_text(text),
			  q_text(row_text(entry, ENTRY_WRITERS)));
	}
}

/* Returns the last entry, or NULL if there was none. */
static char *
expand_some(Expansion *expansion)
{
	const Rows *entries;

	run(expansion, next_entries);
	entries = expansion->entries;
	if (entries->nrows == 0)
		return NULL;
	foreach_row(entry, entries)
	{
		const char *text = row_text(entry, ENTRY_TEXT);

		expansion->loss = (Loss){row_int(entry, ENTRY_LOST_BY),
								 row_time(entry, ENTRY_LOST_AT)};
		expansion->only_unfenced = text[0] == FOLDER_DERIVED;
		if (!keyset_find(expansion->held, text + 1))
			list_folder(expansion, text + 1);
	}
	if (expansion->preview == NULL)
	{
		/* Every folder is empty on a volume that is not mounted. */
		marker_check(expansion->collection->store);
		run(expansion, finish_entries);
	}
	return row_text(&entries->rows[entries->nrows - 1], ENTRY_TEXT);
}

/* A worker stops after one round, to serve the others. */
static bool
expand_all(Expansion expansion, bool only_once)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "pg_reclaim folders",
												 ALLOCSET_DEFAULT_SIZES);
	char after[MAX_KEY_BYTES + 2] = "";
	const char *last;

	expansion.after = after;
	do
	{
		MemoryContextReset(memory);
		MemoryContextSwitchTo(memory);
		if ((last = expand_some(&expansion)) != NULL)
			strlcpy(after, last, sizeof(after));
		MemoryContextSwitchTo(caller);
	} while (last && expansion.entries->nrows == FOLDERS_PER_ROUND &&
			 !only_once);
	MemoryContextDelete(memory);
	return after[0] != '\0';
}

/* The judge does this too, but only after us. */
static void
fetch_losses(void *arg)
{
	const Dataset *collection = ((Expansion *) arg)->collection;

	if (nodes_of(collection) != NIL && collection_check(collection, DEBUG1) &&
		lock_try(LOCK_JUDGE, collection->id, ExclusiveLock))
		(void) nodes_sync(collection);
}

bool
folders_expand(const Dataset *collection, Pass *pass)
{
	Expansion expansion = {collection, pass != NULL};
	bool has_expanded;

	if (collection->store == NULL)
		return false;
	if (pass && pass->is_call && collection->store->kind->list)
		step_run(fetch_losses, &expansion);
	has_expanded = expand_all(expansion, pass && !pass->is_call);
	if (pass)
		pass->progress |= has_expanded;
	return has_expanded;
}

void
folders_preview(const Dataset *collection, Judgement *judgement)
{
	(void) expand_all((Expansion){collection, .preview = judgement}, false);
}

void
folder_preview(const Dataset *collection, const char *prefix,
			   Judgement *judgement)
{
	list_folder(&(Expansion){collection, .preview = judgement}, prefix);
}
