/*
 * rows.h
 *		Reading a database without changing it.
 *
 * Each call is one read-only transaction, and leaves no setting behind: the
 * connection may lead through a pooler.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_SCAN_ROWS_H
#define RECLAIM_BIN_PG_RECLAIM_SCAN_ROWS_H

#include "bin/pg_reclaim/connection.h"

/* A value that is not NULL.  It is followed by a zero byte. */
typedef void (*ColumnValueFunction)(int column, const char *value,
									size_t length, void *arg);

/* Exits if the query fails. */
extern PGresult *rows_query(PGconn *connection, const char *sql);

/*
 * Stream the values of a SELECT whose columns are all text.  Returns NULL, or
 * why it could not be read to its end.
 */
extern char *rows_stream(PGconn *connection, const char *select,
						 ColumnValueFunction report, void *arg);

#endif
