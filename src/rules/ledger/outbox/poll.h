/*
 * poll.h
 *		Cursors of consumers that keep their position themselves: in a logical
 *		replication slot, or where a query can find it.
 */
#ifndef RECLAIM_RULES_LEDGER_OUTBOX_POLL_H
#define RECLAIM_RULES_LEDGER_OUTBOX_POLL_H

#include "rules/ledger/cursor.h"

/* Each sets a new cursor up, or raises an error. */
extern void cursor_follow_slot(Cursor *cursor, const char *slot);
extern void cursor_follow_query(const Dataset *topic, Cursor *cursor,
								const char *query);

/* Find its position, or else its problem.  Changes it only in memory. */
extern void cursor_poll(const Dataset *topic, Cursor *cursor);

/* Poll all of a topic's, and save what has changed.  Returns every Cursor. */
extern List *cursors_poll(const Dataset *topic);

#endif
