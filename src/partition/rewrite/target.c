/*
 * target.c
 *		Writing single rows to a rewrite's new table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "compat/foreach.h"
#include "compat/row_access.h"
#include "partition/rewrite/target.h"

PG_FUNCTION_INFO_V1(reclaim_row_hash);

/* Writers of equal rows can keep moving them past a scan, but not for long. */
#define MAX_SEARCHES 100

typedef struct TargetIndex
{
	Relation relation;
	IndexInfo *info;
	ExprState *predicate;
	IndexUniqueCheck check;
} TargetIndex;

struct Target
{
	Relation relation;
	List *indexes;
	const TargetIndex *finder;
	EState *estate;
	TupleTableSlot *current; /* an image */
	TupleTableSlot *found;	 /* a row of the table */
};

AttrNumber *
map_columns(TupleDesc from, TupleDesc to)
{
	AttrNumber *map = palloc0(sizeof(AttrNumber) * to->natts);
	int mapped = 0;

	for (int i = 0; i < from->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(from, i);
		int n = mapped;

		if (column->attisdropped)
			continue;
		for (int tried = 0; tried < to->natts; tried++, n++)
			if (strcmp(NameStr(TupleDescAttr(to, n % to->natts)->attname),
					   NameStr(column->attname)) == 0 &&
				TupleDescAttr(to, n % to->natts)->atttypid == column->atttypid)
			{
				map[n % to->natts] = column->attnum;
				mapped++;
				break;
			}
	}
	return mapped == to->natts ? map : NULL;
}

void
map_row(const AttrNumber *map, TupleTableSlot *from, int ncolumns,
		Datum *values, bool *nulls)
{
	slot_getallattrs(from);
	for (int i = 0; i < ncolumns; i++)
	{
		values[i] = from->tts_values[map ? map[i] - 1 : i];
		nulls[i] = from->tts_isnull[map ? map[i] - 1 : i];
	}
}

bytea *
row_image(const AttrNumber *map, TupleTableSlot *row, TupleDesc to)
{
	Datum *values = palloc(sizeof(Datum) * to->natts);
	bool *nulls = palloc(sizeof(bool) * to->natts);

	map_row(map, row, to->natts, values, nulls);
	for (int i = 0; i < to->natts; i++)
		if (!nulls[i] && TupleDescAttr(to, i)->attlen == -1)
			values[i] = PointerGetDatum(PG_DETOAST_DATUM(values[i]));

	/* A new tuple's header starts with its length, as any varlena does. */
	return (bytea *) heap_form_tuple(to, values, nulls)->t_data;
}

Datum
reclaim_row_hash(PG_FUNCTION_ARGS)
{
	HeapTupleData tuple = {0};
	TupleDesc layout;
	uint32 hash = 0;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	tuple.t_data = PG_GETARG_HEAPTUPLEHEADER(0);
	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	layout = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(tuple.t_data),
									HeapTupleHeaderGetTypMod(tuple.t_data));
	for (int i = 0; i < layout->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(layout, i);
		bool isnull;
		Datum value = heap_getattr(&tuple, i + 1, layout, &isnull);

		if (!isnull)
			hash = hash_combine(hash, datum_image_hash(value, column->attbyval,
													   column->attlen));
	}
	ReleaseTupleDesc(layout);
	PG_RETURN_INT32((int32) hash);
}

static bool
is_listed(const char *name, Datum names)
{
	Datum *elements;
	int count;

	deconstruct_array(DatumGetArrayTypeP(names), TEXTOID, -1, false,
					  TYPALIGN_INT, &elements, NULL, &count);
	for (int i = 0; i < count; i++)
		if (strcmp(TextDatumGetCString(elements[i]), name) == 0)
			return true;
	return false;
}

/*
 * The whole table's unique indexes include its key, so the sources enforce
 * them; here they would only trip over changes that arrive out of order.  But
 * nothing else enforces a partition's own across the sources.
 */
static void
open_index(Target *target, Oid oid, const TargetIndexes *names)
{
	TargetIndex *index = palloc(sizeof(TargetIndex));
	const char *name;

	index->relation = index_open(oid, RowExclusiveLock);
	name = RelationGetRelationName(index->relation);
	index->info = BuildIndexInfo(index->relation);
	index->predicate =
		ExecPrepareQual(index->info->ii_Predicate, target->estate);
	index->check =
		index->info->ii_Unique && is_listed(name, names->own_uniques) ?
			UNIQUE_CHECK_YES :
			UNIQUE_CHECK_NO;
	target->indexes = lappend(target->indexes, index);

	if (index->relation->rd_rel->relam == BTREE_AM_OID &&
		strcmp(name, names->finder) == 0)
		target->finder = index;
}

Target *
target_open(Relation relation, const TargetIndexes *names)
{
	Target *target = palloc0(sizeof(Target));

	target->relation = relation;
	target->estate = CreateExecutorState();
	target->current =
		MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsHeapTuple);
	target->found = table_slot_create(relation, NULL);
	foreach_oid(oid, RelationGetIndexList(relation))
		open_index(target, oid, names);
	if (target->finder)
		return target;
	target_close(target);
	return NULL;
}

void
target_close(Target *target)
{
	foreach_ptr(TargetIndex, index, target->indexes)
	{
		index_insert_cleanup(index->relation, index->info);
		index_close(index->relation, NoLock);
	}
	ExecDropSingleTupleTableSlot(target->current);
	ExecDropSingleTupleTableSlot(target->found);
	FreeExecutorState(target->estate);
}

/* Make this image the current row, for the table and for index expressions. */
static void
set_current_row(Target *target, const bytea *image)
{
	HeapTupleData tuple = {.t_len = VARSIZE(image),
						   .t_data =
							   (HeapTupleHeader) unconstify(bytea *, image)};
	MemoryContext caller = MemoryContextSwitchTo(target->current->tts_mcxt);

	ExecStoreHeapTuple(heap_copytuple(&tuple), target->current, true);
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(target->estate);
	GetPerTupleExprContext(target->estate)->ecxt_scantuple = target->current;
}

static void
add_to_index(Target *target, const TargetIndex *index)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	if (!index->info->ii_ReadyForInserts ||
		!ExecQual(index->predicate, GetPerTupleExprContext(target->estate)))
		return;
	FormIndexDatum(index->info, target->current, target->estate, values,
				   nulls);
	index_insert(index->relation, values, nulls, &target->current->tts_tid,
				 target->relation, index->check, false, index->info);
}

void
target_insert(Target *target, const bytea *image)
{
	set_current_row(target, image);
	simple_table_tuple_insert(target->relation, target->current);
	foreach_ptr(TargetIndex, index, target->indexes)
		add_to_index(target, index);
}

/* SnapshotSelf sees the latest rows, and takes no predicate lock. */
static IndexScanDesc
scan_for_current(Target *target)
{
	Relation index = target->finder->relation;
	int nkeys = IndexRelationGetNumberOfKeyAttributes(index);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	ScanKeyData keys[INDEX_MAX_KEYS];
	IndexScanDesc scan =
		index_begin_plain_scan(target->relation, index, SnapshotSelf, nkeys);

	FormIndexDatum(target->finder->info, target->current, target->estate,
				   values, nulls);
	for (int i = 0; i < nkeys; i++)
		ScanKeyEntryInitialize(&keys[i],
							   nulls[i] ? SK_ISNULL | SK_SEARCHNULL : 0, i + 1,
							   BTEqualStrategyNumber, InvalidOid,
							   index->rd_indcollation[i],
							   get_opcode(
								   get_opfamily_member(index->rd_opfamily[i],
													   index->rd_opcintype[i],
													   index->rd_opcintype[i],
													   BTEqualStrategyNumber)),
							   values[i]);
	index_rescan(scan, keys, nkeys, NULL, 0);
	return scan;
}

/*
 * Lock a row that equals the image.  One that somebody else has locked stands
 * for an equal row of theirs, so we pass it by, and never wait.
 */
static TM_Result
lock_equal(Target *target, const bytea *image, ItemPointer tid)
{
	IndexScanDesc scan = scan_for_current(target);
	TM_Result result = TM_Invisible;

	while (result != TM_Ok &&
		   index_getnext_slot(scan, ForwardScanDirection, target->found))
	{
		const bytea *other =
			row_image(NULL, target->found, RelationGetDescr(target->relation));
		TM_FailureData failure;

		if (VARSIZE(other) != VARSIZE(image) ||
			memcmp(other, image, VARSIZE(image)) != 0)
			continue;
		*tid = target->found->tts_tid;
		result =
			table_tuple_lock(target->relation, tid, SnapshotSelf,
							 target->found, GetCurrentCommandId(true),
							 LockTupleExclusive, LockWaitSkip, 0, &failure);
	}
	index_endscan(scan);
	return result;
}

/* A true update, so that whoever waits for the row can follow it. */
static void
update_row(Target *target, ItemPointer tid, const bytea *image)
{
	IndexesToUpdate which;

	set_current_row(target, image);
	simple_table_tuple_update(target->relation, tid, target->current,
							  SnapshotSelf, &which);
	foreach_ptr(TargetIndex, index, target->indexes)
		if (index_needs_update(which, index->info))
			add_to_index(target, index);
}

bool
target_replace(Target *target, const bytea *image, const bytea *successor)
{
	ItemPointerData tid;
	TM_Result result;
	int searches = 0;

	/* The row may be one that this very command has written. */
	CommandCounterIncrement();
	set_current_row(target, image);
	do
		result = lock_equal(target, image, &tid);
	while (result != TM_Ok && result != TM_Invisible &&
		   ++searches < MAX_SEARCHES);
	if (result != TM_Ok)
		return false;

	if (successor)
		update_row(target, &tid, successor);
	else
		simple_table_tuple_delete(target->relation, &tid, SnapshotSelf);
	return true;
}
