/*
 * cursor.h
 *		A topic's cursors: their marks, and their single acknowledgements.
 *
 * Callers check that a position exists; nothing here does.
 */
#ifndef RECLAIM_RULES_LEDGER_CURSOR_H
#define RECLAIM_RULES_LEDGER_CURSOR_H

#include "base/metatable/metatable.h"
#include "model/dataset.h"
#include "rules/ledger/decide.h"

typedef struct Cursor
{
	int32 topic;
	const char *name;
	Position mark;
	Position own; /* its consumer's; TTL and eviction move only the mark */
	int64 singles;
	TimestampTz moved_at;
	Oid owner; /* or 0 */

	/* Of a consumer that keeps its position itself: see outbox/poll.h */
	const char *slot;
	const char *query;
	Oid query_role;
	XLogRecPtr confirmed; /* of the slot; not stored */
	const char *problem;  /* why its position is unknown, or NULL */
	TimestampTz problem_since;

	/* While it is locked */
	Metatable *table;
	Row *row;
} Cursor;

/* Every Cursor of a topic, slowest first */
extern List *cursors_of(int32 topic);
extern void cursors_sort(List *cursors);

/* dataset_from_arg() that also admits the owners of the topic's cursors */
extern Dataset *topic_for_consumer(FunctionCallInfo fcinfo);
extern bool user_owns_a_cursor(int32 topic);

/* As the running statement's snapshot has it */
extern Position cursor_visible_mark(const Dataset *topic, const char *name);

extern void cursor_add(const Dataset *topic, const Cursor *cursor);

/* This and cursor_lock_to_move() check the user's rights. */
extern void cursor_remove(const Dataset *topic, const char *name);
extern void cursor_give(const Dataset *topic, const char *name, Oid owner);

/* Lock a cursor, change it, and release it, which saves any change. */
extern Cursor cursor_lock(const Dataset *topic, const char *name);
extern Cursor cursor_lock_to_move(const Dataset *topic, const char *name);
extern void cursor_release(Cursor *cursor);

/* Move the mark on, and then over the singles that this joins it to. */
extern void cursor_advance(Cursor *cursor, Position mark);
extern void cursor_note_single(Cursor *cursor, Position entry);
extern void cursor_reset(Cursor *cursor, Position mark);

/* Advance those that are behind "floor", unless they are in use. */
extern void cursors_push(const Dataset *topic, Position floor);

/* Move those that were pushed back to their consumers, but not below "floor". */
extern void cursors_return(const Dataset *topic, Position floor);

#endif
