/*
 * sync.c
 *		What a coordinator and its nodes tell each other in every pass.
 *
 * When nothing has changed it is one round trip, and neither side writes.
 */
#include "postgres.h"

#include "access/xact.h"

#include "base/server_settings.h"
#include "rules/gc/cluster/node_fence.h"
#include "rules/gc/cluster/sync.h"
#include "rules/gc/gc.h"
#include "rules/gc/session.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/source.h"
#include "runtime/step.h"

#define PARCEL_KEYS 20000
#define PRUNE_BATCH 5000

/* The lease of a session whose own node has no record of it */
#define STRAY_LEASE USECS_PER_HOUR

/* SQL: the same on every machine, and in every encoding */
#define ALIAS_HASH \
	"('x' || encode(substr(sha256(convert_to(alias || ' ' || key, 'UTF8')), 1, 8)," \
	" 'hex'))::bit(64)::bigint"

/* What one side, a node or the coordinator itself, has reported */
typedef struct NodeReport
{
	Peer *node; /* NULL: the coordinator */
	List *losses;
	int nlosses; /* with repeats */
	int64 last_parcel;
	List *sessions;
	bool has_fences;
	bool has_aliases;	 /* the SQL kit has none */
	const char *problem; /* why its collection is suspended */
	uint64 own_aliases;	 /* digests */
	uint64 far_aliases;
} NodeReport;

/*
 * Each session with its lease as the count, or -1 if it is another node's, and
 * the time since it was renewed here.  No node's clock need agree with another.
 */
static List *
local_news(const Dataset *collection)
{
	QueryArg id = q_int(collection->id);
	const Row *digests =
		query_row("SELECT (SELECT bit_xor(" ALIAS_HASH ")"
				  "  FROM reclaim.gc_alias WHERE collection_id = $1),"
				  " (SELECT bit_xor(" ALIAS_HASH ")"
				  "  FROM reclaim.gc_far_alias WHERE collection_id = $1)",
				  id);
	List *news =
		add_reference(NIL, (Reference){"", "aliases",
									   .count = row_bigint(digests, 0),
									   .since = row_bigint(digests, 1)});

	foreach_row(row,
				query("SELECT id::text, closed, (extract(epoch FROM ttl) * 1e6)::bigint,"
					  " greatest(renewed_at, opened_at), renewed_at >= opened_at"
					  " FROM reclaim.gc_session"
					  " WHERE collection_id = $1 AND purpose = 'session' AND announced = false",
					  id))
		news = add_reference(news, (Reference){row_text(row, 0), "session",
											   row_bool(row, 1) ? "closed" :
											   row_bool(row, 4) ? "renewed" :
																  "used",
											   .count = row_is_null(row, 2) ?
															-1 :
															row_bigint(row, 2),
											   .since = GetCurrentTimestamp() -
														row_time(row, 3)});
	return news;
}

/*
 * Move keys from the queue into a parcel.  The lock on the member's row keeps
 * the ids rising, in whatever order requests arrive.
 */
static void
pack_parcel(const NodeCall *call)
{
	query("WITH next AS (UPDATE reclaim.gc_member"
		  "  SET last_parcel = greatest(last_parcel, $2) + 1"
		  "  WHERE collection_id = $1 RETURNING last_parcel),"
		  " taken AS (DELETE FROM reclaim.gc_queue WHERE ctid = ANY (ARRAY(SELECT ctid"
		  "  FROM reclaim.gc_queue WHERE collection_id = $1 AND key > '' LIMIT $3))"
		  "  RETURNING key)"
		  " INSERT INTO reclaim.gc_parcel"
		  " SELECT $1, last_parcel, ARRAY(SELECT key FROM taken) FROM next",
		  q_int(call->collection->id), q_bigint(call->header[HEADER_RECEIVED]),
		  q_int(PARCEL_KEYS));

	/* If a crash undid this, other keys would get the same id. */
	ForceSyncCommit();
}

static void
prune_deleted(const Dataset *collection)
{
	if (reclaim_history_retention_s >= 0)
		query("DELETE FROM reclaim.gc_fence WHERE ctid = ANY (ARRAY(SELECT ctid"
			  " FROM reclaim.gc_fence WHERE collection_id = $1"
			  "  AND deleted_at < $2 LIMIT $3 FOR UPDATE SKIP LOCKED))",
			  q_int(collection->id),
			  q_time(GetCurrentTimestamp() -
					 reclaim_history_retention_s * USECS_PER_SEC),
			  q_int(PRUNE_BATCH));
}

void
serve_sync(NodeCall *call)
{
	QueryArg id = q_int(call->collection->id);
	QueryArg received = q_bigint(call->header[HEADER_RECEIVED]);

	detached_keys_settle(call->collection);
	while (sessions_expire(call->collection))
		;
	prune_deleted(call->collection);
	query("DELETE FROM reclaim.gc_parcel WHERE collection_id = $1 AND id <= $2",
		  id, q_bigint(call->header[HEADER_COMMITTED]));
	if (query_row("SELECT FROM reclaim.gc_queue WHERE collection_id = $1 AND key > ''"
				  " AND NOT EXISTS (SELECT FROM reclaim.gc_parcel"
				  "  WHERE collection_id = $1 AND id > $2) LIMIT 1",
				  id, received))
		pack_parcel(call);

	foreach_row(row, query("SELECT unnest(keys), id FROM reclaim.gc_parcel"
						   " WHERE collection_id = $1 AND id > $2",
						   id, received))
		call_reply(&(Reference){row_text(row, 0), "loss",
								.count = row_bigint(row, 1)},
				   call);
	if (query_row("SELECT FROM reclaim.gc_fence"
				  " WHERE collection_id = $1 AND deleted_at = 'infinity' LIMIT 1",
				  id))
		call_reply(&(Reference){"", "fences"}, call);

	/* Before the aliases, because 0.1.0 takes an unknown reply for them. */
	foreach_ptr(Hold, problem, collection_problems(call->collection))
		call_reply(&(Reference){"", "problem", .detail = problem->detail},
				   call);
	foreach_ptr(Reference, answer, local_news(call->collection))
		call_reply(answer, call);
}

/* Sort the replies to "sync" by their kind. */
static NodeReport *
read_report(Peer *node, const List *answers)
{
	NodeReport *report = palloc0(sizeof(NodeReport));
	KeySet *losses = keyset_create();

	report->node = node;
	foreach_ptr(Reference, answer, answers)
	{
		if (strcmp(answer->kind, "loss") == 0)
		{
			keyset_add(losses, answer->key);
			report->last_parcel = Max(report->last_parcel, answer->count);
			report->nlosses++;
		}
		else if (strcmp(answer->kind, "session") == 0)
			report->sessions = lappend(report->sessions, answer);
		else if (strcmp(answer->kind, "fences") == 0)
			report->has_fences = true;
		else if (strcmp(answer->kind, "problem") == 0)
			report->problem = answer->detail;
		else
		{
			report->has_aliases = true;
			report->own_aliases = answer->count;
			report->far_aliases = answer->since;
		}
	}
	report->losses = losses->keys;
	return report;
}

/* The node drops a parcel only when told that this has committed. */
static void
receive_losses(const Dataset *collection, const NodeReport *report)
{
	queue_add(collection, report->losses);
	query("UPDATE reclaim.gc_node SET received = $3, committed = $4,"
		  " received_xid = pg_current_xact_id() WHERE collection_id = $1 AND server = $2",
		  q_int(collection->id), q_text(report->node->remote.server),
		  q_bigint(report->last_parcel),
		  q_bigint(report->node->header[HEADER_COMMITTED]));
	ForceSyncCommit();
}

/*
 * Numbers: the sessions.  The text is "all" if they need not be reported
 * again.
 */
void
serve_close(NodeCall *call)
{
	sessions_close(call->collection, call_numbers(call),
				   strcmp(call_text(call, 0), "all") == 0);
}

/*
 * The sessions to close everywhere; those of them whose closing has committed
 * here; and whether any is still open somewhere.
 * A node that did not answer may have renewed any of them.
 */
static const Row *
find_ended(const List *reports, bool all_answered)
{
	List *sessions = NIL;
	int64 *ids, *leases, *ages;
	char **states;
	int count = 0;

	foreach_ptr(NodeReport, report, reports)
		sessions = list_concat(sessions, report->sessions);
	ids = palloc(sizeof(int64) * list_length(sessions));
	leases = palloc(sizeof(int64) * list_length(sessions));
	ages = palloc(sizeof(int64) * list_length(sessions));
	states = palloc(sizeof(char *) * list_length(sessions));
	foreach_ptr(Reference, session, sessions)
	{
		ids[count] = strtoll(session->key, NULL, 10);
		leases[count] = session->count;
		ages[count] = session->since;
		states[count++] = unconstify(char *, session->holder);
	}
	return query_row("SELECT array_agg(id), array_agg(id) FILTER (WHERE EXISTS (SELECT"
					 "  FROM reclaim.gc_session s WHERE s.id = ended.id AND closed"
					 "  AND closed_xid IS DISTINCT FROM pg_current_xact_id_if_assigned() OFFSET 0)),"
					 " bool_or(is_open) FROM (SELECT id, bool_or(state <> 'closed') AS is_open"
					 " FROM unnest($1, $2, $3, $4) r (id, lease, age, state)"
					 " GROUP BY id HAVING bool_or(state = 'closed')"
					 "  OR EXISTS (SELECT FROM reclaim.gc_session s WHERE s.id = r.id AND closed OFFSET 0)"
					 "  OR $5 AND CASE WHEN max(lease) < 0 THEN min(age) >= $6"
					 "   ELSE min(age) FILTER (WHERE state = 'renewed') >= max(lease) END) ended",
					 q_bigints(ids, count), q_bigints(leases, count),
					 q_bigints(ages, count), q_texts(states, count),
					 q_bool(all_answered), q_bigint(STRAY_LEASE));
}

/*
 * The nodes stop reporting a closed session only once our own record of it has
 * committed, and we only once they all have it.  Returns true if keys may have
 * been queued.
 */
static bool
end_sessions(const Dataset *collection, const List *nodes, const List *reports)
{
	const Row *found = find_ended(reports, nodes_all_answered(nodes));
	int nended;
	int nrecorded;
	const int64 *ended = row_bigints(found, 0, &nended);
	const int64 *recorded = row_bigints(found, 1, &nrecorded);

	if (nended > nrecorded)
	{
		nodes_ask(nodes,
				  &(Request){"close", ended, nended, NIL, list_make1("some")});
		sessions_close(collection, q_bigints(ended, nended), false);
		ForceSyncCommit();
	}
	if (nrecorded > 0)
	{
		nodes_ask(nodes, &(Request){"close", recorded, nrecorded, NIL,
									list_make1("all")});
		sessions_close(collection, q_bigints(recorded, nrecorded),
					   nodes_all_answered(nodes));
	}
	return row_bool(found, 2);
}

static List *
own_aliases(const Dataset *collection)
{
	return references_from(
		query("SELECT key, 'alias', alias, NULL, since"
			  " FROM reclaim.gc_alias WHERE collection_id = $1",
			  q_int(collection->id)));
}

void
serve_aliases(NodeCall *call)
{
	foreach_ptr(Reference, alias, own_aliases(call->collection))
		call_reply(alias, call);
}

/* The texts come in threes: node, alias and key. */
static void
replace_far_aliases(const Dataset *collection, QueryArg texts)
{
	query("DELETE FROM reclaim.gc_far_alias WHERE collection_id = $1",
		  q_int(collection->id));
	query("INSERT INTO reclaim.gc_far_alias SELECT $1, three[1], three[2], three[3]"
		  " FROM (SELECT array_agg(t ORDER BY n) FROM unnest($2) WITH ORDINALITY u (t, n)"
		  "  GROUP BY (n - 1) / 3) a (three)",
		  q_int(collection->id), texts);
}

void
serve_far_aliases(NodeCall *call)
{
	replace_far_aliases(call->collection, call_texts(call));
}

/* The aliases of the other nodes, as the texts of "far aliases" */
static List *
aliases_not_of(const List *aliases, const char *node)
{
	List *texts = NIL;

	foreach_ptr(Reference, alias, aliases)
		if (alias->node != node)
			texts = list_concat(texts, list_make3(pstrdup(alias->node ?
															  alias->node :
															  "coordinator"),
												  pstrdup(alias->holder),
												  pstrdup(alias->key)));
	return texts;
}

static QueryArg
q_strings(const List *strings)
{
	char **array = palloc(sizeof(char *) * list_length(strings));

	for (int i = 0; i < list_length(strings); i++)
		array[i] = list_nth(strings, i);
	return q_texts(array, list_length(strings));
}

/*
 * Send the aliases around if any copy is stale.  A digest is an XOR, so each
 * side's own and far digests must add up to that of all aliases.
 */
static void
share_aliases(const Dataset *collection, const List *nodes,
			  const List *reports)
{
	uint64 whole = 0;
	bool agree = true;
	List *aliases;

	foreach_ptr(NodeReport, report, reports)
		whole ^= report->own_aliases;
	foreach_ptr(NodeReport, report, reports)
		agree &= !report->has_aliases ||
				 (report->own_aliases ^ report->far_aliases) == whole;
	if (agree)
		return;

	nodes_ask(nodes, &(Request){"aliases"});
	if (!nodes_all_answered(nodes))
		return;
	aliases = own_aliases(collection);
	foreach_ptr(Peer, node, nodes)
		aliases = list_concat(aliases, node->answers);
	foreach_ptr(Peer, node, nodes)
		node_prepare(node,
					 &(Request){"far aliases",
								.texts = aliases_not_of(aliases,
														node->remote.server)});
	nodes_ask(nodes, NULL);
	replace_far_aliases(collection, q_strings(aliases_not_of(aliases, NULL)));
}

/* A suspended node is a failure even while no key waits for it. */
static void
fail_suspended(const List *reports)
{
	foreach_ptr(NodeReport, report, reports)
		if (report->problem && report->node->remote.error == NULL)
		{
			report->node->remote.error =
				psprintf("its collection is suspended: %s", report->problem);
			report->node->remote.sqlerrcode =
				ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
		}
}

/* A node drops the parcels that we confirm, so no failover may undo them. */
static void
confirm_only_durable(const List *nodes)
{
	if (!standbys_catch_up())
		foreach_ptr(Peer, node, nodes)
			node->header[HEADER_COMMITTED] = 0;
}

/* One node's failure must not keep the others' marks or sessions waiting. */
bool
nodes_sync(const Dataset *collection)
{
	const List *nodes = nodes_of(collection);
	List *reports;
	List *fenced = NIL;
	bool more = false;

	if (nodes == NIL)
		return false;
	confirm_only_durable(nodes);
	nodes_ask(nodes, &(Request){"sync", NUMBERS(reclaim_history_retention_s)});
	reports = list_make1(read_report(NULL, local_news(collection)));
	foreach_ptr(Peer, node, nodes)
	{
		NodeReport *report = read_report(node, node->answers);

		if (report->last_parcel > 0)
			receive_losses(collection, report);
		if (report->has_fences)
			fenced = lappend(fenced, node);
		more |= report->nlosses >= PARCEL_KEYS;
		reports = lappend(reports, report);
	}
	nodes_settle(collection, fenced);
	more |= end_sessions(collection, nodes, reports);
	if (nodes_all_answered(nodes))
		share_aliases(collection, nodes, reports);
	fail_suspended(reports);
	nodes_check(nodes);
	return more;
}
