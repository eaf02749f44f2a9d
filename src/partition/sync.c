/*
 * sync.c
 *		Keeping a store's objects in step with the catalog.
 *
 * Anybody may create, rename, detach or drop a partition at any time.  An
 * object follows its table's OID, and its key follows the table's name.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/object.h"
#include "model/object_state.h"
#include "partition/seal.h"
#include "runtime/lock.h"
#include "runtime/step.h"

void
partitions_lock_objects(const Store *store)
{
	lock_take(LOCK_PARTITION, store->id, ExclusiveLock);
}

/*
 * The records whose table is no partition any more.  Those that are deleting
 * are left to the purge, and so are condemned ones known to be dropped.
 */
static Rows *
find_stale_records(const PartitionedTable *table)
{
	return query("SELECT p.id, p.relation, o.state =" SQL_CONDEMNED
				 " FROM reclaim.partition p LEFT JOIN LATERAL"
				 "  (SELECT state FROM reclaim.object WHERE id = p.id OFFSET 0) o ON true"
				 " WHERE p.store_id = $1 AND o.state IS DISTINCT FROM" SQL_DELETING
				 "  AND (o.state IS DISTINCT FROM" SQL_CONDEMNED
				 "OR p.relation IS NOT NULL)"
				 "  AND (o.state IS NULL OR CASE WHEN p.is_retired"
				 "   THEN NOT EXISTS (SELECT FROM pg_class WHERE oid = p.relation"
				 "    AND NOT relispartition OFFSET 0)"
				 "   ELSE NOT EXISTS (SELECT FROM pg_inherits"
				 "    WHERE inhrelid = p.relation AND inhparent = $2 OFFSET 0) END)",
				 q_int(table->store->id), q_oid(table->relation));
}

/* Forget an object unless it is deleting, and unseal its table. */
static void
forget_record(const Store *store, int64 object, Oid relation)
{
	objects_forget(&object, 1);
	if (query("DELETE FROM reclaim.partition p WHERE id = $1"
			  " AND NOT EXISTS (SELECT FROM reclaim.object WHERE id = $1)",
			  q_bigint(object))
			->processed > 0)
		seal_try_drop_triggers(store, relation);
}

/* Whoever detaches a partition means to keep it, so it is no longer ours. */
static void
resolve_stale_record(const Store *store, const Row *stale)
{
	if (row_bool(stale, 2) && relation_name(row_oid(stale, 1)) == NULL)
		query("UPDATE reclaim.partition SET relation = NULL WHERE id = $1",
			  q_bigint(row_bigint(stale, 0)));
	else
		forget_record(store, row_bigint(stale, 0), row_oid(stale, 1));
}

/* Take the key from an object whose table has lost that name. */
static void
free_key(const Dataset *dataset, const char *key)
{
	int64 holder = object_find(dataset, key);

	if (holder != 0)
		object_rename(dataset->store, holder,
					  psprintf("%s (object " INT64_FORMAT ")", key, holder));
}

void
partition_record(const Dataset *dataset, Entry *entry)
{
	Partition *partition = &entry->partition;

	free_key(dataset, partition->name);
	partition->object =
		object_create(dataset, partition->name, partition->bytes);
	query("INSERT INTO reclaim.partition"
		  " (id, store_id, relation, lower_key, upper_key, blocks)"
		  " VALUES ($1, $2, $3, $4, $5, $6)",
		  q_bigint(partition->object), q_int(dataset->store->id),
		  q_oid(partition->relation), q_bigint(entry->lower_key),
		  q_bigint(entry->upper_key), q_bigint(entry->blocks));
	entry->is_recorded = true;
}

/* Returns false while its record with the old bounds is deleting. */
static bool
forget_old_bounds(const Store *store, Oid relation)
{
	for (int round = 0; round < 2; round++)
	{
		const Row *row = query_row("SELECT id FROM reclaim.partition"
								   " WHERE store_id = $1 AND relation = $2",
								   q_int(store->id), q_oid(relation));

		if (row == NULL)
			return true;
		forget_record(store, row_bigint(row, 0), relation);
	}
	return false;
}

/*
 * Rows may have got in since it was judged.  It is live again, and so are the
 * objects that were to go only after it.
 */
void
partition_rescue(int64 object)
{
	foreach_row(row, query("WITH RECURSIVE back (id) AS (SELECT $1"
						   " UNION SELECT o.id FROM back, reclaim.object o"
						   "  WHERE o.dataset_id = (SELECT dataset_id"
						   "    FROM reclaim.object WHERE id = $1)"
						   "   AND back.id = ANY (o.outlives))"
						   " SELECT id FROM back",
						   q_bigint(object)))
		objects_rescue(&(int64){row_bigint(row, 0)}, 1);
	query("UPDATE reclaim.partition SET seal = 0 WHERE id = $1",
		  q_bigint(object));
}

/* One that is deleting keeps its record, and waits for the seal to be back. */
static bool
has_lost_its_seal(const Entry *entry)
{
	return entry->recorded_seal != entry->partition.seal &&
		   !entry->partition.is_deleting;
}

static bool
is_renamed(const Entry *entry)
{
	return strcmp(entry->partition.key, entry->partition.name) != 0;
}

/* Bring one partition's object in step with the catalog. */
static void
update_entry(const Dataset *dataset, Entry *entry)
{
	const Partition *partition = &entry->partition;

	if (partition->object == 0)
	{
		if (!entry->is_recorded ||
			forget_old_bounds(dataset->store, partition->relation))
			partition_record(dataset, entry);
		return;
	}
	if (is_renamed(entry))
	{
		free_key(dataset, partition->name);
		object_rename(dataset->store, partition->object, partition->name);
	}
	if (has_lost_its_seal(entry))
		partition_rescue(partition->object);
	if (entry->has_changed_size)
	{
		object_set_bytes(dataset, partition->name, partition->bytes);
		query("UPDATE reclaim.partition SET blocks = $2 WHERE id = $1",
			  q_bigint(partition->object), q_bigint(entry->blocks));
	}
}

/* (object, name) of the tables that rewrites have left and users renamed */
static Rows *
find_renamed_retired(const Store *store)
{
	return query("SELECT id, name FROM (SELECT p.id, (SELECT format('%I.%I', nspname, relname)"
				 "   FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
				 "   WHERE c.oid = p.relation) AS name"
				 "  FROM reclaim.partition p WHERE store_id = $1 AND is_retired OFFSET 0) r"
				 " WHERE name <> (SELECT key FROM reclaim.object WHERE id = r.id)",
				 q_int(store->id));
}

/* Lock the objects if they must change.  Do not wait for a mere new size. */
static bool
lock_if_out_of_step(const PartitionedTable *table)
{
	bool has_grown = false;
	bool must_change = find_stale_records(table)->nrows > 0 ||
					   find_renamed_retired(table->store)->nrows > 0;

	foreach_entry(entry, table)
	{
		has_grown |= entry->has_changed_size;
		must_change |= entry->partition.object == 0 || is_renamed(entry) ||
					   has_lost_its_seal(entry);
	}
	if (must_change)
		partitions_lock_objects(table->store);
	return must_change ||
		   (has_grown &&
			lock_try(LOCK_PARTITION, table->store->id, ExclusiveLock));
}

static Dataset *
dataset_other_than(int32 store, int32 dataset)
{
	const Row *row =
		query_row("SELECT id FROM reclaim.dataset WHERE store_id = $1 AND id <> $2",
				  q_int(store), q_int(dataset));

	return row ? dataset_get(row_int(row, 0)) : NULL;
}

/* While we have a dataset that only merges, nobody can take its objects over. */
Dataset *
partitions_dataset(int32 store)
{
	Dataset *one = dataset_other_than(store, 0);
	Dataset *other = one && one->rule->only_merges ?
						 dataset_other_than(store, one->id) :
						 NULL;

	return other ? other : one;
}

PartitionedTable *
partitions_sync(const Dataset *dataset)
{
	const Store *store = dataset->store;
	PartitionedTable *table = partitions_read(store);

	if (!lock_if_out_of_step(table))
		return table;

	if (dataset->rule->only_merges)
		dataset = partitions_dataset(store->id);
	table = partitions_read(store);
	foreach_row(stale, find_stale_records(table))
		resolve_stale_record(store, stale);
	foreach_row(row, find_renamed_retired(store))
	{
		free_key(dataset, row_text(row, 1));
		object_rename(store, row_bigint(row, 0), row_text(row, 1));
	}
	foreach_entry(entry, table)
		update_entry(dataset, entry);
	return partitions_read(store);
}

PartitionedTable *
partitions_to_judge(const Dataset *dataset, Judgement *judgement)
{
	PartitionedTable *table = judgement->purpose == JUDGE_TO_CONDEMN ?
								  partitions_sync(dataset) :
								  partitions_read(dataset->store);

	/* With many partitions, listing alone would use up every step. */
	judgement->deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STEP_BUDGET_MS);
	return table;
}
