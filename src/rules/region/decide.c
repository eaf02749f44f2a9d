/*
 * decide.c
 *		Which regions the normalizer would merge.
 *
 * In key order, a run takes in the next neighbour while its size stays within
 * the target.  Each run of two or more is one merge.  A keyspace of fewer than
 * three regions is left alone.
 *
 * With "by_period", a run is within one calendar period, and it is the period
 * that must be old enough.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "model/removal.h"
#include "rules/region/decide.h"

static int64
mean_size(const List *regions)
{
	int64 total = 0;

	foreach_ptr(Region, region, regions)
		total = add_bytes(total, region->bytes);
	return total / list_length(regions);
}

bool
region_is_too_young(const Region *region, const MergeCriteria *criteria)
{
	return (criteria->by_period ? region->period : region->created_at) >=
		   criteria->made_before;
}

static bool
may_be_merged(const Region *region, const MergeCriteria *criteria)
{
	return !region->is_exempt && region->merge == 0 &&
		   region->references == 0 && !region_is_too_young(region, criteria);
}

static bool
fits(const RegionRun *run, const Region *region, const MergeCriteria *criteria)
{
	const Region *first = linitial(run->regions);

	if (region->follows_gap ||
		list_length(run->regions) == criteria->max_regions)
		return false;
	if (criteria->by_period)
		return region->period == first->period;
	return criteria->longest < 0 ||
		   first->first_time >= region->last_time - criteria->longest;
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
		if (run == NULL || region->bytes > target - run->bytes ||
			!fits(run, region, criteria))
			run = palloc0(sizeof(RegionRun));
		run->regions = lappend(run->regions, region);
		run->bytes += region->bytes;
		if (list_length(run->regions) == 2)
			runs = lappend(runs, run);
	}
	return runs;
}
