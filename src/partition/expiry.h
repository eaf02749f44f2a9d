/*
 * expiry.h
 *		What must be so before a partition is marked as deleting.
 */
#ifndef RECLAIM_PARTITION_EXPIRY_H
#define RECLAIM_PARTITION_EXPIRY_H

#include "model/pass_state.h"
#include "partition/partition.h"

/* The store's "examine" */
extern void partitions_examine(const Store *store, List *removals, Pass *pass);

/* Does "on_expiry" say to hand the table over? */
extern bool expiry_detaches(const Store *store);

/* Has "before_drop" yet to commit for this partition? */
extern bool expiry_awaits_hook(const Store *store, const Removal *removal);

/* Raises an error if a foreign key or another object would stop its going. */
extern void expiry_check_dependents(const Store *store, Oid partition);

/* Check the user's "before_drop", and write it with its schema. */
extern void expiry_resolve_hook(Store *store);

/* Note that a removal met this lock, or else this error. */
extern void partition_set_back(Removal *removal, const Hold *hold,
							   const ErrorData *error);

#endif
