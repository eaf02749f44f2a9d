/*
 * explain.c
 *		reclaim_explain(), reclaim_map(), and the functions behind the views.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "base/args.h"
#include "base/schema.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/identity/binding.h"
#include "model/rule.h"
#include "purge/gate.h"
#include "purge/holds.h"
#include "runtime/worker_slots.h"

PG_FUNCTION_INFO_V1(reclaim_explain);
PG_FUNCTION_INFO_V1(reclaim_map);
PG_FUNCTION_INFO_V1(reclaim_store_holds);
PG_FUNCTION_INFO_V1(reclaim_oldest_store_holds);
PG_FUNCTION_INFO_V1(reclaim_count_objects);
PG_FUNCTION_INFO_V1(reclaim_count_failures);
PG_FUNCTION_INFO_V1(reclaim_store_problems);
PG_FUNCTION_INFO_V1(reclaim_store_suspension);
PG_FUNCTION_INFO_V1(reclaim_dataset_suspension);
PG_FUNCTION_INFO_V1(reclaim_seats);

#define OLDEST_OBJECTS 5000
#define BAR_WIDTH 20
#define MAX_KEY_WIDTH 40

typedef struct Explanation
{
	Output *output;
	bool found;
} Explanation;

typedef struct Map
{
	Output *output;
	int key_width;
	int64 objects;
	int64 bytes;
	int64 live_bytes;
} Map;

static QueryArg
q_time_if_known(TimestampTz time)
{
	return time ? q_time(time) : q_null(TIMESTAMPTZOID);
}

static void
explain_object(const Verdict *verdict, bool is_garbage, void *arg)
{
	Explanation *explanation = arg;

	explanation->found = true;
	foreach_ptr(Hold, hold, verdict->holds)
		output_row(explanation->output, q_text(verdict->key),
				   q_text(hold->kind), q_text(hold->holder),
				   q_time_if_known(hold->since), q_text(hold->detail),
				   q_text(hold->hint));
}

Datum
reclaim_explain(PG_FUNCTION_ARGS)
{
	const Store *store = store_open(arg_text(fcinfo, 0, "store"));
	const char *key = arg_text_or_null(fcinfo, 1);
	Explanation explanation = {output_begin(fcinfo)};

	if (key)
	{
		key = store_resolve_key(store, key);
		store_check_key(store, key);
	}
	holds_of_store(store, key, 0, explain_object, &explanation);
	if (key && !explanation.found)
		ereport(NOTICE,
				errmsg("nothing is known to hold \"%s\" in store \"%s\"", key,
					   store->name),
				errhint("See reclaim.objects and reclaim.history."));
	return (Datum) 0;
}

/* Anything that is live at all gets at least one mark. */
static char *
bar(const Verdict *verdict, bool is_garbage)
{
	char *marks = palloc0(BAR_WIDTH + 1);
	int live = is_garbage ? 0 : BAR_WIDTH;

	if (!is_garbage && verdict->live_bytes < verdict->bytes)
		live = Max((int) ((double) verdict->live_bytes /
						  (double) verdict->bytes * BAR_WIDTH),
				   verdict->live_bytes > 0);
	memset(marks, '.', BAR_WIDTH);
	memset(marks, '#', live);
	return marks;
}

static void
draw_object(const Verdict *verdict, bool is_garbage, void *arg)
{
	Map *map = arg;
	const Hold *hold = linitial(verdict->holds);
	int padding = Max(map->key_width - pg_mbstrlen(verdict->key), 0);

	map->objects++;
	map->bytes = add_bytes(map->bytes, verdict->bytes);
	map->live_bytes =
		add_bytes(map->live_bytes, is_garbage ? 0 : verdict->live_bytes);
	output_row(map->output,
			   q_text(psprintf("%s%*s [%s] %10s  %s%s%s", verdict->key,
							   padding, "", bar(verdict, is_garbage),
							   pretty_bytes(verdict->bytes), hold->kind,
							   hold->holder ? ": " : "",
							   hold->holder ? hold->holder : "")));
}

Datum
reclaim_map(PG_FUNCTION_ARGS)
{
	const Dataset *dataset = dataset_from_arg(fcinfo, NULL);
	const Row *longest =
		query_row("SELECT max(length(key)) FROM reclaim.object WHERE dataset_id = $1",
				  q_int(dataset->id));
	Map map = {output_begin(fcinfo), Min(row_int(longest, 0), MAX_KEY_WIDTH)};

	if (dataset->store)
		holds_of_dataset(dataset, NULL, 0, draw_object, &map);
	output_row(map.output,
			   q_text(psprintf("objects: " INT64_FORMAT
							   ", size: %s, live (#): %s",
							   map.objects, pretty_bytes(map.bytes),
							   pretty_bytes(map.live_bytes))));
	return (Datum) 0;
}

static void
list_holds(const Verdict *verdict, bool is_garbage, void *output)
{
	foreach_ptr(Hold, hold, verdict->holds)
		output_row(output, q_text(hold->kind), q_text(hold->holder),
				   q_bigint(verdict->bytes), q_time_if_known(hold->since));
}

static Datum
store_holds(FunctionCallInfo fcinfo, int64 most)
{
	const Store *store = store_if_visible(arg_int(fcinfo, 0, "store_id"));
	Output *output = output_begin(fcinfo);

	if (store)
		holds_of_store(store, NULL, most, list_holds, output);
	return (Datum) 0;
}

Datum
reclaim_store_holds(PG_FUNCTION_ARGS)
{
	return store_holds(fcinfo, 0);
}

Datum
reclaim_oldest_store_holds(PG_FUNCTION_ARGS)
{
	return store_holds(fcinfo, OLDEST_OBJECTS);
}

Datum
reclaim_count_objects(PG_FUNCTION_ARGS)
{
	const Store *store = store_if_visible(arg_int(fcinfo, 0, "store_id"));
	Output *output = output_begin(fcinfo);

	if (store)
		foreach_row(row,
					query_run(&(QueryMode){.bulk = true},
							  "SELECT * FROM reclaim.counted_totals WHERE store_id = $1",
							  QUERY_ARGS(q_int(store->id))))
			output_row(output, q_bigint(row_bigint(row, 1)),
					   q_datum(NUMERICOID, row->values[2]),
					   q_bigint(row_bigint(row, 3)),
					   q_datum(NUMERICOID, row->values[4]));
	return (Datum) 0;
}

Datum
reclaim_count_failures(PG_FUNCTION_ARGS)
{
	const Store *store = store_if_visible(arg_int(fcinfo, 0, "store_id"));
	Output *output = output_begin(fcinfo);

	if (store)
		foreach_row(row,
					query("SELECT count(*), min(setback_detail) FROM reclaim.object"
						  " WHERE store_id = $1 AND setback = 'error' AND condemned_at BETWEEN '-infinity'"
						  "  AND (SELECT deleting_through FROM reclaim.store_state WHERE store_id = $1)",
						  q_int(store->id)))
			output_row(output, q_bigint(row_bigint(row, 0)),
					   q_text(row_text(row, 1)));
	return (Datum) 0;
}

Datum
reclaim_store_problems(PG_FUNCTION_ARGS)
{
	const Store *store = store_if_visible(arg_int(fcinfo, 0, "store_id"));
	Output *output = output_begin(fcinfo);

	if (store && store->kind->problems)
		foreach_ptr(Hold, problem, store->kind->problems(store))
			output_row(output, q_time_if_known(problem->since),
					   q_text(problem->detail));
	return (Datum) 0;
}

/* Every reason why the store is suspended, or NULL */
Datum
reclaim_store_suspension(PG_FUNCTION_ARGS)
{
	const Store *store = store_if_visible(arg_int(fcinfo, 0, "store_id"));
	StringInfoData reasons;

	initStringInfo(&reasons);
	foreach_ptr(Hold, hold, store ? gate_read(store)->suspensions : NIL)
		appendStringInfo(&reasons, "%s%s: %s", reasons.len ? "; " : "",
						 hold->holder, hold->detail);
	if (reasons.len == 0)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(reasons.data));
}

Datum
reclaim_dataset_suspension(PG_FUNCTION_ARGS)
{
	const Dataset *dataset =
		dataset_if_visible(arg_int(fcinfo, 0, "dataset_id"));
	const Hold *hold = dataset ? binding_dataset_hold(dataset) : NULL;

	if (dataset && hold == NULL)
		hold = schema_hold();
	if (dataset && hold == NULL)
		hold = owner_hold(dataset->owner);
	if (dataset && hold == NULL && dataset->rule->suspensions)
	{
		const List *holds = dataset->rule->suspensions(dataset);

		hold = holds ? linitial(holds) : NULL;
	}
	if (hold == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(
		cstring_to_text(psprintf("%s: %s", hold->holder, hold->detail)));
}

Datum
reclaim_seats(PG_FUNCTION_ARGS)
{
	Output *output = output_begin(fcinfo);

	foreach_ptr(WorkerSlot, slot, worker_slots_list())
		if (slot->database == MyDatabaseId)
			output_row(output, q_int(slot->pid),
					   q_text(slot->is_worker ? "worker" :
							  slot->is_helper ? "helper" :
												"call"),
					   q_time(slot->started), q_time_if_known(slot->last_pass),
					   q_text(slot->activity), q_int(slot->store),
					   q_int(slot->dataset), q_bigint(slot->done),
					   slot->total ? q_bigint(slot->total) : q_null(INT8OID));
	return (Datum) 0;
}
