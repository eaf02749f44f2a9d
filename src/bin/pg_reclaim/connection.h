/*
 * connection.h
 *		Connecting as psql does, and running SQL.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_CONNECTION_H
#define RECLAIM_BIN_PG_RECLAIM_CONNECTION_H

#include "libpq-fe.h"

#include "bin/pg_reclaim/options.h"

/* The connection may have failed; connection_require() exits if so. */
extern PGconn *connection_try(const Arguments *arguments);
extern PGconn *connection_require(PGconn *connection);

/* Log the result's error, or the connection's if there is none. */
extern void connection_log_error(const PGconn *connection,
								 const PGresult *result);

/* Up to 8 texts, of which any may be NULL */
typedef struct Parameters
{
	const char *values[8];
} Parameters;

/* Run a statement with parameters $1 and so on, and exit if it fails. */
extern PGresult *connection_query(PGconn *connection, const char *sql,
								  const Parameters *parameters, int count);

#define run_sql(connection, sql) connection_query(connection, sql, NULL, 0)
#define run_sql_with(connection, sql, ...) \
	connection_query(connection, sql, &(Parameters){{__VA_ARGS__}}, \
					 lengthof(((const char *[]){__VA_ARGS__})))

/* The first value, or NULL if it is null or there is no row.  Frees the
 * result. */
extern char *result_text(PGresult *result);
extern bool result_is_true(PGresult *result);

/* The schema of the extension's functions, quoted; NULL if it is not there */
#define EXTENSION_SCHEMA_SQL \
	"SELECT extnamespace::pg_catalog.regnamespace" \
	" FROM pg_catalog.pg_extension WHERE extname = 'pg_reclaim'"
extern char *extension_schema(PGconn *connection);
extern bool has_kit(PGconn *connection);

#endif
