/*
 * text.h
 *		Reading a backup's label, or a timeline's history.
 */
#ifndef RECLAIM_RULES_WAL_ARCHIVE_TEXT_H
#define RECLAIM_RULES_WAL_ARCHIVE_TEXT_H

#include "rules/wal/archive/contents.h"

/* Whatever goes wrong is the result's "problem". */
extern const FileText *file_text_read(const Store *store,
									  const ArchiveFile *file);

#endif
