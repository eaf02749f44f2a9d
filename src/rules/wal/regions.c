/*
 * regions.c
 *		What the region rule asks of a wal.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "model/dataset.h"
#include "rules/wal/append.h"
#include "rules/wal/catalog.h"
#include "rules/wal/regions.h"
#include "rules/wal/requests.h"
#include "rules/wal/wal.h"

Dataset *
wal_open_with_regions(const char *name)
{
	Dataset *wal = dataset_open(&wal_rule, name);

	if (wal_is_archive(wal))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("wal \"%s\" is an archive of PostgreSQL's WAL", name),
				errdetail(
					"It has no regions, and its files are found by listing."),
				errhint("Say what must stay with wal_retain_lsn()."));
	return wal;
}

static void
set_shut(int64 region, bool shut)
{
	query("UPDATE reclaim.wal_region SET shut = $2 WHERE id = $1 AND shut <> $2",
		  q_bigint(region), q_bool(shut));
	admissions_reset();
}

static void
withdraw_request(const Dataset *wal, int64 region)
{
	query("DELETE FROM reclaim.wal_request WHERE wal_id = $1 AND region_id = $2",
		  q_int(wal->id), q_bigint(region));
}

void
wal_region_shut(const Dataset *wal, const char *region)
{
	set_shut(wal_region_ensure(wal, region), true);
}

void
wal_region_reopen(const Dataset *wal, const char *region)
{
	int64 id = wal_region_find(wal, region);

	set_shut(id, false);
	withdraw_request(wal, id);
}

void
wal_region_ask_flush(const Dataset *wal, const char *region)
{
	QueryArg id = q_bigint(wal_region_ensure(wal, region));

	if (query("INSERT INTO reclaim.wal_request VALUES ($1, $2, clock_timestamp())"
			  " ON CONFLICT DO NOTHING",
			  q_int(wal->id), id)
			->processed > 0)
		requests_notify(wal);
}

static bool
has_committed_unflushed(const Dataset *wal, int64 region)
{
	const List *families = wal_region_read(wal, region, NULL)->families;

	foreach_ptr(Family, family, families)
		if (family_has_unflushed(family))
			return true;
	return false;
}

/*
 * An append in flight holds a share of the row's lock.  It may commit just
 * before we get the lock, so we look again afterwards.  The first look keeps a
 * waiting merge from writing anything.
 */
bool
wal_region_has_unflushed(const Dataset *wal, const char *region)
{
	int64 id = wal_region_find(wal, region);

	return id != 0 && (has_committed_unflushed(wal, id) ||
					   query_row("SELECT FROM reclaim.wal_region WHERE id = $1"
								 " FOR UPDATE SKIP LOCKED",
								 q_bigint(id)) == NULL ||
					   has_committed_unflushed(wal, id));
}

int64
wal_region_succeed(const Dataset *wal, const char *merged, const List *parents)
{
	int64 id = wal_region_ensure(wal, merged);
	int64 first_seq = 0;

	foreach_ptr(char, name, parents)
	{
		int64 parent = wal_region_find(wal, name);
		const Row *next =
			query_row("SELECT greatest((SELECT first_seq FROM reclaim.wal_region WHERE id = $2),"
					  " (SELECT max(highest) + 1 FROM reclaim.wal_family_now"
					  "  WHERE wal_id = $1 AND region_id = $2))",
					  q_int(wal->id), q_bigint(parent));

		first_seq = Max(first_seq, row_bigint(next, 0));
		withdraw_request(wal, parent);
	}
	set_shut(id, false);
	return row_bigint(query_row("UPDATE reclaim.wal_region"
								" SET first_seq = greatest(first_seq, $2)"
								" WHERE id = $1 RETURNING first_seq",
								q_bigint(id), q_bigint(first_seq)),
					  0);
}
