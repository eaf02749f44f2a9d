/*
 * rewrite.c
 *		The phases of a rewrite, up to the swap.  job.h has the idea.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "base/metatable/metatable.h"
#include "compat/foreach.h"
#include "partition/create.h"
#include "partition/locks.h"
#include "partition/rewrite/mirror.h"
#include "partition/rewrite/rewrite.h"
#include "partition/rewrite/traits.h"
#include "partition/seal.h"
#include "runtime/worker_slots.h"

/* A log this short is applied in a few milliseconds, while the writers wait. */
#define SHORT_LOG 500

/* If the log stays long, the writers are faster than we are. */
#define MAX_CATCH_UP_ROUNDS 20

typedef struct Beginning
{
	RewriteJob job;
	const PartitionedTable *table;
	const RewritePlan *plan;
	Destination destination;
	char *digest; /* of the sources, before their traits were read */
} Beginning;

typedef struct CatchUp
{
	RewriteJob *job;
	FullTransactionId floor;
} CatchUp;

/* The new partition's constraint, in the form that ATTACH can prove */
static char *
range_condition(const PartitionedTable *table, const List *entries)
{
	const List *ends[] = {((Entry *) linitial(entries))->bound->lowerdatums,
						  ((Entry *) llast(entries))->bound->upperdatums};
	const char *key = quote_identifier(table->key_column);
	char *condition = psprintf("%s IS NOT NULL", key);

	for (int i = 0; i < 2; i++)
		if (((PartitionRangeDatum *) linitial(ends[i]))->kind ==
			PARTITION_RANGE_DATUM_VALUE)
			condition =
				psprintf("%s AND %s %s %s", condition, key,
						 i == 0 ? ">=" : "<", bound_sql(table, ends[i]));
	return condition;
}

/* Create the new table, closed to users, with a CHECK for its range. */
static void
create_target(void *arg)
{
	Beginning *beginning = arg;
	RewriteJob *job = &beginning->job;
	const Row *above = query_row("SELECT pg_get_partition_constraintdef($1)",
								 q_oid(beginning->table->relation));

	job->target =
		partition_create_table(job->store, linitial_oid(job->sources),
							   beginning->destination.schema,
							   beginning->destination.name, "");
	store_ddl(job->store, "ALTER TABLE %s ADD CONSTRAINT %s CHECK (%s AND %s)",
			  relation_name(job->target), job_check_name(job->id),
			  range_condition(beginning->table, beginning->plan->sources),
			  row_is_null(above, 0) ? "true" : row_text(above, 0));

	seal_unfinished(job->store, job->target);

	/* Default privileges would open the rows to roles that had no right. */
	foreach_row(row,
				query("SELECT DISTINCT " ROLE_NAME(
						  "grantee") " FROM pg_class, aclexplode(relacl)"
									 " WHERE oid = $1 AND grantee <> relowner",
					  q_oid(job->target)))
		store_ddl(job->store, "REVOKE ALL ON %s FROM %s",
				  relation_name(job->target), row_text(row, 0));
}

static QueryArg
q_strings(const List *strings)
{
	return q_datum(TEXTARRAYOID, PointerGetDatum(strlist_to_textarray(
									 unconstify(List *, strings))));
}

static void
record_job(const RewriteJob *job, const Script *script)
{
	int64 *stages = palloc(sizeof(int64) * list_length(script->stages));

	for (int i = 0; i < list_length(script->stages); i++)
		stages[i] = list_nth_int(script->stages, i);
	query("INSERT INTO reclaim.rewrite (id, phase, target, own_uniques, store_id,"
		  "  sources, is_filtered, statements, stages, sources_digest, target_digest)"
		  " VALUES ($1, $2, $3, $4, $5, $6::regclass[], $7, $8, $9, '', '')",
		  q_bigint(job->id), q_int(REWRITE_COPY), q_oid(job->target),
		  q_strings(script->own_uniques), q_int(job->store->id),
		  q_oids(job->sources), q_bool(job->is_filtered),
		  q_strings(script->statements),
		  q_bigints(stages, list_length(script->stages)));
}

/* Under a lock that has waited out the sources' writers */
static void
start_logging(void *arg)
{
	const Beginning *beginning = arg;
	const RewriteJob *job = &beginning->job;

	if (strcmp(beginning->digest, tables_digest(job->sources)) != 0)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("a partition was altered meanwhile"));
	foreach_ptr(Partition, source, beginning->plan->sources)
	{
		if (query("UPDATE reclaim.partition p SET rewrite_id = $2"
				  " WHERE id = $1 AND rewrite_id IS NULL AND NOT is_retired"
				  "  AND (NOT $3 OR seal = 2 AND" SEAL_STANDS ")",
				  q_bigint(source->object), q_bigint(job->id),
				  q_bool(job->is_filtered))
				->processed == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("partition %s was taken or unsealed meanwhile",
						   source->name));
		if (!query_row("SELECT FROM reclaim.partition p WHERE id = $1"
					   " AND" TRIGGER_STANDS(ROW_TRIGGER),
					   q_bigint(source->object)))
			seal_add_trigger(job->store, source);
	}
	query("UPDATE reclaim.rewrite SET sources_digest = $2 WHERE id = $1",
		  q_bigint(job->id), q_text(tables_digest(job->sources)));
}

int64
rewrite_begin(const PartitionedTable *table, const RewritePlan *plan)
{
	Beginning beginning = {{.id = metatable_next_id("rewrite_id_seq"),
							.store = table->store,
							.is_filtered = plan->is_filtered},
						   table,
						   plan};
	RewriteJob *job = &beginning.job;
	List *requests;
	Script script;

	foreach_ptr(Partition, source, plan->sources)
		job->sources = lappend_oid(job->sources, source->relation);
	beginning.digest = tables_digest(job->sources);
	beginning.destination = rewrite_precheck(table, plan);
	requests = job_request_source_locks(NIL, job, ShareRowExclusiveLock);
	locks_raise(locks_blocker(lock_limit(job->store), requests));

	script = traits_script(table, plan->sources, beginning.destination);
	call_for_store(job->store, create_target, &beginning);
	record_job(job, &script);
	job_run_stage(job, STAGE_CREATE);
	job_set_phase(job, REWRITE_COPY);
	locks_run(lock_limit(job->store), requests, start_logging, &beginning);
	foreach_ptr(Partition, source, plan->sources)
		source->rewrite = job->id;
	return job->id;
}

RewritePhase
rewrite_phase(int64 rewrite)
{
	const RewriteJob *job = job_find(rewrite, false);

	return job ? job->phase : REWRITE_ABANDONED;
}

/* Build the indexes, and choose the one by which the mirror finds rows. */
static void
build(void *arg)
{
	const RewriteJob *job = arg;

	job_check_unchanged(job);
	job_run_stage(job, STAGE_BUILD);
	store_ddl(job->store, "ANALYZE %s", relation_name(job->target));
	if (!job->is_filtered)
		job_choose_finder(job);
}

static void
apply_rest(void *arg)
{
	const CatchUp *catch_up = arg;
	FullTransactionId floor = catch_up->floor;

	mirror_apply_log(catch_up->job, &floor);
}

/*
 * The writers stay locked out until the next phase is committed, and so all
 * that come after them mirror directly.
 */
static void
catch_up(RewriteJob *job)
{
	CatchUp state = {job};
	List *requests = job_request_source_locks(NIL, job, ShareLock);
	const Hold *hold = NULL;
	int tries = 0;

	locks_raise(locks_blocker(lock_limit(job->store), requests));
	LockRelationOid(job->target, RowExclusiveLock);
	job_check_unchanged(job);
	for (int round = 1;; round++)
	{
		if (mirror_apply_log(job, &state.floor) > SHORT_LOG &&
			round < MAX_CATCH_UP_ROUNDS)
			continue;
		hold = locks_try(lock_limit(job->store), requests, apply_rest, &state);
		if (hold == NULL || ++tries == 3)
			break;
	}
	locks_raise(hold);
}

/* Is any key between these partitions in none of them? */
static bool
has_gap(const List *entries)
{
	for (int i = 1; i < list_length(entries); i++)
		if (((Entry *) list_nth(entries, i - 1))->upper_key !=
			((Entry *) list_nth(entries, i))->lower_key)
			return true;
	return false;
}

typedef struct Constraining
{
	RewriteJob *job;
	char *default_condition;
} Constraining;

static void
constrain_locked(void *arg)
{
	const Constraining *constraining = arg;
	const RewriteJob *job = constraining->job;

	job_check_unchanged(job);
	job_run_stage(job, STAGE_CONSTRAIN);
	job_switch_foreign_keys(job, false);
	if (!OidIsValid(job->default_checked))
		return;
	store_ddl(job->store,
			  "ALTER TABLE %s ADD CONSTRAINT %s CHECK (NOT (%s)) NOT VALID",
			  relation_name(job->default_checked), job_check_name(job->id),
			  constraining->default_condition);
	query("UPDATE reclaim.rewrite SET default_checked = $2 WHERE id = $1",
		  q_bigint(job->id), q_oid(job->default_checked));
}

/*
 * Foreign keys come only now that the new table is current.  DEFAULT gets a
 * CHECK only if no row of the range can be routed to it.
 */
static void
constrain(RewriteJob *job)
{
	const PartitionedTable *table = partitions_list(job->store);
	const List *entries = job_entries(job, table);
	const Entry *last = llast(table->partitions);
	List *requests = request_lock(NIL, job->target, AccessExclusiveLock);

	if (last->partition.is_default && last->relkind != RELKIND_FOREIGN_TABLE &&
		!has_gap(entries))
		job->default_checked = last->partition.relation;
	requests = request_tree_locks(requests, job->default_checked,
								  AccessExclusiveLock);
	locks_run(lock_limit(job->store),
			  request_neighbour_locks(requests, linitial_oid(job->sources),
									  ShareRowExclusiveLock),
			  constrain_locked,
			  &(Constraining){job, range_condition(table, entries)});
}

/* Validate the new table's foreign keys, and the CHECK on DEFAULT. */
static void
validate(void *arg)
{
	const RewriteJob *job = arg;

	job_check_unchanged(job);
	job_run_stage(job, STAGE_VALIDATE);
	if (job_has_check(job, job->default_checked))
		store_ddl(job->store, "ALTER TABLE %s VALIDATE CONSTRAINT %s",
				  relation_name(job->default_checked),
				  job_check_name(job->id));
}

static void
report(const RewriteJob *job, const char *activity)
{
	worker_slot_report(activity, job->store->id, job->dataset->id);
}

RewritePhase
rewrite_advance(int64 rewrite, RewriteFilter filter, void *arg)
{
	RewriteJob *job = job_open(rewrite, true);

	switch (job->phase)
	{
		case REWRITE_COPY:
			if (job->is_filtered != (filter != NULL))
				elog(ERROR, "a rewrite's filter does not go with its plan");
			report(job, "copying partitions");
			job_copy(job, filter, arg);
			job_check_unchanged(job);
			break;
		case REWRITE_BUILD:
			report(job, "building indexes");
			locks_run_long(request_lock(NIL, job->target,
										ShareRowExclusiveLock),
						   build, job);
			break;
		case REWRITE_CATCH_UP:
			report(job, "applying changes");
			if (!job->is_filtered)
				catch_up(job);
			query("UPDATE reclaim.rewrite"
				  " SET complete_xid = pg_current_xact_id() WHERE id = $1",
				  q_bigint(job->id));
			break;
		case REWRITE_CONSTRAIN:
			report(job, "adding constraints");
			constrain(job);
			break;
		case REWRITE_VALIDATE:
			report(job, "validating constraints");
			locks_run_long(request_tree_locks(request_lock(NIL, job->target,
														   ShareUpdateExclusiveLock),
											  job->default_checked,
											  ShareUpdateExclusiveLock),
						   validate, job);
			break;
		case REWRITE_READY:
		case REWRITE_ABANDONED:
			return job->phase;
	}
	job_set_phase(job, job->phase + 1);
	return job->phase;
}
