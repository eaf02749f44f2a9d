/*
 * cursor.c
 *		A topic's cursors: their marks, and their single acknowledgements.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "rules/ledger/chain.h"
#include "rules/ledger/cursor.h"
#include "rules/ledger/topic.h"

#define MAX_CURSORS 10000

static Cursor
cursor_from_row(const Row *row)
{
	return (Cursor){row_int(row, TOPIC_CURSOR_TOPIC_ID),
					row_text(row, TOPIC_CURSOR_NAME),
					{row_bigint(row, TOPIC_CURSOR_LEDGER_ID),
					 row_bigint(row, TOPIC_CURSOR_ENTRY)},
					row_bigint(row, TOPIC_CURSOR_SINGLES),
					row_time(row, TOPIC_CURSOR_MOVED_AT)};
}

List *
cursors_of(int32 topic)
{
	List *cursors = NIL;

	foreach_row(row,
				query("SELECT * FROM reclaim.topic_cursor WHERE topic_id = $1"
					  " ORDER BY ledger_id, entry, name",
					  q_int(topic)))
	{
		Cursor *cursor = palloc(sizeof(Cursor));

		*cursor = cursor_from_row(row);
		cursors = lappend(cursors, cursor);
	}
	return cursors;
}

static Cursor
found_cursor(const Dataset *topic, const char *name, const Row *row)
{
	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("topic \"%s\" has no cursor \"%.200s\"", topic->name,
					   name),
				errhint("Create it with cursor_create()."));
	return cursor_from_row(row);
}

Position
cursor_visible_mark(const Dataset *topic, const char *name)
{
	const Row *row = result_first(
		query_run(&(QueryMode){.snapshot = GetActiveSnapshot(),
							   .keep_plan = true},
				  "SELECT * FROM reclaim.topic_cursor WHERE topic_id = $1 AND name = $2",
				  QUERY_ARGS(q_int(topic->id), q_text(name))));

	return found_cursor(topic, name, row).mark;
}

void
cursor_add(const Dataset *topic, const char *name, Position mark)
{
	TopicHead head = topic_lock(topic->id);

	if (++head.cursors > MAX_CURSORS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a topic may have at most %d cursors", MAX_CURSORS));
	if (query("INSERT INTO reclaim.topic_cursor VALUES ($3, $4, 0, clock_timestamp(), $1, $2)"
			  " ON CONFLICT DO NOTHING",
			  q_int(topic->id), q_text(name), q_bigint(mark.ledger),
			  q_bigint(mark.entry))
			->processed == 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("topic \"%s\" already has a cursor \"%s\"", topic->name,
					   name),
				errhint("To move it, use cursor_seek()."));
	topic_save(topic->id, head);
}

void
cursor_remove(const Dataset *topic, const char *name)
{
	TopicHead head = topic_lock(topic->id);
	Cursor cursor = cursor_lock(topic, name);

	cursor_reset(&cursor, cursor.mark);
	metatable_remove(cursor.table);
	metatable_finish(cursor.table);
	head.cursors--;
	topic_save(topic->id, head);
}

Cursor
cursor_lock(const Dataset *topic, const char *name)
{
	Metatable *table =
		metatable_begin("topic_cursor", "topic_cursor_pkey", true);
	Row *row =
		metatable_find_locked(table, METATABLE_KEY(Int32GetDatum(topic->id),
												   CStringGetTextDatum(name)));
	Cursor cursor = found_cursor(topic, name, row);

	cursor.table = table;
	cursor.row = row;
	return cursor;
}

void
cursor_release(Cursor *cursor)
{
	Row *row = cursor->row;
	bool moved =
		cursor->mark.ledger != row_bigint(row, TOPIC_CURSOR_LEDGER_ID) ||
		cursor->mark.entry != row_bigint(row, TOPIC_CURSOR_ENTRY);

	if (moved)
		row_set(row, TOPIC_CURSOR_MOVED_AT,
				TimestampTzGetDatum(GetCurrentTimestamp()));
	if (moved || cursor->singles != row_bigint(row, TOPIC_CURSOR_SINGLES))
	{
		row_set(row, TOPIC_CURSOR_LEDGER_ID,
				Int64GetDatum(cursor->mark.ledger));
		row_set(row, TOPIC_CURSOR_ENTRY, Int64GetDatum(cursor->mark.entry));
		row_set(row, TOPIC_CURSOR_SINGLES, Int64GetDatum(cursor->singles));
		metatable_save(cursor->table);
	}
	metatable_finish(cursor->table);
}

static bool
find_single(Metatable *singles, const Cursor *cursor, Position entry)
{
	return metatable_find(singles,
						  METATABLE_KEY(Int32GetDatum(cursor->topic),
										CStringGetTextDatum(cursor->name),
										Int64GetDatum(entry.ledger),
										Int64GetDatum(entry.entry))) != NULL;
}

static void
drop_singles_through(Cursor *cursor, Position last)
{
	if (cursor->singles > 0)
		cursor->singles -=
			query("DELETE FROM reclaim.topic_single"
				  " WHERE topic_id = $1 AND cursor = $2"
				  "  AND (ledger_id, entry) > ($3, $4) AND (ledger_id, entry) <= ($5, $6)",
				  q_int(cursor->topic), q_text(cursor->name),
				  q_bigint(cursor->mark.ledger), q_bigint(cursor->mark.entry),
				  q_bigint(last.ledger), q_bigint(last.entry))
				->processed;
}

/* Move the mark over the singles that directly follow it. */
static void
close_gap(Cursor *cursor)
{
	Metatable *singles;
	Ledger ledger = {0};
	Position next = cursor->mark;

	if (cursor->singles == 0)
		return;
	singles = metatable_begin("topic_single", "topic_single_pkey", true);
	while (cursor->singles > 0 && chain_step(cursor->topic, &next, &ledger) &&
		   find_single(singles, cursor, next))
	{
		metatable_remove(singles);
		cursor->singles--;
		cursor->mark = next;
	}
	metatable_finish(singles);
}

void
cursor_advance(Cursor *cursor, Position mark)
{
	if (position_precedes(cursor->mark, mark))
	{
		drop_singles_through(cursor, mark);
		cursor->mark = mark;
	}
	close_gap(cursor);
}

void
cursor_note_single(Cursor *cursor, Position entry)
{
	Metatable *singles =
		metatable_begin("topic_single", "topic_single_pkey", true);

	if (!find_single(singles, cursor, entry))
	{
		Row *row = metatable_blank(singles);

		row_set(row, TOPIC_SINGLE_LEDGER_ID, Int64GetDatum(entry.ledger));
		row_set(row, TOPIC_SINGLE_ENTRY, Int64GetDatum(entry.entry));
		row_set(row, TOPIC_SINGLE_TOPIC_ID, Int32GetDatum(cursor->topic));
		row_set(row, TOPIC_SINGLE_CURSOR, CStringGetTextDatum(cursor->name));
		metatable_add(singles);
		cursor->singles++;
	}
	metatable_finish(singles);
}

void
cursor_reset(Cursor *cursor, Position mark)
{
	drop_singles_through(cursor, (Position){PG_INT64_MAX, PG_INT64_MAX});
	cursor->mark = mark;
}

void
cursors_push(const Dataset *topic, Position floor)
{
	foreach_row(row,
				query("SELECT name FROM reclaim.topic_cursor"
					  " WHERE topic_id = $1 AND (ledger_id, entry) < ($2, $3)"
					  " FOR NO KEY UPDATE SKIP LOCKED",
					  q_int(topic->id), q_bigint(floor.ledger),
					  q_bigint(floor.entry)))
	{
		Cursor cursor = cursor_lock(topic, row_text(row, 0));

		cursor_advance(&cursor, floor);
		cursor_release(&cursor);
	}
}
