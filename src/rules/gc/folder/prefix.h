/*
 * prefix.h
 *		Prefixes, which end in a slash and stand for all the keys under them.
 */
#ifndef RECLAIM_RULES_GC_FOLDER_PREFIX_H
#define RECLAIM_RULES_GC_FOLDER_PREFIX_H

#include "model/dataset.h"
#include "rules/gc/keyset.h"

static inline bool
is_folder(const char *text)
{
	return text[0] != '\0' && text[strlen(text) - 1] == '/';
}

/* The first text that sorts after everything under the prefix */
extern char *folder_end(const char *prefix);

/* Each prefix of these Keys, with those under it as its "dependents" */
extern KeySet *folders_above(const List *keys);

/* Raises an error if the collection's store has no folders that we can list. */
extern void check_has_folders(const Dataset *collection, const char *what);

extern void warn_of_bad_prefix(Oid table, const char *prefix);

#endif
