/*
 * drop.h
 *		Detaching and dropping partitions.
 */
#ifndef RECLAIM_PARTITION_DROP_H
#define RECLAIM_PARTITION_DROP_H

#include "partition/partition.h"

/* The store's "remove" */
extern void partitions_remove(const Store *store, List *removals);

/* The locks, apart from a partition's own, that it takes to lose one */
extern List *request_table_lock(List *requests, Oid parent);

/* Tell every rule, in the transaction that makes the rows vanish. */
extern void partition_announce_leaving(Oid partition);

#endif
