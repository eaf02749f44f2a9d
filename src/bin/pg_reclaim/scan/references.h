/*
 * references.h
 *		Which columns name the inventory's objects, and how.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_SCAN_REFERENCES_H
#define RECLAIM_BIN_PG_RECLAIM_SCAN_REFERENCES_H

#include "bin/pg_reclaim/connection.h"
#include "bin/pg_reclaim/scan/inventory.h"
#include "common/search/usage.h"

/* What a column says of the objects, or of the folders */
typedef struct Naming
{
	ColumnUsage usage;
	Names *names;
	uint8 *weak; /* a bit for each that only a weak mention names; or NULL */
} Naming;

/* A column of a table, with the same column of its partitions */
typedef struct ScannedColumn
{
	const SearchColumn *column;
	Naming objects;
	Naming folders;
	const char *problem; /* why some of it was not read, or NULL */
} ScannedColumn;

/* A way in which a column names objects */
typedef struct FoundSource
{
	const ScannedColumn *column;
	const SourceProposal *proposal;
	int64 missing; /* objects that it is the first to name; -1: unknown */
} FoundSource;

typedef struct References
{
	ScannedColumn *columns;
	int ncolumns;
	FoundSource *sources;
	int nsources;
	int ntables;
	bool is_complete; /* no column has a problem */
} References;

/* Read the whole database, and set the inventory's "is_named" bits. */
extern References *references_find(PGconn *connection, Inventory *inventory);

#endif
