/*
 * discovery.h
 *		Which columns name a store's objects, and how.
 *
 * gc_discover() and the scan program read the values, and this does the rest.
 * In the server, make every call in one memory context.
 */
#ifndef RECLAIM_COMMON_SEARCH_DISCOVERY_H
#define RECLAIM_COMMON_SEARCH_DISCOVERY_H

#include "common/search/store_index.h"
#include "common/search/usage.h"

/* What a column says of the objects, or of the folders */
typedef struct Naming
{
	ColumnUsage usage;
	NameGroup *names;
	uint8 *doubtful; /* a bit for each that it may name by chance; or NULL */
} Naming;

/* A column of a table, with the same column of its partitions */
typedef struct DiscoveredColumn
{
	SearchColumn column;
	Naming objects;
	Naming folders;
	const char *problem; /* why some of it was not read, or NULL */
} DiscoveredColumn;

/* A way in which a column names objects */
typedef struct FoundSource
{
	const DiscoveredColumn *column;
	const SourceProposal *proposal;
	int64 missing; /* for the scan: objects that are not there; -1: unknown */
} FoundSource;

typedef struct Discovery
{
	StoreIndex *index;
	DiscoveredColumn **columns;
	int ncolumns;
	NameSet column_names;

	/* After discovery_conclude() */
	FoundSource *sources;
	int nsources;
	bool is_complete; /* no column has a problem */
} Discovery;

extern Discovery *discovery_begin(StoreIndex *index);

/* Find or add the column that this is a part of, and read its default. */
extern DiscoveredColumn *discovery_add_column(Discovery *discovery,
											  const SearchColumn *part);
extern void discovery_read(DiscoveredColumn *column, const char *value,
						   size_t length);

/* List the sources, and set the index's "is_named" bits and totals. */
extern void discovery_conclude(Discovery *discovery);

#endif
