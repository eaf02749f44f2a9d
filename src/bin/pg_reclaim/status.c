/*
 * status.c
 *		pg_reclaim status and explain.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "bin/pg_reclaim/commands.h"
#include "bin/pg_reclaim/side_server.h"

/* A row for each store, with all that needs attention in "problems" */
#define STORES_SQL \
	"SELECT s.*, location, grace, ARRAY(" \
	"  SELECT s.suspension UNION SELECT s.last_error" \
	"  UNION SELECT unnest(ARRAY[d.suspension, d.last_error]) FROM reclaim.datasets d WHERE d.store = s.store" \
	"  UNION SELECT 'the last sweep was refused: ' || sweep_error FROM reclaim.collections c WHERE c.store = s.store" \
	"  UNION SELECT format('node \"%s\" failed: %s', node, error) FROM reclaim.nodes" \
	"   JOIN reclaim.collections c USING (collection) WHERE c.store = s.store AND error IS NOT NULL" \
	"  EXCEPT SELECT NULL ORDER BY 1) AS problems" \
	" FROM reclaim.status s JOIN reclaim.stores USING (store) ORDER BY store"

#define STORE_TEXT \
	"concat_ws(E'\\n', format('store %s: %s', store, coalesce(location, kind))," \
	" '  condemned: ' || condemned_objects || ' objects, ' || pg_size_pretty(condemned_bytes)" \
	"  || ', with a grace of ' || grace," \
	" '  overdue:   since ' || date_trunc('second', oldest_overdue)," \
	" '  freed:     ' || freed_objects || ' objects, ' || pg_size_pretty(freed_bytes)," \
	" '  last run:  ' || coalesce(date_trunc('second', last_run)::text, 'never')," \
	" (SELECT string_agg('  problem:   ' || p, E'\\n') FROM unnest(problems) p))"

#define KIT_SQL \
	"SELECT collection, queued, synced_at, array_remove(ARRAY[problem], NULL) AS problems" \
	" FROM reclaim.collections ORDER BY collection"

#define KIT_TEXT \
	"concat_ws(E'\\n', format('collection %s, of the kit', collection)," \
	" '  queued:    ' || queued || ' keys'," \
	" '  last sync: ' || coalesce(date_trunc('second', synced_at)::text, 'never')," \
	" '  problem:   ' || problems[1])"

static PGconn *
connect_to_either(const Arguments *arguments)
{
	return arguments->folder ? side_server_connect(arguments->folder) :
							   connection_require(connection_try(arguments));
}

static void
refuse_database(const PGconn *connection)
{
	pg_log_error("database \"%s\" does not have the extension pg_reclaim",
				 PQdb(connection));
	pg_log_error_hint("To ask a side server, give its folder with -D.");
	exit(EXIT_FAILURE);
}

int
command_status(const Arguments *arguments)
{
	PGconn *connection = connect_to_either(arguments);
	bool is_kit = extension_schema(connection) == NULL;
	PGresult *result;

	if (is_kit && !has_kit(connection))
		refuse_database(connection);
	result =
		run_sql(connection,
				psprintf("SELECT coalesce(string_agg(%s, E'\\n'), 'nothing is set up'),"
						 " json_build_object('%s', coalesce(json_agg(r), '[]')),"
						 " bool_or(problems <> '{}') FROM (%s) r",
						 is_kit ? KIT_TEXT : STORE_TEXT,
						 is_kit ? "collections" : "stores",
						 is_kit ? KIT_SQL : STORES_SQL));
	puts(PQgetvalue(result, 0, arguments->json ? 1 : 0));
	return *PQgetvalue(result, 0, 2) == 't' ? EXIT_NEEDS_ATTENTION :
											  EXIT_SUCCESS;
}

/* The holds on the key in each store, and its deletions */
#define EXPLANATION_SQL \
	"SELECT store, hold, holder, since, detail, hint" \
	" FROM reclaim.stores s, %s.reclaim_explain(store, $1)" \
	" WHERE pg_has_role(s.owner::oid, 'USAGE') AND hold IS NOT NULL" \
	" UNION ALL SELECT store, outcome, dataset, deleted_at, NULL, NULL" \
	" FROM reclaim.history WHERE key = $1"

#define EXPLANATION_TEXT \
	"concat_ws(E'\\n'," \
	" format('%s in store %s: %s', $1, store, hold) || coalesce(' (' || holder || ')', '')" \
	"  || coalesce(', since ' || date_trunc('second', since), '')," \
	" '  ' || detail, '  hint: ' || hint)"

int
command_explain(const Arguments *arguments)
{
	PGconn *connection = connect_to_either(arguments);
	const char *schema = extension_schema(connection);
	PGresult *result;

	if (schema == NULL)
		refuse_database(connection);
	result =
		run_sql_with(connection,
					 psprintf("SELECT coalesce(string_agg(%s, E'\\n'), $1 || ': nothing holds it, and it is not condemned."
							  " If it exists, it is an orphan, which a sweep finds.'),"
							  " json_build_object('key', $1, 'holds', coalesce(json_agg(r), '[]'))"
							  " FROM (" EXPLANATION_SQL ") r",
							  EXPLANATION_TEXT, schema),
					 arguments->operand);
	puts(PQgetvalue(result, 0, arguments->json ? 1 : 0));
	return EXIT_SUCCESS;
}
