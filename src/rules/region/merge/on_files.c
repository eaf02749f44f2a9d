/*
 * on_files.c
 *		The steps of a merge, where regions are sets of files.
 *
 *		open -> merging -> closing -> closed -> offline -> (gone)
 *		                          the merged region: opening -> open
 *
 * No byte is moved.  The merged region takes its parents' files as references.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "rules/region/catalog.h"
#include "rules/region/merge/operations.h"
#include "rules/wal/regions.h"

/* The ids of the regions that a step is about */
static QueryArg
q_regions(const Merge *merge, MergeStep step)
{
	if (step == CLOSED_REGION_A || step == OFFLINED_REGION_A)
		return q_bigints(merge->region_ids, 1);
	if (step == CLOSED_REGION_B || step == OFFLINED_REGION_B)
		return q_bigints(merge->region_ids + 1, merge->nregions - 1);
	return q_bigints(merge->region_ids, merge->nregions);
}

static List *
names_from(const Rows *rows)
{
	List *names = NIL;

	foreach_row(row, rows)
		names = lappend(names, row_text(row, 0));
	return names;
}

/* Returns the names of those that were in the first state. */
static List *
change_state(QueryArg regions, const char *from, const char *to)
{
	return names_from(
		query("UPDATE reclaim.region SET state = $3"
			  " WHERE id = ANY ($1) AND state = $2 RETURNING name",
			  regions, q_text(from), q_text(to)));
}

static void
prepare(Merge *merge)
{
	(void) keyspace_wal_checked(merge->keyspace);
	if (merge->merged == NULL)
		merge->merged = psprintf("merged_" INT64_FORMAT, merge->id);
	query("UPDATE reclaim.region SET merge_id = $2 WHERE id = ANY ($1)",
		  q_regions(merge, NO_STEP), q_bigint(merge->id));
}

static char *
awaited_flush(const Merge *merge)
{
	const Dataset *wal = keyspace_wal(merge->keyspace);

	if (wal == NULL)
		return NULL;
	foreach_row(row, query("SELECT name FROM reclaim.region"
						   " WHERE id = ANY ($1) AND state = 'closing'",
						   q_regions(merge, NO_STEP)))
		if (wal_region_has_unflushed(wal, row_text(row, 0)))
			return psprintf("the flush of region \"%s\"", row_text(row, 0));
	return NULL;
}

static bool
close_regions(const Merge *merge, QueryArg regions)
{
	const Dataset *wal = keyspace_wal_checked(merge->keyspace);
	const List *closing = change_state(regions, "merging", "closing");

	if (wal)
		foreach_ptr(char, name, closing)
		{
			wal_region_shut(wal, name);
			wal_region_ask_flush(wal, name);
		}
	if (awaited_flush(merge))
		return false;

	/* A file that is being reported now must be among the references. */
	query("SELECT FROM reclaim.region WHERE id = ANY ($1) FOR UPDATE",
		  regions);
	(void) change_state(regions, "closing", "closed");
	return true;
}

static void
reopen_regions(const Merge *merge, QueryArg regions)
{
	const Dataset *wal = keyspace_wal(merge->keyspace);
	const List *reopened;

	(void) change_state(regions, "closed", "closing");
	reopened = change_state(regions, "closing", "merging");
	if (wal)
		foreach_ptr(char, name, reopened)
			wal_region_reopen(wal, name);
}

/* The one atomic change */
static void
replace_parents(const Merge *merge, QueryArg parents)
{
	const Dataset *wal = keyspace_wal_checked(merge->keyspace);
	const Row *merged = query_row("SELECT nextval('reclaim.region_id_seq')");
	QueryArg id = q_bigint(row_bigint(merged, 0));
	const Rows *gone;
	const Row *last;

	query("UPDATE reclaim.region_file f SET region_id = $2, parent = r.name"
		  " FROM reclaim.region r WHERE r.id = ANY ($1) AND f.region_id = r.id",
		  parents, id);
	gone =
		query("WITH gone AS (DELETE FROM reclaim.region"
			  "  WHERE id = ANY ($1) AND state = 'offline' RETURNING *)"
			  " SELECT name, start_key, end_key FROM gone ORDER BY start_key",
			  parents);
	if (gone->nrows != merge->nregions)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a region of merge %lld is missing, or is not offline",
					   (long long) merge->id),
				errhint("See reclaim_verify()."));

	last = &gone->rows[gone->nrows - 1];
	query("INSERT INTO reclaim.region (id, keyspace_id, name, start_key, end_key,"
		  " state, merge_id, first_seq) VALUES ($1, $2, $3, $4, $5, 'opening', $6, $7)",
		  id, q_int(merge->keyspace->id), q_text(merge->merged),
		  q_datum(BYTEAOID, gone->rows[0].values[1]),
		  (QueryArg){BYTEAOID, last->values[2], last->nulls[2]},
		  q_bigint(merge->id),
		  wal ? q_bigint(
					wal_region_succeed(wal, merge->merged, names_from(gone))) :
				q_null(INT8OID));
}

static bool
take(Merge *merge, MergeStep step)
{
	QueryArg regions = q_regions(merge, step);

	switch (step)
	{
		case SET_MERGING:
			(void) change_state(regions, "open", "merging");
			break;
		case CLOSED_REGION_A:
		case CLOSED_REGION_B:
			return close_regions(merge, regions);
		case OFFLINED_REGION_A:
		case OFFLINED_REGION_B:
			(void) change_state(regions, "closed", "offline");
			break;
		case PONR:
			replace_parents(merge, regions);
			break;
		default:
			/* The others mark work on files, which is the application's. */
			break;
	}
	return true;
}

static char *
undo(const Merge *merge, MergeStep step)
{
	QueryArg regions = q_regions(merge, step);

	switch (step)
	{
		case SET_MERGING:
			(void) change_state(regions, "merging", "open");
			break;
		case CLOSED_REGION_A:
		case CLOSED_REGION_B:
			reopen_regions(merge, regions);
			break;
		case OFFLINED_REGION_A:
		case OFFLINED_REGION_B:
			(void) change_state(regions, "offline", "closed");
			break;
		default:
			break;
	}
	return NULL;
}

static void
release(const Merge *merge)
{
	if (merge->stage == STAGE_COMMITTED)
		query("UPDATE reclaim.region SET state = 'open', merge_id = NULL"
			  " WHERE keyspace_id = $1 AND name = $2",
			  q_int(merge->keyspace->id), q_text(merge->merged));
	else
		query("UPDATE reclaim.region SET merge_id = NULL WHERE id = ANY ($1)",
			  q_regions(merge, NO_STEP));
}

const MergeOperations file_merge_operations = {
	.max_regions = MAX_FILE_REGIONS,
	.judge = region_files_judge,
	.forget = file_regions_forget,
	.regions = file_regions,
	.span = file_regions_span,
	.prepare = prepare,
	.obstacle = awaited_flush,
	.take = take,
	.undo = undo,
	.release = release,
};
