/*
 * references.h
 *		Reading a whole database for the names of a location's objects.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_SCAN_REFERENCES_H
#define RECLAIM_BIN_PG_RECLAIM_SCAN_REFERENCES_H

#include "bin/pg_reclaim/connection.h"
#include "common/search/discovery.h"

/* Sets the index's "is_named" bits, and the number of tables that were read. */
extern Discovery *references_find(PGconn *connection, StoreIndex *index,
								  int *ntables);

#endif
