/*
 * problems.h
 *		What is wrong with an archive.
 */
#ifndef RECLAIM_RULES_WAL_ARCHIVE_PROBLEMS_H
#define RECLAIM_RULES_WAL_ARCHIVE_PROBLEMS_H

#include "rules/wal/archive/list.h"

typedef struct ArchiveProblem
{
	const char *key; /* may be NULL */
	const char *message;
	const char *hint;
} ArchiveProblem;

extern List *problems_find(const Dataset *wal, const ArchiveListing *listing);
extern void problems_warn(const Dataset *wal, const List *problems);

#endif
