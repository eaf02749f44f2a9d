/*
 * job.c
 *		The record of a rewrite under way.
 */
#include "postgres.h"

#include "utils/array.h"

#include "compat/foreach.h"
#include "model/dataset.h"
#include "partition/locks.h"
#include "partition/rewrite/job.h"

QueryArg
q_oids(const List *oids)
{
	Datum *datums = palloc(sizeof(Datum) * list_length(oids));
	int count = 0;

	foreach_oid(oid, oids)
		datums[count++] = ObjectIdGetDatum(oid);
	return q_datum(OIDARRAYOID,
				   PointerGetDatum(construct_array(datums, count, OIDOID,
												   sizeof(Oid), true,
												   TYPALIGN_INT)));
}

RewriteJob *
job_find(int64 id, bool lock)
{
	const Row *row;
	const int64 *sources;
	int count;
	RewriteJob *job;

	if (lock)
		query("SELECT FROM reclaim.rewrite WHERE id = $1 FOR UPDATE",
			  q_bigint(id));
	row =
		query_row("SELECT r.phase, r.store_id, r.target, r.sources::oid[]::bigint[],"
				  " r.is_filtered, r.default_checked, r.complete_xid"
				  " FROM reclaim.rewrite r"
				  " WHERE r.id = $1",
				  q_bigint(id));
	if (row == NULL)
		return NULL;

	job = palloc(sizeof(RewriteJob));
	*job = (RewriteJob){.id = id,
						.phase = row_int(row, 0),
						.dataset = partitions_dataset(row_int(row, 1)),
						.target = row_oid(row, 2),
						.is_filtered = row_bool(row, 4),
						.default_checked = row_oid(row, 5),
						.complete_xid = row_xid(row, 6)};
	if (job->dataset == NULL)
		return NULL;
	job->store = job->dataset->store;
	sources = row_bigints(row, 3, &count);
	for (int i = 0; i < count; i++)
		job->sources = lappend_oid(job->sources, (Oid) sources[i]);
	return job;
}

RewriteJob *
job_open(int64 id, bool lock)
{
	RewriteJob *job = job_find(id, lock);

	if (job == NULL || job->phase == REWRITE_ABANDONED)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the rewrite of the partitions was abandoned"));
	job_check_unchanged(job);
	return job;
}

/*
 * Any DDL, TRUNCATE included, writes a new version of one of these rows.
 * VACUUM and ANALYZE do not.
 */
char *
tables_digest(const List *relations)
{
	return row_text(query_row("SELECT encode(sha256(coalesce(string_agg(v, ' ' ORDER BY v), '')::bytea), 'hex')"
							  " FROM unnest($1) t (oid), LATERAL ("
							  "  SELECT xmin, ctid FROM pg_class WHERE oid = t.oid"
							  "  UNION ALL SELECT xmin, ctid FROM pg_attribute"
							  "   WHERE attrelid = t.oid AND attnum > 0"
							  "  UNION ALL SELECT xmin, ctid FROM pg_inherits WHERE inhrelid = t.oid"
							  "  UNION ALL SELECT xmin, ctid FROM pg_index WHERE indrelid = t.oid"
							  "  UNION ALL SELECT xmin, ctid FROM pg_constraint WHERE conrelid = t.oid"
							  "  UNION ALL SELECT xmin, ctid FROM pg_trigger WHERE tgrelid = t.oid"
							  "  UNION ALL SELECT xmin, ctid FROM pg_policy WHERE polrelid = t.oid"
							  "  OFFSET 0) c, concat(t.oid, ':', c.xmin, c.ctid) v",
							  q_oids(relations)),
					0);
}

void
job_check_unchanged(const RewriteJob *job)
{
	if (!query_row("SELECT FROM reclaim.rewrite WHERE id = $1"
				   " AND sources_digest = $2 AND target_digest = $3",
				   q_bigint(job->id), q_text(tables_digest(job->sources)),
				   q_text(tables_digest(list_make1_oid(job->target)))))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"the partitions were altered while they were being copied"),
				errdetail(
					"After DDL, TRUNCATE or a restore, the copy may not match them."),
				errhint("Start again."));
}

void
job_set_phase(RewriteJob *job, RewritePhase phase)
{
	job->phase = phase;
	query("UPDATE reclaim.rewrite SET phase = $2, target_digest = $3"
		  " WHERE id = $1",
		  q_bigint(job->id), q_int(phase),
		  q_text(tables_digest(list_make1_oid(job->target))));
}

typedef struct StageRun
{
	const RewriteJob *job;
	RewriteStage stage;
} StageRun;

static void
run_statements(void *arg)
{
	const StageRun *run = arg;

	foreach_row(row,
				query("SELECT s.statement FROM reclaim.rewrite r,"
					  " unnest(r.statements, r.stages) WITH ORDINALITY s (statement, stage, n)"
					  " WHERE r.id = $1 AND s.stage = $2 ORDER BY s.n",
					  q_bigint(run->job->id), q_int(run->stage)))
		query_as(run->job->store->owner, row_text(row, 0));
}

void
job_run_stage(const RewriteJob *job, RewriteStage stage)
{
	call_for_store(job->store, run_statements, &(StageRun){job, stage});
}

List *
job_request_source_locks(List *requests, const RewriteJob *job, LOCKMODE mode)
{
	foreach_oid(source, job->sources)
		requests = request_lock(requests, source, mode);
	return requests;
}

char *
job_check_name(int64 id)
{
	return psprintf("pg_reclaim_rewrite_" INT64_FORMAT, id);
}

char *
job_index_name(int64 id)
{
	return psprintf("%s_rows", job_check_name(id));
}

List *
job_entries(const RewriteJob *job, const PartitionedTable *table)
{
	List *entries = NIL;

	foreach_entry(entry, table)
		if (entry->partition.rewrite == job->id && entry->partition.is_live)
			entries = lappend(entries, entry);
	if (list_length(entries) != list_length(job->sources))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"a partition was condemned or detached while it was being copied"));
	return entries;
}

/*
 * Until the swap, a cascade must reach the new table only through the mirror,
 * or it would be applied twice.  Only a superuser may switch these triggers,
 * and doing so runs none of the users' code.
 */
void
job_switch_foreign_keys(const RewriteJob *job, bool on)
{
	foreach_row(row,
				query("SELECT format('ALTER TABLE ONLY %s %s TRIGGER %I',"
					  "  t.tgrelid::regclass, $2, t.tgname)"
					  " FROM pg_constraint c JOIN pg_trigger t ON t.tgconstraint = c.oid"
					  " WHERE c.conrelid = $1 AND c.contype = 'f' AND t.tgrelid <> $1",
					  q_oid(job->target), q_text(on ? "ENABLE" : "DISABLE")))
		query_run(&(QueryMode){.bulk = true}, row_text(row, 0), QUERY_ARGS());
}

bool
job_has_check(const RewriteJob *job, Oid relation)
{
	return query_row("SELECT FROM pg_constraint"
					 " WHERE conrelid = $1 AND contypid = 0 AND conname = $2::name",
					 q_oid(relation), q_text(job_check_name(job->id))) != NULL;
}

void
job_drop_check(const RewriteJob *job, Oid relation)
{
	if (job_has_check(job, relation))
		store_ddl(job->store, "ALTER TABLE %s DROP CONSTRAINT %s",
				  relation_name(relation), job_check_name(job->id));
}

void
job_delete(const RewriteJob *job)
{
	query("UPDATE reclaim.partition SET rewrite_id = NULL"
		  " WHERE store_id = $1 AND relation = ANY ($2) AND rewrite_id = $3",
		  q_int(job->store->id), q_oids(job->sources), q_bigint(job->id));
	query("DELETE FROM reclaim.rewrite WHERE id = $1", q_bigint(job->id));
}
