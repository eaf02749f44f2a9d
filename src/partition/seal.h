/*
 * seal.h
 *		Putting our triggers on users' tables, and taking them off.
 */
#ifndef RECLAIM_PARTITION_SEAL_H
#define RECLAIM_PARTITION_SEAL_H

#include "partition/catalog.h"

/*
 * What this trigger does is up to the partition's row in reclaim.partition.
 * The caller has a ShareRowExclusiveLock, and keeps it while it changes that.
 */
extern void seal_add_trigger(const Store *store, const Partition *partition);

/* Refuse every write to a rewrite's new table, until the trigger is dropped. */
extern void seal_unfinished(const Store *store, Oid relation);

/* partition_seal() under the caller's lock */
extern void seal_locked(const Store *store, Partition *partition, Seal seal);

/* The caller has a ShareRowExclusiveLock on the DEFAULT partition. */
extern void seal_guard_default(const Store *store, Oid relation);

/* Likewise on a table that is being converted: see convert/new_keys.c */
extern void seal_watch_keys(const Store *store, Oid relation, AttrNumber key);

/* These take the lock, if there are any.  The first waits for it. */
extern void seal_drop_triggers(const Store *store, Oid relation);
extern Hold *seal_try_drop_triggers(const Store *store, Oid relation);

#endif
