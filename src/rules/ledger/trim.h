/*
 * trim.h
 *		One judgement of a topic, whatever its spans are.
 *
 * Show it the spans twice, oldest first: to trim_skip() for as long as that
 * asks for more, and after trim_push_cursors(), to trim_holds().
 */
#ifndef RECLAIM_RULES_LEDGER_TRIM_H
#define RECLAIM_RULES_LEDGER_TRIM_H

#include "model/dataset.h"
#include "model/judgement.h"
#include "rules/ledger/decide.h"

typedef struct Trim
{
	const Dataset *topic;
	Judgement *judgement;
	TopicFacts facts;
	List *cursors;	 /* slowest first */
	int64 allowance; /* see backlog_allowance() */
	Position floor;	 /* to which TTL and eviction push the cursors */

	/* The first survivor, which keeps all later spans too */
	const char *survivor;
	Hold survivor_hold;

	/* When the answer changes with no change to the topic, or DT_NOEND */
	TimestampTz next_due;
} Trim;

/* Returns NULL if the topic's metadata is incomplete, as in mid-restore. */
extern Trim *trim_begin(const Dataset *topic, Judgement *judgement);

/* After a change of the limits: start from where the consumers really are. */
extern void trim_ignore_pushes(Trim *trim);

extern bool trim_may_skip(const Trim *trim);
extern bool trim_skip(Trim *trim, const Span *span);
extern void trim_push_cursors(Trim *trim);

extern void trim_note_survivor(Trim *trim, const char *name, const Hold *hold);

/* NIL: it is garbage.  "name" is for the holds of later spans. */
extern List *trim_holds(Trim *trim, const Span *span, const char *name);

/* Add a Hold for each of these Cursors whose position is unknown. */
extern List *add_doubt_holds(List *holds, const List *cursors);

/* The judge of a topic of ledgers */
extern void trim_ledgers(const Dataset *topic, Judgement *judgement);

/* Its limits have changed: save what they keep, and return skipped entries. */
extern void trim_ledgers_again(const Dataset *topic);

#endif
