/*
 * node.c
 *		A coordinator's nodes, and its requests to them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "base/server_settings.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "rules/gc/cluster/node.h"
#include "rules/gc/gc.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(gc_node_states);

/* A view or an explanation waits no longer than this for a node. */
#define PING_TIMEOUT_MS 3000

#define ARGUMENTS "($1, $2, $3, $4, $5, $6, $7)"
#define NARGUMENTS 7

typedef struct Stream
{
	ReferenceFunction report;
	void *arg;
} Stream;

List *
nodes_of(const Dataset *collection)
{
	List *nodes = NIL;

	foreach_row(row,
				query("SELECT server, token::text, epoch, received,"
					  "  CASE WHEN received_xid = pg_current_xact_id_if_assigned()"
					  "   THEN committed ELSE received END"
					  " FROM reclaim.gc_node JOIN reclaim.gc_collection ON id = collection_id"
					  " WHERE collection_id = $1 ORDER BY server",
					  q_int(collection->id)))
	{
		Peer *node = palloc(sizeof(Peer));
		const ErrorData *error;

		*node = (Peer){{row_text(row, 0), collection->owner},
					   collection->name,
					   row_text(row, 1),
					   {PROTOCOL_VERSION, row_bigint(row, 2),
						row_bigint(row, 3), row_bigint(row, 4)}};
		if ((error = attempt_in_subtransaction(remote_init, node)) != NULL)
		{
			node->remote.error = error->message;
			node->remote.sqlerrcode = error->sqlerrcode;
		}
		nodes = lappend(nodes, node);
	}
	return nodes;
}

/* An array literal */
static char *
number_array(const int64 *numbers, int count)
{
	StringInfoData literal;

	initStringInfo(&literal);
	for (int i = 0; i < count; i++)
		appendStringInfo(&literal, "%s" INT64_FORMAT, i ? "," : "",
						 numbers[i]);
	return psprintf("{%s}", literal.data);
}

/*
 * An array literal, of Keys or strings.  array_out() would need a transaction.
 */
static char *
text_array(const List *elements, bool are_keys)
{
	StringInfoData literal;

	initStringInfo(&literal);
	appendStringInfoChar(&literal, '{');
	foreach_ptr(char, element, elements)
	{
		appendStringInfoString(&literal, literal.len > 1 ? ",\"" : "\"");
		for (const char *c = are_keys ? ((Key *) element)->text : element; *c;
			 c++)
		{
			if (*c == '"' || *c == '\\')
				appendStringInfoCharMacro(&literal, '\\');
			appendStringInfoCharMacro(&literal, *c);
		}
		appendStringInfoChar(&literal, '"');
	}
	appendStringInfoChar(&literal, '}');
	return literal.data;
}

void
node_prepare(Peer *node, const Request *request)
{
	const char *params[NARGUMENTS] = {
		node->collection,
		node->token,
		number_array(node->header, HEADER_LENGTH),
		request->name,
		number_array(request->numbers, request->nnumbers),
		text_array(request->keys, true),
		text_array(request->texts, false),
	};

	node->remote.sql = "SELECT * FROM reclaim.gc_serve" ARGUMENTS;
	node->remote.nparams = NARGUMENTS;
	node->remote.params =
		memcpy(palloc(sizeof(params)), params, sizeof(params));
}

static void
prepare_all(const List *nodes, const Request *request)
{
	foreach_ptr(Peer, node, nodes)
	{
		if (request)
			node_prepare(node, request);
		node->answers = NIL;
	}
}

/* Keep a reply in its Peer, or pass it on if there is a Stream. */
static void
take_reply(Remote *remote, char **columns, void *arg)
{
	const Stream *stream = arg;
	Peer *node = (Peer *) remote;
	Reference reply;

	for (int i = 0; stream == NULL && i < 4; i++)
		columns[i] = columns[i] ? pstrdup(columns[i]) : NULL;
	reply = (Reference){columns[0],
						columns[1],
						columns[2],
						columns[3],
						columns[4] ? strtoll(columns[4], NULL, 10) : 0,
						columns[5] ? strtoll(columns[5], NULL, 10) : 0,
						remote->server};
	if (stream)
		stream->report(&reply, stream->arg);
	else
		node->answers = add_reference(node->answers, reply);
}

/* The replies of a node that fails midway are dropped. */
void
nodes_ask_within(const List *nodes, const Request *request, int timeout_ms)
{
	prepare_all(nodes, request);
	remotes_run(nodes, timeout_ms, take_reply, NULL);
	foreach_ptr(Peer, node, nodes)
		if (node->remote.error)
			node->answers = NIL;
}

void
nodes_ask(const List *nodes, const Request *request)
{
	nodes_ask_within(nodes, request, reclaim_io_timeout_ms);
}

void
nodes_stream(const List *nodes, const Request *request,
			 ReferenceFunction report, void *arg)
{
	prepare_all(nodes, request);
	remotes_run(nodes, reclaim_io_timeout_ms, take_reply,
				&(Stream){report, arg});
}

void
nodes_execute(const List *nodes, const char *sql)
{
	foreach_ptr(Remote, remote, nodes)
	{
		remote->sql = sql;
		remote->nparams = 0;
	}
	remotes_run(nodes, reclaim_io_timeout_ms, NULL, NULL);
}

void
nodes_step(const List *nodes, const Request *request)
{
	prepare_all(nodes, request);
	foreach_ptr(Remote, remote, nodes)
		remote->sql = "CALL reclaim.gc_serve_in_steps" ARGUMENTS;
	nodes_ask(nodes, NULL);
	foreach_ptr(Peer, node, nodes)
	{
		const Reference *reply =
			node->answers ? linitial(node->answers) : NULL;

		if (!node->remote.error &&
			(!reply || !reply->key ||
			 strlen(reply->key) != (size_t) list_length(request->keys)))
			elog(ERROR, "node \"%s\" gave a malformed reply",
				 node->remote.server);
	}
}

/* The reply has a letter for each key. */
bool
node_agreed(const Peer *node, int n)
{
	return ((Reference *) linitial(node->answers))->key[n] == 'y';
}

void
nodes_check(const List *nodes)
{
	foreach_ptr(Remote, remote, nodes)
		if (remote->error)
			ereport(ERROR, errcode(remote->sqlerrcode),
					errmsg("node \"%s\" failed: %s", remote->server,
						   remote->error),
					errhint(
						"Nothing that a node might refer to is deleted until it answers, or is removed with gc_node_remove()."));
}

bool
nodes_all_answered(const List *nodes)
{
	foreach_ptr(Remote, remote, nodes)
		if (remote->error)
			return false;
	return true;
}

/* The nodes, each with its error if it does not answer now */
static List *
ping(const Dataset *collection)
{
	List *nodes = nodes_of(collection);

	nodes_ask_within(nodes, &(Request){"ping"},
					 Min(reclaim_io_timeout_ms, PING_TIMEOUT_MS));
	return nodes;
}

/*
 * Explain asks once for each object, so the result is kept for the statement.
 */
List *
nodes_holds(const Dataset *collection)
{
	static MemoryContext memory = NULL;
	static TimestampTz statement;
	static int32 asked;
	static List *holds;
	MemoryContext caller;

	if (asked == collection->id &&
		statement == GetCurrentStatementStartTimestamp())
		return list_copy(holds);
	if (memory == NULL)
		memory = AllocSetContextCreate(TopMemoryContext, "pg_reclaim nodes",
									   ALLOCSET_SMALL_SIZES);
	if (statement != GetCurrentStatementStartTimestamp())
		MemoryContextReset(memory);
	asked = 0;
	holds = NIL;

	caller = MemoryContextSwitchTo(memory);
	foreach_ptr(Remote, remote, ping(collection))
		if (remote->error)
			holds =
				add_hold(holds, .kind = "node", .holder = remote->server,
						 .detail = remote->error,
						 .hint =
							 "Bring the node back, or remove it with gc_node_remove().");
	MemoryContextSwitchTo(caller);
	asked = collection->id;
	statement = GetCurrentStatementStartTimestamp();
	return list_copy(holds);
}

Datum
gc_node_states(PG_FUNCTION_ARGS)
{
	const Dataset *collection =
		dataset_if_visible(arg_int(fcinfo, 0, "collection_id"));
	Output *output = output_begin(fcinfo);

	if (collection)
		foreach_ptr(Remote, remote, ping(collection))
			output_row(output, q_text(remote->server), q_text(remote->error));
	return (Datum) 0;
}
