/*
 * merge.c
 *		The record of a merge, and its journal.
 */
#include "postgres.h"

#include "base/metatable/metatable.h"
#include "base/server_settings.h"
#include "model/dataset.h"
#include "rules/region/merge/merge.h"

#define PRUNE_BATCH 1000

/* Whoever waits for a merge has yet to read its outcome. */
#define MIN_KEPT_S 60

static const char *const stage_names[] = {
	[STAGE_FORWARD] = "forward", [STAGE_COMMITTED] = "committed",
	[STAGE_MERGED] = "merged",	 [STAGE_FAILED] = "failed",
	[STAGE_UNDOING] = "undoing", [STAGE_ROLLED_BACK] = "rolled_back",
};

const char *
merge_step_name(MergeStep step)
{
	static const char *const names[] = {
		[SET_MERGING] = "SET_MERGING",
		[CREATED_MERGE_DIR] = "CREATED_MERGE_DIR",
		[CLOSED_REGION_A] = "CLOSED_REGION_A",
		[OFFLINED_REGION_A] = "OFFLINED_REGION_A",
		[CLOSED_REGION_B] = "CLOSED_REGION_B",
		[OFFLINED_REGION_B] = "OFFLINED_REGION_B",
		[STARTED_MERGED_REGION_CREATION] = "STARTED_MERGED_REGION_CREATION",
		[PONR] = "PONR",
	};

	return names[step];
}

static MergeStage
stage_named(const char *name)
{
	for (int stage = 0; stage < (int) lengthof(stage_names); stage++)
		if (strcmp(stage_names[stage], name) == 0)
			return stage;
	elog(ERROR, "unknown stage of a merge \"%s\"", name);
}

/* NULL if there is none.  The keyspace is locked against being forgotten. */
Merge *
merge_get(int64 id)
{
	const Row *row =
		query_row("SELECT keyspace_id, region_ids, merged, manual, stage, steps,"
				  " rewrite_id, waiting_for, error, sqlstate, moved_at"
				  " FROM reclaim.merge WHERE id = $1",
				  q_bigint(id));
	const Dataset *keyspace = row ? dataset_get(row_int(row, 0)) : NULL;
	const char *state;
	Merge *merge;

	if (keyspace == NULL)
		return NULL;
	merge = palloc(sizeof(Merge));
	*merge = (Merge){.id = id,
					 .keyspace = keyspace,
					 .merged = row_text(row, 2),
					 .is_manual = row_bool(row, 3),
					 .stage = stage_named(row_text(row, 4)),
					 .step = row_int(row, 5),
					 .rewrite = row_bigint(row, 6),
					 .waiting_for = row_text(row, 7),
					 .error = row_text(row, 8)};
	merge->region_ids = row_bigints(row, 1, &merge->nregions);
	merge->is_overdue = GetCurrentTimestamp() - row_time(row, 10) >
						setting_usecs(&keyspace->settings, "merge_timeout");
	state = row_text(row, 9);
	if (state)
		merge->sqlerrcode =
			MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]);
	return merge;
}

Merge *
merge_open(int64 id)
{
	Merge *merge = merge_get(id);

	if (merge == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("merge %lld does not exist", (long long) id),
				errhint("The view reclaim.merges lists the merges."));
	check_user_may_use(merge->keyspace->owner, "merge",
					   psprintf(INT64_FORMAT, id));
	return merge;
}

int64
merge_next_id(void)
{
	return metatable_next_id("merge_id_seq");
}

void
merge_insert(const Merge *merge, const List *regions)
{
	query("INSERT INTO reclaim.merge"
		  " (id, keyspace_id, region_ids, regions, merged, manual, stage)"
		  " VALUES ($1, $2, $3, $4, $5, $6, 'forward')",
		  q_bigint(merge->id), q_int(merge->keyspace->id),
		  q_bigints(region_ids(regions), list_length(regions)),
		  q_region_names(regions), q_text(merge->merged),
		  q_bool(merge->is_manual));
}

void
merge_lock(const Merge *merge)
{
	if (!query_row("SELECT FROM reclaim.merge WHERE id = $1 AND stage = $2"
				   " FOR UPDATE",
				   q_bigint(merge->id), q_text(stage_names[merge->stage])))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("merge %lld was called off during its step",
					   (long long) merge->id));
}

void
merge_save(Merge *merge, MergeStage stage)
{
	merge_lock(merge);
	merge->stage = stage;
	merge->waiting_for = NULL;
	query("UPDATE reclaim.merge SET stage = $2, steps = $3,"
		  " rewrite_id = nullif($4, 0), waiting_for = NULL,"
		  " moved_at = clock_timestamp(),"
		  " finished_at = CASE WHEN $5 THEN clock_timestamp() END"
		  " WHERE id = $1",
		  q_bigint(merge->id), q_text(stage_names[stage]), q_int(merge->step),
		  q_bigint(merge->rewrite), q_bool(merge_is_finished(merge)));
}

void
merge_journal(Merge *merge, MergeStep step)
{
	query("INSERT INTO reclaim.merge_step (merge_id, place, name, done_at)"
		  " VALUES ($1, $2, $3, clock_timestamp())",
		  q_bigint(merge->id), q_int(step), q_text(merge_step_name(step)));
	merge->step = step;
	merge_save(merge, step == PONR ? STAGE_COMMITTED : STAGE_FORWARD);
}

void
merge_journal_undo(Merge *merge)
{
	query("UPDATE reclaim.merge_step SET undone_at = clock_timestamp()"
		  " WHERE merge_id = $1 AND place = $2",
		  q_bigint(merge->id), q_int(merge->step));
	merge->step--;
	merge_save(merge, STAGE_UNDOING);
}

void
merge_fail(int64 id, int sqlerrcode, const char *reason)
{
	query("UPDATE reclaim.merge SET stage = 'failed', error = $2, sqlstate = $3,"
		  " waiting_for = NULL, moved_at = clock_timestamp()"
		  " WHERE id = $1 AND stage = 'forward'",
		  q_bigint(id), q_text(reason), q_text(unpack_sql_state(sqlerrcode)));
}

/* Polling the same obstacle writes nothing. */
void
merge_note_wait(const Merge *merge, const char *obstacle)
{
	if (merge->waiting_for && strcmp(merge->waiting_for, obstacle) == 0)
		return;
	query("UPDATE reclaim.merge SET waiting_for = $2 WHERE id = (SELECT id"
		  " FROM reclaim.merge WHERE id = $1 FOR UPDATE SKIP LOCKED)",
		  q_bigint(merge->id), q_text(obstacle));
}

void
merge_note_error(const Merge *merge, const char *error)
{
	query("UPDATE reclaim.merge SET error = concat_ws('; ', error, $2)"
		  " WHERE id = $1",
		  q_bigint(merge->id), q_text(error));
}

bool
merge_is_parked(int64 id)
{
	return query_row("SELECT FROM reclaim.merge_parked WHERE merge_id = $1",
					 q_bigint(id)) != NULL;
}

void
merge_park(int64 id)
{
	query("INSERT INTO reclaim.merge_parked VALUES ($1) ON CONFLICT DO NOTHING",
		  q_bigint(id));
}

void
merge_unpark(int64 id)
{
	query("DELETE FROM reclaim.merge_parked WHERE merge_id = $1",
		  q_bigint(id));
}

List *
merges_unfinished(const Dataset *keyspace)
{
	List *merges = NIL;

	foreach_row(row, query("SELECT id FROM reclaim.merge"
						   " WHERE keyspace_id = $1 AND finished_at IS NULL"
						   " ORDER BY id + 0",
						   q_int(keyspace->id)))
	{
		Merge *merge = merge_get(row_bigint(row, 0));

		if (merge)
			merges = lappend(merges, merge);
	}
	return merges;
}

#define DELETE_MERGES(which) \
	"WITH gone AS (DELETE FROM reclaim.merge WHERE id = ANY (ARRAY(" \
	"  SELECT id FROM reclaim.merge WHERE keyspace_id = $1 " which \
	")) RETURNING id)," \
	" unparked AS (DELETE FROM reclaim.merge_parked USING gone" \
	"  WHERE merge_id = gone.id)" \
	" DELETE FROM reclaim.merge_step USING gone WHERE merge_id = gone.id"

TimestampTz
merges_kept_since(void)
{
	return GetCurrentTimestamp() -
		   Max(reclaim_history_retention_s, MIN_KEPT_S) * USECS_PER_SEC;
}

void
merges_prune(void *arg)
{
	const Dataset *keyspace = arg;

	query(DELETE_MERGES("AND finished_at < $2 LIMIT $3"), q_int(keyspace->id),
		  q_time(merges_kept_since()), q_int(PRUNE_BATCH));
}

void
merges_forget(const Dataset *keyspace)
{
	query(DELETE_MERGES(""), q_int(keyspace->id));
}
