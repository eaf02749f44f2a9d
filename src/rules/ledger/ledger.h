/*
 * ledger.h
 *		The ledger rule, which has two kinds of dataset.
 *
 * A topic is a sequence of spans: ledgers, or a table's partitions.  One goes
 * when every cursor has passed it and retention is over.  A bookie has entry
 * logs that mix many ledgers, and one goes when none of those is live.
 */
#ifndef RECLAIM_RULES_LEDGER_LEDGER_H
#define RECLAIM_RULES_LEDGER_LEDGER_H

#include "model/rule.h"
#include "runtime/lock.h"

/* Shared: a topic is changing.  Exclusive: its change is being consumed. */
#define LOCK_TOPIC_CHANGE (LOCK_LEDGER + 0)

/* Id 0.  Shared: ledgers are ceasing to be live on some bookies. */
#define LOCK_LEDGER_DEATH (LOCK_LEDGER + 1)

extern const Rule topic_rule;
extern const Rule bookie_rule;

#endif
