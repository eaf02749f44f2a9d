/*
 * restore.h
 *		Tracked tables, or their rows, that a restore did not bring back.
 */
#ifndef RECLAIM_RULES_GC_TRACK_RESTORE_H
#define RECLAIM_RULES_GC_TRACK_RESTORE_H

#include "rules/gc/track/source.h"

/* What the source lacks since the restore, or NULL.  Waits for no lock. */
extern Hold *restore_problem(const Source *source);

/* At adoption: what is lacking now stays so, and the rest is not checked
 * again. */
extern void restore_settle(const Dataset *collection);

/* Take the source's tables as they are, with a warning if they lack rows. */
extern void restore_accept(const Source *source);

/* The same without a warning, for a source that is removed */
extern void restore_forget(const Source *source);

#endif
