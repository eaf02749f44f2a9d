/*
 * replication_state.h
 *		What the walsenders and the walreceiver have in shared memory.
 */
#ifndef RECLAIM_COMPAT_REPLICATION_STATE_H
#define RECLAIM_COMPAT_REPLICATION_STATE_H

#include "access/xlogdefs.h"

/* Have the synchronous standbys, if there are any, flushed this much WAL? */
extern bool standbys_hold(XLogRecPtr lsn);

/* Was this server promoted after replaying all the WAL that it knew of? */
extern bool standby_was_caught_up(void);

#endif
