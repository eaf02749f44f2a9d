/*
 * normalizer.h
 *		Merging small neighbours without being asked.
 */
#ifndef RECLAIM_RULES_REGION_NORMALIZER_H
#define RECLAIM_RULES_REGION_NORMALIZER_H

#include "model/pass_state.h"
#include "rules/region/decide.h"

/*
 * The RegionRuns that the keyspace's settings call for, and that can be
 * merged. Tells the user why others are left out.  Writes nothing.
 */
extern List *normalizer_propose(const Dataset *keyspace);

/* For how long auto_merge has nothing to do with these Regions, unless they
 * change */
extern TimestampTz normalizer_idle_until(const Dataset *keyspace,
										 const List *regions);

/* Raises an error unless the setting "merge_by" suits the keyspace. */
extern void normalizer_check_period(const Dataset *keyspace);

/* Between steps: carry out the plan, if auto_merge says so. */
extern void normalizer_work(const Dataset *keyspace, Pass *pass);

#endif
