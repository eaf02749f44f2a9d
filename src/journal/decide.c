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
 * Segments are decided oldest first, so the second never looks ahead.
 */
#include "postgres.h"

#include "journal/decide.h"

/* The first criterion.  Once met, it stays met. */
bool
segment_is_spent(const SegmentFacts *segment)
{
	return segment->sealed && segment->cancelled == segment->positives;
}

/*
 * The second; 0 if there is none.  A delete must outlive the add that it
 * hides: if this segment went first, a replay would bring the record back.
 */
int64
oldest_kept_target(const SegmentFacts *segment, GoesToo goes, void *arg)
{
	for (int i = 0; i < segment->ntargets; i++)
		if (!goes(segment->targets[i], arg))
			return segment->targets[i];
	return 0;
}

Fate
segment_fate(const SegmentFacts *segment, GoesToo goes, void *arg)
{
	if (!segment->sealed)
		return FATE_OPEN;
	if (!segment_is_spent(segment))
		return FATE_LIVE_RECORDS;
	if (oldest_kept_target(segment, goes, arg) != 0)
		return FATE_OLDER_SEGMENT;
	return FATE_GARBAGE;
}
