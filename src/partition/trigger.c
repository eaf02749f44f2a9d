/*
 * trigger.c
 *		The triggers that we put on partitions.
 *
 * They run as the writer, and read our tables at their latest, whatever the
 * writer's snapshot.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/metatable/metatable.h"
#include "base/replication.h"
#include "model/replication/conflict.h"
#include "partition/catalog.h"
#include "partition/rewrite/mirror.h"
#include "runtime/trigger_call.h"

PG_FUNCTION_INFO_V1(reclaim_partition_trigger);
PG_FUNCTION_INFO_V1(reclaim_default_trigger);

/*
 * What a trigger has to do.  It is kept for a statement, which is safe because
 * it gets stricter only under a lock that keeps the writers out.
 */
typedef struct TriggerState
{
	int32 store;
	Seal seal;
	bool is_retired;
	const Mirror *mirror;
} TriggerState;

/* Check that this is one of our triggers, and read its argument. */
static TriggerData *
trigger_data(FunctionCallInfo fcinfo, int64 *argument)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || trigger->tg_trigger->tgnargs != 1 ||
		!TRIGGER_FIRED_AFTER(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg(
					"only pg_reclaim's own triggers may call this function"));
	*argument = pg_strtoint64(trigger->tg_trigger->tgargs[0]);
	return trigger;
}

/* A trigger from a dump without our tables may name another table's object. */
static TriggerState *
read_state(int64 object, Oid relation, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	TriggerState *state = palloc0(sizeof(TriggerState));
	Metatable *table = metatable_begin("partition", "partition_pkey", false);
	const Row *row =
		metatable_find(table, METATABLE_KEY(Int64GetDatum(object)));

	if (row && relation_is_within(relation, row_oid(row, PARTITION_RELATION)))
	{
		state->store = row_int(row, PARTITION_STORE_ID);
		state->seal = row_int(row, PARTITION_SEAL);
		state->is_retired = row_bool(row, PARTITION_IS_RETIRED);

		/* Anybody can put this trigger on a table of their own. */
		if (!row_is_null(row, PARTITION_REWRITE_ID) &&
			row_oid(row, PARTITION_RELATION) == relation)
			state->mirror =
				mirror_begin(row_bigint(row, PARTITION_REWRITE_ID));
	}
	metatable_finish(table);
	MemoryContextSwitchTo(caller);
	return state;
}

static void
refuse_write(const TriggerData *trigger, const TriggerState *state)
{
	const char *name = RelationGetRelationName(trigger->tg_relation);

	if (state->is_retired)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" is sealed", name),
				errdetail(
					"Its rows have moved to another partition, and it is about to be dropped."),
				errhint("Write through the partitioned table."));
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("partition \"%s\" is sealed", name),
			errdetail(
				"pg_reclaim has found it finished, and could drop a late change unread."),
			errhint("Write a new row, with a current key."));
}

/*
 * A replicated change lifts the seal, so that the partition is judged again.
 * If it is deleting already, the purge refuses to drop it, and says why.
 */
static bool
accept_replicated(const TriggerData *trigger, int64 object,
				  TriggerState *state)
{
	Oid relation = RelationGetRelid(trigger->tg_relation);

	if (replication_applies_metadata())
		return true;
	if (!replication_is_applying() ||
		!query_row("UPDATE reclaim.partition SET seal = 0"
				   " WHERE id = $1 AND relation = $2 RETURNING id",
				   q_bigint(object), q_oid(relation)))
		return false;
	if (!state->is_retired)
		partition_rescue(object);
	state->seal = SEAL_NONE;
	return conflict_accept(state->store, relation,
						   "changed a sealed partition", NULL);
}

/* The body of ROW_TRIGGER and TRUNCATE_TRIGGER */
static void
seal_or_mirror(FunctionCallInfo fcinfo)
{
	int64 object;
	const TriggerData *trigger = trigger_data(fcinfo, &object);
	bool only_removes = TRIGGER_FIRED_BY_DELETE(trigger->tg_event) ||
						TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event);
	TriggerState *state;

	if (object == NOT_YET_AN_OBJECT)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" is still being filled",
					   RelationGetRelationName(trigger->tg_relation)),
				errdetail("It is to replace other partitions."),
				errhint("Write through the partitioned table."));
	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra =
			read_state(object, RelationGetRelid(trigger->tg_relation),
					   fcinfo->flinfo->fn_mcxt);
	state = fcinfo->flinfo->fn_extra;

	if (state->seal >= (only_removes ? SEAL_ALL : SEAL_NEW_ROWS) &&
		!accept_replicated(trigger, object, state))
		refuse_write(trigger, state);
	if (state->mirror && TRIGGER_FIRED_FOR_ROW(trigger->tg_event) &&
		strcmp(trigger->tg_trigger->tgname, ROW_TRIGGER) == 0)
		mirror_row(state->mirror, trigger);
}

Datum
reclaim_partition_trigger(PG_FUNCTION_ARGS)
{
	trigger_call(seal_or_mirror, fcinfo);
	return PointerGetDatum(NULL);
}

/* The store's key, if this is still a partition of the store's table */
static Form_pg_attribute
key_attribute(Relation relation, int64 store)
{
	const Row *row = result_first(
		query_stores("SELECT a.attname::text FROM",
					 "s JOIN pg_partitioned_table k ON k.partrelid = s.relation"
					 " JOIN pg_attribute a"
					 "  ON a.attrelid = k.partrelid AND a.attnum = k.partattrs[0]"
					 " WHERE s.store_id = $1 AND s.relation IN"
					 "  (SELECT relid FROM pg_partition_ancestors($2))",
					 q_bigint(store), q_oid(RelationGetRelid(relation))));

	return row ? TupleDescAttr(RelationGetDescr(relation),
							   get_attnum(RelationGetRelid(relation),
										  row_text(row, 0)) -
								   1) :
				 NULL;
}

/* Once a partition is dropped, DEFAULT would silently take its late rows. */
static void
guard_default(FunctionCallInfo fcinfo)
{
	int64 store;
	const TriggerData *trigger = trigger_data(fcinfo, &store);
	Form_pg_attribute column = fcinfo->flinfo->fn_extra;
	Oid type;
	Datum value;
	bool isnull;

	if (column == NULL)
		fcinfo->flinfo->fn_extra = column =
			key_attribute(trigger->tg_relation, store);
	if (column == NULL || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		return;

	type = getBaseType(column->atttypid);
	value = slot_getattr(TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ?
							 trigger->tg_newslot :
							 trigger->tg_trigslot,
						 column->attnum, &isnull);
	if (!isnull &&
		query_stores("SELECT FROM", "WHERE store_id = $1 AND dropped @> $2",
					 q_bigint(store), q_bigint(key_as_int64(type, value)))
				->nrows > 0 &&
		!replication_applies_metadata() &&
		!conflict_accept((int32) store, RelationGetRelid(trigger->tg_relation),
						 "belongs to a dropped partition",
						 key_literal(type, key_as_int64(type, value))))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the partition for \"%s\" = %s was sealed and dropped",
					   NameStr(column->attname),
					   key_literal(type, key_as_int64(type, value))),
				errdetail("The row would be left behind in partition \"%s\".",
						  RelationGetRelationName(trigger->tg_relation)),
				errhint("Write a new row, with a current key."));
}

Datum
reclaim_default_trigger(PG_FUNCTION_ARGS)
{
	trigger_call(guard_default, fcinfo);
	return PointerGetDatum(NULL);
}
