/*
 * decide.c
 *		What a topic keeps.
 *
 * A span is consumed when every cursor's mark is at its last entry or beyond.
 * Oldest first, stopping at the first survivor, a closed and consumed span
 * goes when
 *
 *	- its age since closing is above the time limit; or
 *	- the topic's bytes without it are at least the size limit; or
 *	- there is no limit, but there is a cursor.
 *
 * The newest span stays.  TTL and eviction only move cursors.  A slot cannot
 *be moved, and neither can a cursor whose position is unknown, so these simply
 * do not hold what is older than the TTL.
 */
#include "postgres.h"

#include "rules/ledger/decide.h"

TimestampTz
span_expiry(const Span *span, int64 limit)
{
	return span->is_closed && limit >= 0 ? span->closed_at + limit + 1 :
										   DT_NOEND;
}

static int
retention_keeper(const Span *span, const TopicFacts *topic)
{
	const Limits *limits = &topic->limits;

	if (limits->retention_time < 0 && limits->retention_bytes < 0)
		return topic->has_cursor ? 0 : KEPT_FOR_EVER;
	if (topic->now >= span_expiry(span, limits->retention_time))
		return 0;
	if (limits->retention_bytes >= 0 &&
		span->bytes_after >= limits->retention_bytes)
		return 0;
	return KEPT_BY_LIMITS;
}

int
span_keepers(const Span *span, const TopicFacts *topic)
{
	int keepers = !span->is_closed ? KEPT_OPEN :
				  span->is_newest  ? KEPT_AS_NEWEST :
									 retention_keeper(span, topic);

	if (topic->has_cursor && position_precedes(topic->slowest, span->end))
		keepers |= KEPT_BY_CURSOR;
	if (topic->now >= span_expiry(span, topic->limits.ttl))
		return keepers;
	if (topic->slowest_lsn < span->end_lsn)
		keepers |= KEPT_BY_SLOT;
	if (topic->is_in_doubt)
		keepers |= KEPT_IN_DOUBT;
	return keepers;
}

/* Entries have no sizes here, so each is taken to have the average one. */
static int64
share_of(int64 amount, int64 part, int64 whole)
{
	if (part <= 0)
		return 0;
	if (part >= whole)
		return amount;
	return (int64) ((long double) amount * part / whole);
}

int64
span_unread(const Span *span, Position mark)
{
	if (!position_precedes(mark, span->end))
		return 0;
	if (mark.ledger < span->end.ledger ||
		mark.entry <= span->end.entry - span->entries)
		return span->entries;
	return span->end.entry - mark.entry;
}

int64
span_backlog(const Span *span, Position mark)
{
	return span->bytes_after +
		   share_of(span->bytes, span_unread(span, mark), span->entries);
}

int64
backlog_allowance(const Limits *limits, int64 backlog)
{
	if (!limits->evicts || limits->backlog_bytes < 0 ||
		backlog < limits->backlog_bytes)
		return -1;
	return share_of(limits->backlog_bytes, 9, 10);
}

bool
span_skip(const Span *span, const TopicFacts *topic, int64 allowance,
		  Position *floor)
{
	Position past = span->end;

	if (topic->now < span_expiry(span, topic->limits.ttl))
	{
		if (allowance < 0 || span->bytes_after + span->bytes <= allowance)
			return false;
		past.entry -= share_of(span->entries, allowance - span->bytes_after,
							   span->bytes);
	}
	if (position_precedes(*floor, past))
		*floor = past;
	return span->is_closed && past.entry == span->end.entry;
}
