/*
 * state.c
 *		How far a table journal has been read, and whether that still holds.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "model/object.h"
#include "model/object_state.h"
#include "rules/journal/journal.h"
#include "rules/journal/table/table_journal.h"
#include "runtime/wake.h"

void
table_journal_create(const Dataset *journal)
{
	const RowFormat *format = row_format(journal, partitions_enlist(journal));

	query("UPDATE reclaim.journal SET style = 'rows' WHERE id = $1",
		  q_int(journal->id));
	query("INSERT INTO reclaim.journal_table VALUES ($1, $2, $3)",
		  q_bigint(BOUND_MIN), q_int(journal->id), q_text(format->signature));
}

/*
 * The segments must be the table's first partitions, with their seals intact.
 * Only those that we have condemned may be missing.
 */
static bool
match_segments(TableJournal *state)
{
	const List *partitions = state->table->partitions;

	foreach_row(segment,
				query("SELECT s.id, s.place, (SELECT state <>" SQL_LIVE
					  "FROM reclaim.object WHERE id = s.id)"
					  " FROM reclaim.journal_segment s WHERE journal_id = $1 ORDER BY place",
					  q_int(state->journal->id)))
	{
		const Partition *partition = state->nread < list_length(partitions) ?
										 list_nth(partitions, state->nread) :
										 NULL;

		if (partition && partition->object == row_bigint(segment, 0))
		{
			if (partition->upper != row_bigint(segment, 1) ||
				(!partition->is_deleting &&
				 (partition->seal != SEAL_ALL || partition->is_detaching)))
				return false;
			state->nread++;
		}
		else if (!row_bool(segment, 2) ||
				 partition_of_object(state->table, row_bigint(segment, 0)))
			return false;
	}
	return true;
}

TableJournal *
table_journal_load(const Dataset *journal, PartitionedTable *table)
{
	TableJournal *state = palloc(sizeof(TableJournal));
	const Row *row =
		query_row("SELECT read_before, signature FROM reclaim.journal_table WHERE id = $1",
				  q_int(journal->id));

	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("journal \"%s\" has no row in reclaim.journal_table",
					   journal->name),
				errhint("If a restore is running, wait for it."));
	*state = (TableJournal){journal, table, row_format(journal, table),
							.read_before = row_bigint(row, 0)};
	state->is_stale =
		row_is_null(row, 1) ||
		strcmp(row_text(row, 1), state->format->signature) != 0 ||
		!match_segments(state);
	if (state->is_stale)
		state->nread = 0;
	foreach_ptr(Partition, partition, table->partitions)
		state->rewrite = Max(state->rewrite, partition->rewrite);
	return state;
}

/*
 * The caller holds LOCK_JUDGE and LOCK_JOURNAL.  A second reading cannot tell
 * a flaw of the history from an add that we dropped, so those flaws are kept.
 */
void
table_journal_reset(const TableJournal *state)
{
	QueryArg journal = q_int(state->journal->id);

	foreach_ptr(Partition, partition, state->table->partitions)
		if (partition->object != 0 && !partition->is_live)
			objects_rescue(&partition->object, 1);
	query("UPDATE reclaim.journal_table SET signature = $2, read_before = greatest(read_before,"
		  " (SELECT max(place) FROM reclaim.journal_segment WHERE journal_id = $1)) WHERE id = $1",
		  journal, q_text(state->rewrite ? NULL : state->format->signature));
	query("DELETE FROM reclaim.journal_flaw f WHERE journal_id = $1 AND (NOT is_of_history"
		  " OR NOT EXISTS (SELECT FROM reclaim.object WHERE id = f.segment_id))",
		  journal);
	query("DELETE FROM reclaim.journal_chunk WHERE journal_id = $1", journal);
	segments_forget(state->journal);
}

void
table_journal_unseal(const Dataset *journal, const char *key)
{
	TableJournal *state;
	Partition *partition;

	lock_take(LOCK_JUDGE, journal->id, ExclusiveLock);
	journal_lock(journal);
	state = table_journal_load(journal, partitions_sync(journal));
	partition = partition_named(state->table, key);
	if (partition == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("\"%s\" is not a partition of table %s", key,
					   state->table->name));
	if (partition->seal == SEAL_NONE)
		return;

	table_journal_reset(state);
	if (objects_rescue(&partition->object, 1) == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot unseal partition %s", partition->name),
				errdetail("It is being deleted."));
	query("DELETE FROM reclaim.journal_flaw WHERE journal_id = $1 AND segment_id = $2",
		  q_int(journal->id), q_bigint(partition->object));
	partition_unseal(state->table, partition);
	wake_at_commit();
}

void
table_journal_adopted(const Dataset *journal)
{
	query("UPDATE reclaim.journal_table SET signature = NULL WHERE id = $1",
		  q_int(journal->id));
}

void
table_journal_forget(const Dataset *journal)
{
	QueryArg id = q_int(journal->id);

	partitions_forget(journal);
	query("DELETE FROM reclaim.journal_flaw WHERE journal_id = $1", id);
	query("DELETE FROM reclaim.journal_chunk WHERE journal_id = $1", id);
	query("DELETE FROM reclaim.journal_table WHERE id = $1", id);
}
