/*
 * fence.c
 *		The writers' side of the protocol, and the queue that they write to.
 *
 * A writer has its xid before it reads the fences, and reads them in the latest
 * snapshot.  So either it sees a fence, or the purge waits for it to end.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/bloomfilter.h"

#include "base/metatable/check.h"
#include "base/metatable/index_cursor.h"
#include "base/metatable/metatable.h"
#include "base/schema.h"
#include "base/server_settings.h"
#include "model/object.h"
#include "model/object_state.h"
#include "model/replication/conflict.h"
#include "rules/gc/gc.h"
#include "rules/gc/track/fence.h"
#include "runtime/wake.h"

/*
 * After this many lookups, a statement tries to read all the fences into a
 * Bloom filter.  If there are over FENCES_PER_LOOKUP for each lookup so far,
 * it gives up, and tries again after four times as many lookups.
 */
#define FIRST_FILTER_AT 128
#define FENCES_PER_LOOKUP 8
#define MAX_FILTER_KB (16 * 1024)

/* A table with an index on (id, key) */
typedef struct KeyTable
{
	const char *name;
	const char *index;
	int key_column;
	int state_column;
} KeyTable;

static const KeyTable objects = {"object", "object_by_key", OBJECT_KEY,
								 OBJECT_STATE};
static const KeyTable history = {"deletion", "deletion_by_key", DELETION_KEY};
static const KeyTable node_fences = {"gc_fence", "gc_fence_pkey", GC_FENCE_KEY,
									 GC_FENCE_STATE};

struct Writer
{
	const Dataset *collection;
	const KeyTable *fences;
	Datum id; /* in that table */
	MemoryContext memory;
	int64 lookups;
	int64 filter_at;
	bool has_filter;
	bloom_filter *filter; /* NULL: it is empty */
	Oid table;			  /* for a trigger, the one that is written */
};

Writer *
writer_begin_on(const Dataset *collection, Oid table)
{
	const Store *store = collection->store;
	Writer *writer = palloc(sizeof(Writer));

	lock_take(LOCK_GC_CHANGE, collection->id, ShareLock);
	(void) GetCurrentTransactionId();
	*writer = (Writer){collection,
					   store ? &objects : &node_fences,
					   Int32GetDatum(store ? store->id : collection->id),
					   CurrentMemoryContext,
					   .filter_at = FIRST_FILTER_AT,
					   .table = table};
	return writer;
}

bool
is_valid_key(const Dataset *collection, const char *key)
{
	if (collection->store)
		return store_key_problem(collection->store, key) == NULL;
	return key[0] != '\0' && strlen(key) <= MAX_KEY_BYTES;
}

static char *
checked_key(const Dataset *collection, char *key)
{
	if (collection->store)
		store_check_key(collection->store, key);
	else if (!is_valid_key(collection, key))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a key must have between 1 and %d bytes",
					   MAX_KEY_BYTES));
	return key;
}

char *
arg_key(const Dataset *collection, FunctionCallInfo fcinfo, int n,
		const char *what)
{
	return checked_key(collection, arg_text(fcinfo, n, what));
}

List *
arg_keys(const Dataset *collection, FunctionCallInfo fcinfo, int n,
		 const char *what)
{
	ArrayArg array = arg_array(fcinfo, n, what);
	KeySet *set = keyset_create();

	for (int i = 0; i < array.count; i++)
		keyset_add(set, checked_key(collection,
									TextDatumGetCString(array.values[i])));
	return set->keys;
}

static Fence
fence_of(const char *state)
{
	return strcmp(state, STATE_CONDEMNED) == 0 ? FENCE_CONDEMNED :
		   strcmp(state, STATE_DELETING) == 0  ? FENCE_DELETING :
		   strcmp(state, "deleted") == 0	   ? FENCE_DELETED :
												 FENCE_NONE;
}

/* Returns false if the table has more keys than the budget. */
static bool
fill_filter(Writer *writer, const KeyTable *from, int64 *budget)
{
	Metatable *table = metatable_begin(from->name, from->index, false);
	const Row *row;

	metatable_seek(table, METATABLE_KEY(writer->id));
	while ((row = metatable_next(table)) != NULL && --*budget >= 0)
	{
		char *key = row_text(row, from->key_column);

		if (writer->filter == NULL)
		{
			MemoryContext caller = MemoryContextSwitchTo(writer->memory);

			writer->filter = bloom_create(*budget + 1, MAX_FILTER_KB, 0);
			MemoryContextSwitchTo(caller);
		}
		bloom_add_element(writer->filter, (unsigned char *) key, strlen(key));
		pfree(key);
	}
	metatable_finish(table);
	return *budget >= 0;
}

/*
 * The filter stays true for the transaction: a later fence waits for us.  An
 * object moves from the fences to the history, so they are read in that order.
 */
static void
try_filter(Writer *writer)
{
	int64 budget = writer->lookups * FENCES_PER_LOOKUP;

	writer->has_filter =
		fill_filter(writer, writer->fences, &budget) &&
		(!writer->collection->store || fill_filter(writer, &history, &budget));
	if (!writer->has_filter && writer->filter)
	{
		bloom_free(writer->filter);
		writer->filter = NULL;
	}
	writer->filter_at *= 4;
}

static bool
lacks_key(const Writer *writer, const KeyTable *table, const char *key)
{
	table_check(table->name);
	return index_lacks(schema_relation(table->index),
					   METATABLE_KEY(writer->id, CStringGetTextDatum(key)));
}

/* The quick test: true if the key has no fence and no line of history. */
static bool
is_surely_unfenced(Writer *writer, const char *key)
{
	if (!writer->has_filter && ++writer->lookups == writer->filter_at)
		try_filter(writer);
	if (!writer->has_filter)
		return lacks_key(writer, writer->fences, key) &&
			   (!writer->collection->store ||
				lacks_key(writer, &history, key));
	return writer->filter == NULL ||
		   bloom_lacks_element(writer->filter,
							   (unsigned char *) unconstify(char *, key),
							   strlen(key));
}

/*
 * A condemned fence is returned locked, so that the purge passes it over until
 * we end.  The purge may have marked it while we waited for the lock, so it
 * counts only when it is read again under the lock.
 */
static Fence
lock_fence(const Writer *writer, const char *key)
{
	bool is_locked = false;

	for (;;)
	{
		Metatable *table = metatable_begin(writer->fences->name,
										   writer->fences->index, false);
		const Row *row;
		Fence fence = FENCE_NONE;
		bool is_final;

		metatable_seek(table,
					   METATABLE_KEY(writer->id, CStringGetTextDatum(key)));
		if ((row = metatable_next(table)) != NULL)
			fence = fence_of(row_text(row, writer->fences->state_column));
		is_final = fence != FENCE_CONDEMNED || is_locked;
		if (!is_final)
			is_locked = metatable_share_lock(table);
		metatable_finish(table);
		if (is_final)
			return fence;
	}
}

static void
enqueue(const Dataset *collection, const char *key)
{
	Metatable *queue = metatable_begin("gc_queue", NULL, true);
	Row *row = metatable_blank(queue);

	row_set(row, GC_QUEUE_COLLECTION_ID, Int32GetDatum(collection->id));
	row_set(row, GC_QUEUE_KEY, CStringGetTextDatum(key));
	metatable_add(queue);
	metatable_finish(queue);
}

/* Fail the write, unless it is replicated. */
static void
refuse(const Writer *writer, const char *key, Fence fence)
{
	const Dataset *collection = writer->collection;

	if (OidIsValid(writer->table) &&
		conflict_accept(DatumGetInt32(writer->id), writer->table,
						"names a deleted object", key))
		return;
	ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
			errmsg("cannot refer to object \"%s\" of collection \"%s\"", key,
				   collection->name),
			fence == FENCE_DELETING ? errdetail("It is being deleted.") :
									  errdetail("It has been deleted."),
			errhint(
				"Use another key. To use this one again once it is gone, call gc_expect() first and then upload."));
}

/* A reference to the key appears: rescue the key, or refuse. */
static void
gain(Writer *writer, const char *key, bool may_reuse)
{
	const Dataset *collection = writer->collection;
	Fence fence;

	Assert(TransactionIdIsValid(GetTopTransactionIdIfAny()));
	if (is_surely_unfenced(writer, key) || !is_valid_key(collection, key))
		return;
	fence = lock_fence(writer, key);
	if (fence != FENCE_DELETING && !may_reuse && collection->store &&
		object_was_deleted(collection->store, key))
		fence = FENCE_DELETED;
	if (fence != FENCE_DELETING && may_reuse && collection->store)
		object_announce_reuse(collection->store, key);

	if (fence == FENCE_CONDEMNED)
		enqueue(collection, key);
	else if (fence == FENCE_DELETED && may_reuse)
		query("DELETE FROM reclaim.gc_fence"
			  " WHERE collection_id = $1 AND key = $2 AND state = 'deleted'",
			  q_int(collection->id), q_text(key));
	else if (fence != FENCE_NONE)
		refuse(writer, key, fence);
}

void
writer_gain(const char *key, void *writer)
{
	gain(writer, key, false);
}

void
writer_claim(const char *key, void *writer)
{
	gain(writer, key, true);
}

void
writer_lose(const char *key, void *writer)
{
	const Dataset *collection = ((Writer *) writer)->collection;

	if (!is_valid_key(collection, key))
		return;
	enqueue(collection, key);

	/* Waking the worker early is worth it only if the grace is short. */
	if (collection->store &&
		collection->store->grace < reclaim_naptime_ms * INT64CONST(1000))
		wake_at_commit();
}

void
queue_add(const Dataset *collection, const List *keys)
{
	foreach_ptr(Key, key, keys)
		if (is_valid_key(collection, key->text))
			enqueue(collection, key->text);
}

/* Return those of the keys that are queued, and take them out if asked to. */
static KeySet *
search_queue(const Dataset *collection, const List *keys, bool take)
{
	Metatable *queue = metatable_begin("gc_queue", "gc_queue_by_key", take);
	KeySet *found = keyset_create();

	foreach_ptr(Key, key, keys)
	{
		Datum text = CStringGetTextDatum(key->text);

		metatable_seek(queue,
					   METATABLE_KEY(Int32GetDatum(collection->id), text));
		while (metatable_next(queue))
		{
			keyset_add(found, key->text);
			if (!take)
				break;
			(void) metatable_take(queue);
		}
	}
	metatable_finish(queue);
	return found;
}

KeySet *
queue_find(const Dataset *collection, const List *keys)
{
	return search_queue(collection, keys, false);
}

KeySet *
queue_take(const Dataset *collection, const List *keys)
{
	return search_queue(collection, keys, true);
}

void
fences_read(const Dataset *collection, const List *keys)
{
	Metatable *table = metatable_begin(objects.name, objects.index, false);

	foreach_ptr(Key, key, keys)
	{
		const Row *row =
			metatable_find(table,
						   METATABLE_KEY(Int32GetDatum(collection->store->id),
										 CStringGetTextDatum(key->text)));

		if (row == NULL)
			continue;
		key->fence = fence_of(row_text(row, OBJECT_STATE));
		key->object = row_bigint(row, OBJECT_ID);
	}
	metatable_finish(table);
}

void
fences_renew(const Dataset *collection)
{
	query("DELETE FROM reclaim.gc_queue WHERE ctid = ANY (ARRAY(SELECT ctid"
		  " FROM reclaim.gc_queue WHERE collection_id = $1 AND key = ''"
		  " FOR UPDATE SKIP LOCKED))",
		  q_int(collection->id));
}

/* Replace the earlier empty keys, so that they do not pile up. */
void
fences_void(const Dataset *collection)
{
	lock_take(LOCK_GC_DDL, collection->id, ShareLock);
	if (!IsolationUsesXactSnapshot())
		fences_renew(collection);
	enqueue(collection, "");
}

bool
fences_stand(const Dataset *collection)
{
	return lock_try(LOCK_GC_DDL, collection->id, ExclusiveLock) &&
		   !query_row("SELECT FROM reclaim.gc_queue"
					  " WHERE collection_id = $1 AND key = '' LIMIT 1",
					  q_int(collection->id));
}

KeySet *
keys_being_deleted(const Dataset *collection)
{
	return keyset_add_rows(keyset_create(),
						   query("SELECT key FROM reclaim.object"
								 "  WHERE store_id = $2 AND state =" SQL_DELETING
								 "   AND condemned_at <= (SELECT deleting_through"
								 "    FROM reclaim.store_state WHERE store_id = $2)"
								 " UNION ALL SELECT key FROM reclaim.gc_fence"
								 "  WHERE collection_id = $1 AND deleted_at = 'infinity' AND state =" SQL_DELETING,
								 q_int(collection->id),
								 q_int(collection->store ?
										   collection->store->id :
										   0)));
}
