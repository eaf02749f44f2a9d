/*
 * needs.h
 *		What an archive must keep.
 */
#ifndef RECLAIM_RULES_WAL_ARCHIVE_NEEDS_H
#define RECLAIM_RULES_WAL_ARCHIVE_NEEDS_H

#include "rules/wal/archive/backups.h"
#include "rules/wal/decide.h"

/* For holds and problems alike */
#define BAD_LABEL_HINT \
	"Repair the file, or remove it if its backup is not needed."
#define NO_BACKUP_HINT \
	"Take a base backup on the primary. One taken on a standby leaves no label, and needs wal_retain_lsn()."
#define LATE_DETAIL \
	"they were written after segments far ahead of them, as by another cluster"
#define LATE_HINT \
	"Give each cluster an archive of its own. Remove these files if they are not needed."

typedef struct Needs
{
	const Dataset *wal;
	ArchiveContents contents;
	List *backups;
	bool keeps_backups; /* by their number, or for the recovery window */
	bool has_holder;	/* if not, everything stays */

	List *retentions;
	List *readers;	   /* those of them that will read all their range */
	Retention *window; /* one of the readers, or NULL */
	FileName newest;   /* by name; timeline 0 if there is no whole segment */
	int64 furthest;	   /* the start of the whole segment with the last LSNs */
} Needs;

/* By the records of the last listing */
extern Needs needs_of_records(const Dataset *wal);

/* By a listing's files.  A late run that a holder needs is no longer late. */
extern Needs needs_of_files(const Dataset *wal,
							const ArchiveContents *contents,
							const List *files);

/* NIL: it is garbage */
extern List *file_holds(const Needs *needs, const ArchiveFile *file);

/* No file that starts at or after this LSN can be garbage. */
extern int64 needs_kept_from(const Needs *needs);

#endif
