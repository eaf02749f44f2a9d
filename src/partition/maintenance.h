/*
 * maintenance.h
 *		What the store itself needs of maintenance.c.
 */
#ifndef RECLAIM_PARTITION_MAINTENANCE_H
#define RECLAIM_PARTITION_MAINTENANCE_H

#include "partition/partition.h"

/* Warn if pg_partman drops or makes this table's partitions too. */
extern void partitions_warn_of_partman(const PartitionedTable *table);

/* Has partitions_work() anything to do? */
extern bool partitions_need_tidying(const PartitionedTable *table);

#endif
