/*
 * subscription.h
 *		Starting to follow a publisher, and ceasing to.
 */
#ifndef RECLAIM_MODEL_REPLICATION_SUBSCRIPTION_H
#define RECLAIM_MODEL_REPLICATION_SUBSCRIPTION_H

/* Make up for what replication does not carry.  Harmless in any database. */
extern void subscription_catch_up(void);

#endif
