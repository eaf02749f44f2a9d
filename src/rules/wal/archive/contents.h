/*
 * contents.h
 *		What an archive has: runs of segments, labels and history files.
 */
#ifndef RECLAIM_RULES_WAL_ARCHIVE_CONTENTS_H
#define RECLAIM_RULES_WAL_ARCHIVE_CONTENTS_H

#include "model/dataset.h"
#include "rules/wal/archive/name.h"

/* A line of a history file: an earlier timeline, and where it was left */
typedef struct TimelineFork
{
	int64 timeline;
	int64 lsn;
} TimelineFork;

/* What a label or a history file says */
typedef struct FileText
{
	const char *problem; /* if set, nothing else is */
	int64 start;
	int64 stop;
	TimestampTz started; /* 0: unknown */
	const TimelineFork *forks;
	int nforks;
} FileText;

typedef struct ArchiveFile
{
	const char *key;
	int64 bytes;
	TimestampTz modified; /* 0: unknown */
	FileName name;
	const FileText *text; /* only for a label or a history file */
	int64 fingerprint;	  /* of the key, the size and the time */
	bool is_recorded;	  /* just as it was listed */
} ArchiveFile;

/* Whole segments of one timeline, with none missing in between */
typedef struct SegmentRun
{
	int64 timeline;
	int64 lowest;
	int64 highest;
	TimestampTz written; /* the last time of any of them */

	/* It was written after segments far ahead of it, as by a new cluster. */
	bool is_late;
} SegmentRun;

typedef struct ArchiveContents
{
	int64 segment_size;
	List *runs;		 /* by timeline, and then by LSN */
	List *labels;	 /* ArchiveFiles */
	List *histories; /* likewise */
} ArchiveContents;

/* A SELECT list over a file "f" and its object "o" */
#define FILE_COLUMNS \
	" o.id, o.key, o.bytes, f.modified, f.form, f.timeline, f.lowest, f.highest "
#define FILE_NCOLUMNS 8
#define WITH_OBJECT \
	", LATERAL (SELECT * FROM reclaim.object WHERE id = f.id OFFSET 0) o "

extern ArchiveFile file_from_row(const Row *row);

/* As of the last listing */
extern ArchiveContents contents_read(const Dataset *wal);

/* Of files in the order of their names; "before" is the last listing's. */
extern ArchiveContents contents_of_files(const ArchiveContents *before,
										 const List *files);

extern void runs_record(const Dataset *wal, const List *runs);

/* The purge has deleted these files, which still have their records. */
extern void runs_remove_files(const Dataset *wal, QueryArg files);

/* The last run of each timeline */
extern List *last_runs(const List *runs);

#endif
