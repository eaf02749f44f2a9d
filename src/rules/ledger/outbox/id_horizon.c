/*
 * id_horizon.c
 *		A topic's horizon: the id at or below which no more rows will commit.
 *
 * nextval() keeps a lock on its sequence until its transaction ends.  So read
 * the sequence's last value, and then see who holds that lock: once they have
 * all ended, the value is a horizon.  Nobody waits for them.  The value and
 * its holders are stored as a fence, and a later call finds that they are gone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "base/replication.h"
#include "compat/sequence.h"
#include "rules/ledger/outbox/id_fence.h"
#include "rules/ledger/outbox/id_horizon.h"

/* Behind a slow writer, more fences would only wait for it too. */
#define MAX_WAITING_FENCES 8

#define NANSWERS 64

/* What id_horizon_visible() said under a snapshot */
typedef struct CachedHorizon
{
	int64 transaction;
	int32 topic;
	TransactionId xmax;
	uint32 xcnt;
	CommandId command;
	int64 horizon;
} CachedHorizon;

int64
id_horizon_published(int32 topic)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	int64 horizon = id_fences_horizon(topic, snapshot, true);

	UnregisterSnapshot(snapshot);
	return horizon;
}

/*
 * Add a fence, and return true if it has no holders.  A writer that came after
 * "holders" was read may have looked before the fence was there, so it becomes
 * a holder too.
 */
static bool
add_fence_behind_writers(const Outbox *outbox, int64 id,
						 const FenceHolders *holders)
{
	QueryArg first = id_fence_add(outbox->topic->id, id, holders);
	FenceHolders now;
	bool has_recovered = false;
	bool has_newcomer = false;

	now.ids = sequence_users(outbox->sequence, &now.count, &has_recovered);
	for (int i = 0; i < now.count; i++)
		has_newcomer |= !fence_holders_include(holders, now.ids[i]);
	if (has_newcomer)
	{
		(void) id_fence_add(outbox->topic->id, id, &now);
		query("DELETE FROM reclaim.outbox_fence WHERE ctid = $1", first);
	}
	return holders->count == 0 && !has_newcomer;
}

/* "has_recovered": one of "now" may be a holder under another id. */
static bool
holders_have_ended(const Row *fence, const FenceHolders *now,
				   bool has_recovered)
{
	int count;
	const int64 *holders = row_bigints(fence, 1, &count);

	for (int i = 0; i < count; i++)
		if (has_recovered || fence_holders_include(now, holders[i]))
			return false;
	return true;
}

/* Read the last value and the fences before the holders, or one is missed. */
int64
id_horizon_advance(const Outbox *outbox)
{
	int32 topic = outbox->topic->id;
	int64 last = sequence_last_drawn(outbox->sequence);
	int64 published = id_horizon_published(topic);
	int64 horizon = published;
	const Rows *fences;
	FenceHolders holders;
	bool has_recovered = false;
	int waiting = 0;
	bool is_fenced = false;

	if (last <= published)
		return published;
	fences = query("SELECT id, holders FROM reclaim.outbox_fence"
				   " WHERE topic_id = $1 AND id > $2 AND NOT is_quota",
				   q_int(topic), q_bigint(published));
	holders.ids =
		sequence_users(outbox->sequence, &holders.count, &has_recovered);
	foreach_row(fence, fences)
	{
		is_fenced |= row_bigint(fence, 0) >= last;
		if (holders_have_ended(fence, &holders, has_recovered))
			horizon = Max(horizon, row_bigint(fence, 0));
		else
			waiting++;
	}

	if (!is_fenced && waiting < MAX_WAITING_FENCES &&
		add_fence_behind_writers(outbox, last, &holders))
		horizon = last;
	else if (horizon > published)
		(void) id_fence_add(topic, horizon, &(FenceHolders){0});

	/* At a stricter level, a concurrent delete would fail the transaction. */
	if (horizon > published && !IsolationUsesXactSnapshot())
		id_horizon_prune(topic);
	return horizon;
}

void
id_horizon_prune(int32 topic)
{
	query("DELETE FROM reclaim.outbox_fence WHERE ctid = ANY (ARRAY("
		  " SELECT ctid FROM reclaim.outbox_fence"
		  " WHERE topic_id = $1 AND id <= $2 AND (id < $2 OR holders <> '{}')"
		  " FOR UPDATE SKIP LOCKED))",
		  q_int(topic), q_bigint(id_horizon_published(topic)));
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
		int64 horizon = id_horizon_advance(outbox_open_with_sequence(topic));
		const SnapshotData *latest = GetLatestSnapshot();

		if (latest->xmax == snapshot->xmax && latest->xcnt == snapshot->xcnt)
			return horizon;
	}
	else if (!outbox_open(topic)->is_guarded)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("topic \"%s\" has no horizon for a read-only transaction",
					   topic->name),
				errdetail(
					"Passes publish one only while it has a cursor that is acknowledged."),
				errhint("Create one with cursor_create()."));
	return id_fences_horizon(topic->id, snapshot,
							 !IsolationUsesXactSnapshot());
}

/*
 * A scan may ask for each row, and would skip rows if the answer rose.  So the
 * same snapshot always gets the same answer.
 */
int64
id_horizon_visible(const Dataset *topic)
{
	static CachedHorizon answers[NANSWERS];
	static uint32 nanswers = 0;
	Snapshot snapshot = GetActiveSnapshot();
	CachedHorizon asked = {own_virtual_xid(), topic->id, snapshot->xmax,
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
