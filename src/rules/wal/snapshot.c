/*
 * snapshot.c
 *		What holds a wal's segments, as of one snapshot.
 *
 * It must be one: a segment's marks, read later than their region, could have
 * an edit that the region's lowest id does not cover yet.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "rules/wal/snapshot.h"

/* Most scans stop at their first few marks, so pages start small and grow. */
#define FIRST_PAGE 8
#define LARGEST_PAGE 2048

typedef struct KnownRegion
{
	int64 id;
	const WalRegion *region;
} KnownRegion;

WalSnapshot *
wal_snapshot_begin(const Dataset *wal)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim wal snapshot",
							  ALLOCSET_DEFAULT_SIZES);
	WalSnapshot *snapshot = MemoryContextAlloc(memory, sizeof(WalSnapshot));
	HASHCTL layout = {.keysize = sizeof(int64),
					  .entrysize = sizeof(KnownRegion),
					  .hcxt = memory};

	snapshot->wal = wal;
	snapshot->memory = memory;
	snapshot->regions = hash_create("pg_reclaim wal regions", 64, &layout,
									HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	snapshot->mode =
		(QueryMode){.snapshot = RegisterSnapshot(GetLatestSnapshot()),
					.keep_plan = true};
	return snapshot;
}

void
wal_snapshot_end(WalSnapshot *snapshot)
{
	UnregisterSnapshot(snapshot->mode.snapshot);
	MemoryContextDelete(snapshot->memory);
}

const WalRegion *
wal_snapshot_region(WalSnapshot *snapshot, int64 id)
{
	bool found;
	KnownRegion *known =
		hash_search(snapshot->regions, &id, HASH_ENTER, &found);

	if (!found)
	{
		MemoryContext caller = MemoryContextSwitchTo(snapshot->memory);

		known->region =
			wal_region_read(snapshot->wal, id, snapshot->mode.snapshot);
		MemoryContextSwitchTo(caller);
	}
	return known->region;
}

MarkScan
marks_begin(WalSnapshot *snapshot, int64 segment, int64 region)
{
	return (MarkScan){snapshot, segment, {.region = region}};
}

/* Read the marks after the last one returned. */
static void
next_page(MarkScan *scan)
{
	/* The first name there can be after the last one read */
	const char *family =
		scan->page ? psprintf("%s\001", scan->mark.family) : "";

	scan->page_size =
		scan->page ? Min(scan->page_size * 4, LARGEST_PAGE) : FIRST_PAGE;
	scan->next = 0;
	scan->page =
		query_run(&scan->snapshot->mode,
				  "SELECT region_id, family, lowest, highest, since"
				  " FROM reclaim.wal_mark_now"
				  " WHERE segment_id = $1 AND (region_id, family) >= ($2, $3)"
				  " ORDER BY region_id, family LIMIT $4",
				  QUERY_ARGS(q_bigint(scan->segment),
							 q_bigint(scan->mark.region), q_text(family),
							 q_int(scan->page_size)));
}

const Mark *
marks_next(MarkScan *scan)
{
	const Row *row;

	if (scan->next == scan->page_size)
		next_page(scan);
	if (scan->next == scan->page->nrows)
		return NULL;
	row = &scan->page->rows[scan->next++];
	scan->mark =
		(Mark){row_bigint(row, 0), row_text(row, 1), row_bigint(row, 2),
			   row_bigint(row, 3), row_time(row, 4)};
	return &scan->mark;
}

/* In doubt, keep: a region whose rows are missing may have flushed nothing. */
bool
mark_is_held(WalSnapshot *snapshot, const Mark *mark)
{
	const WalRegion *region = wal_snapshot_region(snapshot, mark->region);

	if (region->families == NIL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a region of wal \"%s\" is missing from its metadata",
					   snapshot->wal->name),
				errhint(
					"If a restore is running, wait for it. Otherwise see reclaim_verify()."));
	return floor_for(region->families, mark->family) <= mark->highest;
}
