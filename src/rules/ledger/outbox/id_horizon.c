/*
 * frontier.c
 *		A topic's horizon: the id at or below which no more rows will commit.
 *
 * nextval() keeps a lock on its sequence until its transaction ends.  So read
 * the sequence's last value, and then see who holds that lock: once they have
 * all ended, the value is a horizon.  Nobody waits for them.  The value and
 * its holders are stored as a "fence", which a later call finds to be ripe.
 *
 * A row may also come with an id that its transaction did not draw.  So every
 * writer takes the sequence's lock, and then looks for a fence at or above its
 * id, committed or not.  Unless it is one of that fence's holders, it fails.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/metatable/check.h"
#include "base/replication.h"
#include "base/schema.h"
#include "model/dataset.h"
#include "model/replication/conflict.h"
#include "rules/ledger/outbox/frontier.h"

/* Behind a slow writer, more fences would only wait for it too. */
#define MAX_WAITING_FENCES 8

#define NANSWERS 64
#define NCOUNTERS 64

/* Virtual transactions, because one that has only drawn an id has no xid */
typedef struct Holders
{
	int64 *ids;
	int count;
	bool has_recovered; /* a prepared one, whose id a restart has changed */
} Holders;

typedef struct HorizonProbe
{
	int64 id;
	Holders holders;
	bool is_quota;
	bool is_own; /* this transaction wrote it */
} HorizonProbe;

/* Over a topic's fences, highest first */
typedef struct FenceScan
{
	Relation heap;
	Relation index;
	SysScanDesc scan;
} FenceScan;

/* What frontier_visible() said under a snapshot */
typedef struct CachedHorizon
{
	int64 transaction;
	int32 topic;
	TransactionId xmax;
	uint32 xcnt;
	CommandId command;
	int64 horizon;
} CachedHorizon;

/* No fence stood at or above "lowest" when this many had been raised. */
typedef struct Clearance
{
	Oid sequence;
	int32 topic;
	uint64 raised;
	int64 lowest;
} Clearance;

/*
 * How many fences have been raised, for topics that share the counter.  While
 * it stands still, a writer need not look for fences again.
 */
static pg_atomic_uint64 *
fences_raised(int32 topic)
{
	static pg_atomic_uint64 *counters = NULL;
	bool found;

	if (counters == NULL)
	{
		LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
		counters =
			ShmemInitStruct("pg_reclaim fences",
							sizeof(pg_atomic_uint64) * NCOUNTERS, &found);
		for (int i = 0; !found && i < NCOUNTERS; i++)
			pg_atomic_init_u64(&counters[i], 0);
		LWLockRelease(AddinShmemInitLock);
	}
	return &counters[((uint32) topic + MyDatabaseId) % NCOUNTERS];
}

static int64
pack(VirtualTransactionId id)
{
#if PG_VERSION_NUM >= 170000
	uint32 process = (uint32) id.procNumber;
#else
	uint32 process = (uint32) id.backendId;
#endif

	return (int64) ((uint64) process << 32 | id.localTransactionId);
}

static int64
this_transaction(void)
{
	VirtualTransactionId id;

	GET_VXID_FROM_PGPROC(id, *MyProc);
	return pack(id);
}

static bool
is_holder(const Holders *holders, int64 transaction)
{
	for (int i = 0; i < holders->count; i++)
		if (holders->ids[i] == transaction)
			return true;
	return false;
}

/* Add the other transactions that hold the lock now; true if any is new. */
static bool
add_holders(Holders *holders, Oid sequence)
{
	Holders before = *holders;
	LOCKTAG tag;
	int count;
	VirtualTransactionId *found;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, sequence);
	found = GetLockConflicts(&tag, ShareLock, &count);
	holders->ids = palloc(sizeof(int64) * (before.count + count));
	for (int i = 0; i < before.count; i++)
		holders->ids[i] = before.ids[i];
	for (int i = 0; i < count; i++)
	{
		holders->has_recovered |=
			VirtualTransactionIdIsRecoveredPreparedXact(found[i]);
		if (!is_holder(&before, pack(found[i])))
			holders->ids[holders->count++] = pack(found[i]);
	}
	pfree(found);
	return holders->count > before.count;
}

int64
sequence_last_id(Oid sequence)
{
	Relation relation = relation_open(sequence, AccessShareLock);
	Buffer buffer = ReadBuffer(relation, 0);
	Page page = BufferGetPage(buffer);
	HeapTupleData tuple;
	FormData_pg_sequence_data state;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	tuple.t_data =
		(HeapTupleHeader) PageGetItem(page,
									  PageGetItemId(page, FirstOffsetNumber));
	state.last_value = ((Form_pg_sequence_data) GETSTRUCT(&tuple))->last_value;
	state.is_called = ((Form_pg_sequence_data) GETSTRUCT(&tuple))->is_called;
	UnlockReleaseBuffer(buffer);
	relation_close(relation, AccessShareLock);
	return state.is_called || state.last_value == PG_INT64_MIN ?
			   state.last_value :
			   state.last_value - 1;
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
fences_next(FenceScan *fences, HorizonProbe *fence)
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
	*fence = (HorizonProbe){.id = row_bigint(&row, OUTBOX_FENCE_ID),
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

static int64
horizon_under(int32 topic, Snapshot snapshot, bool trust_own)
{
	FenceScan fences = fences_from(topic, PG_INT64_MIN, snapshot);
	HorizonProbe fence;
	int64 horizon = PG_INT64_MIN;

	while (horizon == PG_INT64_MIN && fences_next(&fences, &fence))
		if (!fence.is_quota && fence.holders.count == 0 &&
			(trust_own || !fence.is_own))
			horizon = fence.id;
	fences_end(&fences);
	return horizon;
}

int64
frontier_published(int32 topic)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	int64 horizon = horizon_under(topic, snapshot, true);

	UnregisterSnapshot(snapshot);
	return horizon;
}

/* Returns its ctid. */
static QueryArg
add_fence(int32 topic, int64 id, const Holders *holders, bool is_quota)
{
	const Row *row =
		query_row("INSERT INTO reclaim.outbox_fence VALUES ($1, $2, $3, $4) RETURNING ctid",
				  q_int(topic), q_bool(is_quota), q_bigint(id),
				  q_bigints(holders->ids, holders->count));

	pg_atomic_fetch_add_u64(fences_raised(topic), 1);
	return q_datum(TIDOID, row->values[0]);
}

void
frontier_start(const Dataset *topic, int64 start)
{
	(void) add_fence(topic->id, start, &(Holders){0}, false);
}

/*
 * A writer that came after "holders" was taken may have looked before the fence
 * was there, so it is a holder too.  Returns true if there is none at all.
 */
static bool
raise_fence(const Outbox *outbox, int64 id, Holders *holders)
{
	QueryArg fence = add_fence(outbox->topic->id, id, holders, false);

	if (add_holders(holders, outbox->sequence))
	{
		(void) add_fence(outbox->topic->id, id, holders, false);
		query("DELETE FROM reclaim.outbox_fence WHERE ctid = $1", fence);
	}
	return holders->count == 0;
}

static bool
is_ripe(const Row *fence, const Holders *now)
{
	int count;
	const int64 *holders = row_bigints(fence, 1, &count);

	for (int i = 0; i < count; i++)
		if (now->has_recovered || is_holder(now, holders[i]))
			return false;
	return true;
}

/* The order matters: the last value and the fences, and then the holders. */
int64
frontier_advance(const Outbox *outbox)
{
	int32 topic = outbox->topic->id;
	int64 last = sequence_last_id(outbox->sequence);
	int64 published = frontier_published(topic);
	int64 horizon = published;
	const Rows *fences;
	Holders holders = {0};
	int waiting = 0;
	bool is_fenced = false;

	if (last <= published)
		return published;
	fences = query("SELECT id, holders FROM reclaim.outbox_fence"
				   " WHERE topic_id = $1 AND id > $2 AND NOT is_quota",
				   q_int(topic), q_bigint(published));
	(void) add_holders(&holders, outbox->sequence);
	foreach_row(fence, fences)
	{
		is_fenced |= row_bigint(fence, 0) >= last;
		if (is_ripe(fence, &holders))
			horizon = Max(horizon, row_bigint(fence, 0));
		else
			waiting++;
	}

	if (!is_fenced && waiting < MAX_WAITING_FENCES &&
		raise_fence(outbox, last, &holders))
		horizon = last;
	else if (horizon > published)
		(void) add_fence(topic, horizon, &(Holders){0}, false);

	/* At a stricter level, a concurrent delete would fail the transaction. */
	if (horizon > published && !IsolationUsesXactSnapshot())
		frontier_prune(topic);
	return horizon;
}

void
frontier_prune(int32 topic)
{
	query("DELETE FROM reclaim.outbox_fence WHERE ctid = ANY (ARRAY("
		  " SELECT ctid FROM reclaim.outbox_fence"
		  " WHERE topic_id = $1 AND id <= $2 AND (id < $2 OR holders <> '{}')"
		  " FOR UPDATE SKIP LOCKED))",
		  q_int(topic), q_bigint(frontier_published(topic)));
}

/*
 * A horizon that was published before the snapshot was taken is safe.  A newer
 * one is safe only if no transaction has ended since.
 */
static int64
find_visible(const Dataset *topic, Snapshot snapshot)
{
	if (!XactReadOnly && !replication_is_following())
	{
		int64 horizon = frontier_advance(outbox_open(topic));
		const SnapshotData *latest = GetLatestSnapshot();

		if (latest->xmax == snapshot->xmax && latest->xcnt == snapshot->xcnt)
			return horizon;
	}
	return horizon_under(topic->id, snapshot, !IsolationUsesXactSnapshot());
}

/* A scan that asked for each row, and got a rising answer, would skip rows. */
int64
frontier_visible(const Dataset *topic)
{
	static CachedHorizon answers[NANSWERS];
	static uint32 nanswers = 0;
	Snapshot snapshot = GetActiveSnapshot();
	CachedHorizon asked = {this_transaction(), topic->id, snapshot->xmax,
						   snapshot->xcnt,
						   IsolationUsesXactSnapshot() ? 0 : snapshot->curcid};

	for (const CachedHorizon *each = answers; each < answers + NANSWERS;
		 each++)
		if (each->transaction == asked.transaction &&
			each->topic == asked.topic && each->xmax == asked.xmax &&
			each->xcnt == asked.xcnt && each->command == asked.command)
			return each->horizon;
	asked.horizon = find_visible(topic, snapshot);
	answers[nanswers++ % NANSWERS] = asked;
	return asked.horizon;
}

void
frontier_set_full(int32 topic, bool is_full)
{
	if (!is_full)
		query("DELETE FROM reclaim.outbox_fence WHERE topic_id = $1 AND id = $2 AND is_quota",
			  q_int(topic), q_bigint(PG_INT64_MAX));
	else if (!query_row("SELECT FROM reclaim.outbox_fence WHERE topic_id = $1 AND id = $2 AND is_quota",
						q_int(topic), q_bigint(PG_INT64_MAX)))
		(void) add_fence(topic, PG_INT64_MAX, &(Holders){0}, true);
}

static void
refuse_id(const HorizonProbe *fence, int64 id)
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

static bool
accept_replicated(int32 topic, Oid table, const HorizonProbe *fence, int64 id)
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

/* Returns true if there is no fence at or above the id at all. */
static bool
check_fences(int32 topic, Oid table, int64 id)
{
	SnapshotData dirty;
	FenceScan fences;
	HorizonProbe fence;
	bool is_clear = true;

	InitDirtySnapshot(dirty);
	fences = fences_from(topic, id, &dirty);
	while (fences_next(&fences, &fence))
	{
		if (!is_holder(&fence.holders, this_transaction()) &&
			!accept_replicated(topic, table, &fence, id))
			refuse_id(&fence, id);
		is_clear = false;
	}
	fences_end(&fences);
	return is_clear;
}

/* A fence that is counted after we have the lock has us among its holders. */
void
frontier_admit(int32 topic, Oid table, Oid sequence, int64 id)
{
	static Clearance last;
	uint64 raised;
	bool is_clear;

	LockRelationOid(sequence, RowExclusiveLock);
	pg_memory_barrier();
	raised = pg_atomic_read_u64(fences_raised(topic));
	if (last.sequence == sequence && last.topic == topic &&
		last.raised == raised && id >= last.lowest)
		return;

	/* A dirty scan can miss both a fence and the one that replaces it. */
	do
	{
		raised = pg_atomic_read_u64(fences_raised(topic));
		is_clear = check_fences(topic, table, id);
	} while (raised != pg_atomic_read_u64(fences_raised(topic)));
	if (is_clear)
		last = (Clearance){sequence, topic, raised, id};
}
