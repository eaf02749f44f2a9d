/*
 * topic.h
 *		A topic's row, its limits, and when it is due to be judged.
 */
#ifndef RECLAIM_RULES_LEDGER_TOPIC_H
#define RECLAIM_RULES_LEDGER_TOPIC_H

#include "model/dataset.h"
#include "rules/ledger/decide.h"

typedef struct TopicHead
{
	int32 cursors;		 /* -1: the row is missing, as in mid-restore */
	int64 newest_ledger; /* or 0 */
} TopicHead;

extern void topic_register(const Dataset *topic);
extern TopicHead topic_head(int32 topic);

/* Raises an error unless a row that every topic has was found. */
extern void topic_require_row(bool is_found);

/* Whoever adds to a topic, or to its set of cursors, locks it first. */
extern TopicHead topic_lock(int32 topic);
extern void topic_save(int32 topic, TopicHead head);

/*
 * Before a cursor appears or moves back: until the transaction ends, no judge
 * acts on the marks that it saw before.
 */
extern void topic_lock_out_judge(const Dataset *topic);

extern Limits topic_limits(const Dataset *topic);
extern bool topic_is_on_partitions(const Dataset *topic);
extern void topic_check_has_ledgers(const Dataset *topic);

/* This transaction's change may make garbage. */
extern void topic_touch(int32 topic);

/* The same for a topic that may be on partitions, and so is always due */
extern void topic_changed(const Dataset *topic);

/*
 * This transaction's change may make garbage together with one that somebody
 * else commits first.  Call this before looking for such a change.
 */
extern void topic_watch(int32 topic);

/* For the judge: consume the changes so far, and set the next visit. */
extern List *topics_due(void);
extern void topic_clear_due(int32 topic, TimestampTz now);
extern void topic_set_due(int32 topic, TimestampTz when);

#endif
