/*
 * table.h
 *		Direct access to rows, for paths too hot for SQL.
 *
 * This treats a table as PostgreSQL treats a catalog: no constraint but
 * uniqueness is checked, and no default is filled in.  The table must be
 *listed in columns.h.  The caller has checked the user's rights.
 *
 * A Table sees what was committed, or written by this transaction, before it
 * was opened.  So lock first, and write each row at most once per opening.
 */
#ifndef RECLAIM_TABLE_H
#define RECLAIM_TABLE_H

#include "storage/itemptr.h"

#include "core/columns.h"
#include "core/row.h"

typedef struct Table Table;

#define TABLE_KEY(...) \
	(const Datum[]){__VA_ARGS__}, lengthof(((const Datum[]){__VA_ARGS__}))

/* "index" serves the lookups; NULL if there will be none. */
extern Table *table_begin(const char *name, const char *index, bool write);
extern Table *table_begin_by_oid(Oid heap, Oid index, bool write);
extern void table_finish(Table *table);

/*
 * Look up a unique key, as in table_find(table, TABLE_KEY(a, b)).  The row is
 * valid until the next lookup.  table_find_locked() waits for other writers of
 * the row, and returns its newest version.  Many lookups are fastest in the
 * index's order.
 */
extern Row *table_find(Table *table, const Datum *key, int nkeys);
extern Row *table_find_locked(Table *table, const Datum *key, int nkeys);

/* table_find() that first looks where the row was last seen, however long ago */
extern Row *table_find_near(Table *table, ItemPointerData place,
							const Datum *key, int nkeys);

/* FOR KEY SHARE, which passes writers: the row may not be the newest. */
extern Row *table_find_shared(Table *table, const Datum *key, int nkeys);

/* The rows whose leading index columns equal "key", in the index's order */
extern void table_seek(Table *table, const Datum *key, int nkeys);
extern Row *table_next(Table *table);

/* The same, but the last column may also be greater. */
extern void table_seek_from(Table *table, const Datum *key, int nkeys);

/*
 * Lock the row last returned FOR KEY SHARE, at any isolation level.  Returns
 * false if it was deleted or replaced.  Either way, read it again afterwards.
 */
extern bool table_share_lock(Table *table);

/* Lock it FOR UPDATE, unless someone else has locked or changed it. */
extern bool table_try_lock(Table *table);

/* Write back the row last returned, and return its new place. */
extern ItemPointerData table_save(Table *table);

/*
 * Delete it.  table_take() is for a row that others may be writing: it waits
 * for them, and returns false if one of them deleted it.
 */
extern void table_remove(Table *table);
extern bool table_take(Table *table);

/* Delete the rows that have one of these distinct ids first in the index. */
extern void table_delete_ids(const char *name, const char *index,
							 const int64 *ids, int count);

/* Start a row of NULLs, fill it in, and add it. */
extern Row *table_blank(Table *table);
extern void table_add(Table *table);

/* Faster for many rows, which are all in by table_finish() */
extern void table_add_later(Table *table);

extern int64 table_next_id(const char *sequence);

#endif
