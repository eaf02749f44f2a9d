/*
 * decide.h
 *		Which regions the normalizer would merge.
 */
#ifndef RECLAIM_RULES_REGION_DECIDE_H
#define RECLAIM_RULES_REGION_DECIDE_H

#include "rules/region/keyspace.h"

#define MIN_REGIONS 3

typedef struct MergeCriteria
{
	int64 target_size;		 /* -1: the mean */
	TimestampTz made_before; /* younger regions are left alone */
	int max_regions;		 /* in one merge */
	bool by_period;			 /* then "made_before" is the start of a period */
	int64 longest; /* the time that a run may cover otherwise; -1: any */
} MergeCriteria;

typedef struct RegionRun
{
	List *regions;
	int64 bytes;
} RegionRun;

extern bool region_is_too_young(const Region *region,
								const MergeCriteria *criteria);

/* The RegionRuns to merge, from all of a keyspace's Regions in key order */
extern List *runs_to_merge(const List *regions, const MergeCriteria *criteria);

#endif
