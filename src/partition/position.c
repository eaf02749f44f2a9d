/*
 * position.c
 *		Which partitions the writers have moved on from.
 *
 * A partition is finished when the table's position is at or above its upper
 * bound.  For a time key that is the present; for an integer key, the last
 * value of its sequence, or failing that the highest partition with a row.
 * Sealing too early loses nothing, but would fail somebody's INSERT.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "utils/snapmgr.h"

#include "compat/foreach.h"
#include "partition/catalog.h"

/* An id this near the position may be drawn, and not yet inserted. */
#define IDS_IN_FLIGHT 10000

/*
 * (start, pid) of the oldest other transaction, or NULL.  now() is the start
 * of a transaction, so an old one still writes old rows.
 */
static const Row *
oldest_transaction(void)
{
	return query_row("SELECT xact_start, pid FROM pg_stat_get_activity(NULL)"
					 " WHERE datid = $1 AND backend_type = 'client backend'"
					 "  AND xact_start IS NOT NULL AND pid <> pg_backend_pid()"
					 " ORDER BY 1 LIMIT 1",
					 q_oid(MyDatabaseId));
}

/* The earliest that now() can be in any open transaction */
static TimestampTz
oldest_now(void)
{
	const Row *other = oldest_transaction();
	TimestampTz own = GetCurrentTransactionStartTimestamp();

	return other ? Min(own, row_time(other, 0)) : own;
}

bool
relation_has_rows(Oid relation)
{
	Relation heap;
	bool found = false;

	if (!ConditionalLockRelationOid(relation, AccessShareLock))
		return false;
	heap = try_table_open(relation, NoLock);
	if (heap && heap->rd_rel->relkind == RELKIND_RELATION)
	{
		Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
		TableScanDesc scan = table_beginscan(heap, snapshot, 0, NULL);
		TupleTableSlot *slot = table_slot_create(heap, NULL);

		found = table_scan_getnextslot(scan, ForwardScanDirection, slot);
		ExecDropSingleTupleTableSlot(slot);
		table_endscan(scan);
		UnregisterSnapshot(snapshot);
	}
	else if (heap)
		foreach_row(row,
					query("SELECT inhrelid FROM pg_inherits WHERE inhparent = $1",
						  q_oid(relation)))
			found = found || relation_has_rows(row_oid(row, 0));
	if (heap)
		table_close(heap, NoLock);
	UnlockRelationOid(relation, AccessShareLock);
	return found;
}

/* The lower bound of the highest partition that has a row */
static int64
position_of_rows(const PartitionedTable *table)
{
	for (int i = list_length(table->partitions) - 1; i >= 0; i--)
	{
		const Partition *partition = list_nth(table->partitions, i);

		if (!partition->is_default && partition->bytes > 0 &&
			relation_has_rows(partition->relation))
			return partition->lower;
	}
	return BOUND_MIN;
}

/* nextval() keeps a lock on the sequence until its transaction ends. */
static bool
is_being_drawn_from(Oid sequence)
{
	LOCKTAG tag;
	int count = 0;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, sequence);
	if (!RecoveryInProgress())
		pfree(GetLockConflicts(&tag, ShareLock, &count));
	return count > 0;
}

/* One that counts down finishes no partition. */
bool
partitions_sequence_position(const PartitionedTable *table, int64 *position)
{
	Oid sequence = partitions_sequence(table, table->key_column);
	const Row *row;

	if (!OidIsValid(sequence))
		return false;
	row = result_first(query_run(&(QueryMode){.bulk = true},
								 psprintf("SELECT last_value, seqincrement > 0"
										  " FROM %s, pg_sequence"
										  " WHERE is_called AND seqrelid = $1",
										  relation_name(sequence)),
								 QUERY_ARGS(q_oid(sequence))));
	if (row)
		*position = row_bool(row, 1) ? row_bigint(row, 0) : BOUND_MIN;
	return row != NULL;
}

/*
 * Sets the position, and returns how far partitions are finished.  Just after
 * the sequence has crossed a bound, an id below it may still be on its way.
 */
static int64
find_integer_position(PartitionedTable *table)
{
	int64 crossed = BOUND_MIN;

	if (!partitions_sequence_position(table, &table->position))
		return table->position = position_of_rows(table);

	foreach_ptr(Partition, partition, table->partitions)
		if (partition->upper <= table->position)
			crossed = partition->upper;
	if (crossed != BOUND_MIN &&
		(uint64) table->position - (uint64) crossed < IDS_IN_FLIGHT &&
		is_being_drawn_from(partitions_sequence(table, table->key_column)))
		return crossed - 1;
	return table->position;
}

void
partitions_find_position(PartitionedTable *table)
{
	int64 finished_through;

	if (table->is_by_time)
	{
		table->position = GetCurrentTimestamp();
		finished_through =
			oldest_now() -
			setting_usecs(&table->store->settings, "seal_after");
	}
	else
		finished_through = find_integer_position(table);

	foreach_entry(entry, table)
	{
		Partition *partition = &entry->partition;

		partition->is_finished = partition->upper != BOUND_MAX &&
								 entry->relkind != RELKIND_FOREIGN_TABLE &&
								 (partition->upper <= finished_through ||
								  partition->seal != SEAL_NONE);
	}
}

static const char *
why_time_is_open(const PartitionedTable *table, const Partition *partition)
{
	int64 delay = setting_usecs(&table->store->settings, "seal_after");
	const Row *other;

	if (partition->upper > table->position - delay)
		return "it takes late rows until seal_after has passed";
	other = oldest_transaction();
	if (other && partition->upper > row_time(other, 0) - delay)
		return psprintf("the transaction of backend %d began in its time",
						row_int(other, 1));
	return "this transaction began in its time";
}

/* The detail of an unfinished partition's hold */
static const char *
why_open(const PartitionedTable *table, const Partition *partition)
{
	if (partition->is_default)
		return "it is the DEFAULT partition";
	if (partition->upper == BOUND_MAX)
		return "it has no upper bound";
	if (entry_of(partition)->relkind == RELKIND_FOREIGN_TABLE)
		return "it is a foreign table";
	if (partition->upper > table->position)
		return psprintf("it takes rows until \"%s\" reaches %s",
						table->key_column,
						partition_bound_text(table, partition->upper));
	return table->is_by_time ?
			   why_time_is_open(table, partition) :
			   "an open transaction may have drawn one of its ids";
}

Hold *
partition_open_hold(const PartitionedTable *table, const Partition *partition)
{
	return linitial(add_hold(NIL, .kind = "open", .holder = table->name,
							 .detail = why_open(table, partition)));
}
