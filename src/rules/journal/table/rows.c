/*
 * rows.c
 *		A partition's rows, id by id, in bounded memory.
 *
 * The heap is read directly, so row security hides nothing.  It is locked for
 * only a few blocks at a time, so that a user's DDL does not wait for the scan.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "compat/foreach.h"
#include "rules/journal/table/rows.h"
#include "runtime/step.h"

#define BLOCKS_PER_LOCK 128

/* What a scan fetches */
enum
{
	SCAN_KEY,
	SCAN_ID,
	SCAN_OP,
	SCAN_ORDER,
	SCAN_COLUMNS,
};

/* What is sorted.  The unused ones are NULL, and take no room. */
enum
{
	SORT_CODE,
	SORT_KEY,
	SORT_WHERE, /* the tid, and the op in the lowest bits */
	SORT_ORDER,
	SORT_IMAGE,
	SORT_UNKNOWN_OP,
	SORT_COLUMNS,
};

#define OP_BITS 3
#define OFFSET_BITS 16

/* Returns false to end the scan. */
typedef bool (*ScanVisit)(const Row *row, ItemPointer tid, void *arg);

typedef struct RowScan
{
	const RowFormat *format;
	ScanVisit visit;
	void *arg;
	MemoryContext row_memory;
	bool goes_on;
} RowScan;

struct SortedRows
{
	RowFormat *format;
	Tuplesortstate *sort;
	TupleTableSlot *slot;
	TableRow row;
};

typedef struct KeyBound
{
	const Column *key;
	Datum bound;
} KeyBound;

static void
changed_meanwhile(void)
{
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg(
				"a partition was altered or dropped while it was being read"));
}

/* Partitions of one table may number their columns differently. */
static AttrNumber
column_number(Relation leaf, const Column *column)
{
	AttrNumber number = get_attnum(RelationGetRelid(leaf), column->name);

	if (number <= 0 ||
		getBaseType(get_atttype(RelationGetRelid(leaf), number)) !=
			column->type->type_id)
		changed_meanwhile();
	return number;
}

/* Visit the rows in a range of blocks of a locked table. */
static void
scan_blocks(RowScan *scan, Relation leaf, BlockNumber first, BlockNumber end)
{
	const RowFormat *format = scan->format;
	const Column *columns[] = {&format->key, &format->id, &format->op,
							   &format->order};
	int ncolumns = format->order.name ? SCAN_COLUMNS : SCAN_ORDER;
	AttrNumber numbers[SCAN_COLUMNS];
	Datum values[SCAN_COLUMNS] = {0};
	bool nulls[SCAN_COLUMNS] = {[SCAN_ORDER] = true};
	const Row row = {values, nulls};
	TupleTableSlot *slot = table_slot_create(leaf, NULL);
	ItemPointerData from;
	ItemPointerData to;
	TableScanDesc heap;

	/* After the lock: to an older one, a rewritten table would look empty. */
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());

	for (int i = 0; i < ncolumns; i++)
		numbers[i] = column_number(leaf, columns[i]);
	ItemPointerSet(&from, first, FirstOffsetNumber);
	ItemPointerSet(&to, end - 1, MaxOffsetNumber);
	heap = table_beginscan_tidrange(leaf, snapshot, &from, &to);
	while (scan->goes_on &&
		   table_scan_getnextslot_tidrange(heap, ForwardScanDirection, slot))
	{
		MemoryContext caller;

		for (int i = 0; i < ncolumns; i++)
			values[i] = slot_getattr(slot, numbers[i], &nulls[i]);
		caller = MemoryContextSwitchTo(scan->row_memory);
		scan->goes_on = scan->visit(&row, &slot->tts_tid, scan->arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scan->row_memory);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(heap);
	UnregisterSnapshot(snapshot);
}

/*
 * Visit the rows of one table.  A new file means that VACUUM FULL has moved
 * the rows between two locks.
 */
static void
scan_leaf(RowScan *scan, Oid relation)
{
	Oid file = InvalidOid;
	BlockNumber first = 0;
	BlockNumber blocks;

	do
	{
		Relation leaf = try_table_open(relation, AccessShareLock);
		BlockNumber end;

		if (leaf == NULL || (first > 0 && leaf->rd_rel->relfilenode != file))
			changed_meanwhile();
		file = leaf->rd_rel->relfilenode;
		blocks = RelationGetNumberOfBlocks(leaf);
		end = Min(blocks, first + BLOCKS_PER_LOCK);
		if (first < end)
			scan_blocks(scan, leaf, first, end);
		table_close(leaf, AccessShareLock);
		wait_check_interrupts();
		first = end;
	} while (first < blocks && scan->goes_on);
}

/* Returns false if a visit ended it. */
static bool
scan_partition(const RowFormat *format, const Partition *partition,
			   ScanVisit visit, void *arg)
{
	RowScan scan = {format, visit, arg,
					AllocSetContextCreate(CurrentMemoryContext,
										  "pg_reclaim row",
										  ALLOCSET_DEFAULT_SIZES),
					true};

	foreach_oid(relation,
				find_all_inheritors(partition->relation, NoLock, NULL))
	{
		char kind = get_rel_relkind(relation);

		if (kind == RELKIND_FOREIGN_TABLE)
			ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("cannot read foreign table \"%s\" as part of a journal",
						   get_rel_name(relation)));
		if (kind != RELKIND_PARTITIONED_TABLE && scan.goes_on)
			scan_leaf(&scan, relation);
	}
	MemoryContextDelete(scan.row_memory);
	return scan.goes_on;
}

static bool
is_not_below(const Row *row, ItemPointer tid, void *arg)
{
	const KeyBound *limit = arg;

	return row_is_null(row, SCAN_KEY) ||
		   DatumGetInt32(FunctionCall2(&limit->key->type->cmp_proc_finfo,
									   row->values[SCAN_KEY], limit->bound)) >=
			   0;
}

bool
rows_exist_below(const RowFormat *format, const Partition *partition,
				 const char *key)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(format->key.type->type_id, &input, &parameter);
	return !scan_partition(format, partition, is_not_below,
						   &(KeyBound){&format->key,
									   OidInputFunctionCall(input,
															unconstify(char *,
																	   key),
															parameter, -1)});
}

/* Add a scanned row to the sort. */
static bool
sort_row(const Row *row, ItemPointer tid, void *arg)
{
	SortedRows *rows = arg;
	TupleTableSlot *slot = ExecClearTuple(rows->slot);
	Row out = {slot->tts_values, memset(slot->tts_isnull, true, SORT_COLUMNS)};
	Op op = row_is_null(row, SCAN_OP) ?
				OP_UNKNOWN :
				op_from_datum(rows->format, row->values[SCAN_OP]);
	int64 where = (int64) ItemPointerGetBlockNumber(tid) << OFFSET_BITS |
				  ItemPointerGetOffsetNumber(tid);

	row_set(&out, SORT_KEY, row->values[SCAN_KEY]);
	row_set(&out, SORT_WHERE, Int64GetDatum(where << OP_BITS | op));
	if (!row_is_null(row, SCAN_ID))
	{
		RecordId id = id_from_datum(rows->format, &row->values[SCAN_ID]);

		row_set(&out, SORT_CODE, Int64GetDatum(id.code));
		if (id.image)
			row_set(&out, SORT_IMAGE,
					PointerGetDatum(
						cstring_to_text_with_len(id.image, id.length)));
	}
	if (!row_is_null(row, SCAN_ORDER))
		row_set(&out, SORT_ORDER,
				rows->format->order.type->typlen == -1 ?
					PointerGetDatum(
						PG_DETOAST_DATUM_PACKED(row->values[SCAN_ORDER])) :
					row->values[SCAN_ORDER]);
	if (op == OP_UNKNOWN && !row_is_null(row, SCAN_OP))
		row_set(&out, SORT_UNKNOWN_OP,
				CStringGetTextDatum(
					column_text(&rows->format->op, row->values[SCAN_OP])));
	tuplesort_puttupleslot(rows->sort, ExecStoreVirtualTuple(slot));
	return true;
}

static TupleDesc
sort_layout(const RowFormat *format)
{
	const Oid types[] = {[SORT_CODE] = INT8OID,
						 [SORT_KEY] = format->key.type->type_id,
						 [SORT_WHERE] = INT8OID,
						 [SORT_ORDER] = format->order.name ?
											format->order.type->type_id :
											BOOLOID,
						 [SORT_IMAGE] = BYTEAOID,
						 [SORT_UNKNOWN_OP] = TEXTOID};
	TupleDesc layout = CreateTemplateTupleDesc(SORT_COLUMNS);

	for (int i = 0; i < SORT_COLUMNS; i++)
		TupleDescInitEntry(layout, i + 1, NULL, types[i], -1, 0);
	return layout;
}

static Tuplesortstate *
begin_sort(const RowFormat *format, TupleDesc layout, bool newest_first)
{
	const Column bigint = {"", InvalidOid,
						   lookup_type_cache(INT8OID, TYPECACHE_LT_OPR |
														  TYPECACHE_GT_OPR)};
	const Column *columns[] = {&bigint, &format->key, &format->order, &bigint};
	const int positions[] = {SORT_CODE, SORT_KEY, SORT_ORDER, SORT_WHERE};
	AttrNumber numbers[lengthof(columns)];
	Oid operators[lengthof(columns)];
	Oid collations[lengthof(columns)];
	bool nulls_first[lengthof(columns)];
	int nkeys = 0;

	for (int i = 0; i < (int) lengthof(columns); i++)
	{
		if (columns[i]->name == NULL)
			continue;
		numbers[nkeys] = positions[i] + 1;
		nulls_first[nkeys] = newest_first && i > 0;
		operators[nkeys] = nulls_first[nkeys] ? columns[i]->type->gt_opr :
												columns[i]->type->lt_opr;
		collations[nkeys++] = columns[i]->collation;
	}
	return tuplesort_begin_heap(layout, nkeys, numbers, operators, collations,
								nulls_first, maintenance_work_mem, NULL,
								TUPLESORT_NONE);
}

SortedRows *
rows_sort(RowFormat *format, const Partition *partition, bool newest_first)
{
	SortedRows *rows = palloc(sizeof(SortedRows));
	TupleDesc layout = sort_layout(format);

	*rows = (SortedRows){format, begin_sort(format, layout, newest_first),
						 MakeSingleTupleTableSlot(layout, &TTSOpsVirtual)};
	scan_partition(format, partition, sort_row, rows);
	tuplesort_performsort(rows->sort);
	ExecDropSingleTupleTableSlot(rows->slot);
	rows->slot = MakeSingleTupleTableSlot(layout, &TTSOpsMinimalTuple);
	return rows;
}

const TableRow *
rows_next(SortedRows *rows)
{
	const Row in = {rows->slot->tts_values, rows->slot->tts_isnull};
	TableRow *row = &rows->row;
	int64 where;

	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_gettupleslot(rows->sort, true, false, rows->slot, NULL))
		return NULL;
	slot_getallattrs(rows->slot);
	where = row_bigint(&in, SORT_WHERE);
	*row = (TableRow){!row_is_null(&in, SORT_CODE),
					  {row_bigint(&in, SORT_CODE)},
					  (Op) (where & ((1 << OP_BITS) - 1)),
					  row_text(&in, SORT_UNKNOWN_OP),
					  in.values[SORT_KEY]};
	ItemPointerSet(&row->tid, (BlockNumber) (where >> (OP_BITS + OFFSET_BITS)),
				   (OffsetNumber) (where >> OP_BITS));
	if (!row_is_null(&in, SORT_IMAGE))
	{
		row->id.image = VARDATA_ANY(DatumGetPointer(in.values[SORT_IMAGE]));
		row->id.length =
			VARSIZE_ANY_EXHDR(DatumGetPointer(in.values[SORT_IMAGE]));
	}
	return row;
}

void
rows_end(SortedRows *rows)
{
	ExecDropSingleTupleTableSlot(rows->slot);
	tuplesort_end(rows->sort);
	pfree(rows);
}
