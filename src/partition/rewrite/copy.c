/*
 * copy.c
 *		Copying the sources' rows, as of one snapshot, into the new table.
 *
 * A source is locked for only a few blocks at a time, so that a user's DDL
 * does not wait for the copy, with every other user behind it.  The rewrite
 * then fails at its next check.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat/foreach.h"
#include "partition/rewrite/mirror.h"
#include "partition/rewrite/target.h"
#include "runtime/step.h"
#include "runtime/worker_slots.h"

#define BLOCKS_PER_LOCK 128
#define ROWS_PER_INSERT 512

typedef struct Copy
{
	const RewriteJob *job;
	RewriteFilter filter;
	void *arg;
	Snapshot snapshot;
	Relation target;
	BulkInsertState bulk;
	TupleTableSlot *batch[ROWS_PER_INSERT];
	int batched;
	MemoryContext row_memory;
	int64 bytes_done;
	int64 bytes_total;
} Copy;

static void
flush(Copy *copy)
{
	table_multi_insert(copy->target, copy->batch, copy->batched,
					   GetCurrentCommandId(true), TABLE_INSERT_SKIP_FSM,
					   copy->bulk);
	copy->batched = 0;
}

static bool
is_kept(const Copy *copy, TupleTableSlot *row)
{
	MemoryContext caller;
	bool kept;

	if (copy->filter == NULL)
		return true;
	caller = MemoryContextSwitchTo(copy->row_memory);
	kept = copy->filter(row, copy->arg);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(copy->row_memory);
	return kept;
}

/* Add a row to the batch, and insert the batch when it is full. */
static void
add_row(Copy *copy, const AttrNumber *map, TupleTableSlot *row)
{
	TupleTableSlot *slot = ExecClearTuple(copy->batch[copy->batched++]);

	map_row(map, row, slot->tts_tupleDescriptor->natts, slot->tts_values,
			slot->tts_isnull);
	ExecMaterializeSlot(ExecStoreVirtualTuple(slot));

	/* The insert holds all of a batch's TOAST values in memory at once. */
	if (copy->batched == ROWS_PER_INSERT ||
		HeapTupleHasExternal(ExecFetchSlotHeapTuple(slot, false, NULL)))
	{
		MemoryContext caller = MemoryContextSwitchTo(copy->row_memory);

		flush(copy);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(copy->row_memory);
	}
}

static void
copy_blocks(Copy *copy, Relation source, const AttrNumber *map,
			BlockNumber first, BlockNumber end)
{
	TupleTableSlot *row = table_slot_create(source, NULL);
	ItemPointerData from;
	ItemPointerData to;
	TableScanDesc scan;

	ItemPointerSet(&from, first, FirstOffsetNumber);
	ItemPointerSet(&to, end - 1, MaxOffsetNumber);
	scan = table_beginscan_tidrange(source, copy->snapshot, &from, &to);
	while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, row))
		if (is_kept(copy, row))
			add_row(copy, map, row);
	if (copy->batched > 0)
		flush(copy);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
}

/* Lock and open a source, and map its columns to the new table's. */
static Relation
open_source(const Copy *copy, Oid relation, const AttrNumber **map)
{
	Relation source = try_table_open(relation, AccessShareLock);

	*map = source ? map_columns(RelationGetDescr(source),
								RelationGetDescr(copy->target)) :
					NULL;
	if (*map == NULL)
	{
		job_check_unchanged(copy->job);
		elog(ERROR, "the new partition does not have the old ones' columns");
	}
	return source;
}

/* Blocks that are added after the snapshot have nothing that it sees. */
static BlockNumber
count_blocks(const Copy *copy, Oid relation)
{
	const AttrNumber *map;
	Relation source = open_source(copy, relation, &map);
	BlockNumber blocks = RelationGetNumberOfBlocks(source);

	table_close(source, AccessShareLock);
	return blocks;
}

static void
copy_source(Copy *copy, Oid relation)
{
	BlockNumber blocks = count_blocks(copy, relation);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim blocks",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	for (BlockNumber first = 0, end; first < blocks; first = end)
	{
		const AttrNumber *map;
		Relation source = open_source(copy, relation, &map);

		end = first + Min(BLOCKS_PER_LOCK, blocks - first);
		copy_blocks(copy, source, map, first, end);
		table_close(source, AccessShareLock);
		MemoryContextReset(memory);

		copy->bytes_done += (int64) (end - first) * BLCKSZ;
		worker_slot_progress(copy->bytes_done,
							 Max(copy->bytes_done, copy->bytes_total));
		wait_check_interrupts();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

void
job_copy(const RewriteJob *job, RewriteFilter filter, void *arg)
{
	Copy copy = {job,
				 filter,
				 arg,
				 RegisterSnapshot(GetLatestSnapshot()),
				 table_open(job->target, RowExclusiveLock),
				 GetBulkInsertState()};

	copy.row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim row",
							  ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < ROWS_PER_INSERT; i++)
		copy.batch[i] = table_slot_create(copy.target, NULL);
	foreach_oid(source, job->sources)
		copy.bytes_total += (int64) count_blocks(&copy, source) * BLCKSZ;

	foreach_oid(source, job->sources)
		copy_source(&copy, source);
	mirror_skip_log(job, copy.snapshot);

	for (int i = 0; i < ROWS_PER_INSERT; i++)
		ExecDropSingleTupleTableSlot(copy.batch[i]);
	MemoryContextDelete(copy.row_memory);
	FreeBulkInsertState(copy.bulk);
	table_finish_bulk_insert(copy.target, TABLE_INSERT_SKIP_FSM);
	table_close(copy.target, NoLock);
	UnregisterSnapshot(copy.snapshot);
}
