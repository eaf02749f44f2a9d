/*
 * decide.h
 *		Whether a segment can go.
 */
#ifndef RECLAIM_JOURNAL_DECIDE_H
#define RECLAIM_JOURNAL_DECIDE_H

typedef struct SegmentFacts
{
	bool sealed;
	int64 positives;
	int64 cancelled; /* by negatives in sealed segments, its own included */

	/* The older, live segments that its negatives point at, oldest first */
	const int64 *targets;
	int ntargets;
} SegmentFacts;

typedef enum Fate
{
	FATE_GARBAGE,
	FATE_OPEN,
	FATE_LIVE_RECORDS,
	FATE_OLDER_SEGMENT,
} Fate;

/* Has this older segment been found to be garbage in the same pass? */
typedef bool (*GoesToo)(int64 segment, void *arg);

extern bool segment_is_spent(const SegmentFacts *segment);
extern int64 oldest_kept_target(const SegmentFacts *segment, GoesToo goes,
								void *arg);
extern Fate segment_fate(const SegmentFacts *segment, GoesToo goes, void *arg);

#endif
