/*
 * replication.c
 *		Whether this database follows a publisher, and what it may then write.
 *
 * The answer comes from the catalog alone, so it holds however the database
 * was made, and for the tables of any version.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_subscription_rel.h"
#include "commands/extension.h"
#include "parser/parsetree.h"
#include "replication/logicallauncher.h"
#include "replication/logicalworker.h"
#include "replication/origin.h"
#include "replication/worker_internal.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "base/query.h"
#include "base/replication.h"
#include "base/schema.h"
#include "compat/foreach.h"

/*
 * A follower may write to these.  Users' own writes and DDL need the first
 * two, and get no row there that could collide with the publisher's.
 */
static const char *const local_tables[] = {"gc_queue", "gc_source",
										   "installation"};

static struct
{
	uint64 changes; /* to the subscriptions, counted from 1 */
	uint64 read_at;
	bool is_being_converted;
	char subscription[NAMEDATALEN]; /* empty: none has a table of ours */
} state;

static void
subscriptions_changed(Datum arg, int cache_id, uint32 hash)
{
	state.changes++;
}

/*
 * pg_createsubscriber promotes a standby before it subscribes.  A pass in
 * between would write what the publisher writes too.  These are the options
 * with which it runs the server meanwhile.
 */
static bool
is_being_converted(void)
{
	return max_logical_replication_workers == 0 &&
		   query_row(
			   "SELECT FROM pg_settings WHERE source = 'command line'"
			   " AND (name, setting) IN (('listen_addresses', ''),"
			   "  ('max_logical_replication_workers', '0')) HAVING count(*) = 2");
}

static void
refresh_state(void)
{
	uint64 changes;
	const Row *row;

	if (state.changes == 0)
	{
		state.is_being_converted = is_being_converted();
		CacheRegisterSyscacheCallback(SUBSCRIPTIONRELMAP,
									  subscriptions_changed, 0);
		CacheRegisterSyscacheCallback(SUBSCRIPTIONOID, subscriptions_changed,
									  0);
		state.changes = 1;
	}
	if (state.read_at == state.changes)
		return;
	changes = state.changes;
	row = query_row(
		"SELECT (SELECT subname::text FROM pg_subscription WHERE oid = srsubid)"
		" FROM pg_subscription_rel WHERE 'reclaim'::regnamespace ="
		"  (SELECT relnamespace FROM pg_class WHERE oid = srrelid) LIMIT 1");
	strlcpy(state.subscription, row ? row_text(row, 0) : "", NAMEDATALEN);
	state.read_at = changes;
}

Hold *
replication_hold(void)
{
	refresh_state();
	if (state.subscription[0] != '\0')
		return linitial(
			add_hold(NIL, .kind = "suspended", .holder = "copy",
					 .detail =
						 psprintf("the metadata is the publisher's, through subscription \"%s\"",
								  state.subscription),
					 .hint =
						 "Work on the publisher. If this database is to take over, drop the subscription and call reclaim_store_adopt()."));
	if (state.is_being_converted)
		return linitial(
			add_hold(NIL, .kind = "suspended", .holder = "copy",
					 .detail =
						 "the server was started as pg_createsubscriber starts it",
					 .hint =
						 "Start it without max_logical_replication_workers=0 on the command line."));
	return NULL;
}

void
replication_refuse_if_following(void)
{
	const Hold *hold = replication_hold();

	if (hold)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pg_reclaim is read-only in this database"),
				errdetail("It is a copy: %s.", hold->detail),
				errhint("%s", hold->hint));
}

void
replication_check_write(Oid relation)
{
	const char *name;

	if (creating_extension || replication_is_applying() ||
		!replication_is_following() ||
		get_rel_namespace(relation) != get_namespace_oid("reclaim", true))
		return;
	name = get_rel_name(relation);
	for (int i = 0; i < (int) lengthof(local_tables); i++)
		if (strcmp(name, local_tables[i]) == 0)
			return;
	replication_refuse_if_following();
}

/* The tables that a statement writes to, also in its WITH clause */
static List *
add_targets(List *targets, const Query *statement)
{
	if (statement->resultRelation > 0)
		targets = lappend_oid(targets, rt_fetch(statement->resultRelation,
												statement->rtable)
										   ->relid);
	if (statement->hasModifyingCTE)
	{
		foreach_ptr(CommonTableExpr, cte, statement->cteList)
			targets = add_targets(targets, castNode(Query, cte->ctequery));
	}
	return targets;
}

void
replication_check_plan(List *plan_sources)
{
	List *targets = NIL;

	foreach_ptr(CachedPlanSource, source, plan_sources)
	{
		foreach_ptr(Query, statement, source->query_list)
			targets = add_targets(targets, statement);
	}
	foreach_oid(target, targets)
		replication_check_write(target);
}

/* Other replication tools, such as pglogical, apply under an origin too. */
bool
replication_is_applying(void)
{
	return IsLogicalWorker() ||
		   replorigin_session_origin != InvalidRepOriginId;
}

bool
replication_applies_metadata(void)
{
	XLogRecPtr position;

	return IsLogicalWorker() &&
		   GetSubscriptionRelState(MySubscription->oid,
								   schema_relation("gc_queue"),
								   &position) != SUBREL_STATE_UNKNOWN;
}

const EventTriggerData *
replication_event(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function is only for event triggers"));
	if (!schema_is_ready() || !schema_is_current())
		return NULL;
	return (EventTriggerData *) fcinfo->context;
}
