/*
 * abandon.c
 *		Undoing a rewrite.
 *
 * Taking a trigger off a source needs a lock that any reader withholds.  So
 * the rewrite is first marked, which stops the mirroring, and the new table's
 * space is given back even if the rest has to wait.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "partition/locks.h"
#include "partition/rewrite/rewrite.h"
#include "partition/rewrite/job.h"
#include "partition/seal.h"

/* If somebody dropped it, the OID may be another table's by now. */
static void
drop_target(void *arg)
{
	const RewriteJob *job = arg;

	if (job_has_check(job, job->target))
		store_ddl(job->store, "DROP TABLE %s", relation_name(job->target));
	query("UPDATE reclaim.rewrite SET target = NULL WHERE id = $1",
		  q_bigint(job->id));
}

/* The sources whose trigger is there only for the rewrite, or the others */
static List *
sources_by_seal(const RewriteJob *job, bool is_sealed)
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
delete_log(const RewriteJob *job)
{
	query("DELETE FROM reclaim.rewrite_change WHERE rewrite_id = $1",
		  q_bigint(job->id));
}

/* Remove all that the rewrite made. */
static void
undo(void *arg)
{
	const RewriteJob *job = arg;

	foreach_oid(source, sources_by_seal(job, false))
		if (store_owns_relation(job->store, source))
			seal_drop_triggers(job->store, source);
	job_drop_check(job, job->default_checked);
	drop_target(arg);
	delete_log(job);
	job_delete(job);
}

static List *
request_target_locks(List *requests, const RewriteJob *job)
{
	return request_neighbour_locks(request_lock(requests, job->target,
												AccessExclusiveLock),
								   job->target, AccessExclusiveLock);
}

Hold *
rewrite_abandon(int64 rewrite)
{
	RewriteJob *job = job_find(rewrite, true);
	List *requests = NIL;
	Hold *hold;

	if (job == NULL)
		return NULL;
	if (job->phase != REWRITE_ABANDONED)
		job_set_phase(job, REWRITE_ABANDONED);
	delete_log(job);

	/* A sealed source may still have a deleter, who is adding to the log. */
	foreach_oid(source, sources_by_seal(job, true))
		requests = request_lock(requests, source, ShareLock);
	foreach_oid(source, sources_by_seal(job, false))
		requests = request_lock(requests, source, AccessExclusiveLock);
	requests = request_tree_locks(requests, job->default_checked,
								  AccessExclusiveLock);
	hold = locks_try(lock_limit(job->store),
					 request_target_locks(requests, job), undo, job);
	if (hold && OidIsValid(job->target))
		locks_try(lock_limit(job->store), request_target_locks(NIL, job),
				  drop_target, job);
	return hold;
}

void
rewrites_forget(const Store *store)
{
	foreach_row(row,
				query("SELECT id FROM reclaim.rewrite WHERE store_id = $1",
					  q_int(store->id)))
	{
		RewriteJob *job = job_find(row_bigint(row, 0), true);

		if (job)
			undo(job);
	}
}
