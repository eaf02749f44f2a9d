/*
 * decide.h
 *		What a topic keeps.  Plain C over plain data.
 */
#ifndef RECLAIM_RULES_LEDGER_DECIDE_H
#define RECLAIM_RULES_LEDGER_DECIDE_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"

/* On partitions the ledger is 0, and the entry is an id. */
typedef struct Position
{
	int64 ledger;
	int64 entry; /* -1: none of that ledger yet */
} Position;

/* A ledger or a partition */
typedef struct Span
{
	Position end; /* its last entry */
	int64 entries;
	int64 bytes;
	int64 bytes_after; /* in the rest of the topic */
	bool is_closed;
	bool is_newest;
	TimestampTz opened_at;
	TimestampTz closed_at;
	XLogRecPtr end_lsn; /* of a partition: no write to it committed later */
} Span;

typedef struct Backlog
{
	int64 entries;
	int64 bytes;
	TimestampTz since; /* no entry in it is older */
} Backlog;

/* Times are in microseconds, and -1 is no limit. */
typedef struct Limits
{
	int64 retention_time;
	int64 retention_bytes;
	int64 ttl;
	int64 backlog_bytes;
	bool evicts; /* a full backlog moves cursors, and refuses no writer */
} Limits;

typedef struct TopicFacts
{
	Limits limits;
	TimestampTz now;
	bool has_cursor;
	Position slowest;
	XLogRecPtr slowest_lsn; /* of the slots; PG_UINT64_MAX without one */
	bool is_in_doubt;		/* some cursor's position is unknown */
} TopicFacts;

/* What keeps a span; with none of these it is garbage. */
typedef enum Keeper
{
	KEPT_OPEN = 1 << 0,
	KEPT_BY_CURSOR = 1 << 1,
	KEPT_BY_LIMITS = 1 << 2,
	KEPT_FOR_EVER = 1 << 3,
	KEPT_AS_NEWEST = 1 << 4,
	KEPT_BY_SLOT = 1 << 5,
	KEPT_IN_DOUBT = 1 << 6,
} Keeper;

static inline bool
position_precedes(Position a, Position b)
{
	return a.ledger < b.ledger || (a.ledger == b.ledger && a.entry < b.entry);
}

static inline bool
position_equals(Position a, Position b)
{
	return a.ledger == b.ledger && a.entry == b.entry;
}

static inline Position
position_max(Position a, Position b)
{
	return position_precedes(a, b) ? b : a;
}

extern int span_keepers(const Span *span, const TopicFacts *topic);

/* When its age first exceeds this limit; DT_NOEND if it never will */
extern TimestampTz span_expiry(const Span *span, int64 limit);

/* What lies beyond a mark that is in this span, or before it */
extern int64 span_unread(const Span *span, Position mark);
extern int64 span_backlog(const Span *span, Position mark);

/* The bytes to which a backlog of this size must be cut, or -1 */
extern int64 backlog_allowance(const Limits *limits, int64 backlog);

/*
 * Raise "*floor" over the entries that cursors must skip in this span, for its
 * TTL or to bring the backlog within "allowance".  Returns true if that is all
 * of them, so that the next span is in question too.
 */
extern bool span_skip(const Span *span, const TopicFacts *topic,
					  int64 allowance, Position *floor);

#endif
