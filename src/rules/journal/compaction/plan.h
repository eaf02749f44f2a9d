/*
 * plan.h
 *		Whether a compaction is due, and which segments it should rewrite.
 */
#ifndef RECLAIM_RULES_JOURNAL_COMPACTION_PLAN_H
#define RECLAIM_RULES_JOURNAL_COMPACTION_PLAN_H

#include "rules/journal/scan.h"

/* SQL: has the row "j" of reclaim.journal changed enough to be planned for? */
#define REVIEW_IS_DUE \
	" (j.style <> 'counts' AND j.seals >= coalesce((" \
	"  SELECT at_seals FROM reclaim.journal_review WHERE id = j.id), 1)) "

typedef enum CompactionAdmission
{
	ADMIT_ANYWHERE,
	ADMIT_FIRST, /* something lies between it and the segment before */
	ADMIT_NOWHERE,
} CompactionAdmission;

typedef struct Plan
{
	/* The question */
	const Dataset *journal;
	bool force;		  /* whether one is due or not */
	int64 max_inputs; /* 0: as many as one call can name */

	/* A replay reads segments until they are gone, not only the live ones. */
	bool replays_garbage;
	CompactionAdmission (*admit)(int64 segment, void *arg); /* optional */
	void *arg;

	/* The answer: the segments between these places that are not garbage */
	int64 first_place;
	int64 last_place;
	int64 segments; /* that were looked at */
} Plan;

/* Each returns false if there is nothing to do. */
extern bool plan_choose(Plan *plan, SegmentScan *scan);
extern bool plan_find(Plan *plan); /* in a scan of its own */

/* For a pass: the same, but only when the journal has changed enough. */
extern bool plan_review(Plan *plan);
extern void plan_review_soon(const Dataset *journal);

#endif
