/*
 * serve.c
 *		reclaim.gc_serve(): a node answers its coordinator.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"

#include "base/schema.h"
#include "model/dataset.h"
#include "rules/gc/cluster/serve.h"
#include "rules/gc/gc.h"
#include "rules/gc/track/lookup.h"

PG_FUNCTION_INFO_V1(gc_serve);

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

static void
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
	if (strcmp(call->name, "join") != 0)
		member_check(call);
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

static void
serve_ping(NodeCall *call)
{
	(void) schema_check_current(ERROR);
	collection_check(call->collection, ERROR);
}

/* Numbers: the Question, and the Inquiry's "yields" and "ignores_expired" */
static void
serve_reference_query(NodeCall *call)
{
	int64 question = call_number(call, 0);
	ReferenceQuery ref_query = {call->collection, call_number(call, 1) != 0,
								call_number(call, 2) != 0};

	if (question < 0 || question > ASK_ALL_LINKS)
		refuse_malformed(call);
	foreach_ptr(Reference, answer,
				reference_query_local(&ref_query, (Question) question,
									  call->keys->keys))
		call_reply(answer, call);
}

Datum
gc_serve(PG_FUNCTION_ARGS)
{
	static const struct
	{
		const char *name;
		void (*serve)(NodeCall *call);
	} requests[] = {
		{"join", serve_join},		{"release", serve_release},
		{"ping", serve_ping},		{"inquire", serve_reference_query},
		{"fences", serve_fences},	{"settle", serve_settle},
		{"sync", serve_sync},		{"close", serve_close},
		{"aliases", serve_aliases}, {"far aliases", serve_far_aliases},
		{"stop", serve_stop},		{"count", serve_count},
		{"totals", serve_totals},
	};
	NodeCall *call = call_begin(fcinfo);

	call->output = output_begin(fcinfo);
	call->reply_memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim reply",
							  ALLOCSET_SMALL_SIZES);
	lookups_send_heartbeats();
	for (int i = 0; i < (int) lengthof(requests); i++)
		if (strcmp(requests[i].name, call->name) == 0)
		{
			requests[i].serve(call);
			return (Datum) 0;
		}
	refuse_malformed(call);
	return (Datum) 0;
}
