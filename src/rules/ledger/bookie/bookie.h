/*
 * bookie.h
 *		Entry logs, and what they learn of their ledgers.
 *
 * A ledger is dead on a bookie when its metadata is gone or trimmed, or when
 * it is closed, no ensemble names the bookie, and it is not being
 *re-replicated. The view reclaim.live_share says so in SQL.
 */
#ifndef RECLAIM_RULES_LEDGER_BOOKIE_BOOKIE_H
#define RECLAIM_RULES_LEDGER_BOOKIE_BOOKIE_H

#include "model/dataset.h"
#include "model/judgement.h"

/*
 * These ledgers, a bigint[], may have died somewhere in this transaction.
 * Returns the ids of the bookies that hold them.
 */
extern List *logs_queue(QueryArg ledgers);

/* This one may have come back to life: save the condemned logs that hold it. */
extern void logs_rescue(int64 ledger);

/* The same for one that is still trimmed.  False: some of its bytes are lost. */
extern bool logs_rescue_trimmed(int64 ledger);

/* These logs, a bigint[], hold nothing now, so their trimmed ledgers are lost.
 */
extern void logs_forget_shares(const Dataset *bookie, QueryArg logs);

/* Condemn what is queued for these bookies too, within a topic's judgement. */
extern void bookies_judge_queued(const List *bookies, Judgement *judgement);

/* Callbacks of the rule */
extern List *bookies_due(void);
extern void bookie_judge(const Dataset *bookie, Judgement *judgement);
extern bool logs_removed(const Dataset *bookie, List *removals);
extern void bookie_adopted(const Dataset *bookie);
extern void bookie_forget(const Dataset *bookie);

#endif
