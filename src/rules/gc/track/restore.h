/*
 * restore.h
 *		Tracked tables, or their rows, that a restore did not bring back.
 */
#ifndef RECLAIM_RULES_GC_TRACK_RESTORE_H
#define RECLAIM_RULES_GC_TRACK_RESTORE_H

#include "base/hold.h"
#include "model/dataset.h"

/* What this source lacks since the restore, or NULL.  Waits for no lock. */
extern Hold *restore_problem(int32 source, Oid table, const char *expression);

/*
 * At adoption: record which tables are missing or empty now.  The others are
 * not checked again.
 */
extern void restore_settle(const Dataset *collection);

/* Take the source's tables as they are. */
extern void restore_forget(int32 source);

#endif
