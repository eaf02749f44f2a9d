/*
 * mirror.c
 *		Carrying the sources' changes over to a rewrite's new table.
 *
 * A change is the loss of one row, the gain of one, or both.  Their order
 * cannot be relied on: a user's trigger may change a row again before ours has
 * heard of the first change.  So the log is netted before it is applied.  And
 * a writer who finds nothing to delete logs the loss, for a later gain in the
 * same transaction to cancel.  If one is left, the swap refuses.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/metatable/metatable.h"
#include "compat/row_access.h"
#include "partition/rewrite/mirror.h"
#include "partition/rewrite/target.h"
#include "runtime/step.h"
#include "runtime/worker_slots.h"

struct Mirror
{
	int64 rewrite;
	Oid target;
	bool is_direct; /* false: changes are logged */
	TargetIndexes indexes;
};

typedef struct Replay
{
	const RewriteJob *job;
	Snapshot snapshot;
	FullTransactionId floor;
} Replay;

/* The last transaction of this process to log a loss that it could not apply */
static FullTransactionId xid_with_unapplied_loss;

Mirror *
mirror_begin(int64 rewrite)
{
	Metatable *table = metatable_begin("rewrite", "rewrite_pkey", false);
	const Row *row =
		metatable_find(table, METATABLE_KEY(Int64GetDatum(rewrite)));
	Mirror *mirror = NULL;

	if (row && row_int(row, REWRITE_PHASE) != REWRITE_ABANDONED)
	{
		mirror = palloc(sizeof(Mirror));
		mirror->rewrite = rewrite;
		mirror->target = row_oid(row, REWRITE_TARGET);
		mirror->is_direct = row_int(row, REWRITE_PHASE) > REWRITE_CATCH_UP;
		mirror->indexes.finder = row_text(row, REWRITE_FINDER);
		mirror->indexes.own_uniques = PointerGetDatum(
			PG_DETOAST_DATUM_COPY(row->values[REWRITE_OWN_UNIQUES]));
	}
	metatable_finish(table);
	return mirror;
}

/* Log that a row was gained (+1) or lost (-1).  NULL is no row. */
static void
log_change(const Mirror *mirror, int sign, const bytea *image)
{
	Metatable *table;
	Row *row;

	if (image == NULL)
		return;
	table = metatable_begin("rewrite_change", NULL, true);
	row = metatable_blank(table);
	row_set(row, REWRITE_CHANGE_REWRITE_ID, Int64GetDatum(mirror->rewrite));
	row_set(row, REWRITE_CHANGE_XID,
			FullTransactionIdGetDatum(GetTopFullTransactionId()));
	row_set(row, REWRITE_CHANGE_SIGN, Int32GetDatum(sign));
	row_set(row, REWRITE_CHANGE_IMAGE, PointerGetDatum(image));
	metatable_add(table);
	metatable_finish(table);
}

/* If this transaction logged the loss of an equal row, take that back. */
static bool
cancels_a_loss(const Mirror *mirror, const bytea *image)
{
	return FullTransactionIdEquals(xid_with_unapplied_loss,
								   GetTopFullTransactionId()) &&
		   query("DELETE FROM reclaim.rewrite_change WHERE rewrite_id = $1"
				 " AND xid = $2 AND ctid = (SELECT ctid FROM reclaim.rewrite_change"
				 "  WHERE rewrite_id = $1 AND xid = $2 AND sign < 0 AND image = $3 LIMIT 1)",
				 q_bigint(mirror->rewrite), q_xid(xid_with_unapplied_loss),
				 q_datum(BYTEAOID, PointerGetDatum(image)))
				   ->processed > 0;
}

/* Make a writer's change in the new table.  Either row may be NULL. */
static void
apply_change(const Mirror *mirror, Target *target, const bytea *lost,
			 const bytea *gained)
{
	if (gained && cancels_a_loss(mirror, gained))
		gained = NULL;
	if (lost && target_replace(target, lost, gained))
		return;
	if (lost)
	{
		log_change(mirror, -1, lost);
		xid_with_unapplied_loss = GetTopFullTransactionId();
	}
	if (gained)
		target_insert(target, gained);
}

/*
 * After DDL the tables may no longer fit.  That must not fail the writer, and
 * the swap will refuse in any case.
 */
void
mirror_row(const Mirror *mirror, const TriggerData *trigger)
{
	Relation relation =
		try_table_open(mirror->target,
					   mirror->is_direct ? RowExclusiveLock : AccessShareLock);
	const AttrNumber *map =
		relation ? map_columns(RelationGetDescr(trigger->tg_relation),
							   RelationGetDescr(relation)) :
				   NULL;
	const bytea *lost = NULL;
	const bytea *gained = NULL;
	Target *target;

	if (map && !TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		lost =
			row_image(map, trigger->tg_trigslot, RelationGetDescr(relation));
	if (map && !TRIGGER_FIRED_BY_DELETE(trigger->tg_event))
		gained =
			row_image(map, lost ? trigger->tg_newslot : trigger->tg_trigslot,
					  RelationGetDescr(relation));

	if (!mirror->is_direct)
	{
		log_change(mirror, -1, lost);
		log_change(mirror, +1, gained);
	}
	else if (map && mirror->indexes.finder &&
			 (target = target_open(relation, &mirror->indexes)) != NULL)
	{
		apply_change(mirror, target, lost, gained);
		target_close(target);
	}
	if (relation)
		table_close(relation, NoLock);
}

static int64
delete_log(const RewriteJob *job, Snapshot snapshot, FullTransactionId floor)
{
	return query_run(&(QueryMode){.snapshot = snapshot, .keep_plan = true},
					 "DELETE FROM reclaim.rewrite_change"
					 " WHERE rewrite_id = $1 AND xid >= $2",
					 QUERY_ARGS(q_bigint(job->id), q_xid(floor)))
		->processed;
}

void
mirror_skip_log(const RewriteJob *job, Snapshot snapshot)
{
	delete_log(job, snapshot, InvalidFullTransactionId);
}

/* Insert this many such rows, or delete them if the count is negative. */
static void
apply_net_change(Target *target, const bytea *image, int64 count)
{
	for (; count > 0; count--)
		target_insert(target, image);
	for (; count < 0; count++)
		if (!target_replace(target, image, NULL))
			ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
					errmsg(
						"the new partition lacks a row that the old ones had"),
					errhint("Start again, and leave the new table alone."));
}

/* Index expressions run here, so this is called as the store's owner. */
static void
replay_log(void *arg)
{
	const Replay *replay = arg;
	Relation relation = table_open(replay->job->target, RowExclusiveLock);
	Target *target =
		target_open(relation, &mirror_begin(replay->job->id)->indexes);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim change",
							  ALLOCSET_DEFAULT_SIZES);
	QueryScan *changes =
		query_scan_open(&(QueryMode){.snapshot = replay->snapshot,
									 .keep_plan = true},
						"SELECT image, sum(sign) FROM reclaim.rewrite_change"
						" WHERE rewrite_id = $1 AND xid >= $2"
						" GROUP BY 1 HAVING sum(sign) <> 0 ORDER BY 2",
						QUERY_ARGS(q_bigint(replay->job->id),
								   q_xid(replay->floor)));
	const Row *row;
	int64 done = 0;

	if (target == NULL)
		elog(ERROR, "the new partition has no index that finds a row");
	while ((row = query_scan_next(changes)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		apply_net_change(target, DatumGetByteaP(row->values[0]),
						 row_bigint(row, 1));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
		if (++done % 1000 == 0)
		{
			worker_slot_progress(done, 0);
			wait_check_interrupts();
		}
	}
	query_scan_close(changes);
	target_close(target);
	table_close(relation, NoLock);
	MemoryContextDelete(memory);
}

int64
mirror_apply_log(const RewriteJob *job, FullTransactionId *floor)
{
	Replay replay = {job, RegisterSnapshot(GetLatestSnapshot()), *floor};
	int64 length;

	call_as(job->store->owner, replay_log, &replay);
	length = delete_log(job, replay.snapshot, replay.floor);
	*floor = snapshot_first_unseen(replay.snapshot);
	UnregisterSnapshot(replay.snapshot);
	return length;
}
