/*
 * seeker.h
 *		Looking up one key after another in a B-tree.
 */
#ifndef RECLAIM_SEEKER_H
#define RECLAIM_SEEKER_H

#include "executor/tuptable.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct Seeker Seeker;

/* The index ascends in every column, and the snapshot is an MVCC one. */
extern Seeker *seeker_begin(Relation heap, Relation index, Snapshot snapshot);
extern void seeker_end(Seeker *seeker);

/*
 * Aim at the rows whose leading index columns equal "key".  Keys may come in
 * any order, but are found fastest when only their last column ascends.
 */
extern void seeker_seek(Seeker *seeker, const Datum *key, int nkeys);

/* The same, but the last column may also be greater. */
extern void seeker_seek_from(Seeker *seeker, const Datum *key, int nkeys);

/* Fetch the next of those rows, in the index's order. */
extern bool seeker_next(Seeker *seeker, TupleTableSlot *row);

/*
 * Has the index no entry with this key, visible or not?  That is much quicker
 * to tell than to open a table and find no row.
 */
extern bool index_lacks(Oid index, const Datum *key, int nkeys);

#endif
