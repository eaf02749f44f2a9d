/*
 * replication.h
 *		This database as a logical subscriber.
 *
 * A database that subscribes to our tables "follows" its publisher.  It is a
 * copy, and writes nothing that the publisher might also write.  A subscriber
 * of other tables only is an ordinary database, with stores of its own.
 */
#ifndef RECLAIM_BASE_REPLICATION_H
#define RECLAIM_BASE_REPLICATION_H

#include "commands/event_trigger.h"
#include "fmgr.h"

#include "base/hold.h"

/* The Hold on everything in a database that follows a publisher, or NULL */
extern Hold *replication_hold(void);

static inline bool
replication_is_following(void)
{
	return replication_hold() != NULL;
}

/* If it is following, refuse to write to this table, or to run this plan. */
extern void replication_check_write(Oid relation);
extern void replication_check_plan(List *plan_sources);
extern void replication_refuse_if_following(void);

/*
 * Is this process applying another server's changes?  They are committed over
 * there, so to refuse one would only stop replication.
 */
extern bool replication_is_applying(void);

/* And does it also get our tables, with what our triggers wrote over there? */
extern bool replication_applies_metadata(void);

/* An event trigger's data, or NULL if our tables are not there to be used */
extern const EventTriggerData *replication_event(FunctionCallInfo fcinfo);

#endif
