/*
 * snapshot.h
 *		What holds a wal's segments, as of one snapshot.
 */
#ifndef RECLAIM_RULES_WAL_SNAPSHOT_H
#define RECLAIM_RULES_WAL_SNAPSHOT_H

#include "utils/hsearch.h"

#include "rules/wal/catalog.h"

typedef struct WalSnapshot
{
	const Dataset *wal;
	QueryMode mode;
	MemoryContext memory;
	HTAB *regions; /* those read so far */
} WalSnapshot;

/* A segment's marks, in the order of region and family */
typedef struct MarkScan
{
	WalSnapshot *snapshot;
	int64 segment;
	Mark mark; /* the last one returned */
	const Rows *page;
	int next;
	int page_size;
} MarkScan;

extern WalSnapshot *wal_snapshot_begin(const Dataset *wal);
extern void wal_snapshot_end(WalSnapshot *snapshot);
extern const WalRegion *wal_snapshot_region(WalSnapshot *snapshot, int64 id);

/* Starts at this region, or with 0 at the first. */
extern MarkScan marks_begin(WalSnapshot *snapshot, int64 segment,
							int64 region);
extern const Mark *marks_next(MarkScan *scan);

/* Does an edit that is unflushed, or being flushed, hold it? */
extern bool mark_is_held(WalSnapshot *snapshot, const Mark *mark);

#endif
