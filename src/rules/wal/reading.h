/*
 * reading.h
 *		What holds a wal's segments, as of one snapshot.
 */
#ifndef RECLAIM_WAL_READING_H
#define RECLAIM_WAL_READING_H

#include "utils/hsearch.h"

#include "wal/catalog.h"

typedef struct Reading
{
	const Dataset *wal;
	QueryMode mode;
	MemoryContext memory;
	HTAB *regions; /* those read so far */
} Reading;

/* A segment's marks, in the order of region and family */
typedef struct MarkScan
{
	Reading *reading;
	int64 segment;
	Mark mark; /* the last one returned */
	const Rows *page;
	int next;
	int page_size;
} MarkScan;

extern Reading *reading_begin(const Dataset *wal);
extern void reading_end(Reading *reading);
extern const WalRegion *reading_region(Reading *reading, int64 id);

/* Starts at this region, or with 0 at the first. */
extern MarkScan marks_begin(Reading *reading, int64 segment, int64 region);
extern const Mark *marks_next(MarkScan *scan);

/* Does an edit that is unflushed, or being flushed, hold it? */
extern bool mark_is_held(Reading *reading, const Mark *mark);

#endif
