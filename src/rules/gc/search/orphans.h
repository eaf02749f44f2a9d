/*
 * orphans.h
 *		What a sweep has found, and its search for mentions of that.
 *
 * The orphans are kept in a temporary file that outlives transactions, so
 * orphans_end() must be called after an error too.
 */
#ifndef RECLAIM_RULES_GC_SEARCH_ORPHANS_H
#define RECLAIM_RULES_GC_SEARCH_ORPHANS_H

#include "model/dataset.h"

typedef struct Orphans Orphans;

extern Orphans *orphans_begin(const Dataset *collection, bool in_steps);
extern void orphans_add(Orphans *orphans, const Listed *entry);
extern void orphans_end(Orphans *orphans);

/*
 * Search for them, warn of the mentions, and record those unless it is a dry
 * run.  Returns how many are mentioned.
 */
extern int64 orphans_search(Orphans *orphans, bool dry_run);

/* After the search: report those that are not mentioned, in their order. */
extern void orphans_list_unmentioned(Orphans *orphans, ListFunction report,
									 void *arg);

/* Is this key one of the mentioned?  Very rarely says so of another. */
extern bool orphans_may_be_mentioned(const Orphans *orphans, const char *key);

#endif
