/*
 * table.c
 *		Direct access to our own tables, for paths too hot for SQL.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/sequence.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "core/schema.h"
#include "core/table.h"

#define MAX_KEYS 4
#define NSHORTCUTS 4096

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

struct Table
{
	Relation heap;
	Relation index;
	Snapshot snapshot;
	TupleTableSlot *slot;
	IndexScanDesc scan;		   /* begun when first needed */
	CatalogIndexState indexes; /* likewise */
	Shortcut *shortcut;		   /* for the current row, if it has one */
	Row row;
};

Table *
table_begin(const char *name, const char *index, bool write)
{
	Table *table = palloc0(sizeof(Table));
	int ncolumns;

	if (write)
		PreventCommandIfReadOnly("a pg_reclaim function that writes");
	table->heap = table_open(schema_relation(name),
							 write ? RowExclusiveLock : AccessShareLock);
	if (index)
	{
		table->index = index_open(schema_relation(index), AccessShareLock);
		table->snapshot = RegisterSnapshot(GetLatestSnapshot());
		table->slot = table_slot_create(table->heap, NULL);
	}
	ncolumns = RelationGetNumberOfAttributes(table->heap);
	table->row.values = palloc0((sizeof(Datum) + sizeof(bool)) * ncolumns);
	table->row.nulls = (bool *) (table->row.values + ncolumns);
	return table;
}

void
table_finish(Table *table)
{
	if (table->scan)
		index_endscan(table->scan);
	if (table->indexes)
		CatalogCloseIndexes(table->indexes);
	if (table->index)
	{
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
current_row(Table *table)
{
	int ncolumns = RelationGetNumberOfAttributes(table->heap);

	slot_getallattrs(table->slot);
	memcpy(table->row.values, table->slot->tts_values,
		   sizeof(Datum) * ncolumns);
	memcpy(table->row.nulls, table->slot->tts_isnull, sizeof(bool) * ncolumns);
	return &table->row;
}

static void
seek(Table *table, const Datum *key, int nkeys, bool last_is_minimum)
{
	ScanKeyData keys[MAX_KEYS];

	Assert(nkeys <= MAX_KEYS);
	for (int i = 0; i < nkeys; i++)
	{
		TypeCacheEntry *type = lookup_type_cache(table->index->rd_opcintype[i],
												 TYPECACHE_EQ_OPR_FINFO);

		ScanKeyEntryInitializeWithInfo(&keys[i], 0, i + 1,
									   BTEqualStrategyNumber, InvalidOid,
									   table->index->rd_indcollation[i],
									   &type->eq_opr_finfo, key[i]);
	}
	if (last_is_minimum)
	{
		Oid type = table->index->rd_opcintype[nkeys - 1];
		Oid at_least =
			get_opfamily_member(table->index->rd_opfamily[nkeys - 1], type,
								type, BTGreaterEqualStrategyNumber);

		keys[nkeys - 1].sk_strategy = BTGreaterEqualStrategyNumber;
		fmgr_info(get_opcode(at_least), &keys[nkeys - 1].sk_func);
	}

	if (table->scan && table->scan->numberOfKeys != nkeys)
	{
		index_endscan(table->scan);
		table->scan = NULL;
	}
	if (table->scan == NULL)
		table->scan =
			index_beginscan(table->heap, table->index, table->snapshot,
#if PG_VERSION_NUM >= 180000
							NULL,
#endif
							nkeys, 0);
	index_rescan(table->scan, keys, nkeys, NULL, 0);
	table->shortcut = NULL;
}

void
table_seek(Table *table, const Datum *key, int nkeys)
{
	seek(table, key, nkeys, false);
}

void
table_seek_from(Table *table, const Datum *key, int nkeys)
{
	seek(table, key, nkeys, true);
}

Row *
table_next(Table *table)
{
	CHECK_FOR_INTERRUPTS();
	if (!index_getnext_slot(table->scan, ForwardScanDirection, table->slot))
		return NULL;
	return current_row(table);
}

/* The table's column behind a column of the index */
static Form_pg_attribute
key_column(const Table *table, int position)
{
	return TupleDescAttr(RelationGetDescr(table->heap),
						 table->index->rd_index->indkey.values[position] - 1);
}

static Shortcut *
shortcut_for(const Table *table, const Datum *key, int nkeys)
{
	uint32 hash = RelationGetRelid(table->heap);

	for (int i = 0; i < nkeys; i++)
	{
		Form_pg_attribute column = key_column(table, i);

		hash = hash_combine(hash, datum_image_hash(key[i], column->attbyval,
												   column->attlen));
	}
	return &shortcuts[hash % NSHORTCUTS];
}

/* Fetch the row that a shortcut leads to, if it is the one wanted. */
static bool
follow(Table *table, Shortcut *shortcut, const Datum *key, int nkeys)
{
	if (shortcut->relation != RelationGetRelid(table->heap) ||
		!TransactionIdIsCurrentTransactionId(shortcut->xid) ||
		!table_tuple_fetch_row_version(table->heap, &shortcut->tid,
									   table->snapshot, table->slot))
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
table_find(Table *table, const Datum *key, int nkeys)
{
	Shortcut *shortcut = shortcut_for(table, key, nkeys);
	Row *row;

	if (follow(table, shortcut, key, nkeys))
		row = current_row(table);
	else
	{
		table_seek(table, key, nkeys);
		row = table_next(table);
	}
	table->shortcut = shortcut;
	return row;
}

static Row *
find_and_lock(Table *table, const Datum *key, int nkeys, LockTupleMode mode,
			  uint8 flags)
{
	ItemPointerData tid;
	TM_FailureData failure;
	TM_Result result;

	if (table_find(table, key, nkeys) == NULL)
		return NULL;
	tid = table->slot->tts_tid;
	result =
		table_tuple_lock(table->heap, &tid, table->snapshot, table->slot,
						 GetCurrentCommandId(true), mode, LockWaitBlock,
						 flags | TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);
	if (result == TM_Deleted)
		return NULL;
	if (result != TM_Ok)
		elog(ERROR, "could not lock a row of \"%s\": status %d",
			 RelationGetRelationName(table->heap), (int) result);
	return current_row(table);
}

bool
table_share_lock(Table *table)
{
	ItemPointerData tid = table->slot->tts_tid;
	TM_FailureData failure;

	return table_tuple_lock(table->heap, &tid, table->snapshot, table->slot,
							GetCurrentCommandId(true), LockTupleKeyShare,
							LockWaitBlock,
							TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS,
							&failure) == TM_Ok;
}

Row *
table_find_locked(Table *table, const Datum *key, int nkeys)
{
	return find_and_lock(table, key, nkeys, LockTupleNoKeyExclusive, 0);
}

Row *
table_find_shared(Table *table, const Datum *key, int nkeys)
{
	return find_and_lock(table, key, nkeys, LockTupleKeyShare,
						 TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS);
}

static HeapTuple
tuple_to_write(Table *table)
{
	if (table->indexes == NULL)
		table->indexes = CatalogOpenIndexes(table->heap);
	return heap_form_tuple(RelationGetDescr(table->heap), table->row.values,
						   table->row.nulls);
}

void
table_save(Table *table)
{
	HeapTuple tuple = tuple_to_write(table);

	CatalogTupleUpdateWithInfo(table->heap, &table->slot->tts_tid, tuple,
							   table->indexes);
	if (table->shortcut)
		*table->shortcut =
			(Shortcut){GetCurrentTransactionId(),
					   RelationGetRelid(table->heap), tuple->t_self};
	heap_freetuple(tuple);
}

void
table_remove(Table *table)
{
	CatalogTupleDelete(table->heap, &table->slot->tts_tid);
}

Row *
table_blank(Table *table)
{
	memset(table->row.nulls, true, RelationGetNumberOfAttributes(table->heap));
	return &table->row;
}

void
table_add(Table *table)
{
	HeapTuple tuple = tuple_to_write(table);

	CatalogTupleInsertWithInfo(table->heap, tuple, table->indexes);
	heap_freetuple(tuple);
}

int64
table_next_id(const char *sequence)
{
	return nextval_internal(schema_relation(sequence), false);
}
