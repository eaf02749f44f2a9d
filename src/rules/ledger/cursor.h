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
	int64 singles;
	TimestampTz moved_at;

	/* While it is locked */
	Metatable *table;
	Row *row;
} Cursor;

/* Every Cursor of a topic, slowest first */
extern List *cursors_of(int32 topic);

/* As the running statement's snapshot has it */
extern Position cursor_visible_mark(const Dataset *topic, const char *name);

extern void cursor_add(const Dataset *topic, const char *name, Position mark);
extern void cursor_remove(const Dataset *topic, const char *name);

/* Lock a cursor, change it, and release it, which saves any change. */
extern Cursor cursor_lock(const Dataset *topic, const char *name);
extern void cursor_release(Cursor *cursor);

/* Move the mark on, and then over the singles that this joins it to. */
extern void cursor_advance(Cursor *cursor, Position mark);
extern void cursor_note_single(Cursor *cursor, Position entry);
extern void cursor_reset(Cursor *cursor, Position mark);

/* Advance those that are behind "floor", unless they are in use. */
extern void cursors_push(const Dataset *topic, Position floor);

#endif
