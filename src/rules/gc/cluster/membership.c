/*
 * membership.c
 *		Which nodes serve which coordinator, as both sides record it.
 *
 * The two records do not commit together.  The node's commits first, and the
 * coordinator may still roll back: a node that joined may join the
 * same coordinator again, and one that was released still answers to its token
 * until it joins another.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "base/schema.h"
#include "base/server_settings.h"
#include "model/dataset.h"
#include "model/identity/binding.h"
#include "model/object_state.h"
#include "rules/gc/barrier.h"
#include "rules/gc/cluster/membership.h"
#include "rules/gc/cluster/node_fence.h"
#include "rules/gc/gc.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/source.h"
#include "runtime/wake.h"

PG_FUNCTION_INFO_V1(gc_node_add);
PG_FUNCTION_INFO_V1(gc_node_remove);
PG_FUNCTION_INFO_V1(gc_node_leave);

/* The texts of a "join".  The tokens of the present nodes follow. */
enum
{
	JOIN_COORDINATOR,
	JOIN_SITE,
	JOIN_TOKENS,
};

/*
 * Refuse to join if this node serves another coordinator, or this one twice.
 */
static void
check_is_free(const NodeCall *call)
{
	const Row *member =
		query_row("SELECT token::text = ANY ($2), released OR coordinator::text = $3"
				  " FROM reclaim.gc_member WHERE collection_id = $1",
				  q_int(call->collection->id), call_texts(call),
				  q_text(call_text(call, JOIN_COORDINATOR)));

	if (member && row_bool(member, 0))
		refuse("it is a node already, or a copy of one, under another name");
	if (member && !row_bool(member, 1))
		refuse(
			"it serves another coordinator; if that is gone, call gc_node_leave() on the node");
}

/*
 * Drop the fences and aliases of a former coordinator, and keep the unsent
 * losses.
 */
static void
forget_coordinator(const Dataset *collection)
{
	QueryArg id = q_int(collection->id);

	query("WITH unsent AS (DELETE FROM reclaim.gc_parcel WHERE collection_id = $1"
		  "  RETURNING keys) INSERT INTO reclaim.gc_queue SELECT $1, unnest(keys) FROM unsent",
		  id);
	query("DELETE FROM reclaim.gc_fence"
		  " WHERE collection_id = $1 AND state IN (" SQL_CONDEMNED
		  "," SQL_DELETING ")",
		  id);
	query("DELETE FROM reclaim.gc_far_alias WHERE collection_id = $1", id);
	query("DELETE FROM reclaim.gc_member WHERE collection_id = $1", id);
	barrier_reset(collection);
}

/* Numbers: the session tag, and the time.  Keys: those being deleted. */
void
serve_join(NodeCall *call)
{
	QueryArg id = q_int(call->collection->id);

	/* Before the lock: in this same database, the coordinator holds it. */
	if (site_is_here(call_text(call, JOIN_SITE)))
		refuse("it is this same database");
	if (call->collection->store)
		refuse("its collection has a store of its own");
	set_milliseconds("lock_timeout", reclaim_io_timeout_ms);
	lock_take(LOCK_GC_MEMBERS, call->collection->id, ExclusiveLock);
	check_is_free(call);
	forget_coordinator(call->collection);
	query("INSERT INTO reclaim.gc_member VALUES ($1, $2::uuid, $3, $4::uuid, $5, $6, $7)",
		  id, q_text(call_text(call, JOIN_COORDINATOR)),
		  q_bigint(call->header[HEADER_EPOCH]), q_text(call->token),
		  q_text(binding_installation()), q_text(site_current()),
		  q_text(binding_site_key()));
	query("UPDATE reclaim.gc_collection SET session_tag = $2 WHERE id = $1",
		  id, q_bigint(call_number(call, 0)));
	query("INSERT INTO reclaim.gc_fence"
		  " SELECT $1, k," SQL_DELETING
		  ", x, x, $3 FROM unnest($2) k, pg_current_xact_id() x"
		  " ON CONFLICT DO NOTHING",
		  id, q_keys(call->keys->keys), q_time(call_number(call, 1)));
	ForceSyncCommit();
}

void
serve_release(NodeCall *call)
{
	query("UPDATE reclaim.gc_member SET released = true WHERE collection_id = $1",
		  q_int(call->collection->id));
	query("DELETE FROM reclaim.gc_far_alias WHERE collection_id = $1",
		  q_int(call->collection->id));
}

Datum
gc_node_leave(PG_FUNCTION_ARGS)
{
	const Dataset *collection = dataset_from_arg(fcinfo, &gc_rule);

	lock_take(LOCK_GC_MEMBERS, collection->id, ExclusiveLock);
	if (!query_row("SELECT FROM reclaim.gc_member WHERE collection_id = $1",
				   q_int(collection->id)))
		refuse("collection \"%s\" has no coordinator", collection->name);
	forget_coordinator(collection);
	PG_RETURN_VOID();
}

void
check_is_coordinator(const Dataset *collection)
{
	const Hold *copy =
		collection->store ? binding_hold(collection->store) : NULL;

	if (collection->store == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("collection \"%s\" has no store here",
					   collection->name),
				errhint("Call this on the coordinator, which has the store."));
	if (copy)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("collection \"%s\" is suspended: %s", collection->name,
					   copy->detail),
				errhint("%s", copy->hint));
}

static const Dataset *
lock_members(FunctionCallInfo fcinfo)
{
	const Dataset *collection = dataset_from_arg(fcinfo, &gc_rule);

	(void) schema_check_current(ERROR);
	PreventCommandIfReadOnly("changing a collection's nodes");
	lock_take(LOCK_GC_MEMBERS, collection->id, ExclusiveLock);
	remotes_hang_up();
	return collection;
}

static char *
arg_server(FunctionCallInfo fcinfo)
{
	return NameStr(*DatumGetName(arg_datum(fcinfo, 1, "server")));
}

static Peer *
find_node(const List *nodes, const char *server)
{
	foreach_ptr(Peer, node, nodes)
		if (strcmp(node->remote.server, server) == 0)
			return node;
	return NULL;
}

static void
join(const Dataset *collection, Peer *node, const List *others)
{
	const Row *own = query_row("SELECT identity::text, session_tag"
							   " FROM reclaim.gc_collection WHERE id = $1",
							   q_int(collection->id));
	List *texts = list_make2(row_text(own, 0), site_current());
	const Remote *remote = &node->remote;

	foreach_ptr(Peer, other, others)
		texts = lappend(texts, unconstify(char *, other->token));
	nodes_ask(list_make1(node),
			  &(Request){"join",
						 NUMBERS(row_int(own, 1), GetCurrentTimestamp()),
						 keys_being_deleted(collection)->keys, texts});
	if (remote->error)
		ereport(ERROR, errcode(remote->sqlerrcode),
				errmsg("cannot add node \"%s\": %s", remote->server,
					   remote->sqlerrcode == ERRCODE_UNDEFINED_SCHEMA ?
						   "it does not have the extension pg_reclaim, or the kit" :
					   remote->sqlerrcode == ERRCODE_UNDEFINED_FUNCTION ?
						   "its version of pg_reclaim is incompatible" :
						   remote->error),
				errhint("A node is another database, with pg_reclaim or its kit, and with a collection \"%s\" that has no store.",
						collection->name));
}

/*
 * Void the fences first, so that no key is marked without asking the new node.
 */
Datum
gc_node_add(PG_FUNCTION_ARGS)
{
	const Dataset *collection = lock_members(fcinfo);
	const char *server = arg_server(fcinfo);
	const List *others = nodes_of(collection);

	check_is_coordinator(collection);
	if (find_node(others, server))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("collection \"%s\" already has node \"%s\"",
					   collection->name, server));
	fences_void(collection);
	query("INSERT INTO reclaim.gc_node VALUES ($1, $2, gen_random_uuid())",
		  q_int(collection->id), q_text(server));
	join(collection, find_node(nodes_of(collection), server), others);
	wake_at_commit();
	PG_RETURN_VOID();
}

/* A copy of the coordinator must not release the original's nodes. */
void
nodes_release(const Dataset *collection, const List *nodes)
{
	if (nodes == NIL || binding_hold(collection->store))
		return;
	nodes_settle(collection, nodes);
	nodes_ask(nodes, &(Request){"release"});
	foreach_ptr(Remote, remote, nodes)
		if (remote->error)
			ereport(WARNING, errcode(remote->sqlerrcode),
					errmsg("could not tell node \"%s\" that it is free: %s",
						   remote->server, remote->error),
					errhint(
						"Call gc_node_leave() there before another coordinator adds it."));
}

Datum
gc_node_remove(PG_FUNCTION_ARGS)
{
	const Dataset *collection = lock_members(fcinfo);
	const char *server = arg_server(fcinfo);
	Peer *node = find_node(nodes_of(collection), server);

	if (node == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("collection \"%s\" has no node \"%s\"",
					   collection->name, server),
				errhint("The view reclaim.nodes lists the nodes."));

	/* A sync that is under way would take the release back. */
	lock_take(LOCK_JUDGE, collection->id, ExclusiveLock);
	query("DELETE FROM reclaim.gc_node WHERE collection_id = $1 AND server = $2",
		  q_int(collection->id), q_text(server));
	query("DELETE FROM reclaim.gc_far_alias WHERE collection_id = $1 AND node = $2",
		  q_int(collection->id), q_text(server));
	nodes_release(collection, list_make1(node));
	wake_at_commit();
	PG_RETURN_VOID();
}
