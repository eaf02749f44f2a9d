/*
 * scan.h
 *		Reading every table, here and on the nodes, for mentions of some keys.
 */
#ifndef RECLAIM_RULES_GC_SEARCH_SCAN_H
#define RECLAIM_RULES_GC_SEARCH_SCAN_H

#include "rules/gc/search/finding.h"

/* How far a scan has come.  It starts out zeroed. */
typedef struct ScanPlace
{
	char node[NAMEDATALEN]; /* empty: this database */
	Oid table;				/* those with lower OIDs are done */
	int64 page;

	/* Once the table is begun: see TableReader */
	char xmin[12];
	char version[64];
	bool is_rereading; /* for the rows that changed meanwhile */

	/* For show */
	char table_name[4 * NAMEDATALEN + 8];
	int64 pages_read;
	int64 pages_left;
} ScanPlace;

typedef struct MentionScan
{
	const Dataset *collection;
	const Wanted *wanted;
	bool in_steps;
	TimestampTz deadline; /* 0: go on to the end, and wait for locks */
	ScanPlace place;

	/* Called between steps, for all that lies before "place" */
	FindingFunction report;
	void *arg;
} MentionScan;

/* Go on from "place".  Returns true at the end, and false at the deadline. */
extern bool scan_run(MentionScan *scan);

#endif
