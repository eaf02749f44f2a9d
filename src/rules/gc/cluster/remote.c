/*
 * remote.c
 *		Running statements on foreign servers, all at once and interruptibly.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "libpq-fe.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/acl.h"
#include "utils/memutils.h"

#include "base/query.h"
#include "compat/foreach.h"
#include "compat/wait_event_set.h"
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
	uint32 events; /* to wait for */
	TimestampTz last_heard;
} Exchange;

typedef struct RemoteRun
{
	Exchange *exchanges;
	int count;
	int timeout_ms;
	RemoteRowFunction on_row;
	void *arg;
	WaitEventSet *waiting; /* here so that an error cannot leak it */
} RemoteRun;

static List *connections;
static bool keeps_connections;

/* Is it a connection option, other than one for debugging? */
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
remote_init(void *arg)
{
	Remote *remote = arg;
	Oid user = remote->user;
	const ForeignServer *server = usable_server(remote->server, user);
	const List *options =
		list_concat_copy(server->options,
						 GetUserMapping(user, server->serverid)->options);
	bool has_password = false;
	int count = 0;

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
		refuse_without_password(remote->server);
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

/* The open or closed connection for this server and user */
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

/* End the exchange with the first line of this message. */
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

/* Begin to connect, unless the connection is open. */
static void
start(Exchange *exchange)
{
	const Remote *remote = exchange->remote;
	Connection *connection = exchange->connection;

	exchange->last_heard = GetCurrentTimestamp();
	exchange->events = WL_SOCKET_WRITEABLE;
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

	exchange->events = status == PGRES_POLLING_READING ? WL_SOCKET_READABLE :
														 WL_SOCKET_WRITEABLE;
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

/* Pass on the rows of a result, or record its error. */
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
		run->on_row(exchange->remote, columns, run->arg);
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
	exchange->events =
		unsent ? WL_SOCKET_READABLE | WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE;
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

/* Do what can be done without waiting. */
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

/*
 * Wait once, and advance the exchanges that are ready.  Returns false when all
 * are done.  The set is made anew, as libpq may change sockets while
 * connecting.
 */
static bool
wait_for_any(RemoteRun *run, WaitEvent *events)
{
	bool is_busy = false;
	int count = 0;
	TimestampTz now;

	run->waiting = wait_event_set_create(run->count + 2);
	AddWaitEventToSet(run->waiting, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch,
					  NULL);
	AddWaitEventToSet(run->waiting, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET,
					  NULL, NULL);
	for (Exchange *each = run->exchanges; each < run->exchanges + run->count;
		 each++)
		if (each->phase != PHASE_DONE)
		{
			AddWaitEventToSet(run->waiting, each->events,
							  PQsocket(each->connection->conn), NULL, each);
			is_busy = true;
		}
	if (is_busy)
		count = WaitEventSetWait(run->waiting,
								 Min(WAIT_POLL_MS, run->timeout_ms / 20 + 1),
								 events, run->count + 2,
								 wait_event_for(WAIT_FOR_NODE));
	FreeWaitEventSet(run->waiting);
	run->waiting = NULL;
	now = GetCurrentTimestamp();

	for (int i = 0; i < count; i++)
		if (events[i].user_data)
			go_on(run, events[i].user_data);
		else
			ResetLatch(MyLatch);
	wait_check_interrupts();

	/* A set latch may be reported alone, and then says nothing of sockets. */
	for (Exchange *each = run->exchanges; each < run->exchanges + run->count;
		 each++)
		if (each->phase != PHASE_DONE && (count == 0 || events[0].user_data) &&
			TimestampDifferenceExceeds(each->last_heard, now, run->timeout_ms))
			fail(each, ERRCODE_CONNECTION_FAILURE,
				 psprintf("no answer in %d ms", run->timeout_ms));
	return is_busy;
}

void
remotes_run(const List *remotes, int timeout_ms, RemoteRowFunction on_row,
			void *arg)
{
	RemoteRun *run = palloc(sizeof(RemoteRun));
	WaitEvent *events = palloc(sizeof(WaitEvent) * (list_length(remotes) + 2));

	*run = (RemoteRun){palloc0(sizeof(Exchange) * list_length(remotes)), 0,
					   timeout_ms, on_row, arg};
	foreach_ptr(Remote, remote, remotes)
		if (remote->error == NULL)
			run->exchanges[run->count++] =
				(Exchange){remote, connection_for(remote)};

	PG_TRY();
	{
		for (int i = 0; i < run->count; i++)
			start(&run->exchanges[i]);
		while (run->count > 0 && wait_for_any(run, events))
			;
	}
	PG_CATCH();
	{
		if (run->waiting)
			FreeWaitEventSet(run->waiting);
		remotes_hang_up();
		PG_RE_THROW();
	}
	PG_END_TRY();
}
