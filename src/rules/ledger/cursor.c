/*
 * cursor.c
 *		A topic's cursors: their marks, and their single acknowledgements.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "base/args.h"
#include "base/schema.h"
#include "rules/ledger/ledger.h"
#include "rules/ledger/chain.h"
#include "rules/ledger/cursor.h"
#include "rules/ledger/topic.h"

#define MAX_CURSORS 10000

static Cursor
cursor_from_row(const Row *row)
{
	Cursor cursor = {.topic = row_int(row, TOPIC_CURSOR_TOPIC_ID),
					 .name = row_text(row, TOPIC_CURSOR_NAME),
					 .mark = {row_bigint(row, TOPIC_CURSOR_LEDGER_ID),
							  row_bigint(row, TOPIC_CURSOR_ENTRY)},
					 .singles = row_bigint(row, TOPIC_CURSOR_SINGLES),
					 .moved_at = row_time(row, TOPIC_CURSOR_MOVED_AT)};

	cursor.own = cursor.mark;
	if (!schema_is_current())
		return cursor;
	if (!row_is_null(row, TOPIC_CURSOR_OWN_ENTRY))
		cursor.own = (Position){row_bigint(row, TOPIC_CURSOR_OWN_LEDGER),
								row_bigint(row, TOPIC_CURSOR_OWN_ENTRY)};
	cursor.owner = row_oid(row, TOPIC_CURSOR_OWNER);
	cursor.slot = row_text(row, TOPIC_CURSOR_SLOT);
	cursor.query = row_text(row, TOPIC_CURSOR_QUERY);
	cursor.query_role = row_oid(row, TOPIC_CURSOR_QUERY_ROLE);
	cursor.problem = row_text(row, TOPIC_CURSOR_PROBLEM);
	cursor.problem_since = row_time(row, TOPIC_CURSOR_PROBLEM_SINCE);
	return cursor;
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

static int
compare_marks(const ListCell *a, const ListCell *b)
{
	const Cursor *x = lfirst(a);
	const Cursor *y = lfirst(b);

	if (position_equals(x->mark, y->mark))
		return strcmp(x->name, y->name);
	return position_precedes(x->mark, y->mark) ? -1 : 1;
}

void
cursors_sort(List *cursors)
{
	list_sort(cursors, compare_marks);
}

bool
user_owns_a_cursor(int32 topic)
{
	return schema_is_current() &&
		   query_row("SELECT FROM reclaim.topic_cursor"
					 " WHERE topic_id = $1 AND pg_has_role($2, owner::oid, 'USAGE') LIMIT 1",
					 q_int(topic), q_oid(GetUserId()));
}

Dataset *
topic_for_consumer(FunctionCallInfo fcinfo)
{
	Dataset *topic = dataset_named(arg_text(fcinfo, 0, "topic"));

	if (topic && topic->rule == &topic_rule &&
		(user_may_use(topic->owner) || user_owns_a_cursor(topic->id)))
		return topic;
	return dataset_from_arg(fcinfo, &topic_rule);
}

/*
 * Consumers may all be members of the topic's owner.  So that membership does
 * not reach a cursor with an owner; being that very role does.
 */
static void
check_may_change(const Dataset *topic, const Cursor *cursor)
{
	if (OidIsValid(cursor->owner) && user_may_use(cursor->owner))
		return;
	if (!OidIsValid(cursor->owner) || owner_hold(cursor->owner))
		check_user_may_use(topic->owner, "cursor", cursor->name);
	else if (GetUserId() != topic->owner)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for cursor \"%s\"", cursor->name),
				errdetail("It belongs to role \"%s\".",
						  GetUserNameFromId(cursor->owner, false)),
				errhint(
					"Be a member of that role, or SET ROLE to the topic's owner."));
}

static void
check_acknowledges(const Cursor *cursor)
{
	if (cursor->slot || cursor->query)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cursor \"%s\" follows a %s", cursor->name,
					   cursor->slot ? "replication slot" : "query"),
				errdetail("Its consumer keeps the position itself."),
				errhint("The view reclaim.cursors shows where it is."));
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
	Cursor cursor = found_cursor(topic, name, row);

	check_acknowledges(&cursor);
	return cursor.mark;
}

void
cursor_add(const Dataset *topic, const Cursor *cursor)
{
	TopicHead head = topic_lock(topic->id);

	if (++head.cursors > MAX_CURSORS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a topic may have at most %d cursors", MAX_CURSORS));
	if (query("INSERT INTO reclaim.topic_cursor VALUES ($3, $4, 0, clock_timestamp(), $1, $2)"
			  " ON CONFLICT DO NOTHING",
			  q_int(topic->id), q_text(cursor->name),
			  q_bigint(cursor->mark.ledger), q_bigint(cursor->mark.entry))
			->processed == 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("topic \"%s\" already has a cursor \"%s\"", topic->name,
					   cursor->name),
				errhint("To move it, use cursor_seek()."));
	if (OidIsValid(cursor->owner) || cursor->slot || cursor->query)
		query("UPDATE reclaim.topic_cursor SET owner = nullif($3, 0::oid), slot = $4,"
			  " query = $5, query_role = nullif($6, 0::oid) WHERE topic_id = $1 AND name = $2",
			  q_int(topic->id), q_text(cursor->name), q_oid(cursor->owner),
			  q_text(cursor->slot), q_text(cursor->query),
			  q_oid(cursor->query_role));
	topic_save(topic->id, head);
}

void
cursor_remove(const Dataset *topic, const char *name)
{
	TopicHead head = topic_lock(topic->id);
	Cursor cursor = cursor_lock(topic, name);

	check_may_change(topic, &cursor);
	cursor_reset(&cursor, cursor.mark);
	metatable_remove(cursor.table);
	metatable_finish(cursor.table);
	head.cursors--;
	topic_save(topic->id, head);
}

void
cursor_give(const Dataset *topic, const char *name, Oid owner)
{
	Cursor cursor = cursor_lock(topic, name);

	check_may_change(topic, &cursor);
	cursor_release(&cursor);
	query("UPDATE reclaim.topic_cursor SET owner = nullif($3, 0::oid)"
		  " WHERE topic_id = $1 AND name = $2",
		  q_int(topic->id), q_text(name), q_oid(owner));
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

Cursor
cursor_lock_to_move(const Dataset *topic, const char *name)
{
	Cursor cursor = cursor_lock(topic, name);

	check_may_change(topic, &cursor);
	check_acknowledges(&cursor);
	return cursor;
}

void
cursor_release(Cursor *cursor)
{
	Row *row = cursor->row;
	Cursor before = cursor_from_row(row);
	bool moved = !position_equals(cursor->mark, before.mark);

	Assert(!position_precedes(cursor->mark, cursor->own));
	if (moved)
		row_set(row, TOPIC_CURSOR_MOVED_AT,
				TimestampTzGetDatum(GetCurrentTimestamp()));
	if (moved || cursor->singles != before.singles ||
		!position_equals(cursor->own, before.own))
	{
		row_set(row, TOPIC_CURSOR_LEDGER_ID,
				Int64GetDatum(cursor->mark.ledger));
		row_set(row, TOPIC_CURSOR_ENTRY, Int64GetDatum(cursor->mark.entry));
		row_set(row, TOPIC_CURSOR_SINGLES, Int64GetDatum(cursor->singles));
		row_set(row, TOPIC_CURSOR_OWN_LEDGER,
				Int64GetDatum(cursor->own.ledger));
		row_set(row, TOPIC_CURSOR_OWN_ENTRY, Int64GetDatum(cursor->own.entry));
		row->nulls[TOPIC_CURSOR_OWN_LEDGER] =
			row->nulls[TOPIC_CURSOR_OWN_ENTRY] =
				position_equals(cursor->own, cursor->mark);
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
		cursor->own = cursor->mark = next;
	}
	metatable_finish(singles);
}

void
cursor_advance(Cursor *cursor, Position mark)
{
	if (position_precedes(cursor->mark, mark))
	{
		drop_singles_through(cursor, mark);
		cursor->own = cursor->mark = mark;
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
	cursor->own = cursor->mark = mark;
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
		Position own = cursor.own;

		cursor_advance(&cursor, floor);
		cursor.own = own;
		cursor_release(&cursor);
	}
}

void
cursors_return(const Dataset *topic, Position floor)
{
	foreach_row(row,
				query("SELECT name FROM reclaim.topic_cursor"
					  " WHERE topic_id = $1 AND own_entry IS NOT NULL ORDER BY name",
					  q_int(topic->id)))
	{
		Cursor cursor = cursor_lock(topic, row_text(row, 0));

		if (position_precedes(floor, cursor.mark))
			cursor.mark = position_max(cursor.own, floor);
		cursor_release(&cursor);
	}
}
