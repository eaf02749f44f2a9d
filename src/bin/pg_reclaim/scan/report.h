/*
 * report.h
 *		What a scan has found, for people and as JSON.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_SCAN_REPORT_H
#define RECLAIM_BIN_PG_RECLAIM_SCAN_REPORT_H

#include "bin/pg_reclaim/scan/inventory.h"
#include "bin/pg_reclaim/scan/references.h"

#define AGES 5
#define EXAMPLES 5

/* Some of the orphans */
typedef struct Tally
{
	const char *label;
	int64 objects;
	int64 bytes;
} Tally;

typedef struct ScanReport
{
	const Arguments *arguments;
	const Inventory *inventory;
	const Discovery *discovery;
	int ntables;
	const char *database;
	const char *collection;
	const char *schema; /* of the extension; NULL: the kit is needed */

	Tally orphans;
	Tally spared; /* unnamed, but no sweep would take them */
	Tally ages[AGES];
	Tally *folders; /* the largest first */
	int nfolders;

	int64 missing;
	char *orphan_examples[EXAMPLES];
	char *missing_examples[EXAMPLES];
} ScanReport;

extern void report_print(const ScanReport *report);
extern void report_print_json(const ScanReport *report);

#endif
