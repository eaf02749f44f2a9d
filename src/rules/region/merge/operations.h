/*
 * operations.h
 *		What differs between keyspaces of files and keyspaces of partitions.
 *
 * Every callback runs in a transaction, and is required unless it says so.
 */
#ifndef RECLAIM_RULES_REGION_MERGE_OPERATIONS_H
#define RECLAIM_RULES_REGION_MERGE_OPERATIONS_H

#include "model/rule.h"
#include "rules/region/merge/merge.h"

typedef struct MergeOperations
{
	int max_regions; /* in one merge */

	void (*judge)(const Dataset *keyspace, Judgement *judgement);
	void (*forget)(const Dataset *keyspace);

	/* All its Regions, in key order.  Writes nothing. */
	List *(*regions)(const Dataset *keyspace);

	/* These two, named in either order, and the Regions between them */
	List *(*span)(const Dataset *keyspace, const char *one, const char *other);

	/*
	 * A merge is about to be recorded: make this kind's own checks, and
	 * settle merge->merged, which may be NULL so far.
	 */
	void (*prepare)(Merge *merge);

	/* Optional: the RegionRuns that "prepare" would accept.  Warns of the
	 * rest. */
	List *(*feasible)(const Dataset *keyspace, const List *runs);

	/* What the next step waits for, as a phrase, or NULL.  Writes nothing. */
	char *(*obstacle)(const Merge *merge);

	/* Optional: refuse a user's transaction in which no step can be taken. */
	void (*check_transaction)(const Merge *merge);

	/* Work on a step.  Returns false if it has more to do after a commit. */
	bool (*take)(Merge *merge, MergeStep step);

	/*
	 * Undo a step, even one that was not finished or not begun.  Returns NULL,
	 * or else what it waits for before it can do the rest.
	 */
	char *(*undo)(const Merge *merge, MergeStep step);

	/* Optional: the merge is ending, either way. */
	void (*release)(const Merge *merge);
} MergeOperations;

extern const MergeOperations file_merge_operations;
extern const MergeOperations partition_merge_operations;

extern const MergeOperations *merge_operations(const Dataset *keyspace);

#endif
