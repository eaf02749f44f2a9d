/*
 * catalog.c
 *		The regions of a keyspace of files, and their files.
 *
 * Whoever changes a region's files locks its row FOR KEY SHARE, so they do not
 * wait for each other, and closing the region waits for them all.
 */
#include "postgres.h"

#include "model/object.h"
#include "rules/region/catalog.h"
#include "rules/wal/regions.h"
#include "runtime/wake.h"

#define SELECT_REGIONS \
	"SELECT r.id, r.name, r.state, r.merge_id, r.created_at," \
	" nullif(r.start_key, ''), r.end_key, coalesce(r.first_seq, -1)," \
	" r.start_key <> lag(r.end_key) OVER (ORDER BY r.start_key), f.*" \
	" FROM reclaim.region r, LATERAL (SELECT count(*), count(f.parent)," \
	"  least(coalesce(sum(o.bytes), 0), 9223372036854775807)::bigint" \
	"  FROM reclaim.region_file f JOIN reclaim.object o ON o.id = f.id" \
	"  WHERE f.region_id = r.id) f" \
	" WHERE r.keyspace_id = $1"

static bytea *
row_bound(const Row *row, int column)
{
	return row_is_null(row, column) ? NULL :
									  DatumGetByteaP(row->values[column]);
}

static List *
regions_from(const Rows *rows)
{
	List *regions = NIL;

	foreach_row(row, rows)
	{
		Region *region = palloc(sizeof(Region));

		*region = (Region){.id = row_bigint(row, 0),
						   .name = row_text(row, 1),
						   .state = row_text(row, 2),
						   .merge = row_bigint(row, 3),
						   .created_at = row_time(row, 4),
						   .start_key = row_bound(row, 5),
						   .end_key = row_bound(row, 6),
						   .first_seq = row_bigint(row, 7),
						   .follows_gap = row_bool(row, 8),
						   .files = row_bigint(row, 9),
						   .references = row_bigint(row, 10),
						   .bytes = row_bigint(row, 11)};
		regions = lappend(regions, region);
	}
	return regions;
}

List *
file_regions(const Dataset *keyspace)
{
	return regions_from(
		query(SELECT_REGIONS " ORDER BY r.start_key", q_int(keyspace->id)));
}

static const Row *
find_region(const Dataset *keyspace, const char *name)
{
	const Row *row = query_row("SELECT id, state, merge_id FROM reclaim.region"
							   " WHERE keyspace_id = $1 AND name = $2",
							   q_int(keyspace->id), q_text(name));

	if (row == NULL)
		keyspace_lacks_region(keyspace, name);
	return row;
}

/* The names are checked last, because a merge may take either away. */
List *
file_regions_span(const Dataset *keyspace, const char *one, const char *other)
{
	List *regions = regions_from(
		query("WITH ends AS (SELECT start_key FROM reclaim.region"
			  " WHERE keyspace_id = $1 AND name IN ($2, $3))" SELECT_REGIONS
			  " AND r.start_key >= (SELECT * FROM ends ORDER BY 1 LIMIT 1)"
			  " AND r.start_key <= (SELECT * FROM ends ORDER BY 1 DESC LIMIT 1)"
			  " ORDER BY r.start_key",
			  q_int(keyspace->id), q_text(one), q_text(other)));

	(void) find_region(keyspace, one);
	(void) find_region(keyspace, other);
	return regions;
}

/*
 * Only the nearest region on either side can be in the way.  If the two are
 * being merged, so is the gap between them.
 */
static void
check_range_is_free(const Dataset *keyspace, const char *name, QueryArg start,
					QueryArg end)
{
	const Row *row =
		query_row("SELECT $2 >= $3, CASE"
				  "  WHEN below.end_key IS NULL AND below.name IS NOT NULL"
				  "   OR below.end_key > $2 THEN below.name"
				  "  WHEN $3 IS NULL OR above.start_key < $3 THEN above.name END,"
				  " CASE WHEN below.merge_id = above.merge_id THEN below.merge_id END"
				  " FROM (SELECT) one"
				  " LEFT JOIN (SELECT * FROM reclaim.region"
				  "  WHERE keyspace_id = $1 AND start_key <= $2"
				  "  ORDER BY start_key DESC LIMIT 1) below ON true"
				  " LEFT JOIN (SELECT * FROM reclaim.region"
				  "  WHERE keyspace_id = $1 AND start_key > $2"
				  "  ORDER BY start_key LIMIT 1) above ON true",
				  q_int(keyspace->id), start, end);

	if (row_bool(row, 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the start key of region \"%s\" must be below its end key",
					   name));
	if (!row_is_null(row, 1))
		ereport(ERROR, errcode(ERRCODE_EXCLUSION_VIOLATION),
				errmsg("region \"%s\" would overlap region \"%s\"", name,
					   row_text(row, 1)),
				errhint("The view reclaim.regions shows their keys."));
	if (!row_is_null(row, 2))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("region \"%s\" would lie in the range of merge %lld",
					   name, (long long) row_bigint(row, 2)),
				errhint("Roll that merge back first."));
}

void
region_insert(const Dataset *keyspace, const char *name,
			  const bytea *start_key, const bytea *end_key)
{
	QueryArg start =
		q_bound(start_key ? start_key : (const bytea *) cstring_to_text(""));
	const Dataset *wal = keyspace_wal_checked(keyspace);

	keyspace_lock_layout(keyspace);
	keyspace_check_name_is_free(keyspace, name);
	check_range_is_free(keyspace, name, start, q_bound(end_key));
	query("INSERT INTO reclaim.region (keyspace_id, name, start_key, end_key)"
		  " VALUES ($1, $2, $3, $4)",
		  q_int(keyspace->id), q_text(name), start, q_bound(end_key));

	/* A region that was merged away has left its name shut. */
	if (wal)
		wal_region_reopen(wal, name);
}

int64
region_for_files(const Dataset *keyspace, const char *name)
{
	for (;;)
	{
		const Row *locked =
			query_row("SELECT id FROM reclaim.region"
					  " WHERE keyspace_id = $1 AND name = $2 FOR KEY SHARE",
					  q_int(keyspace->id), q_text(name));
		const Row *row = find_region(keyspace, name);
		const char *state = row_text(row, 1);

		if (strcmp(state, "closed") == 0 || strcmp(state, "offline") == 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("region \"%s\" of keyspace \"%s\" is %s", name,
						   keyspace->name, state),
					errdetail("It is part of merge %lld.",
							  (long long) row_bigint(row, 2)),
					errhint(
						"When that has ended, report the file to the region that has its keys."));

		/* Or else it was made between the two queries. */
		if (locked && row_bigint(locked, 0) == row_bigint(row, 0))
			return row_bigint(row, 0);
	}
}

int64
region_file_rescue(const Dataset *keyspace, const char *key, int64 bytes)
{
	int64 object = object_find(keyspace, key);

	if (object == 0)
		return 0;
	lock_take(LOCK_JUDGE, keyspace->id, ShareLock);
	query("DELETE FROM reclaim.region_file WHERE id = $1 AND region_id + 0 IS NULL",
		  q_bigint(object));
	if (query_row("SELECT FROM reclaim.region_file WHERE id = $1",
				  q_bigint(object)) ||
		objects_rescue(&object, 1) == 0)
		return 0;
	object_set_bytes(keyspace, key, bytes);
	ereport(NOTICE,
			errmsg("file \"%s\" had been replaced, and is saved", key));
	return object;
}

void
region_file_add(const Dataset *keyspace, int64 region, const char *family,
				const char *key, int64 bytes, int64 object)
{
	if (object == 0)
		object = object_create(keyspace, key, bytes);
	if (object_was_deleted(keyspace->store, key))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("file \"%s\" was deleted from store \"%s\"", key,
					   keyspace->store->name),
				errhint("Write the file before you report it."));
	query("INSERT INTO reclaim.region_file (id, keyspace_id, region_id, family)"
		  " VALUES ($1, $2, $3, $4)",
		  q_bigint(object), q_int(keyspace->id), q_bigint(region),
		  q_text(family));
}

/* Of two compactions that claim one input, the row's lock lets one succeed. */
void
region_files_replace(const Dataset *keyspace, int64 region, const char *family,
					 const ArrayArg *keys)
{
	for (int i = 0; i < keys->count; i++)
	{
		const char *key = TextDatumGetCString(keys->values[i]);

		if (query("UPDATE reclaim.region_file SET region_id = NULL"
				  " WHERE id = $1 AND region_id + 0 = $2 AND family = $3",
				  q_bigint(object_find(keyspace, key)), q_bigint(region),
				  q_text(family))
				->processed == 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("input \"%s\" is not a file of family \"%s\" in this region",
						   key, family),
					errdetail(
						"It may have been replaced already, or be named twice."),
					errhint("See reclaim.region_files."));
	}
	wake_at_commit();
}

void
file_regions_forget(const Dataset *keyspace)
{
	QueryArg id = q_int(keyspace->id);
	const Dataset *wal = keyspace_wal(keyspace);

	if (wal)
		foreach_row(row,
					query("SELECT name FROM reclaim.region"
						  " WHERE keyspace_id = $1 AND merge_id IS NOT NULL",
						  id))
			wal_region_reopen(wal, row_text(row, 0));
	query("DELETE FROM reclaim.region_file f USING reclaim.object o"
		  " WHERE o.dataset_id = $1 AND f.id = o.id",
		  id);
	query("DELETE FROM reclaim.region WHERE keyspace_id = $1", id);
}
