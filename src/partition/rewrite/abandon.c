/*
 * abandon.c
 *		Undoing a rewrite.
 *
 * Taking a trigger off a source needs a lock that any reader withholds.  So
 * the rewrite is first marked, which stops the mirroring, and the new table's
 * space is given back even if the rest has to wait.
 */
#include "postgres.h"

#include "core/each.h"
#include "partition/job.h"
#include "partition/locks.h"
#include "partition/seal.h"

/* If somebody dropped it, the OID may be another table's by now. */
static void
drop_target(void *arg)
{
	const Job *job = arg;

	if (job_has_check(job, job->target))
		store_ddl(job->store, "DROP TABLE %s", relation_name(job->target));
	query("UPDATE reclaim.rewrite SET target = NULL WHERE id = $1",
		  q_bigint(job->id));
}

/* The sources whose trigger is there only for the rewrite, or the others */
static List *
sources_by_seal(const Job *job, bool is_sealed)
{
	List *sources = NIL;

	foreach_row(row,
				query("SELECT relation FROM reclaim.partition"
					  " WHERE store_id = $1 AND relation = ANY ($2)"
					  "  AND rewrite_id = $3 AND (seal > 0) = $4 ORDER BY lower_key",
					  q_int(job->store->id), q_oids(job->sources),
					  q_bigint(job->id), q_bool(is_sealed)))
		sources = lappend_oid(sources, row_oid(row, 0));
	return sources;
}

static void
delete_log(const Job *job)
{
	query("DELETE FROM reclaim.rewrite_change WHERE rewrite_id = $1",
		  q_bigint(job->id));
}

static void
undo(void *arg)
{
	const Job *job = arg;

	foreach_oid(source, sources_by_seal(job, false))
		if (store_owns_relation(job->store, source))
			seal_drop_triggers(job->store, source);
	job_drop_check(job, job->default_checked);
	drop_target(arg);
	delete_log(job);
	job_delete(job);
}

static List *
wish_target(List *wishes, const Job *job)
{
	return wish_lock_neighbours(wish_lock(wishes, job->target,
										  AccessExclusiveLock),
								job->target, AccessExclusiveLock);
}

Hold *
rewrite_abandon(int64 rewrite)
{
	Job *job = job_find(rewrite, true);
	List *wishes = NIL;
	Hold *hold;

	if (job == NULL)
		return NULL;
	if (job->phase != REWRITE_ABANDONED)
		job_set_phase(job, REWRITE_ABANDONED);
	delete_log(job);

	/* A sealed source may still have a deleter, who is adding to the log. */
	foreach_oid(source, sources_by_seal(job, true))
		wishes = wish_lock(wishes, source, ShareLock);
	foreach_oid(source, sources_by_seal(job, false))
		wishes = wish_lock(wishes, source, AccessExclusiveLock);
	wishes = wish_lock_tree(wishes, job->default_checked, AccessExclusiveLock);
	hold = locks_try(wish_target(wishes, job), undo, job);
	if (hold && OidIsValid(job->target))
		locks_try(wish_target(NIL, job), drop_target, job);
	return hold;
}

void
rewrites_forget(const Store *store)
{
	foreach_row(row,
				query("SELECT id FROM reclaim.rewrite WHERE store_id = $1",
					  q_int(store->id)))
	{
		Job *job = job_find(row_bigint(row, 0), true);

		if (job)
			undo(job);
	}
}
