/*
 * archive.h
 *		An archive of PostgreSQL's own WAL.
 */
#ifndef RECLAIM_RULES_WAL_ARCHIVE_ARCHIVE_H
#define RECLAIM_RULES_WAL_ARCHIVE_ARCHIVE_H

#include "model/rule.h"
#include "rules/wal/archive/name.h"

typedef struct ArchiveFile
{
	const char *key;
	int64 bytes;
	TimestampTz modified; /* 0: unknown */
	FileName name;
} ArchiveFile;

typedef void (*FileFunction)(const ArchiveFile *file, void *arg);

/* list.c */
extern void archive_check_store(const Dataset *wal);

/* List the store, and report the files whose names we know.  Writes nothing. */
extern void archive_walk(const Dataset *wal, FileFunction report, void *arg);

/* Bring reclaim.wal_file up to date: in this transaction, or between steps. */
extern void archive_list(const Dataset *wal);
extern void archive_list_if_due(const Dataset *wal, Pass *pass);

/* archive.c.  The last two do nothing for a wal that is no archive. */
extern void archive_judge(const Dataset *wal, Judgement *judgement);
extern void archive_altered(const Dataset *wal, const char *setting);
extern void archive_confirm(const Dataset *wal, List *removals);
extern List *archive_explain_removal(const Dataset *wal,
									 const Removal *removal);

#endif
