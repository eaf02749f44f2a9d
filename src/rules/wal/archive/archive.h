/*
 * archive.h
 *		An archive of PostgreSQL's own WAL.
 */
#ifndef RECLAIM_RULES_WAL_ARCHIVE_ARCHIVE_H
#define RECLAIM_RULES_WAL_ARCHIVE_ARCHIVE_H

#include "model/rule.h"

/* record.c: list it, and bring its records up to date. */
extern void archive_refresh(const Dataset *wal); /* in this transaction */
extern void archive_refresh_if_due(const Dataset *wal, Pass *pass);

/* archive.c */
extern void archive_check_store(const Dataset *wal);
extern void archive_judge(const Dataset *wal, Judgement *judgement);
extern void archive_altered(const Dataset *wal, const char *setting);
extern void archive_verify(const Dataset *wal, ProblemFunction report,
						   void *arg);

/* These do nothing for a wal that is no archive. */
extern void archive_examine(const Dataset *wal, List *removals, Pass *pass);
extern void archive_confirm(const Dataset *wal, List *removals);
extern List *archive_explain_removal(const Dataset *wal,
									 const Removal *removal);

#endif
