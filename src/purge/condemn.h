/*
 * condemn.h
 *		Applying a rule: from live to condemned.
 */
#ifndef RECLAIM_PURGE_CONDEMN_H
#define RECLAIM_PURGE_CONDEMN_H

#include "base/args.h"
#include "model/dataset.h"
#include "model/judgement.h"

typedef struct Condemnation
{
	Judgement judgement; /* hand this to a rule, or deliver verdicts to it */
	const Dataset *dataset;
	Output *output; /* optional: gets (dataset, store, key, bytes) */
	int64 count;	/* of the objects condemned so far */
	MemoryContext memory;
	List *pending;
} Condemnation;

/*
 * The caller holds LOCK_JUDGE, unless it is a dry run, and ends with
 * judgement_flush().
 */
extern Condemnation *condemnation_begin(const Dataset *dataset, Output *output,
										bool dry_run);

/* The ids of the user's datasets, of this rule, that may have work; or all. */
extern List *datasets_due(const Rule *rule, int32 only_store, bool all);

/* The body of every *_reclaim(name, dry_run) function */
extern Datum reclaim_function(FunctionCallInfo fcinfo, const Rule *rule);

#endif
