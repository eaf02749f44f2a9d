/*
 * departure.c
 *		References that vanish with a partition, without a trigger firing.
 *
 * We are told while the partition is still attached.  Queued at once, its keys
 * would be found referenced and forgotten, so they are put aside until it has
 * left.  If its rows live on in a merged partition, the judge finds them there.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "gc/fence.h"
#include "gc/gc.h"
#include "gc/lookup.h"

#define KEYS_PER_ROW 5000

typedef struct Departure
{
	const Dataset *collection;
	Oid partition;
	KeySet *keys; /* in a memory context of their own */
} Departure;

static void
put_aside(Departure *departure)
{
	MemoryContext memory = departure->keys->memory;
	MemoryContext caller = MemoryContextSwitchTo(memory);

	if (departure->keys->keys != NIL)
		query("INSERT INTO reclaim.gc_departure VALUES ($1, $2, $3)",
			  q_int(departure->collection->id), q_oid(departure->partition),
			  q_keys(departure->keys->keys));
	MemoryContextReset(memory);
	departure->keys = keyset_create();
	MemoryContextSwitchTo(caller);
}

static void
note_key(const char *key, void *arg)
{
	Departure *departure = arg;

	if (is_valid_key(departure->collection, key))
		keyset_add(departure->keys, key);
	if (list_length(departure->keys->keys) == KEYS_PER_ROW)
		put_aside(departure);
}

void
departure_note(Oid partition)
{
	const List *sources = sources_above(partition);
	MemoryContext caller = CurrentMemoryContext;
	Departure departure = {.partition = partition};

	if (sources == NIL)
		return;
	query("DELETE FROM reclaim.gc_departure WHERE partition = $1",
		  q_oid(partition));
	MemoryContextSwitchTo(AllocSetContextCreate(caller, "pg_reclaim departure",
												ALLOCSET_DEFAULT_SIZES));
	departure.keys = keyset_create();
	MemoryContextSwitchTo(caller);

	foreach_ptr(Source, source, sources)
	{
		departure.collection = dataset_get(source->collection);
		if (departure.collection == NULL)
			continue;
		table_find_keys(departure.collection, source, partition, NULL,
						note_key, &departure);
		put_aside(&departure);
	}
}

void
departures_settle(const Dataset *collection)
{
	query("WITH gone AS (DELETE FROM reclaim.gc_departure p"
		  "  WHERE collection_id = $1 AND" HAS_DEPARTED "RETURNING keys)"
		  " INSERT INTO reclaim.gc_queue SELECT $1, unnest(keys) FROM gone",
		  q_int(collection->id));
}
