/*
 * merge.h
 *		The record of a merge, and its journal.
 *
 * Steps take turns under LOCK_MERGE_STEP.  The row itself is locked only as a
 * step ends, so that asking for a rollback never waits for a long copy.
 */
#ifndef RECLAIM_RULES_REGION_MERGE_MERGE_H
#define RECLAIM_RULES_REGION_MERGE_MERGE_H

#include "rules/region/keyspace.h"

/* Region A is the first in key order, and B stands for all the others. */
typedef enum MergeStep
{
	NO_STEP,
	SET_MERGING,
	CREATED_MERGE_DIR,
	CLOSED_REGION_A,
	OFFLINED_REGION_A,
	CLOSED_REGION_B,
	OFFLINED_REGION_B,
	STARTED_MERGED_REGION_CREATION,
	PONR,
} MergeStep;

/*
 *		FORWARD -> COMMITTED -> MERGED
 *		   `-> FAILED -> UNDOING -> ROLLED_BACK
 */
typedef enum MergeStage
{
	STAGE_FORWARD,
	STAGE_COMMITTED, /* past the point of no return */
	STAGE_MERGED,
	STAGE_FAILED, /* it will be rolled back */
	STAGE_UNDOING,
	STAGE_ROLLED_BACK,
} MergeStage;

typedef struct Merge
{
	int64 id;
	const Dataset *keyspace;
	int64 *region_ids; /* in key order */
	int nregions;
	const char *merged;
	bool is_manual;
	MergeStage stage;
	MergeStep step; /* the newest that is taken and not undone */
	int64 rewrite;
	char *waiting_for;
	char *error;
	int sqlerrcode;
	bool is_overdue; /* it has not moved within merge_timeout */
} Merge;

extern const char *merge_step_name(MergeStep step);

static inline bool
merge_is_finished(const Merge *merge)
{
	return merge->stage == STAGE_MERGED || merge->stage == STAGE_ROLLED_BACK;
}

/* merge_open() checks that it exists and that the user may use it. */
extern Merge *merge_open(int64 id);
extern Merge *merge_get(int64 id);

extern int64 merge_next_id(void);
extern void merge_insert(const Merge *merge, const List *regions);

/*
 * Lock the row.  Raises an error if a rollback was asked for since it was
 * read.
 */
extern void merge_lock(const Merge *merge);

/* Each of these restarts the clock of merge_timeout. */
extern void merge_save(Merge *merge, MergeStage stage);
extern void merge_journal(Merge *merge, MergeStep step);
extern void merge_journal_undo(Merge *merge);

/* Have it rolled back, unless it has failed already or is past PONR. */
extern void merge_fail(int64 id, int sqlerrcode, const char *reason);

/* For reclaim.merges */
extern void merge_note_wait(const Merge *merge, const char *obstacle);
extern void merge_note_error(const Merge *merge, const char *error);

/* See the table reclaim.merge_parked. */
extern bool merge_is_parked(int64 id);
extern void merge_park(int64 id);
extern void merge_unpark(int64 id);

/* A keyspace's unfinished Merges, oldest first */
extern List *merges_unfinished(const Dataset *keyspace);

/* Delete those that finished before merges_kept_since(), or all. */
extern TimestampTz merges_kept_since(void);
extern void merges_prune(void *keyspace); /* a step */
extern void merges_forget(const Dataset *keyspace);

#endif
