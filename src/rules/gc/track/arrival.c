/*
 * arrival.c
 *		Rows that come under a source without its trigger firing.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "model/object_state.h"
#include "rules/gc/track/arrival.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/lookup.h"

/* With more fenced and deleted keys than this, reading the table is quicker. */
#define MAX_PROBES 20000

#define CONDEMNED_BATCH 50000

typedef struct Arrival
{
	const Dataset *collection;
	const Source *source;
} Arrival;

/* Void the fences first, so that no more keys are marked while we look. */
void
rows_arrived(const Dataset *collection, const Source *source, Oid table)
{
	const KeySet *wanted;

	fences_void(collection);
	wanted = keys_fenced_or_deleted(collection, MAX_PROBES);
	if (wanted == NULL || wanted->keys != NIL)
		table_find_keys(collection, source, table,
						source->is_prefix ? NULL : wanted, writer_gain,
						writer_begin_on(collection,
										writer_rules(source, table)));
}

static void
warn_of_deleting_key(const char *key, void *arg)
{
	const Arrival *arrival = arg;

	ereport(WARNING, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
			errmsg("table %s refers to object \"%s\" of collection \"%s\"",
				   table_name(arrival->source->table), key,
				   arrival->collection->name),
			errdetail("The object is being deleted."));
}

void
source_arrived(const Dataset *collection, const Source *source)
{
	const KeySet *deleting;

	fences_void(collection);
	deleting = keys_being_deleted(collection);
	if (deleting->keys != NIL)
		table_find_keys(collection, source, source->table, deleting,
						warn_of_deleting_key, &(Arrival){collection, source});
}

/* Returns the last key, or NULL at the end. */
static const Key *
queue_named(Lookup *lookup, const List *sources, const char *after)
{
	const Dataset *collection = lookup->collection;
	KeySet *named = keyset_create();
	const KeySet *condemned =
		keyset_add_rows(keyset_create(),
						query("SELECT key FROM reclaim.object WHERE store_id = $1 AND key > $2"
							  " AND state =" SQL_CONDEMNED
							  "ORDER BY key LIMIT $3",
							  q_int(collection->store->id), q_text(after),
							  q_int(CONDEMNED_BATCH)));

	foreach_ptr(Source, source, sources)
		lookup_find(lookup, source, source->table, condemned, false,
					keyset_collect, named);
	queue_add(collection, named->keys);
	return list_length(condemned->keys) == CONDEMNED_BATCH ?
			   llast(condemned->keys) :
			   NULL;
}

/* gc_track() leaves this to us: it has locked the table against writers. */
void
new_sources_settle(const Dataset *collection, bool yields)
{
	const List *sources =
		sources_query("FROM reclaim.gc_source s WHERE collection_id = $1 AND is_new",
					  q_int(collection->id));
	char after[MAX_KEY_BYTES + 1] = "";
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory;
	Lookup *lookup;
	const Key *last;

	if (sources == NIL)
		return;
	lookup = lookup_begin(collection, yields);
	memory = AllocSetContextCreate(caller, "pg_reclaim keys",
								   ALLOCSET_DEFAULT_SIZES);
	do
	{
		MemoryContextReset(memory);
		MemoryContextSwitchTo(memory);
		if ((last = queue_named(lookup, sources, after)) != NULL)
			strlcpy(after, last->text, sizeof(after));
		MemoryContextSwitchTo(caller);
	} while (last != NULL);
	MemoryContextDelete(memory);
	lookup_end(lookup);

	foreach_ptr(Source, source, sources)
		query("UPDATE reclaim.gc_source SET is_new = false WHERE id IN (SELECT id"
			  " FROM reclaim.gc_source WHERE id = $1 FOR UPDATE SKIP LOCKED)",
			  q_int(source->id));
}
