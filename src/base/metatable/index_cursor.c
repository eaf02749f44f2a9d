/*
 * index_cursor.c
 *		Looking up one key after another in a B-tree.
 *
 * A batch's keys are often neighbours in the index, or all lie in one gap of
 * it.  Walking on from the last key is then far cheaper than descending from
 * the root.  So we try walking, and each time that it costs more, we descend
 * for four times as many keys before trying again.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "base/metatable/index_cursor.h"
#include "compat/shims.h"

#define MAX_KEYS 4

/* A descent costs about as much as walking past this many entries. */
#define STEPS_PER_DESCENT 24
#define MAX_CREDIT (8 * STEPS_PER_DESCENT)

#define FIRST_REST 2
#define LONGEST_REST 512

struct IndexCursor
{
	Relation heap;
	Relation index;
	Snapshot snapshot;
	IndexScanDesc scan;			 /* begun when first needed */
	ScanKeyData equal[MAX_KEYS]; /* as many as the scan has */

	int rest; /* descents before the next walk */
	int next_rest;

	/* A walk has passed every entry below its key, and none above it. */
	bool is_walking;
	Datum start[MAX_KEYS]; /* the scan's keys */
	Datum key;			   /* the last column's, which moves on */
	bool at_end;
	bool was_fetched; /* the entry that it stands on */
	int credit;		  /* the steps that it may yet take */
};

IndexCursor *
index_cursor_begin(Relation heap, Relation index, Snapshot snapshot)
{
	IndexCursor *cursor = palloc(sizeof(IndexCursor));

	Assert(IsMVCCSnapshot(snapshot));
	*cursor = (IndexCursor){heap, index, snapshot, .rest = FIRST_REST,
							.next_rest = FIRST_REST};
	return cursor;
}

static Form_pg_attribute
key_column(const IndexCursor *cursor, int column)
{
	return TupleDescAttr(RelationGetDescr(cursor->index), column);
}

static Datum
keep(IndexCursor *cursor, int column, Datum value)
{
	Form_pg_attribute type = key_column(cursor, column);
	MemoryContext caller =
		MemoryContextSwitchTo(GetMemoryChunkContext(cursor));
	Datum copy = datumCopy(value, type->attbyval, type->attlen);

	MemoryContextSwitchTo(caller);
	return copy;
}

static void
discard(const IndexCursor *cursor, int column, Datum copy)
{
	if (!key_column(cursor, column)->attbyval)
		pfree(DatumGetPointer(copy));
}

static void
stop_walking(IndexCursor *cursor)
{
	if (!cursor->is_walking)
		return;
	for (int i = 0; i < cursor->scan->numberOfKeys; i++)
		discard(cursor, i, cursor->start[i]);
	discard(cursor, cursor->scan->numberOfKeys - 1, cursor->key);
	cursor->is_walking = false;
}

void
index_cursor_end(IndexCursor *cursor)
{
	stop_walking(cursor);
	if (cursor->scan)
		index_endscan(cursor->scan);
	pfree(cursor);
}

static void
equality_key(ScanKey key, Relation index, int column, Datum value)
{
	TypeCacheEntry *type =
		lookup_type_cache(index->rd_opcintype[column], TYPECACHE_EQ_OPR_FINFO);

	Assert(column < MAX_KEYS);
	ScanKeyEntryInitializeWithInfo(key, 0, column + 1, BTEqualStrategyNumber,
								   InvalidOid, index->rd_indcollation[column],
								   &type->eq_opr_finfo, value);
}

static void
begin_scan(IndexCursor *cursor, int nkeys)
{
	Relation index = cursor->index;

	for (int i = 0; i < nkeys; i++)
		equality_key(&cursor->equal[i], index, i, 0);
	if (cursor->scan)
		index_endscan(cursor->scan);
	cursor->scan =
		index_beginscan(cursor->heap, index, cursor->snapshot, NULL, nkeys, 0);
}

static void
descend(IndexCursor *cursor, const Datum *key, int nkeys, bool last_is_minimum)
{
	Relation index = cursor->index;
	ScanKeyData keys[MAX_KEYS];

	if (cursor->scan == NULL || cursor->scan->numberOfKeys != nkeys)
		begin_scan(cursor, nkeys);
	for (int i = 0; i < nkeys; i++)
	{
		keys[i] = cursor->equal[i];
		keys[i].sk_argument = key[i];
	}
	if (last_is_minimum)
	{
		Oid type = index->rd_opcintype[nkeys - 1];
		Oid at_least = get_opfamily_member(index->rd_opfamily[nkeys - 1], type,
										   type, BTGreaterEqualStrategyNumber);

		keys[nkeys - 1].sk_strategy = BTGreaterEqualStrategyNumber;
		fmgr_info(get_opcode(at_least), &keys[nkeys - 1].sk_func);
	}
	cursor->scan->xs_want_itup = cursor->is_walking;
	index_rescan(cursor->scan, keys, nkeys, NULL, 0);
}

static int
compare(const IndexCursor *cursor, int column, Datum a, Datum b)
{
	return DatumGetInt32(
		FunctionCall2Coll(index_getprocinfo(cursor->index, column + 1,
											BTORDER_PROC),
						  cursor->index->rd_indcollation[column], a, b));
}

/* Of the entry that the walk stands on, with the walk's key */
static int
compare_entry(const IndexCursor *cursor)
{
	IndexScanDesc scan = cursor->scan;
	int last = scan->numberOfKeys - 1;
	bool isnull;

	if (cursor->at_end)
		return 1;
	return compare(cursor, last,
				   index_getattr(scan->xs_itup, last + 1, scan->xs_itupdesc,
								 &isnull),
				   cursor->key);
}

static void
step(IndexCursor *cursor)
{
	cursor->at_end = !index_getnext_tid(cursor->scan, ForwardScanDirection);
	cursor->was_fetched = false;
}

static void
start_walking(IndexCursor *cursor, const Datum *key, int nkeys)
{
	for (int i = 0; i < nkeys; i++)
		cursor->start[i] = keep(cursor, i, key[i]);
	cursor->key = keep(cursor, nkeys - 1, key[nkeys - 1]);
	cursor->is_walking = true;
	cursor->credit = STEPS_PER_DESCENT;
	descend(cursor, cursor->start, nkeys, true);
	step(cursor);
}

static bool
lies_ahead(const IndexCursor *cursor, const Datum *key, int nkeys)
{
	int last = nkeys - 1;

	if (nkeys != cursor->scan->numberOfKeys)
		return false;
	for (int i = 0; i < last; i++)
		if (compare(cursor, i, key[i], cursor->start[i]) != 0)
			return false;
	return compare(cursor, last, key[last], cursor->key) > 0;
}

/* Returns false if it is too far. */
static bool
walk_to(IndexCursor *cursor, int last, Datum key)
{
	discard(cursor, last, cursor->key);
	cursor->key = keep(cursor, last, key);
	cursor->credit = Min(cursor->credit + STEPS_PER_DESCENT, MAX_CREDIT);
	if (cursor->credit == MAX_CREDIT)
		cursor->next_rest = FIRST_REST;

	for (; compare_entry(cursor) < 0; step(cursor))
		if (--cursor->credit < 0)
			return false;
	return true;
}

void
index_cursor_seek(IndexCursor *cursor, const Datum *key, int nkeys)
{
	Assert(nkeys > 0 && nkeys <= MAX_KEYS);
	if (cursor->is_walking)
	{
		if (lies_ahead(cursor, key, nkeys) &&
			walk_to(cursor, nkeys - 1, key[nkeys - 1]))
			return;
		stop_walking(cursor);
		cursor->rest = cursor->next_rest;
		cursor->next_rest = Min(cursor->next_rest * 4, LONGEST_REST);
	}
	if (cursor->rest-- > 0)
		descend(cursor, key, nkeys, false);
	else
		start_walking(cursor, key, nkeys);
}

void
index_cursor_seek_from(IndexCursor *cursor, const Datum *key, int nkeys)
{
	stop_walking(cursor);
	descend(cursor, key, nkeys, true);
}

bool
index_cursor_next(IndexCursor *cursor, TupleTableSlot *row)
{
	if (!cursor->is_walking)
		return index_getnext_slot(cursor->scan, ForwardScanDirection, row);

	for (; compare_entry(cursor) == 0; step(cursor))
		if (!cursor->was_fetched && index_fetch_heap(cursor->scan, row))
		{
			cursor->was_fetched = true;
			return true;
		}
	return false;
}

/*
 * A scan as for a bitmap is the kind that needs no table.  The lock is not
 * kept, because others lock the table first.
 */
bool
index_lacks(Oid oid, const Datum *key, int nkeys)
{
	Relation index = index_open(oid, AccessShareLock);
	IndexScanDesc scan =
		index_beginscan_bitmap(index, SnapshotAny, NULL, nkeys);
	ScanKeyData keys[MAX_KEYS];
	bool lacks;

	for (int i = 0; i < nkeys; i++)
		equality_key(&keys[i], index, i, key[i]);
	index_rescan(scan, keys, nkeys, NULL, 0);
	lacks = index_getnext_tid(scan, ForwardScanDirection) == NULL;
	index_endscan(scan);
	index_close(index, AccessShareLock);
	return lacks;
}

bool
index_locate(Oid heap_oid, Oid index_oid, const Datum *key, int nkeys,
			 ItemPointer place)
{
	Relation heap = table_open(heap_oid, AccessShareLock);
	Relation index = index_open(index_oid, AccessShareLock);
	IndexScanDesc scan =
		index_beginscan(heap, index, SnapshotSelf, NULL, nkeys, 0);
	TupleTableSlot *row = table_slot_create(heap, NULL);
	ScanKeyData keys[MAX_KEYS];
	bool found;

	for (int i = 0; i < nkeys; i++)
		equality_key(&keys[i], index, i, key[i]);
	index_rescan(scan, keys, nkeys, NULL, 0);
	found = index_getnext_slot(scan, ForwardScanDirection, row);
	*place = row->tts_tid;
	ExecDropSingleTupleTableSlot(row);
	index_endscan(scan);
	index_close(index, AccessShareLock);
	table_close(heap, NoLock);
	return found;
}
