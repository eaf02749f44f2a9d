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

#include "base/schema.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "model/identity/binding.h"
#include "model/object.h"
#include "model/object_state.h"
#include "model/rule.h"
#include "model/totals.h"
#include "purge/condemn.h"
#include "runtime/lock.h"
#include "runtime/step.h"
#include "runtime/wake.h"

#define CONDEMN_BATCH 1000

/* How long a call waits for another that is condemning in the same dataset */
#define JUDGE_WAIT_MS 500

typedef struct Garbage
{
	int64 object;
	char *key;
	int64 bytes;
	char *outlives; /* an array literal, or NULL */
	Datum reason;	/* or 0 */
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
				query("UPDATE reclaim.object o SET state =" SQL_CONDEMNED ","
					  "  condemned_at = $1 + g.n * interval '1 microsecond',"
					  "  condemned_xid = pg_current_xact_id(),"
					  "  outlives = g.outlives::bigint[]"
					  " FROM unnest($2, $3) WITH ORDINALITY g (id, outlives, n)"
					  " WHERE o.id = g.id AND o.state =" SQL_LIVE
					  " RETURNING o.key, o.bytes",
					  q_time(GetCurrentTimestamp() - count),
					  q_bigints(objects, count), q_texts(outlives, count)))
	{
		totals_move(condemnation->dataset->store->id, false,
					row_bigint(row, 1));
		report(condemnation, row_text(row, 0), row_bigint(row, 1));
	}
}

/* Nobody else adds objects to a dataset that is judged by key. */
static void
condemn_key(Condemnation *condemnation, Metatable *objects,
			const Garbage *garbage, TimestampTz now)
{
	const Dataset *dataset = condemnation->dataset;
	bool is_new;
	Row *row = metatable_find_or_start(objects, &is_new,
									   METATABLE_KEY(Int32GetDatum(
														 dataset->store->id),
													 CStringGetTextDatum(
														 garbage->key)));

	if (is_new)
		row = object_blank(objects, dataset, garbage->key, garbage->bytes);
	else if (row_int(row, OBJECT_DATASET_ID) != dataset->id ||
			 strcmp(row_text(row, OBJECT_STATE), STATE_DELETING) == 0)
		return;

	if (row_is_null(row, OBJECT_CONDEMNED_AT))
		totals_move(dataset->store->id, false, row_bigint(row, OBJECT_BYTES));
	row_set(row, OBJECT_STATE, CStringGetTextDatum(STATE_CONDEMNED));
	row_set(row, OBJECT_CONDEMNED_AT, TimestampTzGetDatum(now));
	row_set(row, OBJECT_CONDEMNED_XID,
			FullTransactionIdGetDatum(GetTopFullTransactionId()));
	if (garbage->reason)
		row_set(row, OBJECT_REASON, garbage->reason);
	report(condemnation, garbage->key, row_bigint(row, OBJECT_BYTES));
	metatable_put(objects, is_new);
}

static int
compare_keys(const ListCell *a, const ListCell *b)
{
	return strcmp(((Garbage *) lfirst(a))->key, ((Garbage *) lfirst(b))->key);
}

static void
condemn_keys(Condemnation *condemnation, List *batch)
{
	Metatable *objects = metatable_begin("object", "object_by_key", true);
	TimestampTz now = GetCurrentTimestamp();
	const char *last = NULL;

	list_sort(batch, compare_keys);
	foreach_ptr(Garbage, garbage, batch)
	{
		if (last == NULL || strcmp(last, garbage->key) != 0)
			condemn_key(condemnation, objects, garbage, now);
		last = garbage->key;
	}
	metatable_finish(objects);
}

static void
flush_garbage(Judgement *judgement)
{
	Condemnation *condemnation = (Condemnation *) judgement;
	MemoryContext caller = MemoryContextSwitchTo(condemnation->memory);
	List *objects = NIL;
	List *keys = NIL;

	Assert(condemnation->pending == NIL ||
		   lock_is_held(LOCK_JUDGE, condemnation->dataset->id, ExclusiveLock));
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
				  array_literal(verdict->outlives, verdict->noutlives),
				  verdict->reason ? CStringGetTextDatum(verdict->reason) : 0};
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

List *
datasets_due(const Rule *rule, int32 only_store, bool all)
{
	const List *due;
	int64 *ids;
	int count = 0;

	if (all || !rule->due)
		return result_ints(
			query("SELECT d.id FROM reclaim.dataset d"
				  " LEFT JOIN reclaim.store s ON s.id = d.store_id"
				  " WHERE d.kind = $1 AND $2 IN (0, d.store_id)"
				  "  AND pg_has_role($3, coalesce(s.owner, d.owner), 'USAGE')"
				  " ORDER BY d.id",
				  q_text(rule->noun), q_int(only_store), q_oid(GetUserId())));

	/* Most rules are not in use, and their queries not worth planning. */
	if (!query_row("SELECT FROM reclaim.dataset WHERE kind = $1 LIMIT 1",
				   q_text(rule->noun)))
		return NIL;
	due = rule->due();
	ids = palloc(sizeof(int64) * list_length(due));
	foreach_int(id, due)
		ids[count++] = id;
	return result_ints(
		query("SELECT d.id FROM (SELECT unnest($4)::int"
			  "  UNION SELECT subject FROM reclaim.failure) due (id),"
			  " LATERAL (SELECT * FROM reclaim.dataset"
			  "  WHERE id = due.id OFFSET 0) d"
			  " LEFT JOIN reclaim.store s ON s.id = d.store_id"
			  " WHERE d.kind = $1 AND $2 IN (0, d.store_id)"
			  "  AND pg_has_role($3, coalesce(s.owner, d.owner), 'USAGE')"
			  " ORDER BY d.id",
			  q_text(rule->noun), q_int(only_store), q_oid(GetUserId()),
			  q_bigints(ids, count)));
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
