/*
 * mirror.h
 *		Carrying the sources' changes over to a rewrite's new table.
 */
#ifndef RECLAIM_PARTITION_REWRITE_MIRROR_H
#define RECLAIM_PARTITION_REWRITE_MIRROR_H

#include "commands/trigger.h"

#include "partition/rewrite/job.h"

typedef struct Mirror Mirror;

/* For one statement's triggers; NULL if there is nothing to do any more. */
extern Mirror *mirror_begin(int64 rewrite);
extern void mirror_row(const Mirror *mirror, const TriggerData *trigger);

/* The caller has copied what this snapshot sees. */
extern void mirror_skip_log(const RewriteJob *job, Snapshot snapshot);

/*
 * Apply the committed part of the log, and return its length.  "floor" starts
 * as zero, and spares the next call the entries that this one has deleted.
 */
extern int64 mirror_apply_log(const RewriteJob *job, FullTransactionId *floor);

#endif
