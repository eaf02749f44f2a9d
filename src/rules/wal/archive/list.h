/*
 * list.h
 *		Listing an archive, and comparing it with its records.
 */
#ifndef RECLAIM_RULES_WAL_ARCHIVE_LIST_H
#define RECLAIM_RULES_WAL_ARCHIVE_LIST_H

#include "rules/wal/archive/contents.h"

typedef struct ArchiveListing
{
	List *files; /* those whose names we know, by timeline and LSN */
	ArchiveContents contents;

	/* The objects whose records match no file: changed, or gone */
	int64 *unmatched;
	int nunmatched;

	/* Files that look like WAL, and whose names we do not know */
	int64 strays;
} ArchiveListing;

/* Writes nothing.  Runs between steps, or else in this transaction. */
extern ArchiveListing archive_listing(const Dataset *wal, bool in_steps);

#endif
