/*
 * outbox.h
 *		A topic on a partitioned table, whose positions are the rows' ids.
 */
#ifndef RECLAIM_RULES_LEDGER_OUTBOX_OUTBOX_H
#define RECLAIM_RULES_LEDGER_OUTBOX_OUTBOX_H

#include "model/rule.h"
#include "rules/ledger/decide.h"

typedef struct Outbox
{
	const Dataset *topic;
	Oid sequence;
	int64 start; /* below every id */
} Outbox;

/* outbox.c */
extern void outbox_create(const Dataset *topic);
extern void outbox_forget(const Dataset *topic);

/* Raises an error if it is no such topic, or its sequence has become unfit. */
extern Outbox *outbox_open(const Dataset *topic);
extern void outbox_check_has_ids(const Dataset *topic);

/* Raises an error if rows could have got in behind the cursors. */
extern void outbox_check_guard(const Outbox *outbox);

/*
 * Make the condemned partitions with ids above this one live again.  Returns
 * the highest id in one that is being deleted, and sets "*gone" to the highest
 * that is that or dropped; "start" stands for none.
 */
extern int64 outbox_rescue(const Outbox *outbox, int64 after, int64 *gone);

extern void outbox_removed(const Dataset *topic, QueryArg objects);

/* trim_partitions.c */
extern void outbox_work(const Dataset *topic, Pass *pass);
extern void trim_partitions(const Dataset *topic, Judgement *judgement);
extern Backlog outbox_backlog(const Dataset *topic, Position mark);

#endif
