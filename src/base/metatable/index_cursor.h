/*
 * index_cursor.h
 *		Looking up one key after another in a B-tree.
 */
#ifndef RECLAIM_BASE_METATABLE_INDEX_CURSOR_H
#define RECLAIM_BASE_METATABLE_INDEX_CURSOR_H

#include "executor/tuptable.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef struct IndexCursor IndexCursor;

/* The index ascends in every column, and the snapshot is an MVCC one. */
extern IndexCursor *index_cursor_begin(Relation heap, Relation index,
									   Snapshot snapshot);
extern void index_cursor_end(IndexCursor *cursor);

/*
 * Position on the rows whose leading index columns equal "key".  Keys may come
 * in any order, but are found fastest when only their last column ascends.
 */
extern void index_cursor_seek(IndexCursor *cursor, const Datum *key,
							  int nkeys);

/* The same, but the last column may also be greater. */
extern void index_cursor_seek_from(IndexCursor *cursor, const Datum *key,
								   int nkeys);

/* Fetch the next of those rows, in the index's order. */
extern bool index_cursor_next(IndexCursor *cursor, TupleTableSlot *row);

/*
 * Has the index no entry with this key, visible or not?  That is much quicker
 * to tell than to open a table and find no row.
 */
extern bool index_lacks(Oid index, const Datum *key, int nkeys);

/*
 * Where the row with this key is now.  Unlike any query, this takes no
 * predicate lock, which would cover the other keys on the index's page.
 */
extern bool index_locate(Oid heap, Oid index, const Datum *key, int nkeys,
						 ItemPointer place);

#endif
