/*
 * retain.h
 *		Holders that retain a range of ids, and the ids that are gone.
 */
#ifndef RECLAIM_RULES_WAL_RETAIN_H
#define RECLAIM_RULES_WAL_RETAIN_H

#include "model/dataset.h"
#include "rules/wal/decide.h"

/* The named holders' Retentions.  "snapshot" may be NULL, for the latest. */
extern List *retentions_read(const Dataset *wal, Snapshot snapshot);

extern List *add_retention_hold(List *holds, const Retention *retention);

/*
 * Make the condemned segments with ids in this range live again.  Returns
 * false if one is past recall.  Needs LOCK_JUDGE.
 */
extern bool range_rescue(const Dataset *wal, int64 from, int64 to);

/* The same for those that a family holds, now that its lowest id is lower */
extern void family_rescue(const Dataset *wal, int64 region, const char *family,
						  int64 from);

/* The last id in this range that has gone and not come back, or NO_HIGHEST */
extern int64 range_last_gone(const Dataset *wal, int64 from, int64 to);

/* Drop what is known of these segments, and note their ids as gone. */
extern void segments_gone(const Dataset *wal, QueryArg segments);

/* An id as its wal's users write it: a number, or an LSN */
extern char *id_text(const Dataset *wal, int64 id);

#endif
