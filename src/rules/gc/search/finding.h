/*
 * finding.h
 *		The mentions in one table, by column and by what to do about them.
 */
#ifndef RECLAIM_RULES_GC_SEARCH_FINDING_H
#define RECLAIM_RULES_GC_SEARCH_FINDING_H

#include "rules/gc/search/reader.h"
#include "rules/gc/search/wanted.h"

/* Some keys that one column mentions in one way */
typedef struct Finding
{
	const char *node; /* empty: this database */
	const char *table;
	const char *column;
	const char *how;	/* "value", "default" or "link" */
	const char *hint;	/* NULL: only gc_keep() covers it */
	const uint32 *keys; /* their numbers, ascending */
	int nkeys;
} Finding;

typedef void (*FindingFunction)(const Finding *finding, void *arg);

typedef struct TableFindings TableFindings;

extern TableFindings *findings_begin(const Wanted *wanted,
									 const SearchTable *table);

/* A ValueFunction */
extern void findings_read(int column, const char *value, size_t length,
						  void *findings);
extern void findings_read_defaults(TableFindings *findings);

/* Report what was found, and free it. */
extern void findings_end(TableFindings *findings, const TableReader *reader,
						 FindingFunction report, void *arg);

/* "public.invoice.pdf", or the same "on node east" */
extern char *finding_holder(const Finding *finding);

#endif
