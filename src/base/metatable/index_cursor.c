/*
 * seeker.c
 *		Looking up one key after another in a B-tree.
 *
 * A batch's keys are often neighbours in the index, or all lie in one gap of
 * it.  Walking on from the last key is then far cheaper than descending from
 * the root.  So we try walking, and each time that it does not pay, we descend
 * for four times as many keys before trying again.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/relscan.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "core/seeker.h"

#define MAX_KEYS 4

/* A descent costs about as much as walking past this many entries. */
#define STEPS_PER_DESCENT 24
#define MAX_CREDIT (8 * STEPS_PER_DESCENT)

#define FIRST_REST 2
#define LONGEST_REST 512

struct Seeker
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

Seeker *
seeker_begin(Relation heap, Relation index, Snapshot snapshot)
{
	Seeker *seeker = palloc(sizeof(Seeker));

	*seeker = (Seeker){heap, index, snapshot, .rest = FIRST_REST,
					   .next_rest = FIRST_REST};
	return seeker;
}

static Form_pg_attribute
key_column(const Seeker *seeker, int column)
{
	return TupleDescAttr(RelationGetDescr(seeker->index), column);
}

static Datum
keep(Seeker *seeker, int column, Datum value)
{
	Form_pg_attribute type = key_column(seeker, column);
	MemoryContext caller =
		MemoryContextSwitchTo(GetMemoryChunkContext(seeker));
	Datum copy = datumCopy(value, type->attbyval, type->attlen);

	MemoryContextSwitchTo(caller);
	return copy;
}

static void
discard(const Seeker *seeker, int column, Datum copy)
{
	if (!key_column(seeker, column)->attbyval)
		pfree(DatumGetPointer(copy));
}

static void
stop_walking(Seeker *seeker)
{
	if (!seeker->is_walking)
		return;
	for (int i = 0; i < seeker->scan->numberOfKeys; i++)
		discard(seeker, i, seeker->start[i]);
	discard(seeker, seeker->scan->numberOfKeys - 1, seeker->key);
	seeker->is_walking = false;
}

void
seeker_end(Seeker *seeker)
{
	stop_walking(seeker);
	if (seeker->scan)
		index_endscan(seeker->scan);
	pfree(seeker);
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
begin_scan(Seeker *seeker, int nkeys)
{
	Relation index = seeker->index;

	for (int i = 0; i < nkeys; i++)
		equality_key(&seeker->equal[i], index, i, 0);
	if (seeker->scan)
		index_endscan(seeker->scan);
	seeker->scan = index_beginscan(seeker->heap, index, seeker->snapshot,
#if PG_VERSION_NUM >= 180000
								   NULL,
#endif
								   nkeys, 0);
}

static void
descend(Seeker *seeker, const Datum *key, int nkeys, bool last_is_minimum)
{
	Relation index = seeker->index;
	ScanKeyData keys[MAX_KEYS];

	if (seeker->scan == NULL || seeker->scan->numberOfKeys != nkeys)
		begin_scan(seeker, nkeys);
	for (int i = 0; i < nkeys; i++)
	{
		keys[i] = seeker->equal[i];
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
	seeker->scan->xs_want_itup = seeker->is_walking;
	index_rescan(seeker->scan, keys, nkeys, NULL, 0);
}

static int
compare(const Seeker *seeker, int column, Datum a, Datum b)
{
	return DatumGetInt32(
		FunctionCall2Coll(index_getprocinfo(seeker->index, column + 1,
											BTORDER_PROC),
						  seeker->index->rd_indcollation[column], a, b));
}

/* Of the entry that the walk stands on, with the walk's key */
static int
compare_entry(const Seeker *seeker)
{
	IndexScanDesc scan = seeker->scan;
	int last = scan->numberOfKeys - 1;
	bool isnull;

	if (seeker->at_end)
		return 1;
	return compare(seeker, last,
				   index_getattr(scan->xs_itup, last + 1, scan->xs_itupdesc,
								 &isnull),
				   seeker->key);
}

static void
step(Seeker *seeker)
{
	seeker->at_end = !index_getnext_tid(seeker->scan, ForwardScanDirection);
	seeker->was_fetched = false;
}

static void
start_walking(Seeker *seeker, const Datum *key, int nkeys)
{
	for (int i = 0; i < nkeys; i++)
		seeker->start[i] = keep(seeker, i, key[i]);
	seeker->key = keep(seeker, nkeys - 1, key[nkeys - 1]);
	seeker->is_walking = true;
	seeker->credit = STEPS_PER_DESCENT;
	descend(seeker, seeker->start, nkeys, true);
	step(seeker);
}

static bool
lies_ahead(const Seeker *seeker, const Datum *key, int nkeys)
{
	int last = nkeys - 1;

	if (nkeys != seeker->scan->numberOfKeys)
		return false;
	for (int i = 0; i < last; i++)
		if (compare(seeker, i, key[i], seeker->start[i]) != 0)
			return false;
	return compare(seeker, last, key[last], seeker->key) > 0;
}

/* Returns false if it is too far. */
static bool
walk_to(Seeker *seeker, int last, Datum key)
{
	discard(seeker, last, seeker->key);
	seeker->key = keep(seeker, last, key);
	seeker->credit = Min(seeker->credit + STEPS_PER_DESCENT, MAX_CREDIT);
	if (seeker->credit == MAX_CREDIT)
		seeker->next_rest = FIRST_REST;

	for (; compare_entry(seeker) < 0; step(seeker))
		if (--seeker->credit < 0)
			return false;
	return true;
}

void
seeker_seek(Seeker *seeker, const Datum *key, int nkeys)
{
	if (seeker->is_walking)
	{
		if (lies_ahead(seeker, key, nkeys) &&
			walk_to(seeker, nkeys - 1, key[nkeys - 1]))
			return;
		stop_walking(seeker);
		seeker->rest = seeker->next_rest;
		seeker->next_rest = Min(seeker->next_rest * 4, LONGEST_REST);
	}
	if (seeker->rest-- > 0)
		descend(seeker, key, nkeys, false);
	else
		start_walking(seeker, key, nkeys);
}

void
seeker_seek_from(Seeker *seeker, const Datum *key, int nkeys)
{
	stop_walking(seeker);
	descend(seeker, key, nkeys, true);
}

bool
seeker_next(Seeker *seeker, TupleTableSlot *row)
{
	if (!seeker->is_walking)
		return index_getnext_slot(seeker->scan, ForwardScanDirection, row);

	for (; compare_entry(seeker) == 0; step(seeker))
		if (!seeker->was_fetched && index_fetch_heap(seeker->scan, row))
		{
			seeker->was_fetched = true;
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
	IndexScanDesc scan = index_beginscan_bitmap(index, SnapshotAny,
#if PG_VERSION_NUM >= 180000
												NULL,
#endif
												nkeys);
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
