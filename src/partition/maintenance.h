/*
 * maintenance.h
 *		What the store itself needs of maintenance.c.
 */
#ifndef RECLAIM_PARTITION_MAINTENANCE_H
#define RECLAIM_PARTITION_MAINTENANCE_H

#include "partition/partition.h"

/* Warn if pg_partman drops or makes this table's partitions too. */
extern void partitions_warn_of_partman(const PartitionedTable *table);

/* The store's "find_chores" and "do_chores" */
extern void *partitions_find_chores(const Pass *pass);
extern void partitions_do_chores(void *arg, Pass *pass);

#endif
