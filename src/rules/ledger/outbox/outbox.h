/*
 * outbox.h
 *		A topic on a partitioned table, whose positions are the rows' ids.
 *
 * It asks of the table only what its cursors need.  Slots, and retention
 * alone, need no ids.  A query needs an integer column.  A cursor that is
 * acknowledged also needs a sequence, and the guard: a trigger that keeps rows
 * from getting in behind the horizon.
 */
#ifndef RECLAIM_RULES_LEDGER_OUTBOX_OUTBOX_H
#define RECLAIM_RULES_LEDGER_OUTBOX_OUTBOX_H

#include "model/rule.h"
#include "rules/ledger/decide.h"

typedef struct Outbox
{
	const Dataset *topic;
	bool has_ids;
	bool is_guarded;
	Oid sequence;		/* may be 0 unless it is guarded */
	int64 start;		/* below every id, if it is guarded */
	int64 gone_through; /* the highest id that was dropped */
} Outbox;

/* outbox.c */
extern void outbox_create(const Dataset *topic);
extern void outbox_forget(const Dataset *topic);

/* Raises an error if it is no such topic, or its sequence has become unfit. */
extern Outbox *outbox_open(const Dataset *topic);

/* The same, but it must have a sequence that a horizon can follow. */
extern Outbox *outbox_open_with_sequence(const Dataset *topic);
extern void outbox_check_is_one(const Dataset *topic);

/* Quoted */
extern const char *outbox_id_column(const Outbox *outbox);

/* Raises an error unless the id column is there, and is an integer. */
extern void outbox_check_id_column(const Dataset *topic);

/* Raises an error if the ids cannot be read, or were not guarded all along. */
extern void outbox_check(const Outbox *outbox);

/* These need the topic locked.  The first does nothing if it is guarded. */
extern void outbox_guard(const Dataset *topic);
extern void outbox_fit_guard_to_cursors(const Dataset *topic);

/* Drop the trigger of a guard that has ended.  False: the table is busy. */
extern bool outbox_drop_idle_trigger(const Outbox *outbox);

extern void outbox_removed(const Dataset *topic, QueryArg objects);
extern void outbox_merged(const Dataset *topic, QueryArg sources,
						  int64 object);
extern void outbox_adopted(const Dataset *topic);

/* trim_partitions.c */
extern void outbox_work(const Dataset *topic, Pass *pass);
extern void trim_partitions(const Dataset *topic, Judgement *judgement);

#endif
