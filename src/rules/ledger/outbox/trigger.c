/*
 * trigger.c
 *		The trigger that keeps rows from getting in behind a topic's horizon.
 *
 * Its argument is the topic's id.  It is declared for UPDATE OF the id column,
 * and so knows that column in every partition and under any name.  A WHEN
 * clause would do too, but is parsed anew for every statement.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/rel.h"

#include "base/replication.h"
#include "partition/partition.h"
#include "rules/ledger/outbox/id_fence.h"
#include "runtime/trigger_call.h"

PG_FUNCTION_INFO_V1(reclaim_id_trigger);

#define NGUARDS 64

/* What a trigger guards.  It is cached for as long as its argument is the
 * same. */
typedef struct Guard
{
	Oid trigger;
	int32 topic;
	Oid sequence;
} Guard;

/* Once an id is admitted, the statement's higher ones need no check. */
typedef struct InsertState
{
	Guard guard;
	bool has_admitted;
	int64 lowest;
} InsertState;

/* Zeroes if the table is not, or no longer, that of this topic */
static Guard
find_guard(const TriggerData *data)
{
	static Guard guards[NGUARDS];
	const Trigger *trigger = data->tg_trigger;
	Guard *guard = &guards[trigger->tgoid % NGUARDS];
	int32 topic = pg_strtoint32(trigger->tgargs[0]);
	const Row *row;

	if (guard->trigger == trigger->tgoid && guard->topic == topic)
		return *guard;
	row = result_first(
		query_stores("SELECT o.id, o.sequence FROM reclaim.outbox o"
					 " JOIN reclaim.dataset d ON d.id = o.id JOIN",
					 "s ON s.store_id = d.store_id"
					 " WHERE o.id = $1 AND o.sequence IS NOT NULL"
					 "  AND s.relation IN (SELECT relid FROM pg_partition_ancestors($2))",
					 q_int(topic),
					 q_oid(RelationGetRelid(data->tg_relation))));
	if (row == NULL)
		return (Guard){0};
	*guard = (Guard){trigger->tgoid, row_int(row, 0), row_oid(row, 1)};
	return *guard;
}

static int64
id_in(TupleTableSlot *row, AttrNumber column)
{
	bool isnull;
	Datum value = slot_getattr(row, column, &isnull);

	if (isnull)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("a row of a topic must have an id"),
				errdetail("No consumer would read it."));
	switch (TupleDescAttr(row->tts_tupleDescriptor, column - 1)->attlen)
	{
		case sizeof(int16):
			return DatumGetInt16(value);
		case sizeof(int32):
			return DatumGetInt32(value);
		default:
			return DatumGetInt64(value);
	}
}

static InsertState *
begin_statement(FunctionCallInfo fcinfo)
{
	const TriggerData *data = (TriggerData *) fcinfo->context;
	InsertState *statement =
		MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(InsertState));

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(data->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(data->tg_event) ||
		data->tg_trigger->tgnargs != 1 || data->tg_trigger->tgnattr != 1)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg(
					"only pg_reclaim's own triggers may call this function"));
	statement->guard = find_guard(data);
	fcinfo->flinfo->fn_extra = statement;
	return statement;
}

static void
guard_horizon(FunctionCallInfo fcinfo)
{
	InsertState *statement = fcinfo->flinfo->fn_extra ?
								 fcinfo->flinfo->fn_extra :
								 begin_statement(fcinfo);
	const TriggerData *data = (TriggerData *) fcinfo->context;
	AttrNumber column = data->tg_trigger->tgattr[0];
	bool is_update = TRIGGER_FIRED_BY_UPDATE(data->tg_event);
	int64 id;

	if (statement->guard.topic == 0 || replication_applies_metadata())
		return;
	id = id_in(is_update ? data->tg_newslot : data->tg_trigslot, column);
	if ((statement->has_admitted && id >= statement->lowest) ||
		(is_update && id == id_in(data->tg_trigslot, column)))
		return;

	id_fences_admit(statement->guard.topic,
					RelationGetRelid(data->tg_relation),
					statement->guard.sequence, id);
	statement->has_admitted = !replication_is_applying();
	statement->lowest = id;
}

Datum
reclaim_id_trigger(PG_FUNCTION_ARGS)
{
	trigger_call(guard_horizon, fcinfo);
	return PointerGetDatum(NULL);
}
