/*
 * compact.h
 *		Compaction of a writer's own files.
 */
#ifndef RECLAIM_RULES_JOURNAL_COMPACTION_COMPACT_H
#define RECLAIM_RULES_JOURNAL_COMPACTION_COMPACT_H

#include "base/args.h"
#include "model/dataset.h"

/* Below every number that a user can give */
#define UNKNOWN_NUMBER (-1)

typedef struct Compaction
{
	const Dataset *journal;
	char **inputs;
	int ninputs;
	const char *output;
	int64 as_of; /* the plan's */
	int64 bytes; /* the output's */
} Compaction;

/* describe.c: the rows of journal_compaction_plan() */
extern void compaction_describe(const Dataset *journal, bool force,
								Output *output);

/* compact.c: put the output in the inputs' place. */
extern void compaction_swap(const Compaction *compaction);

#endif
