/*
 * derived.h
 *		derived_prefix: the folders that live as long as a key does.
 */
#ifndef RECLAIM_RULES_GC_FOLDER_DERIVED_H
#define RECLAIM_RULES_GC_FOLDER_DERIVED_H

#include "model/dataset.h"
#include "rules/gc/keyset.h"

/* After the setting has changed: refuse a bad one, and warn of an odd one. */
extern void derived_check_setting(const Dataset *collection);

/* The valid prefixes that derive from these Keys */
extern KeySet *derived_folders(const Dataset *collection, const List *keys);

/*
 * For a trace: add to the set, as parents, the keys from which the folders
 * above its subjects and parents may derive.
 */
extern void derived_add_originals(const Dataset *collection, KeySet *set,
								  bool yields);

/* Is it cheap to tell that one of these Keys may have an original? */
extern bool derived_may_hold(const Dataset *collection, const List *keys);

/* Must a sweep list the store to find those keys?  A step cannot. */
extern bool derived_needs_listing(const Dataset *collection);

/* Have the next pass collect what derives from these Keys, or save it. */
extern void derived_lose(const Dataset *collection, const List *keys);

/* Returns true if it queued a key. */
extern bool derived_rescue(const Dataset *collection, const List *keys);

/* Likewise for what was derived during the Removals' grace.  Never fails. */
extern bool derived_removed(const Dataset *collection, const List *removals);

#endif
