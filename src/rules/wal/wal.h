/*
 * wal.h
 *		The wal rule: a segment goes when every edit in it has been flushed.
 *
 * An edit belongs to a family of a region, and has an id.  A wal whose format
 * is "postgres" is an archive instead: it has no regions, its segments are
 * found by listing, and its ids are LSNs.  In both, a holder may retain a
 * range of ids.
 */
#ifndef RECLAIM_RULES_WAL_WAL_H
#define RECLAIM_RULES_WAL_WAL_H

#include "model/rule.h"
#include "runtime/lock.h"

#define DEFAULT_SLOW_FLUSH "10 min"

/* Exclusive, by wal: its open segment is changing. */
#define LOCK_WAL_ROLL LOCK_WAL
/* Shared, by segment: a transaction is appending to it. */
#define LOCK_WAL_SEGMENT (LOCK_WAL + 1)
/* Shared, by wal: likewise, to more segments than it may take locks for. */
#define LOCK_WAL_SEGMENTS (LOCK_WAL + 2)

extern const Rule wal_rule;

static inline bool
wal_is_archive(const Dataset *wal)
{
	return setting_text(&wal->settings, "format") != NULL;
}

/* rule.c */
extern void wal_check_settings(const Settings *settings);

#endif
