/*
 * maintenance.c
 *		What is done for a dataset on partitions: when it is created, in each
 *		pass, and when it is forgotten.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "compat/foreach.h"
#include "model/kind.h"
#include "model/object.h"
#include "model/store.h"
#include "partition/drop.h"
#include "partition/locks.h"
#include "partition/maintenance.h"
#include "partition/rewrite/job.h"
#include "partition/seal.h"

typedef struct Maintenance
{
	const Dataset *dataset;
	Pass *pass;
} Maintenance;

/* If the store's owner may not read pg_partman's settings, we cannot know. */
void
partitions_warn_of_partman(const PartitionedTable *table)
{
	const Store *store = table->store;
	const Row *config =
		query_row("SELECT c.oid FROM pg_extension e JOIN pg_class c"
				  "  ON c.relname = 'part_config' AND c.relnamespace = e.extnamespace"
				  " WHERE e.extname = 'pg_partman' AND NOT c.relrowsecurity"
				  "  AND has_schema_privilege($1, c.relnamespace, 'USAGE')"
				  "  AND has_table_privilege($1, c.oid, 'SELECT')",
				  q_oid(store->owner));
	const char *name = config ? relation_name(row_oid(config, 0)) : NULL;
	const Row *row =
		name ?
			result_first(
				query_as(store->owner,
						 psprintf("SELECT retention IS NOT NULL, automatic_maintenance = 'on' FROM %s"
								  " WHERE parent_table IN ($1, $2 || '.' || $3)",
								  name),
						 q_text(table->name),
						 q_text(get_namespace_name(
							 get_rel_namespace(table->relation))),
						 q_text(get_rel_name(table->relation)))) :
			NULL;

	if (row && row_bool(row, 0))
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("pg_partman's own retention is on for table %s",
					   table->name),
				errdetail(
					"It removes partitions by age, whether or not they are still needed."),
				errhint("Set \"retention\" to NULL in %s.", name));
	if (row && row_bool(row, 1) &&
		setting_count(&store->settings, "premake") > 0)
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("pg_partman makes partitions of table %s too",
					   table->name),
				errdetail(
					"Its maintenance may fail on those that it did not make."),
				errhint("Delete the table's row in %s, or set \"premake\" to 0.",
						name));
}

PartitionedTable *
partitions_enlist(const Dataset *dataset)
{
	PartitionedTable *table;

	if (!dataset->rule->only_merges)
		objects_take_over(dataset);
	table = partitions_sync(dataset);
	partitions_warn_of_partman(table);
	return table;
}

List *
partitions_due(const Rule *rule)
{
	return result_ints(query_stores("SELECT d.id FROM",
									"s, LATERAL"
									" (SELECT id, kind FROM reclaim.dataset"
									"  WHERE store_id = s.store_id OFFSET 0) d"
									" WHERE d.kind = $1",
									q_text(rule->noun)));
}

static void
guard_locked(void *arg)
{
	const PartitionedTable *table = arg;
	const Partition *last = llast(table->partitions);

	seal_guard_default(table->store, last->relation);
}

/* A drop guards DEFAULT itself.  This is for one that was added since. */
static Hold *
guard_default(PartitionedTable *table, const Entry *entry)
{
	if (entry->guards_default || !partitions_have_dropped(table->store))
		return NULL;
	return locks_try(lock_limit(table->store),
					 request_tree_locks(NIL, entry->partition.relation,
										ShareRowExclusiveLock),
					 guard_locked, table);
}

/*
 * If it is sealed anew just before we drop the trigger, that seal is seen not
 * to stand, and is made again.
 */
static bool
has_idle_trigger(const Entry *entry)
{
	return entry->has_trigger && entry->recorded_seal == SEAL_NONE &&
		   entry->partition.rewrite == 0;
}

typedef struct Detach
{
	const PartitionedTable *table;
	const Partition *partition;
} Detach;

static void
finalize_locked(void *arg)
{
	const Detach *detach = arg;

	store_ddl(detach->table->store,
			  "ALTER TABLE %s DETACH PARTITION %s FINALIZE",
			  relation_name(detach->table->relation),
			  relation_name(detach->partition->relation));
}

/*
 * A cancelled DETACH CONCURRENTLY cannot be undone, and leaves the rows hidden.
 * The rule gets one round in which to find the partition garbage.  If it does
 * not, the table is set free, before readers who miss its rows make it so.
 */
static void
finish_detach(Pass *pass, const PartitionedTable *table,
			  const Partition *partition)
{
	if (query_row("SELECT FROM pg_stat_get_activity(NULL) WHERE state = 'active'"
				  " AND query ~* 'detach.*concurrently' AND pid <> pg_backend_pid()"
				  " AND datid = $1",
				  q_oid(MyDatabaseId)))
		return;
	if (query("UPDATE reclaim.partition SET seen_detaching = true"
			  " WHERE id = $1 AND NOT seen_detaching",
			  q_bigint(partition->object))
			->processed > 0)
		pass->again = true;
	else if (locks_try(lock_limit(table->store),
					   request_tree_locks(request_table_lock(NIL,
															 table->relation),
										  partition->relation,
										  AccessExclusiveLock),
					   finalize_locked, &(Detach){table, partition}))
		pass->waiting = true;
}

bool
partitions_need_tidying(const PartitionedTable *table)
{
	foreach_entry(entry, table)
		if (entry->partition.is_detaching || has_idle_trigger(entry) ||
			(entry->partition.is_default && !entry->guards_default &&
			 partitions_have_dropped(table->store)))
			return true;
	return false;
}

/* One change, so that its lock is not held while we wait for another */
static void
tidy_one_partition(void *arg)
{
	const Maintenance *maintenance = arg;
	PartitionedTable *table =
		partitions_list(store_reload(maintenance->dataset->store));

	foreach_entry(entry, table)
	{
		const Partition *partition = &entry->partition;

		if (partition->is_detaching && partition->is_live &&
			partition->object != 0)
			finish_detach(maintenance->pass, table, partition);
		else if (has_idle_trigger(entry) &&
				 store_owns_relation(table->store, partition->relation))
			maintenance->pass->again |=
				seal_try_drop_triggers(table->store, partition->relation) ==
				NULL;
		else if (partition->is_default)
			maintenance->pass->waiting |= guard_default(table, entry) != NULL;
		else
			continue;
		return;
	}
}

void
partitions_work(const Dataset *dataset, Pass *pass)
{
	step_run(tidy_one_partition, &(Maintenance){dataset, pass});
}

void
partitions_forget(const Dataset *dataset)
{
	const Store *store = dataset->store;

	rewrites_forget(store);
	if (partitions_dataset(store->id)->id != dataset->id)
		return;
	partitions_lock_objects(store);
	foreach_row(row,
				query("WITH gone AS (DELETE FROM reclaim.partition"
					  "  WHERE store_id = $1 RETURNING relation)"
					  " SELECT relation::oid FROM gone"
					  " UNION SELECT inhrelid FROM pg_inherits"
					  "  WHERE inhparent = $2 ORDER BY 1",
					  q_int(store->id), q_oid(partitions_relation(store))))
		if (store_owns_relation(store, row_oid(row, 0)))
			seal_drop_triggers(store, row_oid(row, 0));
	query("UPDATE reclaim.partition_store SET dropped = '{}' WHERE store_id = $1",
		  q_int(store->id));
}
