/*
 * reader.h
 *		Reading the columns that can carry keys, here or on a node.
 *
 * Both are read with plain SQL, so a node needs no code of ours for it.  Each
 * call is one short statement, and leaves no lock and no snapshot.
 */
#ifndef RECLAIM_RULES_GC_SEARCH_READER_H
#define RECLAIM_RULES_GC_SEARCH_READER_H

#include "common/search/columns.h"
#include "rules/gc/cluster/node.h"

typedef struct SearchTable
{
	Oid oid;
	const char *from; /* NULL: only its defaults are searched */
	List *columns;	  /* the SearchColumns that can be read */
	int64 pages;	  /* by the statistics */
} SearchTable;

/* "column" counts in the table's list.  The value has no terminator. */
typedef void (*ValueFunction)(int column, const char *value, size_t length,
							  void *arg);

typedef struct TableReader
{
	Oid role;
	const char *collection; /* whose ignored columns are left out, or NULL */
	Peer *node;				/* NULL: this database */
	bool in_steps;
	bool with_uuids;
	bool with_integers;
	bool yields;		  /* fail rather than keep DDL waiting */
	TimestampTz stops_at; /* give up on a statement here; 0: never */

	/* What the last call learned */
	bool is_kit;
	char xmin[12];	  /* later changes have this xid or a later one */
	bool was_stopped; /* the statement did not finish */
	int64 pages;	  /* that the table has */
	char version[64]; /* changes if its rows move; empty if it was renamed */
} TableReader;

/* The SearchColumns, those that cannot be read too */
extern List *reader_columns(TableReader *reader);

/* Their SearchTables, in the order of their OIDs */
extern List *tables_of_columns(const List *columns);

/* Report the values that are not NULL.  "clauses" follow the table's name. */
extern void reader_read(TableReader *reader, const SearchTable *table,
						const char *clauses, ValueFunction report, void *arg);

/* Call regularly during a long ValueFunction. */
extern void reader_pause(void *reader);

#endif
