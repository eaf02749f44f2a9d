/*
 * normalizer.h
 *		Merging small neighbours without being asked.
 */
#ifndef RECLAIM_RULES_REGION_NORMALIZER_H
#define RECLAIM_RULES_REGION_NORMALIZER_H

#include "model/pass_state.h"
#include "rules/region/decide.h"

/* The RegionRuns that the keyspace's settings call for.  Writes nothing. */
extern List *normalizer_plan(const Dataset *keyspace);

/* Between steps: carry out the plan, if auto_merge says so. */
extern void normalizer_work(const Dataset *keyspace, Pass *pass);

#endif
