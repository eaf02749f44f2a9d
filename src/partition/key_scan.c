/*
 * key_scan.c
 *		Reading the keys in one plain table.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat/lock_waiters.h"
#include "partition/key_scan.h"

/* How often a scan looks for waiters */
#define ROWS_PER_LOOK 1024

static void
count_key(KeyScan *scan, int64 key)
{
	if (key < scan->range.lower ||
		(key >= scan->range.upper && scan->range.upper != BOUND_MAX))
		return;
	scan->in_range++;
	scan->lowest = Min(scan->lowest, key);
	scan->highest = Max(scan->highest, key);
}

static void
give_way(Relation heap)
{
	int waiter = lock_waiter();

	if (waiter != 0)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("reading table \"%s\" gave way to backend %d",
					   RelationGetRelationName(heap), waiter));
}

static void
read_keys(Relation heap, AttrNumber column, Oid type, KeyScan *scan)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TupleTableSlot *slot = table_slot_create(heap, NULL);
	int64 skipped = RelationGetNumberOfBlocks(heap) - scan->last_blocks;
	bool is_partial = scan->last_blocks > 0 && skipped > 0 &&
					  heap->rd_tableam->scan_set_tidrange != NULL;
	ItemPointerData first;
	ItemPointerData last;
	TableScanDesc rows;

	ItemPointerSet(&first, is_partial ? skipped : 0, FirstOffsetNumber);
	ItemPointerSet(&last, MaxBlockNumber, MaxOffsetNumber);
	rows = is_partial ?
			   table_beginscan_tidrange(heap, snapshot, &first, &last) :
			   table_beginscan(heap, snapshot, 0, NULL);
	while (
		is_partial ?
			table_scan_getnextslot_tidrange(rows, ForwardScanDirection, slot) :
			table_scan_getnextslot(rows, ForwardScanDirection, slot))
	{
		bool isnull;
		Datum value = slot_getattr(slot, column, &isnull);

		CHECK_FOR_INTERRUPTS();
		if (isnull)
			scan->nulls++;
		else
			count_key(scan, key_as_int64(type, value));
		if (++scan->rows == scan->max_rows)
			break;
		if (scan->gives_way && scan->rows % ROWS_PER_LOOK == 0)
			give_way(heap);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(rows);
	UnregisterSnapshot(snapshot);
}

void
key_scan(const PartitionedTable *table, Oid relation, KeyScan *scan)
{
	Relation heap = try_table_open(relation, AccessShareLock);
	AttrNumber column = get_attnum(relation, table->key_column);

	if (heap == NULL || heap->rd_rel->relkind != RELKIND_RELATION ||
		column <= 0 ||
		getBaseType(get_atttype(relation, column)) != table->key_type)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table %s was changed meanwhile", table->name));
	scan->rows = scan->nulls = scan->in_range = 0;
	scan->lowest = BOUND_MAX;
	scan->highest = BOUND_MIN;
	read_keys(heap, column, table->key_type, scan);
	table_close(heap, AccessShareLock);
}
