/*
 * valid_key.h
 *		What can be a key, or a prefix, of a collection.
 */
#ifndef RECLAIM_RULES_GC_TRACK_VALID_KEY_H
#define RECLAIM_RULES_GC_TRACK_VALID_KEY_H

#include "model/dataset.h"

extern bool is_valid_key(const Dataset *collection, const char *key);

/* A valid key and a slash */
extern bool is_valid_prefix(const Dataset *collection, const char *prefix);

/* A user's keys, which must all be valid */
extern char *arg_key(const Dataset *collection, FunctionCallInfo fcinfo, int n,
					 const char *what);
extern List *arg_keys(const Dataset *collection, FunctionCallInfo fcinfo,
					  int n, const char *what);

#endif
