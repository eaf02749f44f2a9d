/*
 * detached_keys.c
 *		References that vanish with a partition, without a trigger firing.
 *
 * We are told while the partition is still attached.  Queued at once, its keys
 * would be found referenced and forgotten, so they are put aside until it has
 * left.  If its rows live on in a merged partition, the judge finds them there.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "rules/gc/gc.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/lookup.h"

#define KEYS_PER_ROW 5000

typedef struct DetachedKeys
{
	const Dataset *collection;
	Oid partition;
	bool is_prefix;
	KeySet *keys; /* in a memory context of their own */
} DetachedKeys;

/* Write the keys so far to reclaim.gc_departure, and free them. */
static void
save_keys(DetachedKeys *detached)
{
	MemoryContext memory = detached->keys->memory;
	MemoryContext caller = MemoryContextSwitchTo(memory);

	if (detached->keys->keys != NIL)
		query("INSERT INTO reclaim.gc_departure VALUES ($1, $2, $3)",
			  q_int(detached->collection->id), q_oid(detached->partition),
			  q_keys(detached->keys->keys));
	MemoryContextReset(memory);
	detached->keys = keyset_create();
	MemoryContextSwitchTo(caller);
}

static void
note_key(const char *key, void *arg)
{
	DetachedKeys *detached = arg;
	const char *entry =
		queue_entry(detached->collection, key, detached->is_prefix);

	if (entry)
		keyset_add(detached->keys, entry);
	if (list_length(detached->keys->keys) == KEYS_PER_ROW)
		save_keys(detached);
}

void
detached_keys_note(Oid partition)
{
	const List *sources = sources_above(partition);
	MemoryContext caller = CurrentMemoryContext;
	DetachedKeys detached = {.partition = partition};

	if (sources == NIL)
		return;
	query("DELETE FROM reclaim.gc_departure WHERE partition = $1",
		  q_oid(partition));
	MemoryContextSwitchTo(AllocSetContextCreate(caller, "pg_reclaim keys",
												ALLOCSET_DEFAULT_SIZES));
	detached.keys = keyset_create();
	MemoryContextSwitchTo(caller);

	foreach_ptr(Source, source, sources)
	{
		detached.collection = dataset_get(source->collection);
		if (detached.collection == NULL)
			continue;
		detached.is_prefix = source->is_prefix;
		table_find_keys(detached.collection, source, partition, NULL, note_key,
						&detached);
		save_keys(&detached);
	}
}

/* Queue the keys of the partitions that have left. */
void
detached_keys_settle(const Dataset *collection)
{
	query("WITH gone AS (DELETE FROM reclaim.gc_departure p"
		  "  WHERE collection_id = $1 AND" HAS_DEPARTED "RETURNING keys)"
		  " INSERT INTO reclaim.gc_queue SELECT $1, unnest(keys), $2, now() FROM gone",
		  q_int(collection->id), q_int(LOST_BY_PARTITION));
}
