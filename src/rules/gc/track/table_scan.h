/*
 * table_scan.h
 *		Reading a source's keys from one table, by an index if there is one.
 */
#ifndef RECLAIM_RULES_GC_TRACK_TABLE_SCAN_H
#define RECLAIM_RULES_GC_TRACK_TABLE_SCAN_H

#include "utils/relcache.h"

#include "rules/gc/track/source.h"

typedef struct TableScan
{
	Relation table; /* the caller has checked the owner's rights */
	Snapshot snapshot;
	const Source *source;
	Oid owner;			  /* runs the expression, if that is not safe */
	const KeySet *wanted; /* NULL: every value */
	bool every_row;		  /* if not, a key need be reported only once */
	KeyFunction report;
	void (*pause)(void *arg); /* called before each row and each probe */
	void *arg;
} TableScan;

/* Returns false if it had to read the whole table. */
extern bool table_scan_keys(const TableScan *scan);

extern bool table_is_indexed(Relation table, const Expression *expression);

#endif
