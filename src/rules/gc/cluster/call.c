/*
 * call.c
 *		A coordinator's request, as a node sees it.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "model/identity/binding.h"
#include "rules/gc/cluster/call.h"
#include "rules/gc/gc.h"
#include "rules/gc/track/lookup.h"

/* Users queue behind a request that waits. */
#define LOCK_TIMEOUT_MS 25

void
set_milliseconds(const char *setting, int64 ms)
{
	set_config_option(setting,
					  psprintf(INT64_FORMAT, Min(Max(ms, 1), PG_INT32_MAX)),
					  PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
					  false);
}

void
refuse_malformed(const NodeCall *call)
{
	ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
			errmsg("malformed request \"%s\"", call->name));
}

int64
call_number(const NodeCall *call, int n)
{
	if (n >= call->numbers.count)
		refuse_malformed(call);
	return DatumGetInt64(call->numbers.values[n]);
}

char *
call_text(const NodeCall *call, int n)
{
	if (n >= call->texts.count)
		refuse_malformed(call);
	return TextDatumGetCString(call->texts.values[n]);
}

/*
 * Refuse all but our coordinator.  A copy of the node refuses that too: it
 * lacks the rows that the node has gained since.
 */
static void
check_membership(const NodeCall *call)
{
	QueryArg id = q_int(call->collection->id);
	int64 epoch = call->header[HEADER_EPOCH];
	const Row *member;
	bool has_moved;

	member =
		query_row("SELECT epoch, released, installation = $3, site, site_key"
				  " FROM reclaim.gc_member WHERE collection_id = $1 AND token::text = $2",
				  id, q_text(call->token), q_text(binding_installation()));
	if (member == NULL)
		refuse("it is not a member of this collection");
	if (epoch < row_bigint(member, 0))
		refuse("it serves a copy of this coordinator that has taken over");

	has_moved = !site_is_here(row_text(member, 3));
	if (!row_bool(member, 2))
		refuse("it is a restored copy of the node");
	if (has_moved && !(site_is_predecessor(row_text(member, 3)) &&
					   !row_is_null(member, 4) && binding_site_key() &&
					   strcmp(row_text(member, 4), binding_site_key()) == 0))
		refuse(
			"it is a clone of the node, or was promoted or upgraded without a matching pg_reclaim.site_file");

	/* A site that 0.1.0 wrote is written again too, in full. */
	if (strcmp(row_text(member, 3), site_current()) != 0 ||
		epoch > row_bigint(member, 0) || row_bool(member, 1) ||
		(row_is_null(member, 4) && binding_site_key()))
		query("UPDATE reclaim.gc_member SET epoch = greatest(epoch, $2),"
			  " site = $3, site_key = $4, released = false WHERE collection_id = $1",
			  id, q_bigint(epoch), q_text(site_current()),
			  q_text(binding_site_key()));
}

NodeCall *
call_begin(FunctionCallInfo fcinfo)
{
	NodeCall *call = palloc0(sizeof(NodeCall));
	ArrayArg header = arg_array(fcinfo, 2, "header");
	ArrayArg keys = arg_array(fcinfo, 5, "keys");

	if (header.count != HEADER_LENGTH ||
		DatumGetInt64(header.values[HEADER_VERSION]) != PROTOCOL_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("its pg_reclaim %s is incompatible with the coordinator's",
					   PG_RECLAIM_VERSION));
	*call = (NodeCall){.collection = dataset_from_arg(fcinfo, &gc_rule),
					   .token = arg_text(fcinfo, 1, "token"),
					   .name = arg_text(fcinfo, 3, "request"),
					   .numbers = arg_array(fcinfo, 4, "numbers"),
					   .keys = keyset_create(),
					   .texts = arg_array(fcinfo, 6, "texts"),
					   .fcinfo = fcinfo};
	for (int i = 0; i < HEADER_LENGTH; i++)
		call->header[i] = DatumGetInt64(header.values[i]);
	for (int i = 0; i < keys.count; i++)
		keyset_add(call->keys, TextDatumGetCString(keys.values[i]));

	set_milliseconds("lock_timeout", LOCK_TIMEOUT_MS);
	if (RecoveryInProgress())
		refuse("it is a standby");
	if (strcmp(call->name, "join") != 0)
		check_membership(call);
	return call;
}

void
call_reply(const Reference *answer, void *arg)
{
	const NodeCall *call = arg;
	MemoryContext caller = MemoryContextSwitchTo(call->reply_memory);

	output_row(call->output, q_text(answer->key), q_text(answer->kind),
			   q_text(answer->holder), q_text(answer->detail),
			   q_bigint(answer->count), q_bigint(answer->since));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(call->reply_memory);
	lookup_heartbeat();
}
