/*
 * catalog.c
 *		A wal's regions and their families.
 *
 * An append only adds a row to reclaim.wal_edit.  Whoever changes a region
 * locks it, and first folds the edits that it can see into the families.  An
 * edit that commits later is not touched by the change, and then lowers its
 * family's lowest id again.  So no order of commits can lose one.
 */
#include "postgres.h"

#include "base/metatable/metatable.h"
#include "compat/foreach.h"
#include "rules/wal/catalog.h"
#include "runtime/wake.h"

/* The region's id, or 0.  "lock" waits for others that change its families. */
static int64
find_region(const Dataset *wal, const char *name, bool lock)
{
	Metatable *regions =
		metatable_begin("wal_region", "wal_region_by_name", lock);
	const Row *row =
		lock ? metatable_find_locked(regions, REGION_KEY(wal, name)) :
			   metatable_find(regions, REGION_KEY(wal, name));
	int64 id = row ? row_bigint(row, WAL_REGION_ID) : 0;

	metatable_finish(regions);
	return id;
}

int64
wal_region_find(const Dataset *wal, const char *name)
{
	return find_region(wal, name, false);
}

int64
wal_region_ensure(const Dataset *wal, const char *name)
{
	if (wal_region_find(wal, name) == 0)
		query("INSERT INTO reclaim.wal_region (wal_id, name) VALUES ($1, $2)"
			  " ON CONFLICT DO NOTHING",
			  q_int(wal->id), q_text(name));
	return wal_region_find(wal, name);
}

/* The same, but an unknown name is an error. */
static int64
known_region(const Dataset *wal, const char *name, bool lock)
{
	int64 id = find_region(wal, name, lock);

	if (id == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("wal \"%s\" has no region \"%s\"", wal->name, name),
				errhint(
					"A region begins with its first append. The view reclaim.wal_regions lists them."));
	return id;
}

static int64
id_or(const Row *row, int column, int64 none)
{
	return row_is_null(row, column) ? none : row_bigint(row, column);
}

static Family *
family_from_row(const Row *row)
{
	Family *family = palloc(sizeof(Family));

	*family = (Family){row_text(row, WAL_FAMILY_FAMILY),
					   id_or(row, WAL_FAMILY_LOWEST, NO_LOWEST),
					   id_or(row, WAL_FAMILY_FLUSHING, NO_LOWEST),
					   id_or(row, WAL_FAMILY_HIGHEST, NO_HIGHEST),
					   id_or(row, WAL_FAMILY_FLUSHING_THROUGH, NO_HIGHEST),
					   row_bool(row, WAL_FAMILY_IN_FLUSH),
					   row_bool(row, WAL_FAMILY_CLOSED)};
	return family;
}

WalRegion *
wal_region_read(const Dataset *wal, int64 id, Snapshot snapshot)
{
	WalRegion *region = palloc0(sizeof(WalRegion));
	const Rows *rows =
		query_run(&(QueryMode){.snapshot = snapshot, .keep_plan = true},
				  "SELECT f.*, r.name, u.started_at, u.all_families"
				  " FROM reclaim.wal_region r"
				  " LEFT JOIN reclaim.wal_flush u ON u.region_id = r.id"
				  " LEFT JOIN reclaim.wal_family_now f ON f.wal_id = $1 AND f.region_id = $2"
				  " WHERE r.id = $2 ORDER BY f.family",
				  QUERY_ARGS(q_int(wal->id), q_bigint(id)));

	region->wal = wal;
	region->id = id;
	foreach_row(row, rows)
	{
		region->name = row_text(row, WAL_FAMILY_CLOSED + 1);
		region->flush_started = row_time(row, WAL_FAMILY_CLOSED + 2);
		region->flushes_all = row_bool(row, WAL_FAMILY_CLOSED + 3);
		if (!row_is_null(row, WAL_FAMILY_FAMILY))
			region->families = lappend(region->families, family_from_row(row));
	}
	return region;
}

WalRegion *
wal_region_named(const Dataset *wal, const char *name)
{
	return wal_region_read(wal, known_region(wal, name, false), NULL);
}

/*
 * Of these edits, fold those of these regions, which the caller has locked.
 * The "+ 0" keeps the planner from looking them up again in an index.
 */
static int64
fold(const Dataset *wal, Datum edits, QueryArg regions)
{
	const Row *folded =
		query_row("WITH taken AS (DELETE FROM reclaim.wal_edit"
				  "  WHERE ctid = ANY ($2) AND region_id + 0 = ANY ($3)"
				  "  RETURNING *),"
				  " sums AS (SELECT segment_id, region_id, family, min(lowest) AS lowest,"
				  "   max(highest) AS highest, min(since) AS since, count(*)"
				  "  FROM taken GROUP BY 1, 2, 3),"
				  " marks AS (INSERT INTO reclaim.wal_mark AS m"
				  "  SELECT segment_id, region_id, lowest, highest, since, family FROM sums"
				  "  ON CONFLICT (segment_id, region_id, family) DO UPDATE"
				  "  SET lowest = least(m.lowest, excluded.lowest),"
				  "   highest = greatest(m.highest, excluded.highest)),"
				  " families AS (INSERT INTO reclaim.wal_family AS f"
				  "   (wal_id, region_id, family, lowest, highest)"
				  "  SELECT $1, region_id, family, min(lowest) FILTER (WHERE family <> ''),"
				  "   max(highest) FROM sums GROUP BY 2, 3"
				  "  ON CONFLICT (wal_id, region_id, family) DO UPDATE"
				  "  SET lowest = least(f.lowest, excluded.lowest),"
				  "   highest = greatest(f.highest, excluded.highest), closed = false)"
				  " SELECT sum(count)::bigint FROM sums",
				  q_int(wal->id), q_datum(TIDARRAYOID, edits), regions);

	return row_bigint(folded, 0);
}

int64
edits_try_fold(const Dataset *wal, const Row *edits)
{
	const Row *locked =
		query_row("SELECT ARRAY(SELECT id FROM reclaim.wal_region"
				  " WHERE id = ANY ($1) FOR NO KEY UPDATE SKIP LOCKED)",
				  q_datum(INT8ARRAYOID, edits->values[FOUND_REGIONS]));

	return fold(wal, edits->values[FOUND_EDITS],
				q_datum(INT8ARRAYOID, locked->values[0]));
}

/* Fold all the visible edits of a locked region. */
static void
fold_region(const WalRegion *region)
{
	const Row *edits;

	do
	{
		edits =
			query_row("SELECT" EDITS_FOUND "FROM (SELECT ctid, region_id"
					  " FROM reclaim.wal_edit WHERE wal_id = $1 AND region_id = $2 LIMIT $3) e",
					  q_int(region->wal->id), q_bigint(region->id),
					  q_int(FOLD_BATCH));
	} while (!row_is_null(edits, FOUND_EDITS) &&
			 fold(region->wal, edits->values[FOUND_EDITS],
				  q_bigints(&region->id, 1)) == FOLD_BATCH);
}

/*
 * The families are read from their table and not through the view.  An edit
 * that has committed since the fold must stay out of them.
 */
WalRegion *
wal_region_lock(const Dataset *wal, const char *name)
{
	WalRegion *region = palloc(sizeof(WalRegion));
	const Row *row;
	Metatable *table;

	*region = (WalRegion){wal, known_region(wal, name, true), name};
	fold_region(region);

	table = metatable_begin("wal_family", "wal_family_pkey", false);
	metatable_seek(table, METATABLE_KEY(Int32GetDatum(wal->id),
										Int64GetDatum(region->id)));
	while ((row = metatable_next(table)) != NULL)
		region->families = lappend(region->families, family_from_row(row));
	metatable_finish(table);

	row = query_row("SELECT started_at, all_families FROM reclaim.wal_flush"
					" WHERE region_id = $1",
					q_bigint(region->id));
	region->flush_started = row ? row_time(row, 0) : 0;
	region->flushes_all = row && row_bool(row, 1);
	return region;
}

/* Store an id, or NULL if it equals "none". */
static void
set_id(Row *row, int column, int64 id, int64 none)
{
	row_set(row, column, Int64GetDatum(id));
	row->nulls[column] = id == none;
}

static void
save_family(Metatable *table, const WalRegion *region, const Family *family)
{
	Datum key[] = {Int32GetDatum(region->wal->id), Int64GetDatum(region->id),
				   CStringGetTextDatum(family->name)};
	Row *found = metatable_find(table, key, lengthof(key));
	Row *row = found ? found : metatable_blank(table);

	for (int i = 0; i < (int) lengthof(key); i++)
		row_set(row, i, key[i]);
	set_id(row, WAL_FAMILY_LOWEST, family->lowest, NO_LOWEST);
	set_id(row, WAL_FAMILY_FLUSHING, family->flushing, NO_LOWEST);
	set_id(row, WAL_FAMILY_HIGHEST, family->highest, NO_HIGHEST);
	set_id(row, WAL_FAMILY_FLUSHING_THROUGH, family->flushing_through,
		   NO_HIGHEST);
	row_set(row, WAL_FAMILY_IN_FLUSH, BoolGetDatum(family->in_flush));
	row_set(row, WAL_FAMILY_CLOSED, BoolGetDatum(family->closed));
	if (found)
		metatable_save(table);
	else
		metatable_add(table);
}

void
wal_region_save(const WalRegion *region)
{
	Metatable *table = metatable_begin("wal_family", "wal_family_pkey", true);

	foreach_ptr(Family, family, region->families)
		save_family(table, region, family);
	metatable_finish(table);

	if (region->flush_started == 0)
		query("DELETE FROM reclaim.wal_flush WHERE region_id = $1",
			  q_bigint(region->id));
	else
		query("INSERT INTO reclaim.wal_flush VALUES ($1, $2, $3, $4)"
			  " ON CONFLICT DO NOTHING",
			  q_bigint(region->id), q_time(region->flush_started),
			  q_int(region->wal->id), q_bool(region->flushes_all));
	change_note(region->wal, region->id);
}

Family *
wal_region_family(WalRegion *region, const char *name, bool add)
{
	Family *added;

	foreach_ptr(Family, family, region->families)
		if (strcmp(family->name, name) == 0)
			return family;
	if (!add)
		return NULL;
	added = palloc(sizeof(Family));
	*added = (Family){name, NO_LOWEST, NO_LOWEST, NO_HIGHEST, NO_HIGHEST};
	region->families = lappend(region->families, added);
	return added;
}

void
change_note(const Dataset *wal, int64 holder)
{
	query("INSERT INTO reclaim.wal_change VALUES ($1, $2)", q_bigint(holder),
		  q_int(wal->id));
	wake_at_commit();
}
