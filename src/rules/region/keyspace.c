/*
 * keyspace.c
 *		A keyspace, its wal, and the names of its regions.
 *
 * A wal knows regions by name alone.  So keyspaces that share one also share
 * their names, and the lock that guards them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "model/dataset.h"
#include "rules/region/keyspace.h"

int64 *
region_ids(const List *regions)
{
	int64 *ids = palloc(sizeof(int64) * list_length(regions));

	for (int i = 0; i < list_length(regions); i++)
		ids[i] = ((const Region *) list_nth(regions, i))->id;
	return ids;
}

QueryArg
q_region_names(const List *regions)
{
	char **names = palloc(sizeof(char *) * list_length(regions));

	for (int i = 0; i < list_length(regions); i++)
		names[i] = ((const Region *) list_nth(regions, i))->name;
	return q_texts(names, list_length(regions));
}

bool
keyspace_is_on_partitions(const Dataset *keyspace)
{
	return keyspace->store->kind->content == CONTENT_PARTITIONS;
}

void
keyspace_register(const Dataset *keyspace, const Dataset *wal)
{
	query("INSERT INTO reclaim.keyspace (id, wal_id) VALUES ($1, nullif($2, 0))",
		  q_int(keyspace->id), q_int(wal ? wal->id : 0));
	(void) keyspace_wal_checked(keyspace);
}

static int32
wal_id(const Dataset *keyspace)
{
	const Row *row =
		query_row("SELECT wal_id FROM reclaim.keyspace WHERE id = $1",
				  q_int(keyspace->id));

	return row ? row_int(row, 0) : 0;
}

void
keyspace_lock_layout(const Dataset *keyspace)
{
	int32 wal = wal_id(keyspace);

	lock_take(LOCK_LAYOUT, wal ? wal : keyspace->id, ExclusiveLock);
}

Dataset *
keyspace_wal(const Dataset *keyspace)
{
	int32 id = wal_id(keyspace);

	return id ? dataset_get(id) : NULL;
}

/* Either may have got another owner since the keyspace was created. */
Dataset *
keyspace_wal_checked(const Dataset *keyspace)
{
	Dataset *wal = keyspace_wal(keyspace);

	if (wal && !has_privs_of_role(keyspace->owner, wal->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the owner of keyspace \"%s\" may not use wal \"%s\"",
					   keyspace->name, wal->name),
				errhint("Give their stores the same owner."));
	return wal;
}

/* One query, because a name passes from a merge to its region at any time. */
void
keyspace_check_name_is_free(const Dataset *keyspace, const char *region)
{
	const Row *rival =
		query_row("SELECT d.name, taken.merge FROM (SELECT $1 UNION"
				  "  SELECT id FROM reclaim.keyspace WHERE wal_id = $2) k (id),"
				  " LATERAL (SELECT 0::bigint FROM reclaim.region"
				  "  WHERE keyspace_id = k.id AND name = $3"
				  "  UNION ALL SELECT id FROM reclaim.merge"
				  "  WHERE keyspace_id = k.id AND finished_at IS NULL"
				  "   AND merged = $3) taken (merge),"
				  " reclaim.dataset d WHERE d.id = k.id LIMIT 1",
				  q_int(keyspace->id), q_int(wal_id(keyspace)),
				  q_text(region));

	if (rival == NULL)
		return;
	ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("the region name \"%s\" is taken", region),
			row_bigint(rival, 1) ?
				errdetail("Merge %lld is making a region of that name.",
						  (long long) row_bigint(rival, 1)) :
				errdetail("Keyspace \"%s\" has a region of that name.",
						  row_text(rival, 0)),
			errhint("Choose another name."));
}

void
keyspace_lacks_region(const Dataset *keyspace, const char *region)
{
	const Row *other =
		query_row("SELECT d.name FROM reclaim.dataset d"
				  " JOIN reclaim.store s ON s.id = d.store_id"
				  " JOIN reclaim.region r ON r.keyspace_id = d.id AND r.name = $1"
				  " WHERE d.kind = 'keyspace' AND d.id <> $2"
				  "  AND pg_has_role($3, s.owner, 'USAGE')"
				  " ORDER BY d.name LIMIT 1",
				  q_text(region), q_int(keyspace->id), q_oid(GetUserId()));

	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("keyspace \"%s\" has no region \"%s\"", keyspace->name,
				   region),
			other ?
				errdetail("That region is in a different keyspace, \"%s\".",
						  row_text(other, 0)) :
				0,
			errhint(
				"See reclaim.regions, and reclaim.merges for those merged away."));
}
