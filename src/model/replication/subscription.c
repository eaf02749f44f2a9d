/*
 * subscription.c
 *		Starting to follow a publisher, and ceasing to.
 *
 * Nothing here refuses a command: CREATE SUBSCRIPTION has made its slot by the
 * time we know its tables, and an error would leave that behind.  Instead our
 * tables are taken out of a subscription that must not fill them.  Its apply
 * worker then skips their changes.
 */
#include "postgres.h"

#include "catalog/pg_subscription_rel.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/inval.h"

#include "base/replication.h"
#include "base/schema.h"
#include "base/server_settings.h"
#include "model/identity/binding.h"
#include "model/replication/subscription.h"

PG_FUNCTION_INFO_V1(reclaim_watch_subscriptions);
PG_FUNCTION_INFO_V1(reclaim_check_subscriptions);

/* SQL: the rows "r" of pg_subscription_rel for our tables "c" */
#define OUR_SUBSCRIBED_TABLES \
	" pg_subscription_rel r JOIN pg_class c ON c.oid = r.srrelid" \
	"  AND c.relnamespace = 'reclaim'::regnamespace "

#define BINARY_PROBLEM \
	"In binary form, they would name tables and roles by the publisher's OIDs."

/* A sequence, and a query for the highest of its ids that is still in use */
typedef struct IdSource
{
	const char *sequence;
	const char *highest;
} IdSource;

#define HIGHEST(table, column) \
	"(SELECT max(" column ") FROM reclaim." table ")"

static const IdSource id_sources[] = {
	{"subject_id_seq", HIGHEST("store", "id") "," HIGHEST("dataset", "id")},
	{"object_id_seq", HIGHEST("object", "id")},
	{"rewrite_id_seq", HIGHEST("rewrite", "id")},
	{"journal_change_seq", HIGHEST("journal_tx_part", "serial")},
	{"wal_holder_id_seq",
	 HIGHEST("wal_region", "id") "," HIGHEST("wal_retention", "id")},
	{"ledger_id_seq",
	 HIGHEST("ledger",
			 "id") "," HIGHEST("bookie_share",
							   "ledger_id") "," HIGHEST("topic",
														"newest_ledger")},
	{"gc_source_id_seq", HIGHEST("gc_source", "id")},
	{"region_id_seq", HIGHEST("region", "id")},
	{"merge_id_seq", HIGHEST("merge", "id")},
};

/*
 * The publisher may have drawn higher ids, for things that are gone but still
 * named in files or triggers.  So a sequence that is behind skips ahead by
 * this much, or by less if it is of type int.
 */
#define ID_MARGIN "least(1000000000, seqmax / 10000)"

void
subscription_catch_up(void)
{
	for (int i = 0; i < (int) lengthof(id_sources); i++)
		query_run(&(QueryMode){.bulk = true},
				  psprintf("SELECT setval(seqrelid, id + " ID_MARGIN ")"
						   " FROM pg_sequence, greatest(%s) id WHERE seqrelid = $1"
						   "  AND id > coalesce(pg_sequence_last_value(seqrelid), 0)",
						   id_sources[i].highest),
				  QUERY_ARGS(q_oid(schema_relation(id_sources[i].sequence))));

	/* Sessions have cached rows that replication has changed since. */
	CacheInvalidateRelcacheByRelid(schema_relation("dataset"));
	CacheInvalidateRelcacheByRelid(schema_relation("gc_source"));
}

/* From rows of (subscription, table) */
static void
unsubscribe(const Rows *rows)
{
	foreach_row(row, rows)
		RemoveSubscriptionRel(row_oid(row, 0), row_oid(row, 1));
	CommandCounterIncrement();
}

/* With the publisher's id, this database could pass for the publisher. */
static void
unsubscribe_installation(void)
{
	unsubscribe(query("SELECT srsubid, srrelid FROM pg_subscription_rel"
					  " WHERE srrelid = 'reclaim.installation'::regclass"));
}

/* So it stays a copy when the subscription is gone, until it is adopted. */
static void
draw_new_installation(void)
{
	query("DELETE FROM reclaim.installation");
	query("INSERT INTO reclaim.installation VALUES (gen_random_uuid())");
}

static bool
has_own_metadata(void)
{
	return query_row("SELECT FROM reclaim.store WHERE installation = $1"
					 " UNION ALL SELECT FROM reclaim.dataset WHERE installation = $1"
					 " LIMIT 1",
					 q_text(binding_installation())) != NULL;
}

/*
 * Why a subscription must not fill our tables, as a sentence, or NULL.  One
 * that is created without copying data says that both sides are equal already.
 */
static const char *
reason_not_to_follow(const Row *subscription, bool is_created)
{
	bool copies_data = row_bool(subscription, 2);
	bool may_write = row_bool(subscription, 3);
	bool is_binary = row_bool(subscription, 4);

	if (!reclaim_follow_publisher)
		return "pg_reclaim.follow_publisher is off.";
	if (!may_write)
		return "The subscription's owner may not write to them.";
	if (is_binary)
		return BINARY_PROBLEM;
	if (copies_data ?
			query_row("SELECT FROM reclaim.store UNION ALL"
					  " SELECT FROM reclaim.dataset LIMIT 1") != NULL :
			!is_created && has_own_metadata())
		return "This database has stores or datasets already.";
	return NULL;
}

/* Decide on each subscription that this command has given its first of ours. */
static void
after_subscribing(bool is_created)
{
	unsubscribe_installation();
	foreach_row(row,
				query("SELECT s.oid, s.subname::text, bool_or(r.srsubstate <> 'r'),"
					  " bool_and(pg_has_role(s.subowner, c.relowner, 'USAGE')), bool_or(s.subbinary)"
					  " FROM" OUR_SUBSCRIBED_TABLES
					  " JOIN pg_subscription s ON s.oid = r.srsubid GROUP BY 1, 2"
					  " HAVING bool_and(r.xmin = $1::text::xid)",
					  q_bigint(GetCurrentTransactionId())))
	{
		const char *reason = reason_not_to_follow(row, is_created);

		if (reason)
		{
			unsubscribe(
				query("SELECT srsubid, srrelid FROM" OUR_SUBSCRIBED_TABLES
					  " WHERE srsubid = $1",
					  q_oid(row_oid(row, 0))));
			ereport(reclaim_follow_publisher ? WARNING : NOTICE,
					errmsg("subscription \"%s\" leaves out the tables of pg_reclaim",
						   row_text(row, 1)),
					errdetail_internal("%s", reason),
					errhint(
						"To take over the publisher's stores later, subscribe as a superuser and without binary, in a database that has the schema only."));
			continue;
		}
		ereport(has_own_metadata() ? WARNING : NOTICE,
				errmsg("subscription \"%s\" makes this database a copy, in which pg_reclaim deletes nothing",
					   row_text(row, 1)),
				errhint(
					"For stores of its own, drop the subscription, adopt any that it had, and subscribe with pg_reclaim.follow_publisher off."));
		draw_new_installation();
	}
}

/* ALTER SUBSCRIPTION ... SET touches no slot, and so can be refused. */
static void
refuse_binary(const char *subscription)
{
	if (query_row("SELECT FROM" OUR_SUBSCRIBED_TABLES
				  " JOIN pg_subscription s ON s.oid = r.srsubid"
				  " WHERE s.subname = $1::name AND s.subbinary LIMIT 1",
				  q_text(subscription)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" has the tables of pg_reclaim, and cannot be binary",
					   subscription),
				errdetail(BINARY_PROBLEM), errhint("Set binary = false."));
}

/* Without a pin or a cursor that never came, too much would be deleted. */
static void
warn_if_incomplete(const char *subscription)
{
	const Row *row =
		query_row("WITH got AS (SELECT srrelid, srsubstate FROM" OUR_SUBSCRIBED_TABLES
				  "  JOIN pg_subscription s ON s.oid = r.srsubid"
				  "  WHERE s.subname = $1::name)"
				  " SELECT string_agg(relname, ', ' ORDER BY relname) FROM pg_class"
				  " WHERE relnamespace = 'reclaim'::regnamespace AND relkind = 'r'"
				  "  AND relpersistence = 'p' AND EXISTS (TABLE got)"
				  "  AND relname NOT IN ('installation', 'conflict')"
				  "  AND oid NOT IN (SELECT srrelid FROM got WHERE srsubstate IN ('s', 'r'))",
				  q_text(subscription));

	if (!row_is_null(row, 0))
		ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("subscription \"%s\" has not copied all the tables of pg_reclaim",
					   subscription),
				errdetail("It lacks %s.", row_text(row, 0)),
				errhint(
					"If the publisher has rows in them, do not adopt this database's stores."));
}

/* The event trigger: before DROP SUBSCRIPTION, and after it, CREATE or ALTER */
Datum
reclaim_watch_subscriptions(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = replication_event(fcinfo);

	if (event == NULL)
		PG_RETURN_VOID();
	if (strcmp(event->event, "ddl_command_start") == 0)
	{
		warn_if_incomplete(
			castNode(DropSubscriptionStmt, event->parsetree)->subname);
		PG_RETURN_VOID();
	}
	if (event->tag != CMDTAG_DROP_SUBSCRIPTION)
		after_subscribing(event->tag == CMDTAG_CREATE_SUBSCRIPTION);
	if (IsA(event->parsetree, AlterSubscriptionStmt))
	{
		const AlterSubscriptionStmt *alter =
			(AlterSubscriptionStmt *) event->parsetree;

		if (alter->kind == ALTER_SUBSCRIPTION_OPTIONS)
			refuse_binary(alter->subname);
	}
	if (!replication_is_following())
		subscription_catch_up();
	PG_RETURN_VOID();
}

/*
 * For the update script.  A subscription that was made while no event trigger
 * watched has left this database the publisher's id, alone or beside its own.
 */
Datum
reclaim_check_subscriptions(PG_FUNCTION_ARGS)
{
	if (replication_is_following() ||
		query_row("SELECT FROM reclaim.installation HAVING count(*) > 1"))
	{
		unsubscribe_installation();
		draw_new_installation();
		ereport(WARNING,
				errmsg(
					"this database is or was a subscriber, so pg_reclaim takes it for a copy"),
				errhint(
					"If it is to delete from now on, drop the subscription and call reclaim_store_adopt()."));
	}
	PG_RETURN_VOID();
}
