/*
 * connection.c
 *		Connecting as psql does, and running SQL.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "common/logging.h"
#include "common/string.h"

#include "bin/pg_reclaim/connection.h"

/* libpq's own complaint would quote the string, and so its password. */
static void
check_connection_string(const char *text)
{
	PQconninfoOption *parsed;

	if (text == NULL || !(strchr(text, '=') || strstr(text, "://")))
		return;
	if ((parsed = PQconninfoParse(text, NULL)) == NULL)
	{
		pg_log_error("the connection string is malformed");
		pg_log_error_hint(
			"Write \"host=... dbname=...\" or \"postgresql://user@host/dbname\", with a URI's special characters percent-encoded.");
		exit(EXIT_NO_CONNECTION);
	}
	PQconninfoFree(parsed);
}

static PGconn *
connect_with(const Arguments *arguments, const char *password)
{
	const char *const keywords[] = {"host",
									"port",
									"user",
									"password",
									"dbname",
									"client_encoding",
									"fallback_application_name",
									NULL};
	const char *const values[] = {arguments->host,	 arguments->port,
								  arguments->user,	 password,
								  arguments->dbname, "UTF8",
								  "pg_reclaim",		 NULL};

	return PQconnectdbParams(keywords, values, true);
}

PGconn *
connection_try(const Arguments *arguments)
{
	PGconn *connection;

	check_connection_string(arguments->dbname);
	connection =
		connect_with(arguments, arguments->always_prompts ?
									simple_prompt("Password: ", false) :
									NULL);
	if (PQstatus(connection) != CONNECTION_OK &&
		PQconnectionNeedsPassword(connection) && !arguments->never_prompts &&
		isatty(STDIN_FILENO))
	{
		PQfinish(connection);
		connection =
			connect_with(arguments, simple_prompt("Password: ", false));
	}
	return connection;
}

PGconn *
connection_require(PGconn *connection)
{
	if (PQstatus(connection) == CONNECTION_OK)
		return connection;
	connection_log_error(connection, NULL);
	exit(EXIT_NO_CONNECTION);
}

void
connection_log_error(const PGconn *connection, const PGresult *result)
{
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
	const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);

	pg_log_error("%s", message ? message : PQerrorMessage(connection));
	if (detail)
		pg_log_error_detail("%s", detail);
	if (hint)
		pg_log_error_hint("%s", hint);
}

PGresult *
connection_query(PGconn *connection, const char *sql,
				 const Parameters *parameters, int count)
{
	PGresult *result =
		PQexecParams(connection, sql, count, NULL,
					 parameters ? parameters->values : NULL, NULL, NULL, 0);

	if (PQresultStatus(result) == PGRES_TUPLES_OK ||
		PQresultStatus(result) == PGRES_COMMAND_OK)
		return result;
	connection_log_error(connection, result);
	exit(PQstatus(connection) == CONNECTION_OK ? EXIT_FAILURE :
												 EXIT_NO_CONNECTION);
}

char *
result_text(PGresult *result)
{
	char *text = PQntuples(result) == 0 || PQgetisnull(result, 0, 0) ?
					 NULL :
					 pg_strdup(PQgetvalue(result, 0, 0));

	PQclear(result);
	return text;
}

bool
result_is_true(PGresult *result)
{
	bool is_true = PQntuples(result) > 0 && *PQgetvalue(result, 0, 0) == 't';

	PQclear(result);
	return is_true;
}

char *
extension_schema(PGconn *connection)
{
	return result_text(run_sql(connection, EXTENSION_SCHEMA_SQL));
}

/* This needs no right to the kit's schema. */
bool
has_kit(PGconn *connection)
{
	return result_is_true(
		run_sql(connection,
				"SELECT true FROM pg_catalog.pg_proc WHERE proname = 'gc_kit_version'"
				" AND pronamespace = pg_catalog.to_regnamespace('reclaim')"));
}
