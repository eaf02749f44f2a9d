/*
 * machine.h
 *		The state machine of a merge.
 */
#ifndef RECLAIM_RULES_REGION_MERGE_MACHINE_H
#define RECLAIM_RULES_REGION_MERGE_MACHINE_H

#include "rules/region/merge/merge.h"

typedef struct MergeRequest
{
	const char *one;
	const char *other;
	const char *merged; /* may be NULL */
	bool is_range;		/* the regions between the two are meant too */
	bool is_forcible;
	bool is_manual;
} MergeRequest;

/* Check and record a merge, and return its id. */
extern int64 merge_request(const Dataset *keyspace,
						   const MergeRequest *request);

/* What keeps it from going forward, as a phrase, or NULL.  Writes nothing. */
extern char *merge_obstacle(const Merge *merge);

/*
 * Make the next move, in whichever direction.  The caller holds
 * LOCK_MERGE_STEP.  Returns NULL, or else what the move is waiting for.
 */
extern char *merge_move(Merge *merge);

/*
 * After merge_move() raised an error, and was rolled back: returns what to
 * wait for if it is worth another try.  Otherwise the merge has failed, or if
 * it is too late for that, the error goes on.
 */
extern char *merge_handle_error(const Merge *merge, ErrorData *error);

#endif
