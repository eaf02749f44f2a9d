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

/* Keeps out all that condemns in the journal, until the commit. */
static TableJournal *
lock_and_load(const Dataset *journal)
{
	lock_take(LOCK_JUDGE, journal->id, ExclusiveLock);
	journal_lock(journal);
	return table_journal_load(journal, partitions_sync(journal));
}

/*
 * A compaction may have left out rows that now count.  It cannot be undone, so
 * the tables that it replaced become the user's.
 */
static void
give_up_replaced_tables(const Dataset *journal)
{
	const Row *replaced =
		query_row("SELECT array_agg(id), string_agg(key, ', ' ORDER BY id) FROM ("
				  " SELECT o.id, o.key FROM reclaim.partition p JOIN reclaim.object o USING (id)"
				  " WHERE p.store_id = $1 AND p.is_retired AND o.state =" SQL_CONDEMNED
				  "FOR UPDATE OF o) r",
				  q_int(journal->store->id));
	const int64 *objects;
	int count;

	if (row_is_null(replaced, 0))
		return;
	objects = row_bigints(replaced, 0, &count);
	objects_forget(objects, count);
	(void) partitions_sync(journal);
	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("journal \"%s\" was compacted under its old settings",
				   journal->name),
			errdetail("These tables have the rows from before, and will not be dropped: %s.",
					  row_text(replaced, 1)),
			errhint(
				"If rows are missing, put them back after journal_unseal(). Then drop the tables."));
}

/* This cannot wait for a pass, because a purge may come first. */
void
table_journal_altered(const Dataset *journal)
{
	const Row *read_as =
		query_row("SELECT signature FROM reclaim.journal_table WHERE id = $1"
				  " AND signature IS NOT NULL",
				  q_int(journal->id));

	if (read_as &&
		format_extends(row_format(journal, partitions_table(journal->store)),
					   row_text(read_as, 0)))
		return;
	table_journal_reset(lock_and_load(journal));
	give_up_replaced_tables(journal);
	wake_at_commit();
}

void
table_journal_unseal(const Dataset *journal, const char *key)
{
	const TableJournal *state = lock_and_load(journal);
	Partition *partition = partition_named(state->table, key);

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
