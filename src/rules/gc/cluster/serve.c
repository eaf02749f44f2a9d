/*
 * serve.c
 *		reclaim.gc_serve(): a node answers its coordinator.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/schema.h"
#include "rules/gc/cluster/cut.h"
#include "rules/gc/cluster/membership.h"
#include "rules/gc/cluster/node_fence.h"
#include "rules/gc/cluster/sync.h"
#include "rules/gc/gc.h"
#include "rules/gc/reference_query.h"
#include "rules/gc/track/lookup.h"

PG_FUNCTION_INFO_V1(gc_serve);

static void
serve_ping(NodeCall *call)
{
	(void) schema_check_current(ERROR);
	collection_check(call->collection, ERROR);
}

/* Numbers: the Question, and the ReferenceQuery's "yields" and
 * "ignores_expired" */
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
