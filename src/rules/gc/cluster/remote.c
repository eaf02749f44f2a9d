/*
 * remote.c
 *		Running statements on foreign servers, all at once and interruptibly.
 */
#include "postgres.h"

#include <poll.h>

#include "access/xact.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "libpq-fe.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "base/query.h"
#include "compat/foreach.h"
#include "rules/gc/cluster/remote.h"
#include "runtime/step.h"

#define MAX_COLUMNS 8

typedef struct Connection
{
	char server[NAMEDATALEN];
	Oid user;
	PGconn *conn;	  /* NULL: closed */
	PGresult *result; /* here so that an error cannot leak it */
} Connection;

typedef enum Phase
{
	PHASE_CONNECTING,
	PHASE_READY,
	PHASE_WAITING,
	PHASE_DONE,
} Phase;

typedef struct Exchange
{
	Remote *remote;
	Connection *connection;
	Phase phase;
	short events; /* to poll for */
	TimestampTz last_heard;
} Exchange;

typedef struct RemoteRun
{
	Exchange *exchanges;
	int count;
	int timeout_ms;
	RemoteRowFunction on_row;
	void *arg;
} RemoteRun;

static List *connections;
static bool keeps_connections;

static bool
is_libpq_option(const char *name)
{
	static PQconninfoOption *options = NULL;

	if (options == NULL && (options = PQconndefaults()) == NULL)
		elog(ERROR, "could not get libpq's options");
	for (const PQconninfoOption *each = options; each->keyword; each++)
		if (strcmp(each->keyword, name) == 0)
			return !strchr(each->dispchar, 'D');
	return false;
}

static void
refuse_without_password(const char *server)
{
	ereport(ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
			errmsg("password is required for server \"%s\"", server),
			errdetail(
				"The collection's owner is not a superuser, so its user mapping must give a password."),
			errhint(
				"A superuser can set password_required to false in the mapping."));
}

/* Only postgres_fdw keeps ordinary users from setting the dangerous options. */
static ForeignServer *
usable_server(const char *name, Oid user)
{
	ForeignServer *server = GetForeignServerByName(name, false);

	if (strcmp(GetForeignDataWrapper(server->fdwid)->fdwname,
			   "postgres_fdw") != 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("server \"%s\" is not one of postgres_fdw", name));
	if (!row_bool(query_row("SELECT has_server_privilege($1, $2, 'USAGE')",
							q_oid(user), q_oid(server->serverid)),
				  0))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for foreign server %s", name),
				errhint("Grant USAGE on it to the collection's owner."));
	return server;
}

void
remote_init(Remote *remote, const char *name, Oid user)
{
	const ForeignServer *server = usable_server(name, user);
	const List *options =
		list_concat_copy(server->options,
						 GetUserMapping(user, server->serverid)->options);
	bool has_password = false;
	int count = 0;

	remote->server = pstrdup(name);
	remote->user = user;
	remote->needs_password = !superuser_arg(user);
	remote->keywords = palloc0(sizeof(char *) * (list_length(options) + 3));
	remote->values = palloc0(sizeof(char *) * (list_length(options) + 3));
	foreach_ptr(DefElem, option, options)
	{
		if (strcmp(option->defname, "password_required") == 0)
			remote->needs_password &= defGetBoolean(option);
		if (!is_libpq_option(option->defname))
			continue;
		has_password |= strcmp(option->defname, "password") == 0 &&
						defGetString(option)[0] != '\0';
		remote->keywords[count] = option->defname;
		remote->values[count++] = defGetString(option);
	}
	remote->keywords[count] = "fallback_application_name";
	remote->values[count++] = "pg_reclaim";
	remote->keywords[count] = "client_encoding";
	remote->values[count] = GetDatabaseEncodingName();
	if (remote->needs_password && !has_password)
		refuse_without_password(name);
}

static void
disconnect(Connection *connection)
{
	PQclear(connection->result);
	connection->result = NULL;
	if (connection->conn == NULL)
		return;
	PQfinish(connection->conn);
	connection->conn = NULL;
	ReleaseExternalFD();
}

void
remotes_hang_up(void)
{
	foreach_ptr(Connection, connection, connections)
		disconnect(connection);
	list_free_deep(connections);
	connections = NIL;
}

static void
stop_keeping(void *arg)
{
	keeps_connections = false;
	remotes_hang_up();
}

void
remotes_keep_for(MemoryContext memory)
{
	MemoryContextCallback *at_end;

	if (keeps_connections)
		return;
	at_end = MemoryContextAllocZero(memory, sizeof(MemoryContextCallback));
	at_end->func = stop_keeping;
	MemoryContextRegisterResetCallback(memory, at_end);
	keeps_connections = true;
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (!keeps_connections &&
		(event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT ||
		 event == XACT_EVENT_PREPARE))
		remotes_hang_up();
}

static Connection *
connection_for(const Remote *remote)
{
	static bool registered = false;
	MemoryContext caller;
	Connection *added;

	if (!registered)
		RegisterXactCallback(at_transaction_end, NULL);
	registered = true;
	foreach_ptr(Connection, connection, connections)
		if (connection->user == remote->user &&
			strcmp(connection->server, remote->server) == 0)
			return connection;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	added = palloc0(sizeof(Connection));
	strlcpy(added->server, remote->server, NAMEDATALEN);
	added->user = remote->user;
	connections = lappend(connections, added);
	MemoryContextSwitchTo(caller);
	return added;
}

static void
fail(Exchange *exchange, int sqlerrcode, const char *message)
{
	exchange->remote->error = pnstrdup(message, strcspn(message, "\n"));
	exchange->remote->sqlerrcode = sqlerrcode;
	exchange->phase = PHASE_DONE;
	disconnect(exchange->connection);
}

static void
fail_connection(Exchange *exchange)
{
	fail(exchange, ERRCODE_CONNECTION_FAILURE,
		 PQerrorMessage(exchange->connection->conn));
}

static void
fail_statement(Exchange *exchange, const PGresult *result)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);

	if (state == NULL || strlen(state) != 5 || message == NULL)
		fail_connection(exchange);
	else
	{
		int code =
			MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]);

		/* A cancellation there must not pass for one of ours. */
		fail(exchange,
			 code == ERRCODE_QUERY_CANCELED ? ERRCODE_CONNECTION_FAILURE :
											  code,
			 detail ? psprintf("%s: %s", message, detail) : message);
	}
}

static void
ignore_notice(void *arg, const char *message)
{
}

static void
start(Exchange *exchange)
{
	const Remote *remote = exchange->remote;
	Connection *connection = exchange->connection;

	exchange->last_heard = GetCurrentTimestamp();
	exchange->events = POLLOUT;
	exchange->phase = connection->conn ? PHASE_READY : PHASE_CONNECTING;
	if (connection->conn)
		return;
	if (!AcquireExternalFD())
	{
		fail(exchange, ERRCODE_INSUFFICIENT_RESOURCES, "too many open files");
		return;
	}
	connection->conn =
		PQconnectStartParams(remote->keywords, remote->values, false);
	if (connection->conn == NULL)
		ReleaseExternalFD();
	if (PQstatus(connection->conn) == CONNECTION_BAD)
		fail_connection(exchange);
	else
		PQsetNoticeProcessor(connection->conn, ignore_notice, NULL);
}

static void
go_on_connecting(Exchange *exchange)
{
	PGconn *conn = exchange->connection->conn;
	PostgresPollingStatusType status = PQconnectPoll(conn);

	exchange->events = status == PGRES_POLLING_READING ? POLLIN : POLLOUT;
	if (status == PGRES_POLLING_FAILED)
		fail_connection(exchange);
	else if (status != PGRES_POLLING_OK)
		return;
	else if (exchange->remote->needs_password &&
			 !PQconnectionUsedPassword(conn))
		fail(exchange, ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED,
			 "password is required: the server did not ask for one, and the collection's owner is not a superuser");
	else
		exchange->phase = PHASE_READY;
}

static void
send_statement(Exchange *exchange)
{
	const Remote *remote = exchange->remote;
	PGconn *conn = exchange->connection->conn;

	exchange->phase = PHASE_WAITING;
	if (PQsetnonblocking(conn, 1) != 0 ||
		!(remote->nparams == 0 ?
			  PQsendQuery(conn, remote->sql) :
			  PQsendQueryParams(conn, remote->sql, remote->nparams, NULL,
								remote->params, NULL, NULL, 0)))
		fail_connection(exchange);
	else
		(void) PQsetSingleRowMode(conn);
}

static void
take_result(const RemoteRun *run, Exchange *exchange, const PGresult *result)
{
	ExecStatusType status = PQresultStatus(result);
	int ncolumns = Min(PQnfields(result), MAX_COLUMNS);

	if (status != PGRES_SINGLE_TUPLE && status != PGRES_TUPLES_OK &&
		status != PGRES_COMMAND_OK)
	{
		fail_statement(exchange, result);
		return;
	}
	for (int row = 0; run->on_row && row < PQntuples(result); row++)
	{
		char *columns[MAX_COLUMNS] = {0};

		for (int i = 0; i < ncolumns; i++)
			if (!PQgetisnull(result, row, i))
				columns[i] = PQgetvalue(result, row, i);
		run->on_row(exchange->remote, columns, ncolumns, run->arg);
	}
}

static void
go_on_receiving(const RemoteRun *run, Exchange *exchange)
{
	Connection *connection = exchange->connection;
	int unsent = PQflush(connection->conn);

	if (unsent < 0 || !PQconsumeInput(connection->conn))
	{
		fail_connection(exchange);
		return;
	}
	exchange->events = unsent ? POLLIN | POLLOUT : POLLIN;
	while (exchange->phase == PHASE_WAITING && !PQisBusy(connection->conn))
	{
		if ((connection->result = PQgetResult(connection->conn)) == NULL)
			exchange->phase = PHASE_DONE;
		else
			take_result(run, exchange, connection->result);
		PQclear(connection->result);
		connection->result = NULL;
	}
}

static void
go_on(const RemoteRun *run, Exchange *exchange)
{
	if (exchange->phase == PHASE_CONNECTING)
		go_on_connecting(exchange);
	if (exchange->phase == PHASE_READY)
		send_statement(exchange);
	if (exchange->phase == PHASE_WAITING)
		go_on_receiving(run, exchange);
	exchange->last_heard = GetCurrentTimestamp();
}

/* Returns false once all are done. */
static bool
wait_for_any(const RemoteRun *run, struct pollfd *sockets)
{
	bool is_busy = false;
	TimestampTz now;

	for (int i = 0; i < run->count; i++)
	{
		const Exchange *exchange = &run->exchanges[i];
		bool is_done = exchange->phase == PHASE_DONE;

		sockets[i] =
			(struct pollfd){is_done ? -1 :
									  PQsocket(exchange->connection->conn),
							exchange->events};
		is_busy |= !is_done;
	}
	if (!is_busy)
		return false;

	pgstat_report_wait_start(wait_event_for(WAIT_FOR_NODE));
	(void) poll(sockets, run->count,
				Min(WAIT_POLL_MS, run->timeout_ms / 20 + 1));
	pgstat_report_wait_end();
	now = GetCurrentTimestamp();
	wait_check_interrupts();

	for (int i = 0; i < run->count; i++)
	{
		Exchange *exchange = &run->exchanges[i];

		if (exchange->phase == PHASE_DONE)
			continue;
		if (sockets[i].revents)
			go_on(run, exchange);
		else if (TimestampDifferenceExceeds(exchange->last_heard, now,
											run->timeout_ms))
			fail(exchange, ERRCODE_CONNECTION_FAILURE,
				 psprintf("no answer in %d ms", run->timeout_ms));
	}
	return true;
}

void
remotes_run(const List *remotes, int timeout_ms, RemoteRowFunction on_row,
			void *arg)
{
	RemoteRun run = {palloc0(sizeof(Exchange) * list_length(remotes)), 0,
					 timeout_ms, on_row, arg};
	struct pollfd *sockets =
		palloc(sizeof(struct pollfd) * list_length(remotes));

	foreach_ptr(Remote, remote, remotes)
		if (remote->error == NULL)
			run.exchanges[run.count++] =
				(Exchange){remote, connection_for(remote)};

	PG_TRY();
	{
		for (int i = 0; i < run.count; i++)
			start(&run.exchanges[i]);
		while (wait_for_any(&run, sockets))
			;
	}
	PG_CATCH();
	{
		remotes_hang_up();
		PG_RE_THROW();
	}
	PG_END_TRY();
}
