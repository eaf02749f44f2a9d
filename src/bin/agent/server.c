/*
 * server.c
 *		The agent's connection to the database.
 */
#include "postgres_fe.h"

#include <poll.h>

#include "common/logging.h"

#include "bin/agent/agent.h"

/* Of errors such as an unknown store or a lack of rights */
#define SQLSTATE_CLASS_ACCESS "42"

static void
log_failure(Agent *agent, const PGresult *result)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
	const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);

	pg_log_error("%s", message ? message : PQerrorMessage(agent->connection));
	if (detail)
		pg_log_error_detail("%s", detail);
	if (hint)
		pg_log_error_hint("%s", hint);
	agent->is_refused = state && strncmp(state, SQLSTATE_CLASS_ACCESS, 2) == 0;
}

PGresult *
server_query(Agent *agent, const char *sql, const char *const *values,
			 int count)
{
	const char *at = strchr(sql, '@');
	char *qualified = at ? psprintf("%.*s%s%s", (int) (at - sql), sql,
									agent->schema, at + 1) :
						   pg_strdup(sql);
	PGresult *result = PQexecParams(agent->connection, qualified, count, NULL,
									values, NULL, NULL, 0);

	pg_free(qualified);
	if (PQresultStatus(result) == PGRES_TUPLES_OK ||
		PQresultStatus(result) == PGRES_COMMAND_OK)
		return result;
	log_failure(agent, result);
	PQclear(result);
	return NULL;
}

bool
server_command(Agent *agent, const char *sql, const char *const *values,
			   int count)
{
	PGresult *result = server_query(agent, sql, values, count);

	PQclear(result);
	return result != NULL;
}

bool
server_scan(Agent *agent, const char *sql, const char *const *values,
			int count, RowFunction function, void *arg)
{
	char *declare = psprintf("DECLARE scan CURSOR FOR %s", sql);
	bool is_open = server_command(agent, "BEGIN READ ONLY", NULL, 0) &&
				   server_command(agent, declare, values, count);
	PGresult *rows;

	pg_free(declare);
	while (is_open && (rows = server_query(agent, "FETCH 1000 FROM scan", NULL,
										   0)) != NULL)
	{
		int fetched = PQntuples(rows);

		for (int i = 0; i < fetched; i++)
			function(agent, rows, i, arg);
		PQclear(rows);
		if (fetched == 0)
			return server_command(agent, "COMMIT", NULL, 0);
	}
	return false;
}

static bool
find_schema(Agent *agent)
{
	PGresult *result =
		server_query(agent,
					 "SELECT extnamespace::regnamespace"
					 " FROM pg_extension WHERE extname = 'pg_reclaim'",
					 NULL, 0);

	if (PQntuples(result) == 1)
		agent->schema = pg_strdup(PQgetvalue(result, 0, 0));
	else if (result)
	{
		pg_log_error("database \"%s\" does not have the extension pg_reclaim",
					 PQdb(agent->connection));
		agent->is_refused = true;
	}
	PQclear(result);
	return agent->schema != NULL;
}

/* A claim must survive a failover before we act on it. */
static const char *const session_setup[] = {
	"SET search_path = ''",
	"SET default_transaction_isolation = 'read committed'",
	"SET synchronous_commit = on",
	"LISTEN pg_reclaim",
};

bool
server_connect(Agent *agent)
{
	const Options *options = &agent->options;
	/* SQL_ASCII: a key's bytes are the file's name, as on the server. */
	const char *const settings[][2] = {
		{"fallback_application_name", "pg_reclaim_agent"},
		{"keepalives_idle", "60"},
		{"host", options->host},
		{"port", options->port},
		{"user", options->user},
		{"dbname", options->dbname},
		{"client_encoding", "SQL_ASCII"},
	};
	const char *keywords[lengthof(settings) + 1] = {NULL};
	const char *values[lengthof(settings) + 1] = {NULL};

	for (size_t i = 0; i < lengthof(settings); i++)
	{
		keywords[i] = settings[i][0];
		values[i] = settings[i][1];
	}
	agent->connection = PQconnectdbParams(keywords, values, true);
	if (PQstatus(agent->connection) != CONNECTION_OK)
	{
		log_failure(agent, NULL);
		return false;
	}
	for (size_t i = 0; i < lengthof(session_setup); i++)
		if (!server_command(agent, session_setup[i], NULL, 0))
			return false;
	return find_schema(agent);
}

void
server_disconnect(Agent *agent)
{
	PQfinish(agent->connection);
	pg_free(agent->schema);
	agent->connection = NULL;
	agent->schema = NULL;
}

static bool
take_notifications(PGconn *connection)
{
	PGnotify *notification;
	bool found = false;

	while ((notification = PQnotifies(connection)) != NULL)
	{
		PQfreemem(notification);
		found = true;
	}
	return found;
}

/* Without a connection it only sleeps.  A broken one fails the next query. */
void
server_wait(Agent *agent, int wakeup, int seconds)
{
	struct pollfd sources[] = {{wakeup, POLLIN},
							   {PQsocket(agent->connection), POLLIN}};

	/* One may have come with the reply to a query. */
	if (take_notifications(agent->connection))
		return;
	if (poll(sources, lengthof(sources), seconds * 1000) > 0 &&
		sources[1].revents != 0 && PQconsumeInput(agent->connection))
		take_notifications(agent->connection);
}
