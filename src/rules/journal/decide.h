/*
 * decide.h
 *		Whether a segment can go.
 */
#ifndef RECLAIM_RULES_JOURNAL_DECIDE_H
#define RECLAIM_RULES_JOURNAL_DECIDE_H

typedef struct SegmentFacts
{
	bool sealed;
	int64 positives;
	int64 cancelled; /* by negatives in sealed segments, its own included */

	/* The other live segments that its negatives point at */
	const int64 *targets;
	int ntargets;
} SegmentFacts;

typedef enum SegmentFate
{
	FATE_GARBAGE,
	FATE_OPEN,
	FATE_LIVE_RECORDS,
	FATE_OLDER_SEGMENT,
} SegmentFate;

/* Has this segment been found to be garbage in the same pass? */
typedef bool (*GoesToo)(int64 segment, void *arg);

extern bool segment_is_spent(const SegmentFacts *segment);
extern SegmentFate segment_fate(const SegmentFacts *segment, GoesToo goes,
								void *arg);

#endif
