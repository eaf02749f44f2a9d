/*
 * row_access.h
 *		Writing rows past the executor, on every version of PostgreSQL.
 *
 * The access methods' signatures differ between 15 and 18.  No function tells
 * the oldest transaction that a snapshot misses, so its fields are read; they
 * are the same in 15 to 18.
 */
#ifndef RECLAIM_COMPAT_ROW_ACCESS_H
#define RECLAIM_COMPAT_ROW_ACCESS_H

#include "access/genam.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "nodes/execnodes.h"

#if PG_VERSION_NUM < 170000
#define index_insert_cleanup(index, info) ((void) 0)
#endif

/* What simple_table_tuple_update() says about the indexes */
#if PG_VERSION_NUM >= 160000
typedef TU_UpdateIndexes IndexesToUpdate;
#define index_needs_update(which, info) \
	((which) == TU_All || \
	 ((which) == TU_Summarizing && (info)->ii_Summarizing))
#else
typedef bool IndexesToUpdate;
#define index_needs_update(which, info) (which)
#endif

static inline IndexScanDesc
index_begin_plain_scan(Relation heap, Relation index, Snapshot snapshot,
					   int nkeys)
{
#if PG_VERSION_NUM >= 180000
	return index_beginscan(heap, index, snapshot, NULL, nkeys, 0);
#else
	return index_beginscan(heap, index, snapshot, nkeys, 0);
#endif
}

/* The lowest xid, our own aside, whose changes the snapshot may not see */
static inline FullTransactionId
snapshot_first_unseen(Snapshot snapshot)
{
	FullTransactionId next = ReadNextFullTransactionId();
	TransactionId first = snapshot->xmax;

	for (uint32 i = 0; i < snapshot->xcnt; i++)
		if (TransactionIdPrecedes(snapshot->xip[i], first))
			first = snapshot->xip[i];
	next.value -= (uint32) (XidFromFullTransactionId(next) - first);
	return next;
}

#endif
