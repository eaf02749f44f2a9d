/*
 * adopt.c
 *		Taking a store over: by hand in a copy, or by itself after a failover.
 *
 * Either way the store is bound to this site from a new value of the counter,
 * and the marker is rewritten to say so.  That is what stops the former owner.
 *
 * A database in a new site may be an earlier state, restored to get something
 * back.  Its clock has moved on meanwhile, so every grace starts again.
 */
#include "postgres.h"

#include <time.h>

#include "miscadmin.h"
#include "tcop/utility.h"

#include "base/args.h"
#include "base/replication.h"
#include "base/schema.h"
#include "compat/foreach.h"
#include "compat/replication_state.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "model/identity/binding.h"
#include "model/identity/dump.h"
#include "model/identity/marker.h"
#include "model/object.h"
#include "model/object_state.h"
#include "model/replication/subscription.h"
#include "model/rule.h"
#include "model/totals.h"
#include "purge/adopt.h"
#include "purge/purge.h"
#include "runtime/lock.h"
#include "runtime/step.h"
#include "runtime/wake.h"

/* An owner that we cannot see looks active for this long after it deletes. */
#define ACTIVE_SECONDS 600

PG_FUNCTION_INFO_V1(reclaim_store_adopt);

/* What is known of whoever has the store now */
typedef struct PresentOwner
{
	Marker marker;
	bool is_marker_lost;
	bool has_moved_on; /* since this database was copied from it */
} PresentOwner;

typedef struct Succession
{
	int32 store_id;
	Store *store; /* NULL: nothing to follow */
	const Marker *before;
	Marker after;
} Succession;

static void
bind_here(const Store *store, int64 since)
{
	query("UPDATE reclaim.store SET installation = $2, site = $3, site_key = $4,"
		  " since = $5, location = $6, marker_site = NULL WHERE id = $1",
		  q_int(store->id), q_text(binding_installation()),
		  q_text(site_current()), q_text(binding_site_key()), q_bigint(since),
		  q_text(store->location));
	query("UPDATE reclaim.store_state SET marker_counter = $2 WHERE store_id = $1",
		  q_int(store->id), q_bigint(since));
	dataset_invalidate_all();
}

/*
 * The bytes of a store inside the database were restored with it, so those
 * that are still there can be saved again, even if they were marked.
 */
static void
unmark_existing(const Store *store)
{
	foreach_row(row, query("SELECT id, key FROM reclaim.object"
						   " WHERE store_id = $1 AND state =" SQL_DELETING
						   "  AND condemned_at <= (SELECT deleting_through"
						   "   FROM reclaim.store_state WHERE store_id = $1)",
						   q_int(store->id)))
		if (store_look(store, row_text(row, 1)).presence == PRESENCE_OBJECT)
			query("UPDATE reclaim.object SET state =" SQL_CONDEMNED ","
				  " deleting_at = NULL," CLEAR_SETBACK "WHERE id = $1",
				  q_bigint(row_bigint(row, 0)));
}

static void
restart_grace(const Store *store)
{
	query("UPDATE reclaim.store SET grace_from = clock_timestamp() WHERE id = $1",
		  q_int(store->id));
	if (!store->kind->is_outside && store->grace > 0)
		unmark_existing(store);
}

/*
 * If each failover started the grace again, regular ones would keep everything
 * for ever.  So a failover that lost no WAL does not, if the last restart was
 * under two graces ago.
 */
static void
follow_here(const Store *store, int64 since)
{
	bool was_restarted_lately = store->grace_from > GetCurrentTimestamp() -
														store->grace -
														store->grace;

	bind_here(store, since);
	if (!was_restarted_lately || !site_is_predecessor(store->site) ||
		!standby_was_caught_up())
		restart_grace(store);
}

/* Without a marker to read, all we have is the state that we were copied in. */
static PresentOwner
find_present_owner(const Store *store, bool force)
{
	const Marker *ours = marker_current(store);
	PresentOwner owner = {*ours};
	const Row *run = query_row("SELECT last_run FROM reclaim.store_state"
							   " WHERE store_id = $1 AND last_run IS NOT NULL",
							   q_int(store->id));
	const char *text;
	Marker found;

	owner.marker.written = run ? timestamptz_to_time_t(row_time(run, 0)) : 0;
	if (store->kind->read_marker == NULL)
		return owner;

	text = store->kind->read_marker(store);
	if (text == NULL || !marker_parse(text, &found))
		owner.is_marker_lost = true;
	else if (marker_match(&found, ours) != MARKER_FOREIGN)
	{
		owner.marker = found;
		owner.has_moved_on = marker_match(&found, ours) != MARKER_OURS;
	}
	else if (marker_is_stale(text, force ? store : NULL))
		owner.is_marker_lost = true;
	else
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("\"%s\" belongs to another store", store->location),
				errdetail("Its marker is not that of store \"%s\", or of any copy of it.",
						  store->name),
				errhint(
					"Check that the right volume is mounted there. If that other store is gone for good, remove its marker."));
	return owner;
}

/* Why the present owner looks active, as a sentence, or NULL */
static const char *
why_active(const PresentOwner *owner)
{
	const Marker *marker = &owner->marker;
	int64 silence = Max(time(NULL) - marker->written, 0);

	if (!owner->has_moved_on && site_is_here(marker->site))
		return NULL;
	switch (site_liveness(marker->site))
	{
		case SITE_RUNNING:
			return "Its database is on this machine, and was neither dropped nor shut down.";
		case SITE_STOPPED:
		case SITE_DROPPED:
			return NULL;
		case SITE_UNKNOWN:
			break;
	}
	return silence >= ACTIVE_SECONDS ?
			   NULL :
			   psprintf("It worked on the store less than %d minutes ago.",
						(int) (silence / SECS_PER_MINUTE) + 1);
}

static void
refuse_if_in_doubt(const Store *store, const PresentOwner *owner)
{
	const char *sign = why_active(owner);

	if (owner->is_marker_lost)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("\"%s\" has no marker of store \"%s\"", store->location,
					   store->name),
				errdetail(
					"In the wrong place, every object would count as deleted already."),
				errhint(
					"If that is the right place, write a new marker with force => true."));
	if (sign && store->kind->is_outside)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the former owner of store \"%s\" still looks active",
					   store->name),
				errdetail_internal("%s", sign),
				errhint(
					"This database would delete objects that only the other one still needs. If that is right, call again with force => true."));
}

static void
tell_rule(const Dataset *dataset)
{
	if (dataset->rule->adopted)
		dataset->rule->adopted(dataset);
	failure_clear(dataset->id);
}

/*
 * Replace the xids of another cluster with our own, so that the purge waits
 * for every snapshot that is open here.
 */
static void
replace_xids(const Store *store)
{
	query("UPDATE reclaim.object SET condemned_xid = pg_current_xact_id()"
		  " WHERE store_id = $1 AND condemned_at IS NOT NULL",
		  q_int(store->id));
	foreach_int(id, result_ints(query("SELECT id FROM reclaim.dataset"
									  " WHERE store_id = $1 ORDER BY id",
									  q_int(store->id))))
	{
		const Dataset *dataset = dataset_get(id);

		if (dataset)
			tell_rule(dataset);
	}
}

/* This machine may have other mounts, links and tablespaces at that place. */
static void
locate_again(Store *store, char *location)
{
	if (location && !store->kind->is_outside)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a store of kind \"%s\" cannot be given another location",
					   store->kind->name));
	if (location)
		store->location = location;
	if (store->kind->is_outside)
		store_locate(store);
	else if (store->kind->check)
		store->kind->check(store);

	/* This is where an outside store looks for other databases' markers. */
	if (location && store->kind->created)
		store->kind->created(store);
}

static void
adopt_store(Store *store, bool force, char *location)
{
	PresentOwner owner;
	bool is_copy;
	int64 since;

	store_check_server_rights(store->kind);
	purge_keep_out(store->id);
	lock_take(LOCK_STORE_LIST, 0, ExclusiveLock);
	store = store_reload(store);
	check_user_may_use(store->owner, "store", store->name);

	dump_check_restored();
	locate_again(store, location);
	owner = find_present_owner(store, force);
	if (!force)
		refuse_if_in_doubt(store, &owner);
	totals_forget(store->id);
	is_copy = binding_hold(store) || !site_is_here(store->site);
	if (!force && !location && !owner.has_moved_on && !binding_hold(store))
	{
		ereport(NOTICE, errmsg("store \"%s\" belongs to this database already",
							   store->name));
		return;
	}

	/*
	 * We cannot read an agent's marker.  The clock is above any counter
	 * that it may have, and puts the adoptions of two copies in order.
	 */
	since = Max(marker_current(store)->counter, owner.marker.counter);
	bind_here(store, Max(since + 1, GetCurrentTimestamp()));
	if (location || owner.has_moved_on || is_copy)
		restart_grace(store);
	replace_xids(store);
	failure_clear(store->id);
	marker_take_at_commit(store_reload(store), why_active(&owner) != NULL);
}

/* It has nothing outside the database, so there is no former owner to stop. */
static void
adopt_dataset(const Dataset *dataset)
{
	check_user_may_use(dataset->owner, dataset->rule->noun, dataset->name);
	dump_check_restored();
	if (query_row("UPDATE reclaim.dataset SET installation = $2"
				  " WHERE id = $1 AND installation <> $2 RETURNING id",
				  q_int(dataset->id), q_text(binding_installation())))
		tell_rule(dataset);
	else
		ereport(NOTICE, errmsg("%s \"%s\" belongs to this database already",
							   dataset->rule->noun, dataset->name));
}

/*
 * A name that is both a store's and such a dataset's adopts each that it may.
 */
Datum
reclaim_store_adopt(PG_FUNCTION_ARGS)
{
	const char *name = arg_text(fcinfo, 0, "store");
	bool force = arg_bool(fcinfo, 1, "force");
	char *location = arg_text_or_null(fcinfo, 2);
	const Store *store = store_named(name);
	const Dataset *dataset = location ? NULL : dataset_named(name);
	bool takes_dataset = dataset && dataset->store == NULL &&
						 (store == NULL || user_may_use(dataset->owner));

	(void) schema_check_current(ERROR);
	PreventCommandIfReadOnly("reclaim_store_adopt()");
	replication_refuse_if_following();
	if (!takes_dataset || (store && user_may_use(store->owner)))
		adopt_store(store_open(name), force, location);
	if (takes_dataset)
		adopt_dataset(dataset);
	subscription_catch_up();
	wake_at_commit();
	PG_RETURN_VOID();
}

static bool
needs_rebinding(const Store *store, bool has_site_key)
{
	if (store->kind->is_outside && !site_is_here(store->site))
		return has_site_key && site_is_predecessor(store->site);
	return binding_hold(store) == NULL;
}

List *
stores_to_rebind(int32 only_store)
{
	List *ids = NIL;

	foreach_row(row,
				query("SELECT id, (site_key = $4) IS TRUE FROM reclaim.store"
					  " WHERE $1 IN (0, id) AND pg_has_role($2, owner, 'USAGE')"
					  "  AND (site <> $3 OR $4 IS NOT NULL AND site_key IS DISTINCT FROM $4)"
					  "  AND installation = $5 ORDER BY id",
					  q_int(only_store), q_oid(GetUserId()),
					  q_text(site_current()), q_text(binding_site_key()),
					  q_text(binding_installation())))
	{
		const Store *store = store_get(row_int(row, 0));

		if (store && needs_rebinding(store, row_bool(row, 1)))
			ids = lappend_int(ids, store->id);
	}
	return ids;
}

/* The store, locked against an adoption, if it still needs rebinding */
static Store *
lock_if_unbound(int32 id)
{
	Store *store;

	lock_take(LOCK_PURGE, id, ExclusiveLock);
	store = store_get(id);
	return store && stores_to_rebind(id) != NIL ? store : NULL;
}

/*
 * Note the site file, and the birth that 0.1.0 left out.  The marker keeps its
 * text, so this needs no write to the store, and agents see no change of owner.
 */
static void
complete_binding(const Store *store)
{
	query("UPDATE reclaim.store SET site = $2, marker_site = nullif($3, $2),"
		  " site_key = coalesce($4, site_key) WHERE id = $1",
		  q_int(store->id), q_text(site_current()), q_text(store->marker_site),
		  q_text(binding_site_key()));
	dataset_invalidate_all();
}

static void
plan_succession(void *arg)
{
	Succession *succession = arg;
	Store *store = lock_if_unbound(succession->store_id);
	Marker *after = &succession->after;

	if (store == NULL)
		return;
	if (site_is_here(store->site))
	{
		complete_binding(store);
		return;
	}
	if (!store->kind->is_outside)
	{
		follow_here(store, store->since);
		return;
	}

	if (store->kind->check)
		store->kind->check(store);
	succession->store = store;
	succession->before = marker_current(store);
	*after = *succession->before;
	after->since = ++after->counter;
	strlcpy(after->site, site_current(), sizeof(after->site));
}

/*
 * The marker comes before the commit: after a crash in between, the same plan
 * is made again and finds its own marker.
 */
static void
take_marker(const Succession *succession)
{
	const Store *store = succession->store;
	const char *text = store->kind->read_marker(store);
	const char *problem = marker_problem(text, succession->before);

	if (problem && marker_problem(text, &succession->after))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the promotion cannot be followed in \"%s\": %s",
					   store->location, problem),
				errdetail(
					"The volume is not mounted, or the former primary deleted more than this server has heard of, or another server took over."),
				errhint(
					"If this database is to delete from now on, call reclaim_store_adopt()."));
	marker_write(store, &succession->after);
}

/* A standby has its primary's xids, so they stay. */
static void
complete_failover(void *arg)
{
	const Succession *succession = arg;
	const Store *store = lock_if_unbound(succession->store_id);

	if (store == NULL)
		return;
	follow_here(store, succession->after.since);
	ereport(LOG, errmsg("pg_reclaim took over store \"%s\" after a promotion",
						store->name));
}

void
store_rebind(int32 store)
{
	Succession succession = {store};

	step_run(plan_succession, &succession);
	if (succession.store == NULL)
		return;
	if (succession.store->kind->read_marker)
		take_marker(&succession);
	step_run(complete_failover, &succession);
}
