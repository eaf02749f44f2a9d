/*
 * object.h
 *		The live objects that a rule tells the core about.
 *
 * Rules may read reclaim.object, but only the core writes it.
 */
#ifndef RECLAIM_MODEL_OBJECT_H
#define RECLAIM_MODEL_OBJECT_H

#include "base/metatable/metatable.h"
#include "model/dataset.h"

/* For an UPDATE of reclaim.object: forget the attempts to delete it */
#define CLEAR_SETBACK \
	" setback = NULL, setback_holder = NULL, setback_detail = NULL," \
	" attempts = NULL, tried_at = NULL, retry_at = NULL "

/* For the core: metatable_blank(), filled in for a new live object */
extern Row *object_blank(Metatable *table, const Dataset *dataset,
						 const char *key, int64 bytes);

/* Adds a live object and returns its id.  Refuses a bad or a known key. */
extern int64 object_create(const Dataset *dataset, const char *key,
						   int64 bytes);

/* The id of the dataset's object with this key, in any state, or 0 */
extern int64 object_find(const Dataset *dataset, const char *key);

extern char *object_key(int64 object);
/* Set the size in a row of reclaim.object that is about to be saved. */
extern void object_resize(Row *row, int64 bytes);

extern void object_add_bytes(const Dataset *dataset, const char *key,
							 int64 bytes);
extern void object_set_bytes(const Dataset *dataset, const char *key,
							 int64 bytes);

/* The same object now goes by another key, and its pins follow it. */
extern void object_rename(const Store *store, int64 object, const char *key);

/*
 * Makes the condemned ones among these live again.  Returns how many are live
 * afterwards; the others are deleting or gone.
 */
extern int objects_rescue(const int64 *objects, int count);

/* All the objects of the dataset's store become its own. */
extern void objects_take_over(const Dataset *dataset);

/* Drops the records of those not yet deleting, and deletes no bytes. */
extern void objects_forget(const int64 *objects, int count);

/*
 * Did we delete this key, with no sign that it has been written since?  If the
 * store is slow to say, this warns and returns false.
 */
extern bool object_was_deleted(const Store *store, const char *key);

/* For a store that cannot be asked, this is that sign. */
extern void object_announce_reuse(const Store *store, const char *key);

#endif
