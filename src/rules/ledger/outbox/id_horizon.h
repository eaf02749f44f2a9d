/*
 * frontier.h
 *		A topic's horizon: the id at or below which no more rows will commit.
 */
#ifndef RECLAIM_RULES_LEDGER_OUTBOX_FRONTIER_H
#define RECLAIM_RULES_LEDGER_OUTBOX_FRONTIER_H

#include "rules/ledger/outbox/outbox.h"

extern void frontier_start(const Dataset *topic, int64 start);

/* The last horizon that was published */
extern int64 frontier_published(int32 topic);

/* Publish as high a one as can be had without waiting, and return it. */
extern int64 frontier_advance(const Outbox *outbox);

/* One below which the running statement sees every row */
extern int64 frontier_visible(const Dataset *topic);

/* Delete the fences that the published horizon has made needless. */
extern void frontier_prune(int32 topic);

/*
 * Raises an error unless this transaction may write a row with this id.  A
 * replicated row is reported instead.
 */
extern void frontier_admit(int32 topic, Oid table, Oid sequence, int64 id);

/* Refuse every new row, or stop doing so. */
extern void frontier_set_full(int32 topic, bool is_full);

/* The highest id that has been drawn; takes no lock that nextval() takes. */
extern int64 sequence_last_id(Oid sequence);

#endif
