/*
 * key_scan.h
 *		Reading the keys in one plain table.
 */
#ifndef RECLAIM_PARTITION_KEY_SCAN_H
#define RECLAIM_PARTITION_KEY_SCAN_H

#include "partition/catalog.h"

typedef struct KeyScan
{
	/* What to read */
	KeyRange range;	   /* with BOUND_MAX, it includes "infinity" too */
	int64 last_blocks; /* only so many, at the table's end; 0: all */
	int64 max_rows;	   /* 0: all */
	bool gives_way;	   /* raise a lock error if somebody waits for the table */

	/* What was found */
	int64 rows;
	int64 nulls;
	int64 in_range;
	int64 lowest; /* in the range */
	int64 highest;
} KeyScan;

/* Sees the latest rows, whatever the policies.  Runs none of users' code. */
extern void key_scan(const PartitionedTable *table, Oid relation,
					 KeyScan *scan);

#endif
