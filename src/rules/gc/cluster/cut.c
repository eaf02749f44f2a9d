/*
 * cut.c
 *		One node's part in stopping the universe.
 *
 * A node is stopped inside a savepoint, under a timeout that ends its session.
 * So it goes on in time whatever becomes of the coordinator, and being able to
 * roll back to the savepoint proves that it was still stopped.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "rules/gc/cluster/cut.h"
#include "rules/gc/gc.h"
#include "rules/gc/reference_query.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/lookup.h"
#include "runtime/step.h"

typedef struct Census
{
	const Dataset *collection;
	Tuplestorestate *keys; /* of the rows; it outlives the tables' locks */
	TupleDesc layout;
} Census;

/* Until it is counted, or the transaction ends */
static Snapshot cut;
static int64 stopping_time;

static void
drop_cut(void)
{
	if (cut)
		UnregisterSnapshotFromOwner(cut, TopTransactionResourceOwner);
	cut = NULL;
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
		event == XACT_EVENT_ABORT)
		drop_cut();
}

void
cut_take(const Dataset *collection, TimestampTz deadline)
{
	static bool registered = false;
	TimestampTz start = GetCurrentTimestamp();

	if (!registered)
		RegisterXactCallback(at_transaction_end, NULL);
	registered = true;
	drop_cut();
	set_milliseconds("lock_timeout", (deadline - start) / 1000);
	lock_take(LOCK_GC_CHANGE, collection->id, ExclusiveLock);
	cut = RegisterSnapshotOnOwner(GetLatestSnapshot(),
								  TopTransactionResourceOwner);
	stopping_time = GetCurrentTimestamp() - start;
}

/* The number: how many microseconds it may stay stopped */
void
serve_stop(NodeCall *call)
{
	TimestampTz deadline = GetCurrentTimestamp() +
						   Min(Max(call_number(call, 0), 0), USECS_PER_HOUR);

	cut_take(call->collection, deadline);
	set_milliseconds("idle_in_transaction_session_timeout",
					 (deadline - GetCurrentTimestamp()) / 1000);
}

static void
note_key(const char *key, void *arg)
{
	const Census *census = arg;

	if (is_valid_key(census->collection, key))
		tuplestore_putvalues(census->keys, census->layout,
							 (Datum[]){CStringGetTextDatum(key)},
							 (bool[]){false});
}

static void
read_tables(void *arg)
{
	Census *census = arg;
	Lookup *lookup = lookup_begin(census->collection, true);

	lookup_end(lookup);
	lookup->snapshot = cut;
	lookup->is_exact = true;
	foreach_ptr(Source, source, lookup->sources)
		lookup_find(lookup, source, source->table, NULL, true, note_key,
					census);
}

/* Report the key of each tracked row, after letting go of the tables. */
static void
report_rows(const Dataset *collection, ReferenceFunction report, void *arg)
{
	Census census = {collection, tuplestore_begin_heap(false, false, work_mem),
					 CreateTemplateTupleDesc(1)};
	TupleTableSlot *slot;

	TupleDescInitEntry(census.layout, 1, "key", TEXTOID, -1, 0);
	slot = MakeSingleTupleTableSlot(census.layout, &TTSOpsMinimalTuple);
	run_and_roll_back(read_tables, &census);
	while (tuplestore_gettupleslot(census.keys, true, false, slot))
	{
		bool isnull;
		char *key = TextDatumGetCString(slot_getattr(slot, 1, &isnull));

		report(&(Reference){key, "root", .count = 1}, arg);
		pfree(key);
	}
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(census.keys);
}

void
cut_count(const Dataset *collection, ReferenceFunction report, void *arg)
{
	TimestampTz start = GetCurrentTimestamp();
	QueryScan *scan;
	const Row *row;

	if (cut == NULL)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("there is no cut to count"));
	report_rows(collection, report, arg);

	scan =
		query_scan_open(&(QueryMode){.snapshot = cut, .keep_plan = true},
						"SELECT key, NULL FROM reclaim.gc_alias WHERE collection_id = $1"
						" UNION ALL SELECT key, NULL FROM (SELECT DISTINCT key, session_id"
						"  FROM reclaim.gc_hold WHERE collection_id = $1) held"
						" UNION ALL SELECT to_key, from_key FROM reclaim.gc_link WHERE collection_id = $1",
						QUERY_ARGS(q_int(collection->id)));
	while ((row = query_scan_next(scan)) != NULL)
		report(&(Reference){row_text(row, 0),
							row_is_null(row, 1) ? "root" : "link",
							row_text(row, 1), .count = 1},
			   arg);
	query_scan_close(scan);
	drop_cut();
	report(&(Reference){"", "time", .count = stopping_time,
						.since = GetCurrentTimestamp() - start},
		   arg);
}

void
serve_count(NodeCall *call)
{
	cut_count(call->collection, call_reply, call);
}

/*
 * Keys, and numbers with their counts and then the time of the cut.  They
 * replace the keys after the first text, up to the second or to the end.
 */
void
serve_totals(NodeCall *call)
{
	QueryArg id = q_int(call->collection->id);

	query("DELETE FROM reclaim.gc_count WHERE collection_id = $1 AND key > $2"
		  " AND key <= coalesce(nullif($3, ''), (SELECT max(key) FROM reclaim.gc_count"
		  "  WHERE collection_id = $1))",
		  id, q_text(call_text(call, 0)), q_text(call_text(call, 1)));
	query("INSERT INTO reclaim.gc_count SELECT $1, key, count, $4"
		  " FROM unnest($2, $3) t (key, count) WHERE key IS NOT NULL",
		  id, q_keys(call->keys->keys), call_numbers(call),
		  q_time(call_number(call, list_length(call->keys->keys))));
}
