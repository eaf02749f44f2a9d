/*
 * decide.c
 *		Which regions the normalizer would merge.
 *
 * In key order, a run takes in the next neighbour while its size stays within
 * the target.  Each run of two or more is one merge.  A keyspace of fewer than
 * three regions is left alone.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "model/removal.h"
#include "rules/region/decide.h"

#define MIN_REGIONS 3

static int64
mean_size(const List *regions)
{
	int64 total = 0;

	foreach_ptr(Region, region, regions)
		total = add_bytes(total, region->bytes);
	return total / list_length(regions);
}

static bool
may_be_merged(const Region *region, const MergeCriteria *criteria)
{
	return !region->is_exempt && region->merge == 0 &&
		   region->references == 0 &&
		   region->created_at < criteria->made_before;
}

List *
runs_to_merge(const List *regions, const MergeCriteria *criteria)
{
	List *runs = NIL;
	RegionRun *run = NULL;
	int64 target;

	if (list_length(regions) < MIN_REGIONS)
		return NIL;
	target = criteria->target_size >= 0 ? criteria->target_size :
										  mean_size(regions);

	foreach_ptr(Region, region, regions)
	{
		if (!may_be_merged(region, criteria))
		{
			run = NULL;
			continue;
		}
		if (run == NULL || region->follows_gap ||
			region->bytes > target - run->bytes ||
			list_length(run->regions) == criteria->max_regions)
			run = palloc0(sizeof(RegionRun));
		run->regions = lappend(run->regions, region);
		run->bytes += region->bytes;
		if (list_length(run->regions) == 2)
			runs = lappend(runs, run);
	}
	return runs;
}
