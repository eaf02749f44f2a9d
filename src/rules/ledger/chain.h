/*
 * chain.h
 *		The ledgers of a topic, in order.
 *
 * Each ledger carries the totals of those before it, so that the size of any
 * stretch is a subtraction.  The condemned ones come first, and do not count.
 */
#ifndef RECLAIM_RULES_LEDGER_CHAIN_H
#define RECLAIM_RULES_LEDGER_CHAIN_H

#include "rules/ledger/decide.h"
#include "rules/ledger/metadata.h"

/* Over the live ledgers, oldest first, in bounded memory */
typedef struct ChainWalk
{
	Ledger ledger; /* the current one; valid until the next */
	const char *key;
	Span span;

	int32 topic;
	bool is_in_condemned;
	Ledger newest;
	MemoryContext memory;
	const Rows *page;
	int page_size;
	int next;
} ChainWalk;

extern ChainWalk *chain_walk(int32 topic, int64 first_ledger);

/* The same from the start, but over the condemned ledgers first */
extern ChainWalk *chain_walk_all(int32 topic);
extern bool chain_next(ChainWalk *walk);
extern void chain_end(ChainWalk *walk);

/*
 * Move "position" to the entry that follows it; false if that is not known
 * yet. "ledger" starts as zeroes, and saves lookups from one call to the next.
 */
extern bool chain_step(int32 topic, Position *position, Ledger *ledger);

extern Backlog chain_backlog(int32 topic, Position mark);

/* A cursor must not pass over a ledger that may still grow. */
extern void chain_check_closed(int32 topic, int64 from, int64 before);

/* These need the topic locked. */
extern void chain_grow(const Ledger *ledger, int64 entries, int64 bytes);
extern void chain_unlink(const Ledger *ledger);

/*
 * Make the condemned ledgers from this one on live again, newest first, as far
 * as none is missing.  Returns the oldest live ledger then, or 0.
 */
extern int64 chain_rescue(int32 topic, int64 first_ledger);

#endif
