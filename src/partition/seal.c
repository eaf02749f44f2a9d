/*
 * seal.c
 *		Sealing partitions against new rows.
 *
 * A seal is a trigger, because adding one waits out the writers and passes the
 * readers, and because it also stops a writer with an old snapshot.  It fires
 * ALWAYS, so that replication and session_replication_role do not get past it.
 * Its argument is the object's id, which proves before a drop that the table
 * is the one that was judged.
 */
#include "postgres.h"

#include "core/each.h"
#include "core/object.h"
#include "partition/locks.h"
#include "partition/seal.h"

typedef struct Sealing
{
	const Store *store;
	Partition *partition;
	Seal seal;
} Sealing;

typedef struct Stripping
{
	const Store *store;
	Oid relation;
} Stripping;

static void
add_trigger(const Store *store, Oid relation, const char *name,
			const char *events, const char *level, const char *call)
{
	const char *table = relation_name(relation);

	if (table == NULL)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("a partition was dropped meanwhile"));
	store_ddl(store,
			  "CREATE OR REPLACE TRIGGER %s AFTER %s ON %s"
			  " FOR EACH %s EXECUTE FUNCTION reclaim.%s;"
			  "ALTER TABLE %s ENABLE ALWAYS TRIGGER %s",
			  name, events, table, level, call, table, name);
}

static char *
call_for(const Partition *partition)
{
	return psprintf("partition_trigger('" INT64_FORMAT "')",
					partition->object);
}

void
seal_add_trigger(const Store *store, const Partition *partition)
{
	add_trigger(store, partition->relation, ROW_TRIGGER,
				"INSERT OR UPDATE OR DELETE", "ROW", call_for(partition));
}

void
seal_guard_default(const Store *store, Oid relation)
{
	add_trigger(store, relation, DEFAULT_TRIGGER, "INSERT OR UPDATE", "ROW",
				psprintf("default_trigger('%d')", store->id));
}

static void
record_seal(Partition *partition, Seal seal)
{
	query("UPDATE reclaim.partition SET seal = $2, blocks = -1 WHERE id = $1",
		  q_bigint(partition->object), q_int(seal));
}

void
seal_locked(const Store *store, Partition *partition, Seal seal)
{
	seal_add_trigger(store, partition);
	if (seal == SEAL_ALL)
		add_trigger(store, partition->relation, TRUNCATE_TRIGGER, "TRUNCATE",
					"STATEMENT", call_for(partition));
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
	return wish_lock_tree(NIL, partition->relation, ShareRowExclusiveLock);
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

	hold = locks_try(sealing_locks(partition), seal_and_measure,
					 &(Sealing){table->store, partition, seal});
	if (hold == NULL)
		partition->seal = seal;
	return hold;
}

Hold *
partition_seal_hold(const Partition *partition)
{
	return partition->seal == SEAL_NONE ?
			   locks_blocker(sealing_locks(partition)) :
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

static Rows *
our_triggers(Oid relation)
{
	return query("SELECT tgname::text FROM pg_trigger"
				 " WHERE tgrelid = $1 AND tgparentid = 0"
				 "  AND tgname IN ('" ROW_TRIGGER "', '" TRUNCATE_TRIGGER
				 "', '" DEFAULT_TRIGGER "')",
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
	return locks_try(wish_lock_tree(NIL, relation, AccessExclusiveLock), strip,
					 &(Stripping){store, relation});
}
