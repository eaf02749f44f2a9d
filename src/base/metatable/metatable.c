/*
 * metatable.c
 *		Direct access to rows, for paths too hot for SQL.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "commands/sequence.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "tcop/utility.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/metatable/check.h"
#include "base/metatable/index_cursor.h"
#include "base/metatable/metatable.h"
#include "base/replication.h"
#include "base/schema.h"

#define NSHORTCUTS 4096
#define MAX_WAITING 100

/*
 * Where this transaction last wrote a row.  The versions that it left behind
 * cannot be pruned yet, so an index lookup would walk them all, and a loop of
 * calls in one transaction would take quadratic time.
 */
typedef struct Shortcut
{
	TransactionId xid;
	Oid relation;
	ItemPointerData tid;
} Shortcut;

static Shortcut shortcuts[NSHORTCUTS];

/* The last transaction to leave one.  Others save the cache miss of looking. */
static TransactionId shortcuts_xid = InvalidTransactionId;

struct Metatable
{
	Relation heap;
	Relation index;
	Snapshot snapshot;
	TupleTableSlot *slot;
	IndexCursor *cursor;
	CatalogIndexState indexes; /* opened when first needed */
	BlockNumber blocks;		   /* counted when first needed */
	Shortcut *shortcut;		   /* for the current row, if it has one */

	/* Rows from metatable_add_later(); the slots are made when first needed. */
	TupleTableSlot **waiting;
	int nwaiting;
	DuplicateFunction on_duplicate;
	void *duplicate_arg;

	Row row;
	int ncolumns;
};

static LOCKMODE
lock_mode(bool write)
{
	if (write)
		PreventCommandIfReadOnly("a pg_reclaim function that writes");
	return write ? RowExclusiveLock : AccessShareLock;
}

/* Rows have at least "ncolumns".  Those that the table lacks read as NULL. */
static Metatable *
begin(Relation heap, Oid index, int ncolumns)
{
	Metatable *table = palloc0(sizeof(Metatable));

	table->heap = heap;
	if (OidIsValid(index))
	{
		table->index = index_open(index, AccessShareLock);
		table->snapshot = RegisterSnapshot(GetLatestSnapshot());
		table->slot = table_slot_create(table->heap, NULL);
		table->cursor =
			index_cursor_begin(table->heap, table->index, table->snapshot);
	}
	table->ncolumns = Max(ncolumns, RelationGetNumberOfAttributes(heap));
	table->row.values =
		palloc0((sizeof(Datum) + sizeof(bool)) * table->ncolumns);
	table->row.nulls = (bool *) (table->row.values + table->ncolumns);
	return table;
}

Metatable *
metatable_begin_by_oid(Oid heap, Oid index, bool write)
{
	if (write)
		replication_check_write(heap);
	return begin(table_open(heap, lock_mode(write)), index, 0);
}

Metatable *
metatable_begin(const char *name, const char *index, bool write)
{
	int ncolumns;
	Relation heap = metatable_open_checked(name, lock_mode(write), &ncolumns);

	if (write)
		replication_check_write(RelationGetRelid(heap));
	return begin(heap, index ? schema_relation(index) : InvalidOid, ncolumns);
}

static CatalogIndexState
open_indexes(Metatable *table)
{
	if (table->indexes == NULL)
		table->indexes = CatalogOpenIndexes(table->heap);
	return table->indexes;
}

static void
index_waiting(const Metatable *table, Relation index, IndexInfo *info)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	IndexUniqueCheck check = !info->ii_Unique	 ? UNIQUE_CHECK_NO :
							 table->on_duplicate ? UNIQUE_CHECK_PARTIAL :
												   UNIQUE_CHECK_YES;

	for (int i = 0; i < table->nwaiting; i++)
	{
		FormIndexDatum(info, table->waiting[i], NULL, values, nulls);
		if (!index_insert(index, values, nulls, &table->waiting[i]->tts_tid,
						  table->heap, check, false, info) &&
			check == UNIQUE_CHECK_PARTIAL)
		{
			table->on_duplicate(values, table->duplicate_arg);
			elog(ERROR, "duplicate key in \"%s\"",
				 RelationGetRelationName(index));
		}
	}
}

static void
add_waiting(Metatable *table)
{
	const ResultRelInfo *indexes = open_indexes(table);

	table_multi_insert(table->heap, table->waiting, table->nwaiting,
					   GetCurrentCommandId(true), 0, NULL);
	for (int i = 0; i < indexes->ri_NumIndices; i++)
		if (indexes->ri_IndexRelationInfo[i]->ii_ReadyForInserts)
			index_waiting(table, indexes->ri_IndexRelationDescs[i],
						  indexes->ri_IndexRelationInfo[i]);
	table->nwaiting = 0;
}

void
metatable_finish(Metatable *table)
{
	if (table->waiting)
	{
		add_waiting(table);
		for (int i = 0; i < MAX_WAITING && table->waiting[i]; i++)
			ExecDropSingleTupleTableSlot(table->waiting[i]);
		pfree(table->waiting);
	}
	if (table->indexes)
		CatalogCloseIndexes(table->indexes);
	if (table->index)
	{
		index_cursor_end(table->cursor);
		ExecDropSingleTupleTableSlot(table->slot);
		UnregisterSnapshot(table->snapshot);
		index_close(table->index, NoLock);
	}
	table_close(table->heap, NoLock);
	pfree(table->row.values);
	pfree(table);
	CommandCounterIncrement();
}

static Row *
current_row(Metatable *table)
{
	int ncolumns = RelationGetNumberOfAttributes(table->heap);

	slot_getallattrs(table->slot);
	(void) metatable_blank(table);
	memcpy(table->row.values, table->slot->tts_values,
		   sizeof(Datum) * ncolumns);
	memcpy(table->row.nulls, table->slot->tts_isnull, sizeof(bool) * ncolumns);
	return &table->row;
}

void
metatable_seek(Metatable *table, const Datum *key, int nkeys)
{
	index_cursor_seek(table->cursor, key, nkeys);
	table->shortcut = NULL;
}

void
metatable_seek_from(Metatable *table, const Datum *key, int nkeys)
{
	index_cursor_seek_from(table->cursor, key, nkeys);
	table->shortcut = NULL;
}

Row *
metatable_next(Metatable *table)
{
	CHECK_FOR_INTERRUPTS();
	if (!index_cursor_next(table->cursor, table->slot))
		return NULL;
	return current_row(table);
}

/* The table's column behind a column of the index */
static Form_pg_attribute
key_column(const Metatable *table, int position)
{
	return TupleDescAttr(RelationGetDescr(table->heap),
						 table->index->rd_index->indkey.values[position] - 1);
}

static Shortcut *
shortcut_for(const Metatable *table, const Datum *key, int nkeys)
{
	uint32 hash = RelationGetRelid(table->heap);

	for (int i = 0; i < nkeys; i++)
	{
		Form_pg_attribute column = key_column(table, i);

		hash = hash_combine(hash, column->attbyval ?
									  murmurhash32((uint32) key[i]) :
									  datum_image_hash(key[i], false,
													   column->attlen));
	}
	return &shortcuts[hash % NSHORTCUTS];
}

/* Fetch the row at this place, if it is the one wanted. */
static bool
is_at(Metatable *table, ItemPointerData place, const Datum *key, int nkeys)
{
	if (!table_tuple_fetch_row_version(table->heap, &place, table->snapshot,
									   table->slot))
		return false;

	for (int i = 0; i < nkeys; i++)
	{
		Form_pg_attribute column = key_column(table, i);
		bool isnull;
		Datum value = slot_getattr(table->slot, column->attnum, &isnull);

		if (isnull ||
			!datum_image_eq(value, key[i], column->attbyval, column->attlen))
			return false;
	}
	return true;
}

Row *
metatable_find(Metatable *table, const Datum *key, int nkeys)
{
	Shortcut *shortcut = shortcut_for(table, key, nkeys);
	Row *row;

	if (shortcuts_xid == GetTopTransactionIdIfAny() &&
		shortcut->relation == RelationGetRelid(table->heap) &&
		TransactionIdIsCurrentTransactionId(shortcut->xid) &&
		is_at(table, shortcut->tid, key, nkeys))
		row = current_row(table);
	else
	{
		metatable_seek(table, key, nkeys);
		row = metatable_next(table);
	}
	table->shortcut = shortcut;
	return row;
}

/* VACUUM may have cut the table short, but not while we have it open. */
Row *
metatable_find_near(Metatable *table, ItemPointerData place, const Datum *key,
					int nkeys)
{
	if (table->blocks == 0)
		table->blocks = RelationGetNumberOfBlocks(table->heap);
	if (ItemPointerGetBlockNumber(&place) >= table->blocks ||
		!is_at(table, place, key, nkeys))
		return metatable_find(table, key, nkeys);
	table->shortcut = NULL;
	return current_row(table);
}

static TM_Result
lock_row(Metatable *table, LockTupleMode mode, LockWaitPolicy policy,
		 uint8 flags)
{
	ItemPointerData tid = table->slot->tts_tid;
	TM_FailureData failure;

	return table_tuple_lock(table->heap, &tid, table->snapshot, table->slot,
							GetCurrentCommandId(true), mode, policy, flags,
							&failure);
}

static bool
is_still_there(const Metatable *table, TM_Result result)
{
	if (result != TM_Ok && result != TM_Deleted)
		elog(ERROR, "could not get hold of a row of \"%s\": status %d",
			 RelationGetRelationName(table->heap), (int) result);
	return result == TM_Ok;
}

static Row *
lock_newest(Metatable *table, LockTupleMode mode, uint8 flags)
{
	TM_Result result = lock_row(table, mode, LockWaitBlock,
								flags | TUPLE_LOCK_FLAG_FIND_LAST_VERSION);

	return is_still_there(table, result) ? current_row(table) : NULL;
}

Row *
metatable_find_locked(Metatable *table, const Datum *key, int nkeys)
{
	return metatable_find(table, key, nkeys) ?
			   lock_newest(table, LockTupleNoKeyExclusive, 0) :
			   NULL;
}

bool
metatable_share_lock(Metatable *table)
{
	return lock_newest(table, LockTupleKeyShare,
					   TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS) != NULL;
}

bool
metatable_try_lock(Metatable *table)
{
	return lock_row(table, LockTupleExclusive, LockWaitSkip, 0) == TM_Ok;
}

static HeapTuple
tuple_to_write(const Metatable *table)
{
	return heap_form_tuple(RelationGetDescr(table->heap), table->row.values,
						   table->row.nulls);
}

ItemPointerData
metatable_save(Metatable *table)
{
	HeapTuple tuple = tuple_to_write(table);
	ItemPointerData place;

	CatalogTupleUpdateWithInfo(table->heap, &table->slot->tts_tid, tuple,
							   open_indexes(table));
	place = tuple->t_self;
	heap_freetuple(tuple);
	shortcuts_xid = GetTopTransactionId();
	if (table->shortcut)
		*table->shortcut = (Shortcut){GetCurrentTransactionId(),
									  RelationGetRelid(table->heap), place};
	return place;
}

void
metatable_remove(Metatable *table)
{
	CatalogTupleDelete(table->heap, &table->slot->tts_tid);
}

bool
metatable_take(Metatable *table)
{
	TM_FailureData failure;
	TM_Result result =
		table_tuple_delete(table->heap, &table->slot->tts_tid,
						   GetCurrentCommandId(true), table->snapshot,
						   InvalidSnapshot, true, &failure, false);

	if (result != TM_Updated)
		return is_still_there(table, result);
	if (lock_newest(table, LockTupleExclusive, 0) == NULL)
		return false;
	metatable_remove(table);
	return true;
}

void
metatable_delete_ids(const char *name, const char *index, const int64 *ids,
					 int count)
{
	Metatable *table = metatable_begin(name, index, true);

	for (int i = 0; i < count; i++)
	{
		metatable_seek(table, METATABLE_KEY(Int64GetDatum(ids[i])));
		while (metatable_next(table))
			(void) metatable_take(table);
	}
	metatable_finish(table);
}

Row *
metatable_blank(Metatable *table)
{
	memset(table->row.nulls, true, table->ncolumns);
	return &table->row;
}

void
metatable_add(Metatable *table)
{
	HeapTuple tuple = tuple_to_write(table);

	CatalogTupleInsertWithInfo(table->heap, tuple, open_indexes(table));
	heap_freetuple(tuple);
}

void
metatable_add_later(Metatable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(table));
	TupleTableSlot **slot;

	if (table->waiting == NULL)
		table->waiting = palloc0(sizeof(TupleTableSlot *) * MAX_WAITING);
	slot = &table->waiting[table->nwaiting++];
	if (*slot == NULL)
		*slot = MakeSingleTupleTableSlot(RelationGetDescr(table->heap),
										 &TTSOpsHeapTuple);
	ExecStoreHeapTuple(tuple_to_write(table), *slot, true);
	if (table->nwaiting == MAX_WAITING)
		add_waiting(table);
	MemoryContextSwitchTo(caller);
}

void
metatable_on_duplicate(Metatable *table, DuplicateFunction function, void *arg)
{
	table->on_duplicate = function;
	table->duplicate_arg = arg;
}

Row *
metatable_find_or_start(Metatable *table, bool *is_new, const Datum *key,
						int nkeys)
{
	*is_new = metatable_find_locked(table, key, nkeys) == NULL;
	if (*is_new)
		(void) metatable_blank(table);
	for (int i = 0; *is_new && i < nkeys; i++)
		row_set(&table->row, key_column(table, i)->attnum - 1, key[i]);
	return &table->row;
}

void
metatable_put(Metatable *table, bool is_new)
{
	if (is_new)
		metatable_add_later(table);
	else
		metatable_save(table);
}

int64
metatable_next_id(const char *sequence)
{
	return nextval_internal(schema_relation(sequence), false);
}
