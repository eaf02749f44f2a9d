/*
 * fence.c
 *		The writers' side of the protocol.
 *
 * A writer has its xid before it reads the fences, and reads them in the latest
 * snapshot.  So either it sees a fence, or the purge waits for it to end.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "lib/bloomfilter.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/metatable/check.h"
#include "base/metatable/index_cursor.h"
#include "base/metatable/metatable.h"
#include "base/schema.h"
#include "base/server_settings.h"
#include "model/object.h"
#include "model/object_state.h"
#include "model/replication/conflict.h"
#include "rules/gc/folder/prefix.h"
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
	int id_column;
} KeyTable;

static const KeyTable objects = {"object", "object_by_key", OBJECT_KEY,
								 OBJECT_STATE, OBJECT_STORE_ID};
static const KeyTable history = {"deletion", "deletion_by_key", DELETION_KEY};
static const KeyTable node_fences = {"gc_fence", "gc_fence_pkey", GC_FENCE_KEY,
									 GC_FENCE_STATE, GC_FENCE_COLLECTION_ID};

/* One statement's Writers share it: a table may have thousands of partitions. */
typedef struct FenceFilter
{
	int32 collection;
	TimestampTz statement;
	int64 lookups;
	int64 fill_at;
	bool is_filled;
	bloom_filter *keys; /* NULL: there are none */
} FenceFilter;

struct Writer
{
	const Dataset *collection;
	WriterRules rules;
	const KeyTable *fences;
	Datum id; /* in that table */
	FenceFilter *filter;
	bool has_voided;
	bool has_warned;
};

static void
empty_filter(FenceFilter *filter)
{
	if (filter->keys)
		bloom_free(filter->keys);
	filter->keys = NULL;
	filter->is_filled = false;
}

/* The filters last as long as the transaction, whose xid makes them true. */
static FenceFilter *
filter_of(const Dataset *collection)
{
	static FullTransactionId transaction;
	static List *filters;
	FenceFilter *filter = NULL;

	if (!FullTransactionIdEquals(transaction, GetTopFullTransactionId()))
		filters = NIL;
	transaction = GetTopFullTransactionId();
	foreach_ptr(FenceFilter, each, filters)
		if (each->collection == collection->id)
			filter = each;
	if (filter == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		filter = palloc0(sizeof(FenceFilter));
		filters = lappend(filters, filter);
		MemoryContextSwitchTo(caller);
	}
	if (filter->statement != GetCurrentStatementStartTimestamp() ||
		filter->collection == 0)
	{
		empty_filter(filter);
		*filter =
			(FenceFilter){collection->id, GetCurrentStatementStartTimestamp(),
						  .fill_at = FIRST_FILTER_AT};
	}
	return filter;
}

Writer *
writer_begin_on(const Dataset *collection, WriterRules rules)
{
	const Store *store = collection->store;
	Writer *writer = palloc(sizeof(Writer));

	lock_take(LOCK_GC_CHANGE, collection->id, ShareLock);
	(void) GetCurrentTransactionId();
	*writer = (Writer){collection, rules, store ? &objects : &node_fences,
					   Int32GetDatum(store ? store->id : collection->id),
					   filter_of(collection)};
	return writer;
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

		if (writer->filter->keys == NULL)
		{
			MemoryContext caller =
				MemoryContextSwitchTo(TopTransactionContext);

			writer->filter->keys = bloom_create(*budget + 1, MAX_FILTER_KB, 0);
			MemoryContextSwitchTo(caller);
		}
		bloom_add_element(writer->filter->keys, (unsigned char *) key,
						  strlen(key));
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
	FenceFilter *filter = writer->filter;
	int64 budget = filter->lookups * FENCES_PER_LOOKUP;

	filter->fill_at *= 4;
	filter->is_filled =
		fill_filter(writer, writer->fences, &budget) &&
		(!writer->collection->store || fill_filter(writer, &history, &budget));
	if (!filter->is_filled)
		empty_filter(filter);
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
	FenceFilter *filter = writer->filter;

	if (!filter->is_filled && ++filter->lookups == filter->fill_at)
		try_filter(writer);
	if (!filter->is_filled)
		return lacks_key(writer, writer->fences, key) &&
			   (!writer->collection->store || writer->rules.allows_deleted ||
				lacks_key(writer, &history, key));
	return filter->keys == NULL ||
		   bloom_lacks_element(filter->keys,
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

/* How to let such writes through, as a sentence */
static char *
advice_to_allow(const Writer *writer)
{
	Source *source =
		writer->rules.source ? source_get(writer->rules.source) : NULL;

	if (source == NULL || !schema_is_current())
		return "";
	source->allows_deleted = true;
	return psprintf(" To allow such writes: %s",
					source_statement(source, table_name(source->table)));
}

/* Fail the write, unless the source allows it or it is replicated. */
static void
refuse(const Writer *writer, const char *key, Fence fence)
{
	const Dataset *collection = writer->collection;

	if (writer->rules.allows_deleted)
	{
		/* An upload that comes right after this row could be deleted too. */
		if (fence == FENCE_DELETING)
			ereport(WARNING,
					errmsg("object \"%s\" of collection \"%s\" is being deleted",
						   key, collection->name));
		return;
	}
	if (OidIsValid(writer->rules.table) &&
		conflict_accept(DatumGetInt32(writer->id), writer->rules.table,
						"names a deleted object", key))
		return;
	ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
			errmsg("cannot refer to object \"%s\" of collection \"%s\"", key,
				   collection->name),
			fence == FENCE_DELETING ? errdetail("It is being deleted.") :
									  errdetail("It has been deleted."),
			errhint("Use another key. To use this one again once it is gone, call gc_expect() first and then upload.%s",
					advice_to_allow(writer)));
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
		!writer->rules.allows_deleted &&
		object_was_deleted(collection->store, key))
		fence = FENCE_DELETED;
	if (fence != FENCE_DELETING && may_reuse && collection->store)
		object_announce_reuse(collection->store, key);

	if (fence == FENCE_CONDEMNED)
		queue_append(collection, key, (Loss){0});
	else if (fence == FENCE_DELETED && may_reuse)
		query("DELETE FROM reclaim.gc_fence"
			  " WHERE collection_id = $1 AND key = $2 AND state = 'deleted'",
			  q_int(collection->id), q_text(key));
	else if (fence != FENCE_NONE)
		refuse(writer, key, fence);
}

/* A key under the prefix that is deleting, or else perhaps condemned; or NULL */
static char *
fenced_key_under(const Writer *writer, const char *prefix, bool only_deleting)
{
	const KeyTable *fences = writer->fences;
	Relation table =
		metatable_open_checked(fences->name, AccessShareLock, NULL);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	ScanKeyData keys[3];
	SysScanDesc scan;
	HeapTuple row;
	char *found = NULL;

	ScanKeyInit(&keys[0], fences->id_column + 1, BTEqualStrategyNumber,
				F_INT4EQ, writer->id);
	ScanKeyInit(&keys[1], fences->key_column + 1, BTGreaterStrategyNumber,
				F_TEXT_GT, CStringGetTextDatum(prefix));
	ScanKeyInit(&keys[2], fences->key_column + 1, BTLessStrategyNumber,
				F_TEXT_LT, CStringGetTextDatum(folder_end(prefix)));
	scan = systable_beginscan(table, schema_relation(fences->index), true,
							  snapshot, lengthof(keys), keys);
	while (found == NULL && (row = systable_getnext(scan)) != NULL)
	{
		bool isnull;
		char *state = TextDatumGetCString(
			heap_getattr(row, fences->state_column + 1,
						 RelationGetDescr(table), &isnull));
		Fence fence = fence_of(state);

		if (fence == FENCE_DELETING ||
			(fence == FENCE_CONDEMNED && !only_deleting))
			found = TextDatumGetCString(
				heap_getattr(row, fences->key_column + 1,
							 RelationGetDescr(table), &isnull));
		pfree(state);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(table, AccessShareLock);
	return found;
}

/*
 * There may be a million fences under a prefix.  So void them all rather than
 * lock each, and leave the rescue to the next pass.  A folder that was emptied
 * may be named again, since a row holds what is written there later.
 */
static void
gain_prefix(Writer *writer, const char *prefix)
{
	const Dataset *collection = writer->collection;
	const char *deleting;

	if (!is_valid_prefix(collection, prefix))
	{
		if (prefix[0] != '\0' && !writer->has_warned)
			warn_of_bad_prefix(writer->rules.table, prefix);
		writer->has_warned |= prefix[0] != '\0';
		return;
	}
	if (fenced_key_under(writer, prefix, false) == NULL)
		return;
	if (!writer->has_voided)
		fences_void(collection);
	writer->has_voided = true;
	if ((deleting = fenced_key_under(writer, prefix, true)) != NULL)
		refuse(writer, deleting, FENCE_DELETING);
	queue_append(collection, folder_entry(FOLDER_OF_ROW, prefix), (Loss){0});
}

void
writer_gain(const char *key, void *writer)
{
	if (((Writer *) writer)->rules.is_prefix)
		gain_prefix(writer, key);
	else
		gain(writer, key, false);
}

void
writer_claim(const char *key, void *writer)
{
	gain(writer, key, true);
}

void
writer_lose(const char *key, void *arg)
{
	const Writer *writer = arg;
	const Dataset *collection = writer->collection;
	const char *entry = queue_entry(collection, key, writer->rules.is_prefix);

	if (entry == NULL)
		return;
	queue_append(collection, entry,
				 (Loss){writer->rules.source,
						GetCurrentStatementStartTimestamp()});

	/* Waking the worker early is worth it only if the grace is short. */
	if (collection->store &&
		collection->store->grace < reclaim_naptime_ms * INT64CONST(1000))
		wake_at_commit();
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
	queue_append(collection, "", (Loss){0});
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
keys_fenced_or_deleted(const Dataset *collection, int limit)
{
	const Rows *rows =
		query("SELECT key FROM reclaim.object WHERE store_id = $2"
			  " UNION ALL SELECT key FROM reclaim.deletion WHERE store_id = $2"
			  " UNION ALL SELECT key FROM reclaim.gc_fence WHERE collection_id = $1"
			  " LIMIT $3 + 1",
			  q_int(collection->id),
			  q_int(collection->store ? collection->store->id : 0),
			  q_int(limit));

	return rows->nrows > limit ? NULL : keyset_add_rows(keyset_create(), rows);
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
