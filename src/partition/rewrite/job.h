/*
 * job.h
 *		A rewrite under way, as the files that carry it out share it.
 *
 * Every snapshot must find the same rows in the new table as in the old ones.
 * It gets there in three moves, none of which races with another:
 *
 * 1. A trigger logs each change to the sources.  One snapshot is copied, and
 *    the log entries that it sees are dropped.  Then the indexes are built.
 * 2. The log is applied.  For its last entries the writers are locked out, and
 *    from then on the trigger changes the new table in the writer's own
 *    transaction.
 * 3. When no snapshot from before that is left, the tables are swapped.
 */
#ifndef RECLAIM_PARTITION_REWRITE_JOB_H
#define RECLAIM_PARTITION_REWRITE_JOB_H

#include "partition/catalog.h"
#include "partition/rewrite/plan.h"

/* When a piece of the sources' DDL is applied to the new table */
typedef enum RewriteStage
{
	STAGE_CREATE,
	STAGE_BUILD,
	STAGE_CONSTRAIN,
	STAGE_VALIDATE,
	STAGE_ATTACHED,
} RewriteStage;

typedef struct RewriteJob
{
	int64 id;
	RewritePhase phase;
	const Dataset *dataset;
	const Store *store;
	Oid target;
	List *sources; /* OIDs, in order */
	bool is_filtered;
	Oid default_checked;
	FullTransactionId complete_xid;
} RewriteJob;

/* Locks its row, if asked.  Returns NULL if there is none. */
extern RewriteJob *job_find(int64 id, bool lock);

/* Likewise, but it must exist, and its tables must not have been altered. */
extern RewriteJob *job_open(int64 id, bool lock);
extern void job_check_unchanged(const RewriteJob *job);

/* Of these tables' definitions, and of the files behind them */
extern char *tables_digest(const List *relations);

/* Record the next phase, and our own DDL on the new table. */
extern void job_set_phase(RewriteJob *job, RewritePhase phase);

extern void job_run_stage(const RewriteJob *job, RewriteStage stage);
extern List *job_request_source_locks(List *requests, const RewriteJob *job,
									  LOCKMODE mode);

/* The name of its CHECK constraints, and of an index built only for it */
extern char *job_check_name(int64 id);
extern char *job_index_name(int64 id);

extern bool job_has_check(const RewriteJob *job, Oid relation);
extern void job_drop_check(const RewriteJob *job, Oid relation);

/* Delete its record, and free its sources. */
extern void job_delete(const RewriteJob *job);

/* The sources' Entries, from partitions_list() */
extern List *job_entries(const RewriteJob *job, const PartitionedTable *table);

/* Turn the triggers that guard the new table's foreign keys on or off. */
extern void job_switch_foreign_keys(const RewriteJob *job, bool on);

extern QueryArg q_oids(const List *oids);

/* precheck.c: raise what rewrite_check() would, and say where the table goes. */
typedef struct Destination
{
	Oid schema;
	char *name; /* not quoted */
} Destination;

extern Destination rewrite_precheck(const PartitionedTable *table,
									const RewritePlan *plan);
extern void check_unpublished(const List *sources, Oid schema);

/* finder.c: choose or build the index by which the mirror finds a row. */
extern void job_choose_finder(const RewriteJob *job);

/* copy.c */
extern void job_copy(const RewriteJob *job, RewriteFilter filter, void *arg);

/* abandon.c: undo all of a store's rewrites, waiting for the locks. */
extern void rewrites_forget(const Store *store);

#endif
