/*
 * width.h
 *		How wide new partitions are, and counting in such steps.
 */
#ifndef RECLAIM_PARTITION_WIDTH_H
#define RECLAIM_PARTITION_WIDTH_H

#include "partition/catalog.h"

typedef struct Width
{
	int64 keys;		   /* in the key's unit, for months roughly; 0: unknown */
	Interval interval; /* only for a time key */
} Width;

/* The store's setting, if any.  Raises an error if it does not fit the key. */
extern Width width_setting(const PartitionedTable *table);

/* That of a partition, if it can be a model.  "previous" may be NULL. */
extern Width width_like(const PartitionedTable *table, const Entry *entry,
						const Entry *previous);

/* The key "count" widths on, or BOUND_MAX if that is beyond the type */
extern int64 width_add(const PartitionedTable *table, Width width, int64 key,
					   int64 count);

/* The first such step from "start" that is above "key" */
extern int64 width_step_past(const PartitionedTable *table, Width width,
							 int64 start, int64 key);

/* The round number, or the start of the hour, day or month, at or below it */
extern int64 width_round_down(const PartitionedTable *table, Width width,
							  int64 key);

#endif
