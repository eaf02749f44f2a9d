/*
 * decide.c
 *		Whether a segment can go.
 *
 * A sealed segment is garbage if and only if
 *
 *	1. all its positives are cancelled, by negatives in it or in later sealed
 *	   segments; and
 *	2. every older segment that its negatives point at is gone, or goes too.
 *
 * Segments are decided oldest first.  The second criterion looks ahead only
 * where a transaction's delete hides what was written before its commit.
 */
#include "postgres.h"

#include "rules/journal/decide.h"

/* The first criterion.  Once met, it stays met. */
bool
segment_is_spent(const SegmentFacts *segment)
{
	return segment->sealed && segment->cancelled == segment->positives;
}

/*
 * The second criterion.  A delete must outlive the add that it hides: if this
 * segment went first, a replay would bring the record back.
 */
static bool
has_kept_target(const SegmentFacts *segment, GoesToo goes, void *arg)
{
	for (int i = 0; i < segment->ntargets; i++)
		if (!goes(segment->targets[i], arg))
			return true;
	return false;
}

SegmentFate
segment_fate(const SegmentFacts *segment, GoesToo goes, void *arg)
{
	if (!segment->sealed)
		return FATE_OPEN;
	if (!segment_is_spent(segment))
		return FATE_LIVE_RECORDS;
	if (has_kept_target(segment, goes, arg))
		return FATE_OLDER_SEGMENT;
	return FATE_GARBAGE;
}
