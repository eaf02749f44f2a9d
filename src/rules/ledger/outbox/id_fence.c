/*
 * id_fence.c
 *		The fences that keep rows from being inserted behind a topic's horizon.
 *
 * A row may come with an id that its transaction did not draw.  So every
 * writer takes the sequence's lock, and then looks for a fence at or above its
 * id, committed or not.  Unless it is one of that fence's holders, it fails.
 * Whoever adds a fence looks at the lock afterwards, so one of the two always
 * sees the other.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/shmem.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/metatable/check.h"
#include "base/replication.h"
#include "base/schema.h"
#include "compat/sequence.h"
#include "model/dataset.h"
#include "model/replication/conflict.h"
#include "rules/ledger/outbox/id_fence.h"

#define NCOUNTERS 64
#define COUNTERS_SIZE (sizeof(pg_atomic_uint64) * NCOUNTERS)

typedef struct IdFence
{
	int64 id;
	FenceHolders holders;
	bool is_quota;
	bool is_own; /* this transaction wrote it */
} IdFence;

/* Over a topic's fences, highest first */
typedef struct FenceScan
{
	Relation heap;
	Relation index;
	SysScanDesc scan;
} FenceScan;

/* No fence stood at or above "lowest" when this many had been added. */
typedef struct ClearRange
{
	Oid sequence;
	int32 topic;
	uint64 added;
	int64 lowest;
} ClearRange;

/*
 * How many fences have been added.  While its topic's counter stands still, a
 * writer need not look for fences again.  NULL unless the library is
 * preloaded; then every statement looks.
 */
static pg_atomic_uint64 *counters = NULL;

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

static void
request_counters(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(COUNTERS_SIZE);
}

static void
attach_counters(void)
{
	bool found;

	if (next_startup_hook)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	counters = ShmemInitStruct("pg_reclaim fences", COUNTERS_SIZE, &found);
	for (int i = 0; !found && i < NCOUNTERS; i++)
		pg_atomic_init_u64(&counters[i], 0);
	LWLockRelease(AddinShmemInitLock);
}

void
id_fences_request_memory(void)
{
	Assert(process_shared_preload_libraries_in_progress);
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_counters;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_counters;
}

/* Topics may share one. */
static pg_atomic_uint64 *
counter_of(int32 topic)
{
	return counters ? &counters[((uint32) topic + MyDatabaseId) % NCOUNTERS] :
					  NULL;
}

bool
fence_holders_include(const FenceHolders *holders, int64 vxid)
{
	for (int i = 0; i < holders->count; i++)
		if (holders->ids[i] == vxid)
			return true;
	return false;
}

static FenceScan
fences_from(int32 topic, int64 lowest, Snapshot snapshot)
{
	FenceScan fences = {
		metatable_open_checked("outbox_fence", AccessShareLock, NULL)};
	ScanKeyData keys[2];

	fences.index =
		index_open(schema_relation("outbox_fence_by_id"), AccessShareLock);
	ScanKeyInit(&keys[0], OUTBOX_FENCE_TOPIC_ID + 1, BTEqualStrategyNumber,
				F_INT4EQ, Int32GetDatum(topic));
	ScanKeyInit(&keys[1], OUTBOX_FENCE_ID + 1, BTGreaterEqualStrategyNumber,
				F_INT8GE, Int64GetDatum(lowest));
	fences.scan = systable_beginscan_ordered(fences.heap, fences.index,
											 snapshot, 2, keys);
	return fences;
}

/* The fence is valid until the next call. */
static bool
fences_next(FenceScan *fences, IdFence *fence)
{
	HeapTuple tuple =
		systable_getnext_ordered(fences->scan, BackwardScanDirection);
	Datum values[OUTBOX_FENCE_NCOLUMNS];
	bool nulls[OUTBOX_FENCE_NCOLUMNS];
	Row row = {values, nulls};

	if (tuple == NULL)
		return false;
	for (int i = 0; i < OUTBOX_FENCE_NCOLUMNS; i++)
		values[i] = heap_getattr(tuple, i + 1, RelationGetDescr(fences->heap),
								 &nulls[i]);
	*fence = (IdFence){.id = row_bigint(&row, OUTBOX_FENCE_ID),
					   .is_quota = row_bool(&row, OUTBOX_FENCE_IS_QUOTA),
					   .is_own = TransactionIdIsCurrentTransactionId(
						   HeapTupleHeaderGetXmin(tuple->t_data))};
	fence->holders.ids =
		row_bigints(&row, OUTBOX_FENCE_HOLDERS, &fence->holders.count);
	return true;
}

static void
fences_end(FenceScan *fences)
{
	systable_endscan_ordered(fences->scan);
	index_close(fences->index, NoLock);
	relation_close(fences->heap, NoLock);
}

int64
id_fences_horizon(int32 topic, Snapshot snapshot, bool trust_own)
{
	FenceScan fences = fences_from(topic, PG_INT64_MIN, snapshot);
	IdFence fence;
	int64 horizon = PG_INT64_MIN;

	while (horizon == PG_INT64_MIN && fences_next(&fences, &fence))
		if (!fence.is_quota && fence.holders.count == 0 &&
			(trust_own || !fence.is_own))
			horizon = fence.id;
	fences_end(&fences);
	return horizon;
}

static QueryArg
add_fence(int32 topic, int64 id, const FenceHolders *holders, bool is_quota)
{
	const Row *row =
		query_row("INSERT INTO reclaim.outbox_fence VALUES ($1, $2, $3, $4) RETURNING ctid",
				  q_int(topic), q_bool(is_quota), q_bigint(id),
				  q_bigints(holders->ids, holders->count));

	if (counters)
		pg_atomic_fetch_add_u64(counter_of(topic), 1);
	return q_datum(TIDOID, row->values[0]);
}

QueryArg
id_fence_add(int32 topic, int64 id, const FenceHolders *holders)
{
	return add_fence(topic, id, holders, false);
}

void
id_fences_set_full(int32 topic, bool is_full)
{
	if (!is_full)
		query("DELETE FROM reclaim.outbox_fence WHERE topic_id = $1 AND id = $2 AND is_quota",
			  q_int(topic), q_bigint(PG_INT64_MAX));
	else if (!query_row("SELECT FROM reclaim.outbox_fence WHERE topic_id = $1 AND id = $2 AND is_quota",
						q_int(topic), q_bigint(PG_INT64_MAX)))
		(void) add_fence(topic, PG_INT64_MAX, &(FenceHolders){0}, true);
}

static void
refuse_id(const IdFence *fence, int64 id)
{
	if (fence->is_quota)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("the backlog of this table's topic is full"),
				errdetail(
					"At the last pass, a cursor was backlog_bytes or more behind."),
				errhint("The view reclaim.cursors shows which."));
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("id %lld is behind the horizon of this table's topic",
				   (long long) id),
			errdetail(
				"Consumers may have passed it, and would never read the row."),
			errhint(
				"Draw the id from its sequence, in the transaction that inserts the row."));
}

/* A subscription must not stop, so its row is let in and reported. */
static bool
accept_replicated(int32 topic, Oid table, const IdFence *fence, int64 id)
{
	const Dataset *dataset;

	if (!replication_is_applying())
		return false;
	if ((dataset = dataset_get(topic)) == NULL)
		return true;
	return fence->is_quota ?
			   conflict_accept(dataset->store->id, table,
							   "came while the topic's backlog was full",
							   NULL) :
			   conflict_accept(dataset->store->id, table,
							   "is behind the topic's horizon",
							   psprintf(INT64_FORMAT, id));
}

/* Returns true if the snapshot sees no fence at or above the id at all. */
static bool
check_fences(int32 topic, Oid table, int64 id, Snapshot snapshot)
{
	FenceScan fences = fences_from(topic, id, snapshot);
	IdFence fence;
	bool is_clear = true;

	while (fences_next(&fences, &fence))
	{
		if (!fence_holders_include(&fence.holders, own_virtual_xid()) &&
			!accept_replicated(topic, table, &fence, id))
			refuse_id(&fence, id);
		is_clear = false;
	}
	fences_end(&fences);
	return is_clear;
}

/* A fence that is added after we have the lock has us among its holders. */
void
id_fences_admit(int32 topic, Oid table, Oid sequence, int64 id)
{
	static ClearRange last;
	pg_atomic_uint64 *counter = counter_of(topic);
	SnapshotData dirty;
	uint64 added;
	bool is_clear;

	LockRelationOid(sequence, RowExclusiveLock);
	pg_memory_barrier();
	added = counter ? pg_atomic_read_u64(counter) : 0;
	if (last.sequence == sequence && last.topic == topic &&
		last.added == added && id >= last.lowest)
		return;

	InitDirtySnapshot(dirty);
	is_clear = check_fences(topic, table, id, &dirty);

	/*
	 * That scan can miss both a fence and the one that replaces it, if the
	 * change commits meanwhile.  A snapshot taken afterwards sees the new one.
	 */
	if (counter == NULL || added != pg_atomic_read_u64(counter))
	{
		Snapshot latest = RegisterSnapshot(GetLatestSnapshot());

		(void) check_fences(topic, table, id, latest);
		UnregisterSnapshot(latest);
	}
	else if (is_clear)
		last = (ClearRange){sequence, topic, added, id};
}
