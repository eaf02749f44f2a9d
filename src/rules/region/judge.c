/*
 * judge.c
 *		The verdict on a keyspace's files.
 *
 * A file is needed for as long as a region reads it, be that the region which
 * wrote it or the one that this was merged into.  Only a compaction ends that.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "model/object_state.h"
#include "rules/region/catalog.h"

#define JUDGE_BATCH 1000

#define SELECT_FILES \
	"SELECT o.id, o.key, o.bytes, o.created_at," \
	" f.id IS NOT NULL AND f.region_id IS NULL," \
	" r.name, f.family, f.parent, r.created_at FROM reclaim.object o" \
	" LEFT JOIN reclaim.region_file f ON f.id = o.id" \
	" LEFT JOIN reclaim.region r ON r.id = f.region_id" \
	" WHERE o.state =" SQL_LIVE "AND "

enum
{
	FILE_OBJECT,
	FILE_KEY,
	FILE_BYTES,
	FILE_CREATED_AT,
	FILE_IS_REPLACED,
	FILE_REGION,
	FILE_FAMILY,
	FILE_PARENT,
	FILE_REGION_CREATED_AT,
};

static List *
holds_on(const Dataset *keyspace, const Row *file)
{
	const char *region = row_text(file, FILE_REGION);

	if (row_bool(file, FILE_IS_REPLACED))
		return NIL;
	if (region == NULL)
		return add_hold(NIL, .kind = "error", .holder = keyspace->name,
						.detail = "the record of its region is missing",
						.hint = "See reclaim_verify().");
	if (row_is_null(file, FILE_PARENT))
		return add_hold(NIL, .kind = "region", .holder = region,
						.since = row_time(file, FILE_CREATED_AT),
						.detail = psprintf("a file of family %s",
										   row_text(file, FILE_FAMILY)));
	return add_hold(NIL, .kind = "reference", .holder = region,
					.since = row_time(file, FILE_REGION_CREATED_AT),
					.detail =
						psprintf("it reads through to family %s of its parent %s",
								 row_text(file, FILE_FAMILY),
								 row_text(file, FILE_PARENT)),
					.hint =
						"Compact the region, and report that with region_compacted().");
}

static void
deliver(const Dataset *keyspace, Judgement *judgement, const Row *file)
{
	Verdict verdict = {.object = row_bigint(file, FILE_OBJECT),
					   .key = row_text(file, FILE_KEY),
					   .bytes = row_bigint(file, FILE_BYTES),
					   .holds = holds_on(keyspace, file)};

	verdict.live_bytes = verdict.holds ? verdict.bytes : 0;
	judgement_deliver(judgement, &verdict);
}

static void
explain(const Dataset *keyspace, Judgement *judgement, MemoryContext memory)
{
	QueryScan *files =
		judgement->key ?
			query_scan(SELECT_FILES "o.store_id = $1 AND o.key = $2",
					   q_int(keyspace->store->id), q_text(judgement->key)) :
			query_scan(SELECT_FILES "o.dataset_id = $1 ORDER BY o.id",
					   q_int(keyspace->id));
	const Row *file;

	while ((file = query_scan_next(files)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		deliver(keyspace, judgement, file);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	query_scan_close(files);
}

/* Judge the next replaced files above *after.  False if there are no more. */
static bool
judge_batch(const Dataset *keyspace, Judgement *judgement, int64 *after)
{
	const Row *batch =
		query_row("SELECT ARRAY(SELECT id FROM reclaim.region_file"
				  " WHERE keyspace_id = $1 AND region_id IS NULL AND id > $2"
				  " ORDER BY id LIMIT " CppAsString2(JUDGE_BATCH) ")",
				  q_int(keyspace->id), q_bigint(*after));
	int count;
	const int64 *ids = row_bigints(batch, 0, &count);

	if (count == 0)
		return false;
	foreach_row(file, query(SELECT_FILES "o.id = ANY ($1) ORDER BY o.id",
							q_bigints(ids, count)))
		deliver(keyspace, judgement, file);
	if (judgement->purpose == JUDGE_TO_CONDEMN)
		query("DELETE FROM reclaim.region_file WHERE id = ANY ($1)",
			  q_bigints(ids, count));
	*after = ids[count - 1];
	return count == JUDGE_BATCH;
}

void
region_files_judge(const Dataset *keyspace, Judgement *judgement)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim region files",
							  ALLOCSET_DEFAULT_SIZES);
	int64 after = 0;
	bool has_more = judgement->purpose != JUDGE_TO_EXPLAIN;

	if (judgement->purpose == JUDGE_TO_EXPLAIN)
		explain(keyspace, judgement, memory);
	while (has_more)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		has_more = judge_batch(keyspace, judgement, &after) &&
				   !judgement_is_out_of_time(judgement);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	MemoryContextDelete(memory);
}

/* One query, so that all is seen as of one instant */
void
region_files_verify(const Dataset *keyspace, ProblemFunction report, void *arg)
{
	foreach_row(row,
				query("SELECT o.key, 'file without a region', o.bytes"
					  " FROM reclaim.object o"
					  " LEFT JOIN reclaim.region_file f ON f.id = o.id"
					  " LEFT JOIN reclaim.region r ON r.id = f.region_id"
					  " WHERE o.dataset_id = $1 AND o.state =" SQL_LIVE
					  "AND r.id IS NULL"
					  "  AND (f.id IS NULL OR f.region_id IS NOT NULL)"
					  " UNION ALL"
					  " SELECT o.key, format('region \"%s\" reads a file that is %s',"
					  "  r.name, coalesce(o.state, 'gone')), coalesce(o.bytes, -1)"
					  " FROM reclaim.region r"
					  " JOIN reclaim.region_file f ON f.region_id = r.id"
					  " LEFT JOIN reclaim.object o ON o.id = f.id"
					  " WHERE r.keyspace_id = $1 AND o.state IS DISTINCT FROM" SQL_LIVE
					  " UNION ALL"
					  " SELECT NULL, format('regions \"%s\" and \"%s\" overlap', name, next), -1"
					  " FROM (SELECT name, end_key, lead(name) OVER keys AS next,"
					  "   lead(start_key) OVER keys AS next_start FROM reclaim.region"
					  "  WHERE keyspace_id = $1 WINDOW keys AS (ORDER BY start_key)) r"
					  " WHERE next IS NOT NULL AND (end_key IS NULL OR end_key > next_start)"
					  " UNION ALL"
					  " SELECT NULL, format('region \"%s\" is left over from a merge', name), -1"
					  " FROM reclaim.region r WHERE keyspace_id = $1"
					  "  AND (state <> 'open' OR merge_id IS NOT NULL)"
					  "  AND NOT EXISTS (SELECT FROM reclaim.merge"
					  "   WHERE id = r.merge_id AND finished_at IS NULL)",
					  q_int(keyspace->id)))
		report(row_text(row, 0), row_text(row, 1), row_bigint(row, 2), arg);
}
