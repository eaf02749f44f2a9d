/*
 * rule.c
 *		The gc rule's entry in the registry.
 */
#include "postgres.h"

#include "base/schema.h"
#include "model/kind.h"
#include "rules/gc/barrier.h"
#include "rules/gc/cluster/membership.h"
#include "rules/gc/folder/derived.h"
#include "rules/gc/folder/expand.h"
#include "rules/gc/gc.h"
#include "rules/gc/search/search.h"
#include "rules/gc/session.h"
#include "rules/gc/trace.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/restore.h"
#include "rules/gc/track/source.h"

static const Setting settings[] = {
	{"parent_key", SETTING_TEXT},
	{"derived_prefix", SETTING_TEXT},
	{"sweep_interval", SETTING_INTERVAL},
	{"search", SETTING_BOOL},
	{"search_interval", SETTING_INTERVAL},
	{"search_rate", SETTING_BYTES, .check = search_check_rate},
	{NULL},
};

/* The collections in which a pass may find work */
static List *
collections_due(void)
{
	List *due = result_ints(query(
		"SELECT id FROM reclaim.gc_collection c JOIN reclaim.dataset d USING (id)"
		" WHERE d.store_id IS NOT NULL AND EXISTS (SELECT FROM reclaim.gc_queue"
		"   WHERE collection_id = c.id AND key > '' OFFSET 0)"
		"  OR EXISTS (SELECT FROM reclaim.gc_session s"
		"   WHERE collection_id = c.id AND" SESSION_IS_OVER "OFFSET 0)"
		"  OR EXISTS (SELECT FROM reclaim.object"
		"   WHERE store_id = d.store_id AND condemned_at IS NULL OFFSET 0)"
		"  OR EXISTS (SELECT FROM reclaim.gc_departure p"
		"   WHERE collection_id = c.id AND" HAS_DEPARTED "OFFSET 0)"
		"  OR EXISTS (SELECT FROM reclaim.gc_node WHERE collection_id = c.id OFFSET 0)"
		"  OR EXISTS (SELECT FROM reclaim.gc_source WHERE collection_id = c.id AND is_new OFFSET 0)"
		"  OR" SWEEP_IS_DUE));

	return list_concat(due, searches_due());
}

/*
 * Keep the connections to nodes for the round: a new one costs more than a
 * step.
 */
static void
work(const Dataset *collection, Pass *pass)
{
	remotes_keep_for(pass->memory);
	(void) folders_expand(collection, pass);
	collection_sweep_if_due(collection, pass);
	search_if_due(collection, pass);
}

static void
altered(const Dataset *collection, const char *setting)
{
	if (strcmp(setting, "parent_key") == 0)
	{
		(void) parent_key_of(collection);
		fences_void(collection);
	}
	else if (strcmp(setting, "derived_prefix") == 0)
	{
		derived_check_setting(collection);
		fences_void(collection);
	}
	else if (strncmp(setting, "search", 6) == 0)
		search_altered(collection, setting);
	else if (strcmp(setting, "sweep_interval") == 0 &&
			 setting_usecs(&collection->settings, setting) >= 0 &&
			 !(collection->store && collection->store->kind->list))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("collection \"%s\" has no store that this server can list",
					   collection->name));
}

static bool
removed(const Dataset *collection, List *removals)
{
	bool has_derived = derived_removed(collection, removals);

	return collection_removed(collection, removals) || has_derived;
}

/*
 * Raise the epoch, so that the nodes refuse the former coordinator once they
 * have heard from us.
 */
static void
adopted(const Dataset *collection)
{
	barrier_reset(collection);
	search_invalidate(collection);
	restore_settle(collection);
	(void) collection_check(collection, WARNING);
	query("UPDATE reclaim.gc_collection SET epoch = greatest(epoch + 1, $2) WHERE id = $1",
		  q_int(collection->id), q_bigint(GetCurrentTimestamp()));
	query("UPDATE reclaim.gc_node SET received_xid = NULL WHERE collection_id = $1",
		  q_int(collection->id));
}

static void
forget(const Dataset *collection)
{
	static const char *const tables[] = {"node",	  "member",	 "parcel",
										 "far_alias", "count",	 "pause",
										 "barrier",	  "queue",	 "departure",
										 "fence",	  "session", "hold",
										 "alias",	  "link",	 "pattern"};

	foreach_ptr(Source, source, sources_of(collection))
		source_remove(source);
	nodes_release(collection, nodes_of(collection));
	search_forget(collection);
	for (int i = 0; i < (int) lengthof(tables); i++)
		query_as(schema_owner(),
				 psprintf("DELETE FROM reclaim.gc_%s WHERE collection_id = $1",
						  tables[i]),
				 q_int(collection->id));
	query("DELETE FROM reclaim.gc_collection WHERE id = $1",
		  q_int(collection->id));
}

const Rule gc_rule = {
	.name = "gc",
	.noun = "collection",
	.settings = settings,
	.contents = CONTENT_FILES | CONTENT_LARGE_OBJECTS,
	.owns_store = true,
	.due = collections_due,
	.work = work,
	.judge = collection_judge,
	.companions = collection_companions,
	.suspensions = collection_problems,
	.examine = collection_examine,
	.confirm = collection_confirm,
	.removed = removed,
	.explain_removal = collection_explain_removal,
	.verify = collection_verify,
	.compare = collection_compare,
	.holders = collection_holders,
	.altered = altered,
	.adopted = adopted,
	.forget = forget,
	.partition_leaving = detached_keys_note,
};
