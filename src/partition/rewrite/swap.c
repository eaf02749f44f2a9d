/*
 * swap.c
 *		Putting a rewrite's new table in the place of the old ones.
 *
 * The whole table is locked first.  So its users wait there and are routed
 * afresh, where one who waited on an old partition would deadlock with us.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat/foreach.h"
#include "partition/drop.h"
#include "partition/locks.h"
#include "partition/rewrite/rewrite.h"
#include "partition/rewrite/job.h"
#include "partition/seal.h"
#include "purge/condemn.h"
#include "runtime/horizon.h"
#include "runtime/lock.h"
#include "runtime/worker_slots.h"

typedef struct PartitionSwap
{
	const RewriteJob *job;
	const PartitionedTable *table;
	List *sources; /* Entries */
	Entry merged;
} PartitionSwap;

static bool is_swapping = false;

bool
rewrite_is_swapping(void)
{
	return is_swapping;
}

/* Does this transaction miss that one?  horizon_take() leaves us out. */
static bool
own_snapshot_is_older(FullTransactionId xid)
{
	return FullTransactionIdEquals(GetTopFullTransactionIdIfAny(), xid) ||
		   (IsolationUsesXactSnapshot() &&
			XidInMVCCSnapshot(XidFromFullTransactionId(xid),
							  GetTransactionSnapshot()));
}

/* The Hold of a snapshot that would miss rows of the new table, or NULL */
static Hold *
snapshot_hold(const RewriteJob *job)
{
	Horizon horizon = horizon_take();
	bool is_own = own_snapshot_is_older(job->complete_xid);

	if (job->phase != REWRITE_READY)
		elog(ERROR, "rewrite " INT64_FORMAT " is not ready", job->id);
	if (!is_own && horizon_has_passed(&horizon, job->complete_xid))
		return NULL;
	return linitial(
		add_hold(NIL, .kind = "snapshot",
				 .holder =
					 is_own ? "this transaction" : horizon_holder(&horizon),
				 .detail =
					 "its snapshot may be older than the new partition's rows",
				 .hint = "Wait for that transaction, or end it."));
}

Hold *
rewrite_wait_hold(int64 rewrite)
{
	return snapshot_hold(job_open(rewrite, false));
}

/* Detach a source.  Its foreign keys go, or they would still restrict deletes.
 */
static void
retire(const PartitionSwap *swap, const Partition *source)
{
	const Store *store = swap->job->store;

	store_ddl(store, "ALTER TABLE %s DETACH PARTITION %s",
			  relation_name(swap->table->relation), source->name);
	foreach_row(row,
				query("SELECT quote_ident(conname) FROM pg_constraint"
					  " WHERE conrelid = $1 AND contype = 'f' AND conparentid = 0",
					  q_oid(source->relation)))
		store_ddl(store, "ALTER TABLE %s DROP CONSTRAINT %s", source->name,
				  row_text(row, 0));
}

/* Attach the new table, without what it had only for the rewrite. */
static void
attach(const PartitionSwap *swap)
{
	const RewriteJob *job = swap->job;
	const Entry *first = linitial(swap->sources);
	const Entry *last = llast(swap->sources);
	Oid finder = get_relname_relid(job_index_name(job->id),
								   get_rel_namespace(job->target));

	seal_drop_triggers(job->store, job->target);
	if (OidIsValid(finder))
		store_ddl(job->store, "DROP INDEX %s", relation_name(finder));
	store_ddl(job->store,
			  "ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%s) TO (%s)",
			  relation_name(swap->table->relation), relation_name(job->target),
			  bound_sql(swap->table, first->bound->lowerdatums),
			  bound_sql(swap->table, last->bound->upperdatums));
	job_drop_check(job, job->target);
	job_drop_check(job, job->default_checked);
	job_switch_foreign_keys(job, true);
	job_run_stage(job, STAGE_ATTACHED);
}

/* Refuse if the log has a change that the new table did not get. */
static void
check_mirrored(const RewriteJob *job)
{
	if (query_row("SELECT FROM reclaim.rewrite_change"
				  " WHERE rewrite_id = $1 LIMIT 1",
				  q_bigint(job->id)))
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("the new partition lacks a row that the old ones had"),
				errhint("Start again, and leave the new table alone."));
}

static void
swap_locked(void *arg)
{
	PartitionSwap *swap = arg;
	const RewriteJob *job = swap->job;
	Partition *merged = &swap->merged.partition;

	job_check_unchanged(job);
	check_mirrored(job);
	check_unpublished(job->sources, get_rel_namespace(job->target));

	is_swapping = true;
	PG_TRY();
	{
		foreach_ptr(Partition, source, swap->sources)
			retire(swap, source);
		attach(swap);
	}
	PG_FINALLY();
	{
		is_swapping = false;
	}
	PG_END_TRY();
	if (merged->seal != SEAL_NONE)
		seal_locked(job->store, merged, merged->seal);
}

/*
 * Nobody sees any of this before the swap commits, so it is done before the
 * locks.  The trigger that mirrored a source now seals it.
 */
static void
change_records(PartitionSwap *swap)
{
	const RewriteJob *job = swap->job;
	Condemnation *condemnation = condemnation_begin(job->dataset, NULL, false);
	Partition *merged = &swap->merged.partition;
	int64 bytes = relation_bytes(job->target);
	int64 *sources = palloc(sizeof(int64) * list_length(swap->sources));
	int count = 0;

	merged->relation = job->target;
	merged->key = merged->name = relation_name(job->target);
	merged->bytes = Max(bytes, 0);
	merged->seal = SEAL_ALL;
	swap->merged.blocks = -1;
	swap->merged.lower_key = ((Entry *) linitial(swap->sources))->lower_key;
	swap->merged.upper_key = ((Entry *) llast(swap->sources))->upper_key;
	partition_record(job->dataset, &swap->merged);

	foreach_ptr(Partition, source, swap->sources)
	{
		sources[count++] = source->object;
		merged->seal = Min(merged->seal, source->seal);
		query("UPDATE reclaim.partition SET is_retired = true, seal = $2"
			  " WHERE id = $1",
			  q_bigint(source->object), q_int(SEAL_ALL));
		judgement_deliver(&condemnation->judgement,
						  &(Verdict){source->object, source->key,
									 source->bytes});
	}
	judgement_flush(&condemnation->judgement);
	if (job->dataset->rule->merged)
		job->dataset->rule->merged(job->dataset, q_bigints(sources, count),
								   merged->object);
	if (job->is_filtered && merged->seal != SEAL_ALL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a partition was unsealed while it was being copied"));
}

static void
swap_tables(PartitionSwap *swap)
{
	const RewriteJob *job = swap->job;
	List *requests = request_table_lock(NIL, swap->table->relation);

	requests = job_request_source_locks(requests, job, AccessExclusiveLock);
	requests = request_lock(requests, job->target, AccessExclusiveLock);
	requests =
		request_neighbour_locks(requests, job->target, AccessExclusiveLock);
	locks_raise(locks_blocker(lock_limit(job->store), requests));

	if (job->is_filtered)
		foreach_oid(source, job->sources)
			partition_announce_leaving(source);

	/* This look also marks the log's dead entries, for the next to skip. */
	check_mirrored(job);
	change_records(swap);
	locks_run(lock_limit(job->store), requests, swap_locked, swap);
	job_delete(job);
}

int64
rewrite_swap(int64 rewrite)
{
	PartitionSwap swap = {job_open(rewrite, true)};
	const RewriteJob *job = swap.job;
	const Hold *reader = snapshot_hold(job);

	if (reader)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the partitions cannot be swapped yet"),
				errdetail("The snapshot of %s may be older than the new one's rows.",
						  reader->holder),
				errhint("%s", reader->hint));
	worker_slot_report("swapping partitions", job->store->id,
					   job->dataset->id);
	lock_take(LOCK_JUDGE, job->dataset->id, ExclusiveLock);
	partitions_lock_objects(job->store);
	swap.table = partitions_list(job->store);
	swap.sources = job_entries(job, swap.table);
	swap_tables(&swap);
	return swap.merged.partition.object;
}
