/*
 * turn.h
 *		A few seconds' work on a collection's search for mentions.
 */
#ifndef RECLAIM_RULES_GC_SEARCH_TURN_H
#define RECLAIM_RULES_GC_SEARCH_TURN_H

#include "model/dataset.h"

/*
 * Between steps.  Go on with the search that began at "started_at", or start
 * the one after it.  Does nothing if another process has done so.  An error is
 * recorded in reclaim.gc_search, and not raised.
 */
extern void search_take_turn(const Dataset *collection, TimestampTz started_at,
							 bool starts, Pass *pass);

#endif
