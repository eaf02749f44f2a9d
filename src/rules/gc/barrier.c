/*
 * barrier.c
 *		Waiting out the writers that may have missed a fence.
 *
 * A writer may have missed a fence if it had its xid when the fence committed.
 * That xid may be higher than the fence's own.  So we note, at some later
 * moment, which fences have committed and what the next xid is, and wait for
 * every xid below that.  The note is kept from pass to pass, because a busy
 * server may never have a moment with no writer.
 */
#include "postgres.h"

#include "access/transam.h"

#include "compat/oldest_writer.h"
#include "rules/gc/barrier.h"
#include "runtime/step.h"

/* Ordinary transactions end within this time. */
#define BARRIER_WAIT_MS 50

typedef struct OldestWriter
{
	FullTransactionId xid; /* every lower xid of this database has ended */
	const char *name;	   /* NULL: there is none, and that was the next xid */
} OldestWriter;

typedef struct Barrier
{
	const Dataset *collection;
	FullTransactionId wanted;
	FullTransactionId settled;
	FullTransactionId pending;
	FullTransactionId writers;
} Barrier;

/* A transaction is listed as prepared before its backend lets go of the xid. */
static OldestWriter
oldest_writer(void)
{
	OldestWriter oldest = {ReadNextFullTransactionId()};
	int pid = oldest_writing_backend(&oldest.xid);

	if (pid != 0)
		oldest.name = psprintf("backend %d", pid);
	foreach_row(row, query("SELECT transaction, gid FROM pg_prepared_xacts"
						   " WHERE database = current_database()"))
		if (lower_xid(&oldest.xid, DatumGetTransactionId(row->values[0])))
			oldest.name =
				psprintf("prepared transaction %s", row_text(row, 1));
	return oldest;
}

static void
read_barrier(Barrier *barrier)
{
	const Row *row =
		query_row("SELECT settled_below, pending_below, writers_below"
				  " FROM reclaim.gc_barrier WHERE collection_id = $1",
				  q_int(barrier->collection->id));

	barrier->settled = row ? row_xid(row, 0) : InvalidFullTransactionId;
	barrier->pending = row ? row_xid(row, 1) : InvalidFullTransactionId;
	barrier->writers = row ? row_xid(row, 2) : InvalidFullTransactionId;
}

/*
 * Settle the noted fences if their writers have ended, and note the next ones.
 * The step gets its own xid only after it has read the next one, so the xids
 * that it stores cannot be handed out again after a crash.
 */
static void
advance(void *arg)
{
	Barrier *barrier = arg;
	OldestWriter oldest = oldest_writer();

	read_barrier(barrier);
	if (oldest.name == NULL)
		barrier->settled = oldest.xid;
	else if (FullTransactionIdFollowsOrEquals(oldest.xid, barrier->writers) &&
			 FullTransactionIdFollowsOrEquals(barrier->wanted,
											  barrier->settled))
	{
		barrier->settled = barrier->pending;
		query("INSERT INTO reclaim.gc_barrier VALUES ($1, $2, $3, $4)"
			  " ON CONFLICT (collection_id) DO UPDATE"
			  " SET settled_below = $2, pending_below = $3, writers_below = $4",
			  q_int(barrier->collection->id), q_xid(barrier->settled),
			  q_xid(oldest.xid), q_xid(ReadNextFullTransactionId()));
	}
}

FullTransactionId
barrier_wait(const Dataset *collection, FullTransactionId wanted)
{
	Barrier barrier = {collection, wanted};

	for (int waited = 0;; waited += 2)
	{
		step_run(advance, &barrier);
		if (FullTransactionIdPrecedes(wanted, barrier.settled) ||
			waited >= BARRIER_WAIT_MS)
			return barrier.settled;
		wait_sleep(2, WAIT_FOR_TRANSACTIONS);
	}
}

Hold *
barrier_hold(const Dataset *collection, FullTransactionId fence)
{
	Barrier barrier = {collection};
	OldestWriter oldest;

	read_barrier(&barrier);
	if (FullTransactionIdPrecedes(fence, barrier.settled))
		return NULL;
	oldest = oldest_writer();
	if (oldest.name == NULL ||
		(FullTransactionIdFollows(oldest.xid, fence) &&
		 FullTransactionIdFollowsOrEquals(oldest.xid, barrier.writers)))
		return NULL;
	return linitial(
		add_hold(NIL, .kind = "snapshot", .holder = oldest.name,
				 .detail =
					 "it may have written a reference without seeing the condemnation",
				 .hint = "End that transaction."));
}

void
barrier_reset(const Dataset *collection)
{
	query("DELETE FROM reclaim.gc_barrier WHERE collection_id = $1",
		  q_int(collection->id));
}
