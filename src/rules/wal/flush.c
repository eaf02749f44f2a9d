/*
 * flush.c
 *		The SQL functions that report flushes, and ask about them.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "rules/wal/arguments.h"
#include "rules/wal/catalog.h"
#include "rules/wal/requests.h"
#include "rules/wal/retain.h"

PG_FUNCTION_INFO_V1(wal_flush_start);
PG_FUNCTION_INFO_V1(wal_flush_start_at);
PG_FUNCTION_INFO_V1(wal_flush_complete);
PG_FUNCTION_INFO_V1(wal_flush_abort);
PG_FUNCTION_INFO_V1(wal_flushed);
PG_FUNCTION_INFO_V1(wal_update_store);
PG_FUNCTION_INFO_V1(wal_region_close);
PG_FUNCTION_INFO_V1(wal_lowest);
PG_FUNCTION_INFO_V1(wal_all_lower);
PG_FUNCTION_INFO_V1(wal_find_lower);
PG_FUNCTION_INFO_V1(wal_flush_needed);

/* The region that the first two arguments name */
static WalRegion *
arg_locked_region(FunctionCallInfo fcinfo)
{
	const Dataset *wal = arg_wal_with_regions(fcinfo);

	return wal_region_lock(wal, arg_name(fcinfo, 1, "region"));
}

static Datum
lowest_or_null(FunctionCallInfo fcinfo, int64 lowest)
{
	if (lowest == NO_LOWEST)
		PG_RETURN_NULL();
	PG_RETURN_INT64(lowest);
}

/*
 * A flush that names its families may come before the region's first append. A
 * second start would overwrite the ids that the first is still flushing.
 */
static WalRegion *
begin_flush(FunctionCallInfo fcinfo, bool names_families)
{
	const Dataset *wal = arg_wal_with_regions(fcinfo);
	const char *name = arg_name(fcinfo, 1, "region");
	WalRegion *region;

	if (names_families)
		wal_region_ensure(wal, name);
	region = wal_region_lock(wal, name);
	if (region->flush_started != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("region \"%s\" of wal \"%s\" is already being flushed",
					   region->name, region->wal->name),
				errhint(
					"End that flush with wal_flush_complete(), or with wal_flush_abort() if its writer is gone."));
	region->flush_started = GetCurrentTimestamp();
	region->flushes_all = !names_families;
	return region;
}

static Datum
save_and_return_unflushed(FunctionCallInfo fcinfo, const WalRegion *region)
{
	int64 lowest = NO_LOWEST;

	wal_region_save(region);
	foreach_ptr(Family, family, region->families)
		lowest = Min(lowest, family->lowest);
	return lowest_or_null(fcinfo, lowest);
}

Datum
wal_flush_start(PG_FUNCTION_ARGS)
{
	const List *names = PG_ARGISNULL(2) ? NIL : arg_families(fcinfo, 2);
	WalRegion *region = begin_flush(fcinfo, names != NIL);

	foreach_ptr(char, name, names)
		wal_region_family(region, name, true)->in_flush = true;
	foreach_ptr(Family, family, region->families)
		if (family->in_flush || region->flushes_all)
			family_start_flush(family, NO_LOWEST);
	return save_and_return_unflushed(fcinfo, region);
}

Datum
wal_flush_start_at(PG_FUNCTION_ARGS)
{
	const Rows *seqs = arg_seqs(fcinfo, 2);
	WalRegion *region;

	check_family_count(seqs->nrows);
	region = begin_flush(fcinfo, true);
	foreach_row(row, seqs)
		family_start_flush(wal_region_family(region, row_text(row, 0), true),
						   row_is_null(row, 1) ? NO_LOWEST :
												 row_bigint(row, 1));
	return save_and_return_unflushed(fcinfo, region);
}

/* Lock the region, check that a flush is running, and mark it as ended. */
static WalRegion *
end_flush(FunctionCallInfo fcinfo)
{
	WalRegion *region = arg_locked_region(fcinfo);

	if (region->flush_started == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("region \"%s\" of wal \"%s\" is not being flushed",
					   region->name, region->wal->name),
				errhint(
					"Call wal_flush_start() first, or report a flush in one step with wal_flushed()."));
	region->flush_started = 0;
	return region;
}

Datum
wal_flush_complete(PG_FUNCTION_ARGS)
{
	int64 max_flushed =
		PG_ARGISNULL(2) ? NO_HIGHEST : arg_seq(fcinfo, 2, "max_flushed");
	const WalRegion *region = end_flush(fcinfo);

	foreach_ptr(Family, family, region->families)
		if (family->in_flush || region->flushes_all)
			family_complete_flush(family, max_flushed, region->flushes_all);
	wal_region_save(region);
	PG_RETURN_VOID();
}

Datum
wal_flush_abort(PG_FUNCTION_ARGS)
{
	const WalRegion *region = end_flush(fcinfo);

	foreach_ptr(Family, family, region->families)
		family_abort_flush(family);
	wal_region_save(region);
	PG_RETURN_VOID();
}

Datum
wal_flushed(PG_FUNCTION_ARGS)
{
	int64 through = arg_seq(fcinfo, 2, "through");
	const WalRegion *region = arg_locked_region(fcinfo);

	foreach_ptr(Family, family, region->families)
		family_flushed(family, through);
	wal_region_save(region);
	PG_RETURN_VOID();
}

Datum
wal_update_store(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, 2, "family");
	int64 seq = arg_seq(fcinfo, 3, "seq");
	bool only_if_greater = arg_bool(fcinfo, 4, "only_if_greater");
	WalRegion *region = arg_locked_region(fcinfo);
	Family *family = wal_region_family(region, name, true);

	if (seq > family->highest)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("id %lld is above every edit of family \"%s\" in region \"%s\"",
					   (long long) seq, name, region->name),
				family->highest == NO_HIGHEST ?
					errdetail("The family has had no edit.") :
					errdetail("Its highest is %lld.",
							  (long long) family->highest),
				errhint(
					"Give the lowest id that is still in memory, or report a flush."));
	if (!only_if_greater || family->lowest == NO_LOWEST ||
		seq > family->lowest)
	{
		if (seq < family_floor(family))
			family_rescue(region->wal, region->id, name, seq);
		family->lowest = seq;
	}
	family->closed = false;
	wal_region_save(region);
	PG_RETURN_VOID();
}

Datum
wal_region_close(PG_FUNCTION_ARGS)
{
	bool force = arg_bool(fcinfo, 2, "force");
	WalRegion *region = arg_locked_region(fcinfo);

	foreach_ptr(Family, family, region->families)
	{
		if (!force && family_has_unflushed(family))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("region \"%s\" of wal \"%s\" has unflushed edits",
						   region->name, region->wal->name),
					errdetail("Family \"%s\" has them from id %lld to %lld.",
							  family->name, (long long) family_floor(family),
							  (long long) family->highest),
					errhint(
						"Flush it first, or give them up with force => true."));
		family_close(family);
	}
	region->flush_started = 0;
	wal_region_save(region);
	PG_RETURN_VOID();
}

Datum
wal_lowest(PG_FUNCTION_ARGS)
{
	const Dataset *wal = arg_wal_with_regions(fcinfo);
	const WalRegion *region =
		wal_region_named(wal, arg_name(fcinfo, 1, "region"));
	const char *family =
		PG_ARGISNULL(2) ? NOT_IN_MEMORY : arg_name(fcinfo, 2, "family");

	return lowest_or_null(fcinfo, floor_for(region->families, family));
}

Datum
wal_all_lower(PG_FUNCTION_ARGS)
{
	const Dataset *wal = arg_wal_with_regions(fcinfo);
	bool all_lower = true;

	foreach_row(row, arg_seqs(fcinfo, 1))
	{
		const WalRegion *region = wal_region_named(wal, row_text(row, 0));

		if (!row_is_null(row, 1) &&
			row_bigint(row, 1) >= floor_for(region->families, NOT_IN_MEMORY))
			all_lower = false;
	}
	PG_RETURN_BOOL(all_lower);
}

Datum
wal_find_lower(PG_FUNCTION_ARGS)
{
	const Dataset *wal = arg_wal_with_regions(fcinfo);
	Output *output = output_begin(fcinfo);

	foreach_row(row, arg_seqs(fcinfo, 1))
	{
		const WalRegion *region = wal_region_named(wal, row_text(row, 0));

		foreach_ptr(Family, family, region->families)
			if (!row_is_null(row, 1) && family->lowest <= row_bigint(row, 1))
				output_row(output, q_text(region->name), q_text(family->name));
	}
	return (Datum) 0;
}

Datum
wal_flush_needed(PG_FUNCTION_ARGS)
{
	const Dataset *wal = arg_wal_with_regions(fcinfo);
	Output *output = output_begin(fcinfo);

	foreach_row(row, flushes_needed(wal))
		output_row(output, q_text(row_text(row, 0)), q_text(row_text(row, 1)));
	return (Datum) 0;
}
