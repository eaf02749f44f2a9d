/*
 * rescue.h
 *		Saving a topic's condemned partitions, and letting them take rows again.
 */
#ifndef RECLAIM_RULES_LEDGER_OUTBOX_RESCUE_H
#define RECLAIM_RULES_LEDGER_OUTBOX_RESCUE_H

#include "rules/ledger/outbox/layout.h"

/*
 * Save the partitions with ids above this one.  Returns the highest id in one
 * that is being deleted, and sets "*gone" to the highest that is that or
 * dropped; "start" stands for none.
 */
extern int64 outbox_rescue(const Outbox *outbox, int64 after, int64 *gone);

/* Save those that the topic would keep now.  Returns true if there were any. */
extern bool outbox_rescue_kept(const Dataset *topic, PartitionedTable *table,
							   bool is_step);

/* The same after a change of the limits, which may also return skipped rows */
extern void outbox_limits_changed(const Dataset *topic);

/* The purge's last look, and what explain says of it */
extern void outbox_examine(const Dataset *topic, List *removals, Pass *pass);
extern List *outbox_explain_removal(const Dataset *topic,
									const Removal *removal);

#endif
