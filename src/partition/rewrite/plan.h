/*
 * plan.h
 *		What a rewrite is asked to do, and the phases in which it does it.
 */
#ifndef RECLAIM_PARTITION_REWRITE_PLAN_H
#define RECLAIM_PARTITION_REWRITE_PLAN_H

#include "executor/tuptable.h"

/* Of one rewrite: the swap handles them all while users wait. */
#define REWRITE_MAX_SOURCES 100

/* What the next rewrite_advance() does.  Those marked * take long. */
typedef enum RewritePhase
{
	REWRITE_COPY,	   /* * copy the rows, while changes are logged */
	REWRITE_BUILD,	   /* * indexes, triggers, grants and statistics */
	REWRITE_CATCH_UP,  /* * apply the log; writers then mirror their changes */
	REWRITE_CONSTRAIN, /* add the constraints that spare the swap any scan */
	REWRITE_VALIDATE,  /* * validate them */
	REWRITE_READY,	   /* nothing */
	REWRITE_ABANDONED, /* nothing: rewrite_abandon() has yet to finish */
} RewritePhase;

typedef struct RewritePlan
{
	/*
	 * Live Partitions of a synced table, in order, with none between them.  A
	 * gap between their bounds becomes part of the new partition.
	 */
	List *sources;

	/* The new table's, as a user writes it, or NULL to have one made up */
	const char *name;

	/* Rows will be left out.  Every source must have SEAL_ALL. */
	bool is_filtered;
} RewritePlan;

/*
 * Is this row copied?  It is asked once for each row: source by source, in the
 * order of ctids.  The slot has the source's own columns, and tts_tableOid and
 * tts_tid are set.  The current memory context is short-lived.
 */
typedef bool (*RewriteFilter)(TupleTableSlot *row, void *arg);

#endif
