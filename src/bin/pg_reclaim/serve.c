/*
 * serve.c
 *		pg_reclaim serve: a side server coordinates a database with the kit.
 *
 * The side server has one store and one collection, of the same name, and the
 * database is its one node.  Each start brings them in line with the command
 * line before the worker may run.  What that leaves out stays as it was.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "common/logging.h"

#include "bin/pg_reclaim/commands.h"
#include "bin/pg_reclaim/location.h"
#include "bin/pg_reclaim/side_server.h"

#define NODE "database"

typedef struct Service
{
	const Arguments *arguments;
	const char *name;
	Location location;
	PGconn *database; /* may have failed */
	PGconn *side;
} Service;

static void
fail_with_hint(const char *message, const char *hint)
{
	pg_log_error("%s", message);
	pg_log_error_hint("%s", hint);
	exit(EXIT_FAILURE);
}

/* Refuse a database that cannot become a node, before anything is made. */
static void
check_database(const Service *service)
{
	PGconn *database = connection_require(service->database);
	PGresult *collection;

	if (extension_schema(database))
		fail_with_hint(psprintf("database \"%s\" has the extension, and needs no side server",
								PQdb(database)),
					   "Create the store there, with reclaim_store_create().");
	if (!has_kit(database))
		fail_with_hint(psprintf("database \"%s\" does not have the kit",
								PQdb(database)),
					   "If it is the right one, run \"pg_reclaim kit | psql DATABASE\" as the tables' owner.");
	collection =
		run_sql_with(database,
					 "SELECT reclaim.gc_collection_problem(id), EXISTS (SELECT"
					 "  FROM reclaim.gc_member WHERE collection_id = id AND NOT released)"
					 " FROM reclaim.gc_collection_id($1) id",
					 service->name);
	if (!PQgetisnull(collection, 0, 0))
		pg_fatal("collection \"%s\" is not ready: %s", service->name,
				 PQgetvalue(collection, 0, 0));
	if (*PQgetvalue(collection, 0, 1) == 't' &&
		!service->arguments->takes_over)
		fail_with_hint(psprintf("collection \"%s\" has another side server",
								service->name),
					   "Give that one's folder. If it is lost, run this once with --take-over.");
	PQclear(collection);
}

/*
 * The password goes to the server in its environment, so that it is in no
 * file, statement or command line.  One from a password file is read there.
 */
static void
export_password(const Service *service)
{
	PQconninfoOption *options = PQconninfo(service->database);

	for (const PQconninfoOption *each = options; each && each->keyword; each++)
		if (strcmp(each->keyword, "password") == 0 && each->val)
			setenv("PGPASSWORD", each->val, true);
	PQconninfoFree(options);
	unsetenv("PGSERVICE");
}

static bool
is_one_of(const char *word, const char *words)
{
	return strstr(words, psprintf(" %s ", word)) != NULL;
}

/* Not those that postgres_fdw refuses, nor those that are passed otherwise */
static bool
is_passed_on(const PQconninfoOption *option)
{
	return option->val && option->val[0] && !strchr(option->dispchar, 'D') &&
		   !is_one_of(option->keyword,
					  " password options service servicefile client_encoding fallback_application_name ");
}

/* The side server has another working directory. */
static const char *
value_to_pass(const PQconninfoOption *option)
{
	bool is_path =
		is_one_of(option->keyword,
				  " passfile sslcert sslkey sslrootcert sslcrl sslcrldir ");

	return is_path && access(option->val, F_OK) == 0 ?
			   make_absolute_path(option->val) :
			   option->val;
}

static void
add_option(const Service *service, const char *name, const char *value)
{
	bool is_of_user = is_one_of(name, " user sslpassword ");

	PQclear(
		run_sql(service->side,
				psprintf("ALTER %s SERVER " NODE " OPTIONS (ADD %s %s)",
						 is_of_user ? "USER MAPPING FOR CURRENT_USER" : "",
						 PQescapeIdentifier(service->side, name, strlen(name)),
						 PQescapeLiteral(service->side, value,
										 strlen(value)))));
}

/* The kit needs READ COMMITTED.  Poolers refuse the option, so it is not
 * always given. */
static char *
startup_options(const Service *service)
{
	bool needs_isolation =
		PQstatus(service->database) == CONNECTION_OK &&
		result_is_true(
			run_sql(service->database,
					"SELECT pg_catalog.current_setting('transaction_isolation') <> 'read committed'"));

	return psprintf("%s%s", PQoptions(service->database),
					needs_isolation ?
						" -c default_transaction_isolation=read\\ committed" :
						"");
}

/* Tell the side server how to reach the database, just as we did. */
static void
describe_database(const Service *service)
{
	PQconninfoOption *options = PQconninfo(service->database);
	const char *startup = startup_options(service);

	PQclear(run_sql(service->side, "DROP SERVER IF EXISTS " NODE " CASCADE"));
	PQclear(run_sql(service->side, "CREATE SERVER " NODE
								   " FOREIGN DATA WRAPPER postgres_fdw"));
	PQclear(run_sql(service->side,
					"CREATE USER MAPPING FOR CURRENT_USER SERVER " NODE));
	for (const PQconninfoOption *each = options; each && each->keyword; each++)
		if (is_passed_on(each))
			add_option(service, each->keyword, value_to_pass(each));
	if (startup[0] != '\0')
		add_option(service, "options", startup);
	PQconninfoFree(options);
}

static void
create_store(const Service *service)
{
	char *options = "{}";

	check_database(service);
	for (const Assignment *each = service->arguments->store_options; each;
		 each = each->next)
		options = result_text(
			run_sql_with(service->side,
						 "SELECT $1::jsonb || jsonb_build_object($2::text, $3::text)",
						 options, each->name, each->value));
	PQclear(
		run_sql_with(service->side,
					 "SELECT reclaim_store_create($1, $2, $3, options => $4, force => $5),"
					 " gc_create($1, $1)",
					 service->name, service->location.kind,
					 service->location.text, options,
					 service->arguments->takes_over ? "true" : "false"));
}

/* Make the store and the collection, or check that they are the ones meant. */
static void
set_up_store(const Service *service)
{
	PGresult *store =
		run_sql(service->side,
				"SELECT store, location FROM reclaim.stores ORDER BY created_at");

	if (PQntuples(store) == 0)
		create_store(service);
	else if (strcmp(PQgetvalue(store, 0, 0), service->name) != 0)
		fail_with_hint(psprintf("this folder's side server is for collection \"%s\"",
								PQgetvalue(store, 0, 0)),
					   "Give each collection a folder of its own.");
	else if (service->arguments->takes_over)
		PQclear(
			run_sql_with(service->side,
						 "SELECT reclaim_store_adopt($1, force => true, location => $2)",
						 service->name, service->location.text));
	else if (strcmp(PQgetvalue(store, 0, 1), service->location.text) != 0)
		fail_with_hint(psprintf("this folder's side server is for \"%s\"",
								PQgetvalue(store, 0, 1)),
					   "If the objects have moved, run this once with --take-over.");
	PQclear(store);
}

static void
alter(const Service *service, const char *setting, const char *value)
{
	PQclear(
		run_sql_with(service->side,
					 "SELECT reclaim_alter(store, $2, $3) FROM reclaim.stores"
					 " WHERE store = $1 AND (options ->> $2 = $3) IS NOT TRUE",
					 service->name, setting, value));
}

static void
apply_settings(const Service *service)
{
	const Arguments *arguments = service->arguments;

	for (const Assignment *each = arguments->store_options; each;
		 each = each->next)
		alter(service, each->name, each->value);
	for (const Assignment *each = arguments->settings; each; each = each->next)
		alter(service, each->name, each->value);
	if (arguments->grace)
		alter(service, "grace", arguments->grace);
	if (arguments->sweep)
		alter(service, "sweep_interval",
			  pg_strcasecmp(arguments->sweep, "off") == 0 ? NULL :
															arguments->sweep);
}

static void
set_up_node(const Service *service)
{
	bool has_node = result_is_true(
		run_sql(service->side, "SELECT count(*) > 0 FROM reclaim.gc_node"));

	if (has_node && !service->arguments->takes_over)
		return;
	connection_require(service->database);

	/* A rollback leaves the collection with a node that refuses it, never with
	 * none. */
	PQclear(run_sql(service->side, "BEGIN"));
	PQclear(run_sql(service->side, "SET LOCAL client_min_messages = error"));
	if (has_node)
		PQclear(run_sql_with(service->side,
							 "SELECT gc_node_remove($1, '" NODE "')",
							 service->name));
	if (service->arguments->takes_over)
		PQclear(
			run_sql_with(service->database,
						 "SELECT reclaim.gc_node_leave($1) FROM reclaim.gc_member"
						 " WHERE collection_id = reclaim.gc_collection_id($1)",
						 service->name));
	PQclear(run_sql_with(service->side, "SELECT gc_node_add($1, '" NODE "')",
						 service->name));
	PQclear(run_sql(service->side, "COMMIT"));
}

static int
naptime_ms(const Service *service)
{
	const char *given = service->arguments->interval;
	const char *ms = result_text(
		run_sql_with(service->side,
					 "SELECT (extract(epoch FROM i) * 1000)::int FROM CAST($1 AS interval) i"
					 " WHERE i BETWEEN '1 ms' AND '1 day'",
					 given ? given : "1 minute"));

	if (ms == NULL)
		pg_fatal("--interval must be between 1 ms and 1 day");
	return (int) strtol(ms, NULL, 10);
}

/* Only the first start needs the database: the worker waits for it. */
static void
report_start(const Service *service)
{
	const char *error = result_text(
		run_sql(service->side, "SELECT max(error) FROM reclaim.nodes"));

	pg_log_info("%s",
				result_text(
					run_sql_with(service->side,
								 "SELECT format('serving collection \"%s\" in \"%s\"; grace: %s; sweep: %s',"
								 "  store, location, grace, coalesce('every ' || (d.options ->> 'sweep_interval')::interval, 'off'))"
								 " FROM reclaim.stores JOIN reclaim.datasets d USING (store) WHERE store = $1",
								 service->name)));
	if (error == NULL)
		return;
	pg_log_warning("nothing is deleted until the database answers: %s", error);
	pg_log_warning_hint(
		"If it was restored or replaced, and is the one in use now, run this once with --take-over.");
}

/* A statement in the log could show a secret. */
static const char *const preparations[] = {
	"SET client_min_messages = warning",
	"SET log_min_error_statement = panic",
	"SET log_min_messages = panic",
	"CREATE EXTENSION IF NOT EXISTS postgres_fdw",
	"CREATE EXTENSION IF NOT EXISTS pg_reclaim",
	"ALTER EXTENSION pg_reclaim UPDATE",
};

int
command_serve(const Arguments *arguments, const char *argv0)
{
	const SideServer *server = side_server_locate(arguments, argv0);
	Service service = {arguments, arguments->collection,
					   location_parse(arguments), connection_try(arguments)};
	int naptime;

	if (!server->exists || arguments->takes_over)
		check_database(&service);
	export_password(&service);
	service.side = side_server_start(server);
	for (size_t i = 0; i < lengthof(preparations); i++)
		PQclear(run_sql(service.side, preparations[i]));
	naptime = naptime_ms(&service);
	describe_database(&service);
	set_up_store(&service);
	set_up_node(&service);
	apply_settings(&service);

	/* Left in a service's command line, the option would accept any database. */
	if (arguments->takes_over)
	{
		pg_log_info(
			"this side server has taken over; now run it without --take-over");
		return EXIT_SUCCESS;
	}
	report_start(&service);
	PQfinish(service.database);
	PQfinish(service.side);
	return side_server_run(server, naptime);
}
