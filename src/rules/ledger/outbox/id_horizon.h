/*
 * id_horizon.h
 *		A topic's horizon: the id at or below which no more rows will commit.
 */
#ifndef RECLAIM_RULES_LEDGER_OUTBOX_ID_HORIZON_H
#define RECLAIM_RULES_LEDGER_OUTBOX_ID_HORIZON_H

#include "rules/ledger/outbox/outbox.h"

/* The last horizon that was published */
extern int64 id_horizon_published(int32 topic);

/* Publish as high a one as can be had without waiting, and return it. */
extern int64 id_horizon_advance(const Outbox *outbox);

/* One at or below which the running statement sees every row */
extern int64 id_horizon_visible(const Dataset *topic);

/* Delete the fences that the published horizon has made needless. */
extern void id_horizon_prune(int32 topic);

#endif
