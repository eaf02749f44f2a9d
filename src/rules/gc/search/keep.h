/*
 * keep.h
 *		Patterns of keys that never go.
 */
#ifndef RECLAIM_RULES_GC_SEARCH_KEEP_H
#define RECLAIM_RULES_GC_SEARCH_KEEP_H

#include "model/dataset.h"

/* A Reference for each of the Keys and each pattern that matches it */
extern List *keep_find(const Dataset *collection, const List *keys);

/* The pattern that matches this key */
extern char *keep_pattern_for(const char *key);

#endif
