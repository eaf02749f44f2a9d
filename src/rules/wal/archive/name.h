/*
 * name.h
 *		What the name of a file in an archive of PostgreSQL's WAL says.
 */
#ifndef RECLAIM_RULES_WAL_ARCHIVE_NAME_H
#define RECLAIM_RULES_WAL_ARCHIVE_NAME_H

#define MAX_SEGMENT_SIZE (INT64CONST(1) << 30)

/* LSNs are kept as bigint.  This one is 8 exabytes into the log. */
#define MAX_LSN UINT64CONST(0x7FFFFFFEFFFFFFFF)

typedef enum FileForm
{
	FORM_SEGMENT,
	FORM_PARTIAL,
	FORM_LABEL,
	FORM_HISTORY,
	FORM_UNKNOWN,
	FORM_MISFIT, /* a name that only smaller segments can have */
} FileForm;

typedef struct FileName
{
	FileForm form;
	bool is_compressed;
	int64 timeline;
	int64 lowest; /* the LSNs of its segment; not for a history file */
	int64 highest;
} FileName;

extern FileName file_name_parse(const char *key, int64 segment_size);

/* Of an unknown name: is it a segment's with more added, or in a folder? */
extern bool file_name_resembles_wal(const char *key);

extern char *segment_name(int64 timeline, int64 lsn, int64 segment_size);

/* The forms that are stored, as reclaim.wal_file spells them */
extern const char *form_text(FileForm form);
extern FileForm form_from_text(const char *text);

#endif
