/*
 * publication.c
 *		Publications that include our tables.
 *
 * PostgreSQL cannot leave a table out of FOR ALL TABLES.  A subscriber stops
 * at the first row of a table, or with a column, that it lacks.  So a command
 * that would send our tables to a subscriber of today is refused, unless the
 * user vouches for it.  A later subscriber finds out when it subscribes.
 */
#include "postgres.h"

#include "commands/event_trigger.h"
#include "miscadmin.h"

#include "base/query.h"
#include "base/replication.h"
#include "base/server_settings.h"
#include "model/replication/publication.h"

PG_FUNCTION_INFO_V1(reclaim_watch_publications);
PG_FUNCTION_INFO_V1(reclaim_check_publications);

/*
 * SQL: the publications that include a table of ours.  "entry" is the catalog
 * row that does so.
 */
#define OUR_PUBLICATIONS \
	" (SELECT pubname::text, tableoid, oid, puballtables" \
	"  FROM pg_publication WHERE puballtables" \
	"  UNION ALL SELECT pubname, n.tableoid, n.oid, false" \
	"  FROM pg_publication_namespace n JOIN pg_publication p ON p.oid = pnpubid" \
	"  WHERE pnnspid = 'reclaim'::regnamespace" \
	"  UNION ALL SELECT pubname, r.tableoid, r.oid, false" \
	"  FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid" \
	"  JOIN pg_class c ON c.oid = prrelid" \
	"  WHERE relnamespace = 'reclaim'::regnamespace)" \
	" ours (name, catalog, entry, is_of_all) "

/* A slot does not say which publications it serves, so any might. */
static char *
any_reader(void)
{
	const Row *row =
		query_row("SELECT slot_name::text FROM pg_replication_slots"
				  " WHERE datoid = $1 AND plugin = 'pgoutput' ORDER BY 1 LIMIT 1",
				  q_oid(MyDatabaseId));

	return row ? row_text(row, 0) : NULL;
}

/* A new publication has a reader if it replaces one that had this name. */
static char *
running_reader(const char *publication)
{
	const Row *row =
		query_row("SELECT slot_name::text FROM pg_replication_slots s"
				  " JOIN pg_stat_activity a ON a.pid = s.active_pid"
				  " WHERE datoid = $1 AND strpos(a.query, '\"' || $2 || '\"') >"
				  "  strpos(a.query, 'publication_names') LIMIT 1",
				  q_oid(MyDatabaseId), q_text(publication));

	return row ? row_text(row, 0) : NULL;
}

static void
refuse_or_warn(const char *publication, const char *slot)
{
	if (slot)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("publication \"%s\" would publish the tables of pg_reclaim %s",
					   publication, PG_RECLAIM_VERSION),
				errdetail("Replication slot \"%s\" may read it, and a subscriber that lacks one of those tables stops.",
						  slot),
				errhint(
					"Create or update the extension on every subscriber first; change capture tools need nothing. Then SET pg_reclaim.allow_publication = on, and try again. Or publish only your own tables or schemas."));
	ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("publication \"%s\" includes the tables of pg_reclaim",
				   publication),
			errdetail(
				"A subscriber needs the extension too, and becomes a copy that deletes nothing."),
			errhint(
				"If you do not want that, publish only your own tables or schemas."));
}

/* For the scripts that install and update the extension */
Datum
reclaim_check_publications(PG_FUNCTION_ARGS)
{
	const Row *row =
		query_row("SELECT name FROM" OUR_PUBLICATIONS "ORDER BY 1 LIMIT 1");

	if (row && !reclaim_allow_publication)
		refuse_or_warn(row_text(row, 0), any_reader());
	PG_RETURN_VOID();
}

/* The event trigger, at the end of CREATE PUBLICATION and ALTER PUBLICATION */
Datum
reclaim_watch_publications(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = replication_event(fcinfo);
	const Row *row;

	if (event == NULL || reclaim_allow_publication)
		PG_RETURN_VOID();
	if (IsA(event->parsetree, CreatePublicationStmt))
	{
		const char *name =
			((CreatePublicationStmt *) event->parsetree)->pubname;

		if (query_row("SELECT FROM" OUR_PUBLICATIONS "WHERE name = $1 LIMIT 1",
					  q_text(name)))
			refuse_or_warn(name, running_reader(name));
		PG_RETURN_VOID();
	}
	row = query_row("SELECT name FROM" OUR_PUBLICATIONS
					" JOIN pg_event_trigger_ddl_commands() c"
					"  ON c.classid = catalog AND c.objid = entry"
					" WHERE NOT is_of_all LIMIT 1");
	if (row)
		refuse_or_warn(row_text(row, 0), any_reader());
	PG_RETURN_VOID();
}

/* Its rows name it, and so does its row in reclaim.partition. */
void
publication_warn_of_partition(Oid partition)
{
	const Row *row;

	if (reclaim_allow_publication || any_reader() == NULL)
		return;
	row =
		query_row("SELECT name, $1::regclass::text, (SELECT"
				  "  pg_get_expr(relpartbound, oid) FROM pg_class WHERE oid = $1)"
				  " FROM (SELECT name FROM" OUR_PUBLICATIONS
				  "  UNION ALL SELECT pubname FROM pg_publication,"
				  "   pg_get_publication_tables(pubname) t"
				  "  WHERE t.relid = $1) p LIMIT 1",
				  q_oid(partition));
	if (row)
		ereport(WARNING,
				errmsg("pg_reclaim made partition %s, which subscribers of publication \"%s\" may need too",
					   row_text(row, 1), row_text(row, 0)),
				errdetail("It is %s.", row_text(row, 2)),
				errhint(
					"Create it on each subscriber, and refresh the subscription."));
}
