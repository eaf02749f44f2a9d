/*
 * hook.h
 *		Calling a keyspace's hook.
 */
#ifndef RECLAIM_RULES_REGION_MERGE_HOOK_H
#define RECLAIM_RULES_REGION_MERGE_HOOK_H

#include "rules/region/merge/merge.h"

/* The keyspace's "hook" was just set: may this user name this function? */
extern void hook_check(const Dataset *keyspace);

/* An error from the hook goes on, and so vetoes. */
extern void hook_ask(const Merge *merge, const char *event);

/* An error from the hook is noted and goes no further, unless it may pass. */
extern void hook_tell(const Merge *merge, const char *event);

/* Raises an error inside a hook, which may not move a merge. */
extern void hook_forbid(const char *function);

#endif
