/*
 * requests.h
 *		Asking the writer to flush, and noticing when a flush does not end.
 */
#ifndef RECLAIM_RULES_WAL_REQUESTS_H
#define RECLAIM_RULES_WAL_REQUESTS_H

#include "model/dataset.h"

/* The rows (region, family) of wal_flush_needed() */
extern const Rows *flushes_needed(const Dataset *wal);

/* Record what must flush, and tell the writer.  Needs LOCK_JUDGE. */
extern void requests_refresh(const Dataset *wal);

extern void requests_notify(const Dataset *wal);
extern void flag_slow_flushes(const Dataset *wal);

#endif
