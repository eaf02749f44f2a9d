/*
 * regions.h
 *		What the region rule asks of a wal.
 *
 * To close a region for a merge: shut it, ask for its flush, commit, and then
 * poll until it has no unflushed edits.  All of these run in a transaction and
 * are undone with it, may be repeated, check no rights, and accept a region
 * that the wal has never heard of.  They may wait for a row lock that a flush
 * call of the same region holds, but not for an append.
 */
#ifndef RECLAIM_RULES_WAL_REGIONS_H
#define RECLAIM_RULES_WAL_REGIONS_H

#include "model/dataset.h"

/* dataset_open() of a wal that has regions, which an archive has not */
extern Dataset *wal_open_with_regions(const char *name);

/* Appends to it fail from now on.  Flushes go on. */
extern void wal_region_shut(const Dataset *wal, const char *region);

/* Take appends again, and withdraw the request for a flush. */
extern void wal_region_reopen(const Dataset *wal, const char *region);

/*
 * Send the NOTIFY, and list its unflushed families in wal_flush_needed() and
 * reclaim.wal_flush_requests until it is reopened or succeeded.
 */
extern void wal_region_ask_flush(const Dataset *wal, const char *region);

/*
 * Is an edit unflushed, being flushed, or appended by a transaction that is
 * still open?  For a shut region, false is final.  Never waits.
 */
extern bool wal_region_has_unflushed(const Dataset *wal, const char *region);

/*
 * "merged" takes the place of "parents", a list of names that are shut and
 * flushed.  They stay shut.  It is open, and refuses every id that is not
 * above all of theirs.  Returns the first id that it takes.
 */
extern int64 wal_region_succeed(const Dataset *wal, const char *merged,
								const List *parents);

#endif
