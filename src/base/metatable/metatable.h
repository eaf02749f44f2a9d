/*
 * metatable.h
 *		Direct access to rows, for paths too hot for SQL.
 *
 * This treats a table as PostgreSQL treats a catalog: no constraint but
 * uniqueness is checked, and no default is filled in.  The table must be
 * listed in columns.h.  The caller has checked the user's rights.
 *
 * A Metatable sees what was committed, or written by this transaction, before
 * it was opened.  So lock first, and write each row at most once per opening.
 */
#ifndef RECLAIM_BASE_METATABLE_METATABLE_H
#define RECLAIM_BASE_METATABLE_METATABLE_H

#include "storage/itemptr.h"

#include "base/metatable/columns.h"
#include "base/row.h"

typedef struct Metatable Metatable;

#define METATABLE_KEY(...) \
	(const Datum[]){__VA_ARGS__}, lengthof(((const Datum[]){__VA_ARGS__}))

/* "index" serves the lookups; NULL if there will be none. */
extern Metatable *metatable_begin(const char *name, const char *index,
								  bool write);
extern Metatable *metatable_begin_by_oid(Oid heap, Oid index, bool write);
extern void metatable_finish(Metatable *table);

/*
 * Look up a unique key, as in metatable_find(table, METATABLE_KEY(a, b)).  The
 * row is valid until the next lookup.  metatable_find_locked() waits for other
 * writers of the row, and returns its newest version.  Many lookups are
 * fastest in the index's order.
 */
extern Row *metatable_find(Metatable *table, const Datum *key, int nkeys);
extern Row *metatable_find_locked(Metatable *table, const Datum *key,
								  int nkeys);

/* metatable_find() that first looks where the row was last seen, however long
 * ago */
extern Row *metatable_find_near(Metatable *table, ItemPointerData place,
								const Datum *key, int nkeys);

/* The rows whose leading index columns equal "key", in the index's order */
extern void metatable_seek(Metatable *table, const Datum *key, int nkeys);
extern Row *metatable_next(Metatable *table);

/* The same, but the last column may also be greater. */
extern void metatable_seek_from(Metatable *table, const Datum *key, int nkeys);

/*
 * Lock the row last returned FOR KEY SHARE, at any isolation level.  Returns
 * false if it was deleted.  It may have changed meanwhile, so read it again.
 */
extern bool metatable_share_lock(Metatable *table);

/* Lock it FOR UPDATE, unless someone else has locked or changed it. */
extern bool metatable_try_lock(Metatable *table);

/* Write back the row last returned, and return its new place. */
extern ItemPointerData metatable_save(Metatable *table);

/*
 * Delete it.  metatable_take() is for a row that others may be writing: it
 * waits for them, and returns false if one of them deleted it.
 */
extern void metatable_remove(Metatable *table);
extern bool metatable_take(Metatable *table);

/* Delete the rows that have one of these distinct ids first in the index. */
extern void metatable_delete_ids(const char *name, const char *index,
								 const int64 *ids, int count);

/* Start a row of NULLs, fill it in, and add it. */
extern Row *metatable_blank(Metatable *table);
extern void metatable_add(Metatable *table);

/* Faster for many rows, which are all in by metatable_finish() */
extern void metatable_add_later(Metatable *table);

/*
 * If the key of such a row is taken, this function raises the error.  Nobody
 * else may be writing those keys, because it does not wait for them.
 */
typedef void (*DuplicateFunction)(const Datum *key, void *arg);
extern void metatable_on_duplicate(Metatable *table,
								   DuplicateFunction function, void *arg);

/*
 * metatable_find_locked(), or else a row that has only the key.  Fill it in,
 * and metatable_put() saves or adds it.  Nobody else may be adding that key.
 */
extern Row *metatable_find_or_start(Metatable *table, bool *is_new,
									const Datum *key, int nkeys);
extern void metatable_put(Metatable *table, bool is_new);

extern int64 metatable_next_id(const char *sequence);

#endif
