/*
 * driver.h
 *		Moving merges along: in a pass, in a CALL, or by hand.
 */
#ifndef RECLAIM_RULES_REGION_MERGE_DRIVER_H
#define RECLAIM_RULES_REGION_MERGE_DRIVER_H

#include "model/pass_state.h"
#include "rules/region/merge/merge.h"

/* These run between steps.  The first takes each as far as it goes at once. */
extern void merges_drive(const Dataset *keyspace, Pass *pass);

/* Raises an error if it is rolled back, as a cancellation makes it be. */
extern void merge_wait(int64 id);

/* These run in the user's transaction.  The first returns what happened. */
extern const char *merge_step_by_hand(int64 id);
extern void merge_roll_back_by_hand(int64 id);

#endif
