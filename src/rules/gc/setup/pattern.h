/*
 * pattern.h
 *		Tracking the tables whose names match, today and tomorrow.
 */
#ifndef RECLAIM_RULES_GC_SETUP_PATTERN_H
#define RECLAIM_RULES_GC_SETUP_PATTERN_H

#include "rules/gc/track/source.h"

extern bool patterns_exist(void);

/*
 * After DDL: track this table, or with InvalidOid all tables, where a pattern
 * asks for that.  What cannot be tracked gets a warning, never an error.
 */
extern void patterns_apply(Oid table);

/* Does one of the collection's patterns match this table's name? */
extern bool patterns_match(int32 collection, Oid table);

/*
 * A Hold for each table that matches, has the columns, and is not tracked.
 * Sets "skipped" rather than wait for a lock.
 */
extern List *patterns_problems(const Dataset *collection, bool *skipped);

#endif
