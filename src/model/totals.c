/*
 * totals.c
 *		Each store's counts of objects and bytes, kept as they change.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/int.h"
#include "utils/memutils.h"

#include "base/args.h"
#include "base/metatable/metatable.h"
#include "base/schema.h"
#include "compat/foreach.h"
#include "model/totals.h"
#include "runtime/lock.h"

PG_FUNCTION_INFO_V1(reclaim_own_changes);

/* So few rows cost reclaim.status less than summing them costs a pass. */
#define MAX_UNSUMMED 200

/* What a subtransaction has done to a store's live objects, or to the others */
typedef struct TotalChange
{
	int level;
	int32 store;
	bool is_live;
	int64 objects;
	int64 bytes;
} TotalChange;

/* In TopTransactionContext, with the deepest level last */
static List *changes = NIL;

/* This transaction may have dropped the extension. */
static void
write_changes(void)
{
	Metatable *table;

	if (changes == NIL || !schema_is_installed() || !schema_is_current())
		return;
	table = metatable_begin("total_change", NULL, true);
	foreach_ptr(TotalChange, change, changes)
	{
		Row *row = metatable_blank(table);

		if (change->objects == 0 && change->bytes == 0)
			continue;
		row_set(row, TOTAL_CHANGE_OBJECTS, Int64GetDatum(change->objects));
		row_set(row, TOTAL_CHANGE_BYTES, Int64GetDatum(change->bytes));
		row_set(row, TOTAL_CHANGE_STORE_ID, Int32GetDatum(change->store));
		row_set(row, TOTAL_CHANGE_IS_LIVE, BoolGetDatum(change->is_live));
		metatable_add(table);
	}
	metatable_finish(table);
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		write_changes();
	changes = NIL;
}

/* Add to the entry of this level, or make one. */
static void
add_change(TotalChange change)
{
	MemoryContext caller;

	for (int i = list_length(changes) - 1; i >= 0; i--)
	{
		TotalChange *each = list_nth(changes, i);
		int64 bytes;

		if (each->level != change.level)
			break;
		if (each->store != change.store || each->is_live != change.is_live ||
			pg_add_s64_overflow(each->bytes, change.bytes, &bytes))
			continue;
		each->objects += change.objects;
		each->bytes = bytes;
		return;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	changes = lappend(changes,
					  memcpy(palloc(sizeof(change)), &change, sizeof(change)));
	MemoryContextSwitchTo(caller);
}

/* Hand the subtransaction's entries to its parent, or drop them. */
static void
at_subtransaction_end(SubXactEvent event, SubTransactionId own,
					  SubTransactionId parent, void *arg)
{
	int level = GetCurrentTransactionNestLevel();
	int kept = list_length(changes);
	List *own_changes = NIL;

	while (kept > 0 &&
		   ((TotalChange *) list_nth(changes, kept - 1))->level >= level)
		kept--;
	if (event == SUBXACT_EVENT_PRE_COMMIT_SUB)
		own_changes = list_copy_tail(changes, kept);
	else if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	changes = list_truncate(changes, kept);
	foreach_ptr(TotalChange, change, own_changes)
	{
		change->level = level - 1;
		add_change(*change);
	}
	list_free_deep(own_changes);
}

void
totals_add(int32 store, bool is_live, int64 objects, int64 bytes)
{
	static bool has_callbacks = false;

	if (!has_callbacks)
	{
		RegisterXactCallback(at_transaction_end, NULL);
		RegisterSubXactCallback(at_subtransaction_end, NULL);
		has_callbacks = true;
	}
	add_change((TotalChange){GetCurrentTransactionNestLevel(), store, is_live,
							 objects, bytes});
}

void
totals_move(int32 store, bool to_live, int64 bytes)
{
	totals_add(store, !to_live, -1, -bytes);
	totals_add(store, to_live, 1, bytes);
}

Datum
reclaim_own_changes(PG_FUNCTION_ARGS)
{
	int32 store = arg_int(fcinfo, 0, "store_id");
	Output *output = output_begin(fcinfo);

	foreach_ptr(TotalChange, change, changes)
		if (change->store == store)
			output_row(output, q_bool(change->is_live),
					   q_bigint(change->objects), q_bigint(change->bytes));
	return (Datum) 0;
}

bool
totals_need_summing(void)
{
	return query_row("SELECT WHERE EXISTS (SELECT FROM reclaim.total_change WHERE store_id > 0 OFFSET $1)"
					 " OR EXISTS (SELECT FROM reclaim.store_state WHERE live_objects IS NULL)",
					 q_int(MAX_UNSUMMED)) != NULL;
}

/*
 * Each statement has one snapshot, in which a transaction's objects and its
 * changes are both visible or both not.
 */
void
totals_sum(void *unused)
{
	if (!lock_try(LOCK_TOTALS, 0, ExclusiveLock))
		return;
	query(
		"WITH gone AS (DELETE FROM reclaim.total_change WHERE store_id > 0 RETURNING *)"
		" UPDATE reclaim.store_state t SET live_objects = live_objects + c.live,"
		"  live_bytes = live_bytes + c.live_size, condemned_objects = condemned_objects + c.other,"
		"  condemned_bytes = condemned_bytes + c.other_size"
		" FROM (SELECT store_id, sum(objects * is_live::int), sum(bytes * is_live::int),"
		"  sum(objects * (NOT is_live)::int), sum(bytes * (NOT is_live)::int) FROM gone GROUP BY 1)"
		"  c (store_id, live, live_size, other, other_size) WHERE t.store_id = c.store_id");
	foreach_int(store,
				result_ints(query(
					"SELECT store_id FROM reclaim.store_state WHERE live_objects IS NULL")))
		query("WITH gone AS (DELETE FROM reclaim.total_change WHERE store_id = $1)"
			  " UPDATE reclaim.store_state"
			  " SET (live_objects, live_bytes, condemned_objects, condemned_bytes) ="
			  "  (SELECT live_objects, live_bytes, condemned_objects, condemned_bytes"
			  "   FROM reclaim.counted_totals WHERE store_id = $1) WHERE store_id = $1",
			  q_int(store));
}

void
totals_forget(int32 store)
{
	query("UPDATE reclaim.store_state SET live_objects = NULL WHERE store_id = $1",
		  q_int(store));
}
