/*
 * seal.c
 *		Sealing partitions against new rows.
 *
 * A seal is a trigger, because adding one waits out the writers and passes the
 * readers, and because it also stops a writer with an old snapshot.  It fires
 * ALWAYS, so that it sees replication and session_replication_role too.
 * Its argument is the object's id, which proves before a drop that the table
 * is the one that was judged.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"

#include "model/object.h"
#include "partition/locks.h"
#include "partition/seal.h"
#include "partition/setback.h"

typedef struct Sealing
{
	const Store *store;
	Partition *partition;
	Seal seal;
} Sealing;

typedef struct NewTrigger
{
	Oid relation;
	CreateTrigStmt statement;
} NewTrigger;

typedef struct Stripping
{
	const Store *store;
	Oid relation;
} Stripping;

static void
create_trigger(void *arg)
{
	NewTrigger *trigger = arg;

	CreateTriggerFiringOn(&trigger->statement, NULL, trigger->relation,
						  InvalidOid, InvalidOid, InvalidOid, InvalidOid,
						  InvalidOid, NULL, false, false,
						  TRIGGER_FIRES_ALWAYS);
	CommandCounterIncrement();
}

/*
 * SQL can make a trigger fire ALWAYS only with ALTER TABLE, which refuses a
 * partition whose concurrent detach was cancelled.
 */
static void
add_trigger(const Store *store, Oid relation, char *name, int16 events,
			char *function, int64 argument)
{
	NewTrigger trigger =
		{relation,
		 {.type = T_CreateTrigStmt,
		  .replace = true,
		  .trigname = name,
		  .funcname = list_make2(makeString("reclaim"), makeString(function)),
		  .args = list_make1(makeString(psprintf(INT64_FORMAT, argument))),
		  .row = events != TRIGGER_TYPE_TRUNCATE,
		  .timing = TRIGGER_TYPE_AFTER,
		  .events = events}};

	if (relation_name(relation) == NULL)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("a partition was dropped meanwhile"));
	if (!store_owns_relation(store, relation))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the owner of store \"%s\" must own partition %s",
					   store->name, relation_name(relation)));
	call_as(store->owner, create_trigger, &trigger);
}

static void
add_row_trigger(const Store *store, Oid relation, int64 object)
{
	add_trigger(store, relation, ROW_TRIGGER,
				TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE |
					TRIGGER_TYPE_DELETE,
				"partition_trigger", object);
}

void
seal_add_trigger(const Store *store, const Partition *partition)
{
	add_row_trigger(store, partition->relation, partition->object);
}

void
seal_unfinished(const Store *store, Oid relation)
{
	add_row_trigger(store, relation, NOT_YET_AN_OBJECT);
}

void
seal_guard_default(const Store *store, Oid relation)
{
	add_trigger(store, relation, DEFAULT_TRIGGER,
				TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE, "default_trigger",
				store->id);
}

void
seal_watch_keys(const Store *store, Oid relation, AttrNumber key)
{
	add_trigger(store, relation, CONVERSION_TRIGGER,
				TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE,
				"conversion_trigger", key);
}

/* The triggers read this, so it takes effect at the commit. */
static void
record_seal(Partition *partition, Seal seal)
{
	query("UPDATE reclaim.partition SET seal = $2, blocks = -1 WHERE id = $1",
		  q_bigint(partition->object), q_int(seal));
}

void
seal_locked(const Store *store, Partition *partition, Seal seal)
{
	Assert(seal != SEAL_NONE && partition->object != 0);
	seal_add_trigger(store, partition);
	if (seal == SEAL_ALL)
		add_trigger(store, partition->relation, TRUNCATE_TRIGGER,
					TRIGGER_TYPE_TRUNCATE, "partition_trigger",
					partition->object);
	record_seal(partition, seal);
}

static void
seal_and_measure(void *arg)
{
	const Sealing *sealing = arg;
	Partition *partition = sealing->partition;
	int64 bytes = relation_bytes(partition->relation);

	seal_locked(sealing->store, partition, sealing->seal);
	if (bytes >= 0 && bytes != partition->bytes)
	{
		object_set_bytes(&(Dataset){.store =
										unconstify(Store *, sealing->store)},
						 partition->key, bytes);
		partition->bytes = bytes;
	}
}

static List *
sealing_locks(const Partition *partition)
{
	return request_tree_locks(NIL, partition->relation, ShareRowExclusiveLock);
}

Hold *
partition_seal(const PartitionedTable *table, Partition *partition, Seal seal)
{
	Hold *hold;

	if (partition->seal >= seal)
		return NULL;
	if (!partition->is_finished)
		return partition_open_hold(table, partition);
	if (partition->object == 0)
		return linitial(
			add_hold(NIL, .kind = "pending", .holder = "purge",
					 .detail = "it was attached again while being deleted"));

	hold =
		locks_try(lock_limit(table->store), sealing_locks(partition),
				  seal_and_measure, &(Sealing){table->store, partition, seal});
	if (hold)
		(void) setback_record(table->store, ACTION_SEAL, hold);
	else
	{
		setback_clear(table->store, ACTION_SEAL);
		partition->seal = seal;
	}
	return hold;
}

Hold *
partition_seal_hold(const Partition *partition)
{
	return partition->seal == SEAL_NONE ?
			   locks_blocker(lock_limit(NULL), sealing_locks(partition)) :
			   NULL;
}

/* The triggers now let everything through; partitions_work() drops them. */
void
partition_unseal(const PartitionedTable *table, Partition *partition)
{
	if (partition->seal != SEAL_NONE)
		record_seal(partition, SEAL_NONE);
	partition->seal = SEAL_NONE;
}

/* The names of the triggers that this file may have put on the table */
static Rows *
our_triggers(Oid relation)
{
	return query("SELECT tgname::text FROM pg_trigger"
				 " WHERE tgrelid = $1 AND tgparentid = 0"
				 "  AND tgname IN ('" ROW_TRIGGER "', '" TRUNCATE_TRIGGER
				 "', '" DEFAULT_TRIGGER "', '" CONVERSION_TRIGGER "')",
				 q_oid(relation));
}

void
seal_drop_triggers(const Store *store, Oid relation)
{
	foreach_row(row, our_triggers(relation))
		store_ddl(store, "DROP TRIGGER %s ON %s", row_text(row, 0),
				  relation_name(relation));
}

static void
strip(void *arg)
{
	const Stripping *stripping = arg;

	seal_drop_triggers(stripping->store, stripping->relation);
}

/* A table that has another owner by now keeps them.  They do no harm. */
Hold *
seal_try_drop_triggers(const Store *store, Oid relation)
{
	if (our_triggers(relation)->nrows == 0 ||
		!store_owns_relation(store, relation))
		return NULL;
	return locks_try(lock_limit(store),
					 request_tree_locks(NIL, relation, AccessExclusiveLock),
					 strip, &(Stripping){store, relation});
}
