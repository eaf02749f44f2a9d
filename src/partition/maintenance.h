/*
 * maintenance.h
 *		What the store itself needs of maintenance.c; the rest is in
 *partition.h.
 */
#ifndef RECLAIM_PARTITION_MAINTENANCE_H
#define RECLAIM_PARTITION_MAINTENANCE_H

#include "partition/partition.h"

/* Warn if pg_partman drops this table's partitions too. */
extern void partitions_warn_of_partman(const PartitionedTable *table);

#endif
