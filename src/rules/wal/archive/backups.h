/*
 * backups.h
 *		Which base backups to keep, and how far each can be recovered.
 */
#ifndef RECLAIM_RULES_WAL_ARCHIVE_BACKUPS_H
#define RECLAIM_RULES_WAL_ARCHIVE_BACKUPS_H

#include "rules/wal/archive/contents.h"

/* One whose label could be read */
typedef struct BaseBackup
{
	const ArchiveFile *label;
	bool is_restorable; /* the archive has its WAL from start to stop */
	bool is_kept;		/* set by backups_keep() */
} BaseBackup;

typedef struct Recovery
{
	int64 end;			   /* of the WAL that can be replayed */
	const char *first_gap; /* the file that is missing there, or NULL */
} Recovery;

/* What backups_keep() has chosen */
typedef struct KeptBackups
{
	int restorable;			  /* how many of those that were asked for */
	const BaseBackup *lowest; /* the first to start, or NULL */
	int64
		unreached; /* the first LSN in use to which none leads, or NO_LOWEST */
} KeptBackups;

/* The newest first */
extern List *backups_of(const ArchiveContents *contents);

/* Keep the newest "count" of those whose labels were written before a time. */
extern KeptBackups backups_keep(const ArchiveContents *contents, List *backups,
								int64 count, TimestampTz before);

/* Along the timeline that was written last, of those to which it leads */
extern Recovery backup_recovery(const ArchiveContents *contents,
								const ArchiveFile *label);

#endif
