/*
 * condemn.c
 *		Applying a rule: from live to condemned.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/memutils.h"

#include "core/binding.h"
#include "core/condemn.h"
#include "core/each.h"
#include "core/failure.h"
#include "core/lock.h"
#include "core/object.h"
#include "core/rule.h"
#include "core/schema.h"
#include "core/step.h"
#include "core/wake.h"

#define CONDEMN_BATCH 1000

/* How long a call waits for another that is condemning in the same dataset */
#define JUDGE_WAIT_MS 500

typedef struct Garbage
{
	int64 object;
	char *key;
	int64 bytes;
	char *outlives; /* an array literal, or NULL */
} Garbage;

static void
report(Condemnation *condemnation, const char *key, int64 bytes)
{
	const Dataset *dataset = condemnation->dataset;

	condemnation->count++;
	if (condemnation->output)
		output_row(condemnation->output, q_text(dataset->name),
				   q_text(dataset->store->name), q_text(key), q_bigint(bytes));
}

/*
 * The purge takes objects in the order of condemned_at, and needs each after
 * those that it outlives.  So a batch's times are a microsecond apart, and end
 * at the present.
 */
static void
condemn_objects(Condemnation *condemnation, const List *batch)
{
	int count = list_length(batch);
	int64 *objects = palloc(sizeof(int64) * count);
	char **outlives = palloc(sizeof(char *) * count);
	int i = 0;

	foreach_ptr(Garbage, garbage, batch)
	{
		objects[i] = garbage->object;
		outlives[i++] = garbage->outlives;
	}
	foreach_row(row,
				query("UPDATE reclaim.object o SET state = 'condemned',"
					  "  condemned_at = $1 + g.n * interval '1 microsecond',"
					  "  condemned_xid = pg_current_xact_id(),"
					  "  outlives = g.outlives::bigint[]"
					  " FROM unnest($2, $3) WITH ORDINALITY g (id, outlives, n)"
					  " WHERE o.id = g.id AND o.state = 'live'"
					  " RETURNING o.key, o.bytes",
					  q_time(GetCurrentTimestamp() - count),
					  q_bigints(objects, count), q_texts(outlives, count)))
		report(condemnation, row_text(row, 0), row_bigint(row, 1));
}

/* Nobody else adds objects to a dataset that is judged by key. */
static void
condemn_key(Condemnation *condemnation, Table *objects, const Garbage *garbage,
			TimestampTz now)
{
	const Dataset *dataset = condemnation->dataset;
	Row *row = table_find_locked(objects,
								 TABLE_KEY(Int32GetDatum(dataset->store->id),
										   CStringGetTextDatum(garbage->key)));
	bool is_new = row == NULL;

	if (is_new)
		row = object_blank(objects, dataset, garbage->key, garbage->bytes);
	else if (row_int(row, OBJECT_DATASET_ID) != dataset->id ||
			 strcmp(row_text(row, OBJECT_STATE), "deleting") == 0)
		return;

	row_set(row, OBJECT_STATE, CStringGetTextDatum("condemned"));
	row_set(row, OBJECT_CONDEMNED_AT, TimestampTzGetDatum(now));
	row_set(row, OBJECT_CONDEMNED_XID,
			FullTransactionIdGetDatum(GetTopFullTransactionId()));
	report(condemnation, garbage->key, row_bigint(row, OBJECT_BYTES));
	if (is_new)
		table_add_later(objects);
	else
		table_save(objects);
}

static int
compare_keys(const ListCell *a, const ListCell *b)
{
	return strcmp(((Garbage *) lfirst(a))->key, ((Garbage *) lfirst(b))->key);
}

static void
condemn_keys(Condemnation *condemnation, List *batch)
{
	Table *objects = table_begin("object", "object_by_key", true);
	TimestampTz now = GetCurrentTimestamp();
	const char *last = NULL;

	list_sort(batch, compare_keys);
	foreach_ptr(Garbage, garbage, batch)
	{
		if (last == NULL || strcmp(last, garbage->key) != 0)
			condemn_key(condemnation, objects, garbage, now);
		last = garbage->key;
	}
	table_finish(objects);
}

static void
flush_garbage(Judgement *judgement)
{
	Condemnation *condemnation = (Condemnation *) judgement;
	MemoryContext caller = MemoryContextSwitchTo(condemnation->memory);
	List *objects = NIL;
	List *keys = NIL;

	foreach_ptr(Garbage, garbage, condemnation->pending)
		if (garbage->object != 0)
			objects = lappend(objects, garbage);
		else
			keys = lappend(keys, garbage);
	if (objects != NIL)
		condemn_objects(condemnation, objects);
	if (keys != NIL)
		condemn_keys(condemnation, keys);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(condemnation->memory);
	condemnation->pending = NIL;
}

static char *
array_literal(const int64 *values, int count)
{
	StringInfoData literal;

	if (count == 0)
		return NULL;
	initStringInfo(&literal);
	for (int i = 0; i < count; i++)
		appendStringInfo(&literal, "%c" INT64_FORMAT, i ? ',' : '{',
						 values[i]);
	appendStringInfoChar(&literal, '}');
	return literal.data;
}

static void
collect_garbage(Judgement *judgement, const Verdict *verdict)
{
	Condemnation *condemnation = (Condemnation *) judgement;
	MemoryContext caller;
	Garbage *garbage;

	if (verdict->holds != NIL)
		return;
	caller = MemoryContextSwitchTo(condemnation->memory);
	garbage = palloc(sizeof(Garbage));
	*garbage =
		(Garbage){verdict->object, pstrdup(verdict->key), verdict->bytes,
				  array_literal(verdict->outlives, verdict->noutlives)};
	condemnation->pending = lappend(condemnation->pending, garbage);
	MemoryContextSwitchTo(caller);
	if (list_length(condemnation->pending) == CONDEMN_BATCH)
		flush_garbage(judgement);
}

static void
report_garbage(Judgement *judgement, const Verdict *verdict)
{
	Condemnation *condemnation = (Condemnation *) judgement;
	MemoryContext caller = MemoryContextSwitchTo(condemnation->memory);

	if (verdict->holds == NIL)
		report(condemnation, verdict->key, verdict->bytes);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(condemnation->memory);
}

Condemnation *
condemnation_begin(const Dataset *dataset, Output *output, bool dry_run)
{
	Condemnation *condemnation = palloc0(sizeof(Condemnation));

	condemnation->judgement.purpose =
		dry_run ? JUDGE_DRY_RUN : JUDGE_TO_CONDEMN;
	condemnation->judgement.deliver =
		dry_run ? report_garbage : collect_garbage;
	condemnation->judgement.flush = dry_run ? NULL : flush_garbage;
	condemnation->dataset = dataset;
	condemnation->output = output;
	condemnation->memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim garbage",
							  ALLOCSET_DEFAULT_SIZES);
	return condemnation;
}

static void
reclaim_dataset(void *arg)
{
	Condemnation *condemnation = arg;
	const Dataset *dataset = condemnation->dataset;
	bool dry_run = condemnation->judgement.purpose == JUDGE_DRY_RUN;
	const Hold *no_owner = owner_hold(dataset->owner);

	if (binding_report_copy(dataset, WARNING))
		return;
	if (no_owner)
	{
		ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s \"%s\" is suspended: %s", dataset->rule->noun,
					   dataset->name, no_owner->detail),
				errhint("%s", no_owner->hint));
		return;
	}
	if (!dry_run &&
		!lock_try_for(LOCK_JUDGE, dataset->id, ExclusiveLock, JUDGE_WAIT_MS))
		ereport(NOTICE,
				errmsg("skipping %s \"%s\": another transaction is reclaiming it",
					   dataset->rule->noun, dataset->name));
	else
	{
		dataset->rule->judge(dataset, &condemnation->judgement);
		judgement_flush(&condemnation->judgement);
		if (!dry_run)
			failure_clear(dataset->id);
	}
}

/*
 * One failing dataset must not stop the others, nor leave rows in the result
 * for what was rolled back.
 */
static void
reclaim_one_of_many(const Dataset *dataset, Output *output, bool dry_run)
{
	Output own = {tuplestore_begin_heap(false, false, work_mem),
				  output->layout};
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(own.layout, &TTSOpsMinimalTuple);
	const ErrorData *error =
		attempt_in_subtransaction(reclaim_dataset,
								  condemnation_begin(dataset, &own, dry_run));

	if (error)
	{
		failure_warn(dataset->rule->noun, dataset->name, error);
		if (!dry_run)
			failure_record(dataset->id, error);
	}
	while (!error && tuplestore_gettupleslot(own.rows, true, false, slot))
		tuplestore_puttupleslot(output->rows, slot);
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(own.rows);
}

Datum
reclaim_function(FunctionCallInfo fcinfo, const Rule *rule)
{
	const char *name = arg_text_or_null(fcinfo, 0);
	bool dry_run = arg_bool(fcinfo, 1, "dry_run");
	Output *output = output_begin(fcinfo);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext each;

	if (!schema_check_current(WARNING))
		return (Datum) 0;
	if (!dry_run)
	{
		PreventCommandIfReadOnly(psprintf("reclaiming a %s", rule->noun));
		purge_at_commit();
	}
	if (name)
	{
		reclaim_dataset(
			condemnation_begin(dataset_open(rule, name), output, dry_run));
		return (Datum) 0;
	}

	each = AllocSetContextCreate(caller, "pg_reclaim dataset",
								 ALLOCSET_DEFAULT_SIZES);
	foreach_int(id, datasets_due(rule, 0, dry_run))
	{
		const Dataset *dataset;

		MemoryContextSwitchTo(each);
		dataset = dataset_get(id);
		if (dataset)
			reclaim_one_of_many(dataset, output, dry_run);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(each);
	}
	return (Datum) 0;
}
