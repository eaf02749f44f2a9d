/*
 * append.c
 *		Starting and sealing segments, and reporting edits.
 *
 * An append updates no row.  So appends do not wait for each other or for a
 * flush, and an old snapshot leaves them no dead versions to walk past.
 *
 * A transaction is admitted to a segment and to a region once: it takes a
 * shared lock, and then sees that the one is open and the other is not shut.
 * Sealing and shutting do not wait for these locks.  Instead, whoever relies
 * on a seal or a shut first sees it, and then sees that the lock is free.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "base/metatable/metatable.h"
#include "base/server_settings.h"
#include "model/object.h"
#include "rules/wal/append.h"
#include "rules/wal/catalog.h"
#include "rules/wal/wal.h"
#include "runtime/wake.h"

/* Of one transaction, which must not fill the lock table */
#define MAX_SEGMENT_LOCKS 16

/* Good while the subtransaction that took the lock has not been rolled back */
typedef struct AppendAdmission
{
	TransactionId xid;
	int32 wal;
	int64 id;
} AppendAdmission;

typedef struct RegionAdmission
{
	char name[MAX_NAME_BYTES + 1];
	AppendAdmission admission;
	int64 first_seq;
} RegionAdmission;

typedef struct Admissions
{
	MemoryContextCallback at_end;
	HTAB *regions;
	AppendAdmission segment;
	char segment_key[MAX_KEY_BYTES + 1];
	int segment_locks;
} Admissions;

/* This transaction's */
static Admissions *admissions = NULL;

static void
drop_admissions(void *arg)
{
	admissions = NULL;
}

/* Set up the record of what this transaction may append to. */
static void
begin_admissions(void)
{
	HASHCTL layout = {.keysize = MAX_NAME_BYTES + 1,
					  .entrysize = sizeof(RegionAdmission),
					  .hcxt = TopTransactionContext};

	if (admissions == NULL)
	{
		Admissions *fresh =
			MemoryContextAllocZero(TopTransactionContext, sizeof(Admissions));

		fresh->at_end.func = drop_admissions;
		MemoryContextRegisterResetCallback(TopTransactionContext,
										   &fresh->at_end);
		admissions = fresh;
	}
	if (admissions->regions == NULL)
		admissions->regions =
			hash_create("pg_reclaim wal regions", 16, &layout,
						HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
}

void
admissions_reset(void)
{
	if (admissions == NULL)
		return;
	hash_destroy(admissions->regions);
	admissions->regions = NULL;
	admissions->segment.xid = InvalidTransactionId;
}

/* Was it granted for this wal, in a subtransaction that still stands? */
static bool
is_admitted(const AppendAdmission *admission, const Dataset *wal)
{
	return admission->wal == wal->id &&
		   TransactionIdIsCurrentTransactionId(admission->xid);
}

static bool
is_open(int64 segment)
{
	Metatable *segments =
		metatable_begin("wal_segment", "wal_segment_pkey", false);
	const Row *row =
		metatable_find(segments, METATABLE_KEY(Int64GetDatum(segment)));
	bool open = row && row_is_null(row, WAL_SEGMENT_SEALED_AT);

	metatable_finish(segments);
	return open;
}

static void
refuse_sealed(const Dataset *wal, const char *key, const char *detail)
{
	const Row *open =
		query_row("SELECT o.key FROM reclaim.wal w"
				  " JOIN reclaim.object o ON o.id = w.open_segment WHERE w.id = $1",
				  q_int(wal->id));

	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("segment \"%s\" of wal \"%s\" takes no more edits", key,
				   wal->name),
			errdetail("%s", detail),
			open ? errhint("Append to \"%s\", or name a new segment.",
						   row_text(open, 0)) :
				   errhint("Name a new segment."));
}

/* Close a segment to appends, and queue it for the next pass. */
static void
seal(int64 segment)
{
	Metatable *segments =
		metatable_begin("wal_segment", "wal_segment_pkey", true);
	Row *row = metatable_find(segments, METATABLE_KEY(Int64GetDatum(segment)));

	if (row == NULL)
		elog(ERROR, "open segment " INT64_FORMAT " is missing", segment);
	row_set(row, WAL_SEGMENT_STAGE, CStringGetTextDatum("due"));
	row_set(row, WAL_SEGMENT_SEALED_AT,
			TimestampTzGetDatum(GetCurrentTimestamp()));
	metatable_save(segments);
	metatable_finish(segments);
	wake_at_commit();
}

/* Add an open segment, and return its id. */
static int64
start(const Dataset *wal, const char *key)
{
	int64 id = object_create(wal, key, 0);
	Metatable *segments = metatable_begin("wal_segment", NULL, true);
	Row *row = metatable_blank(segments);

	row_set(row, WAL_SEGMENT_ID, Int64GetDatum(id));
	row_set(row, WAL_SEGMENT_WAL_ID, Int32GetDatum(wal->id));
	row_set(row, WAL_SEGMENT_STAGE, CStringGetTextDatum("open"));
	metatable_add(segments);
	metatable_finish(segments);
	return id;
}

/* Naming the segment that is open already changes nothing. */
int64
wal_segment_roll(const Dataset *wal, const char *next)
{
	Metatable *wals;
	Row *row;
	int64 known;
	int64 sealed;

	lock_take(LOCK_WAL_ROLL, wal->id, ExclusiveLock);
	known = next ? object_find(wal, next) : 0;
	if (known != 0 && !is_open(known))
		refuse_sealed(wal, next, "It is sealed.");
	if (known != 0)
		return 0;

	wals = metatable_begin("wal", "wal_pkey", true);
	row = metatable_find(wals, METATABLE_KEY(Int32GetDatum(wal->id)));
	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the metadata of wal \"%s\" is missing", wal->name),
				errhint("If a restore is running, wait for it."));
	sealed = row_bigint(row, WAL_OPEN_SEGMENT);
	if (sealed != 0)
		seal(sealed);
	row_set(row, WAL_OPEN_SEGMENT, Int64GetDatum(next ? start(wal, next) : 0));
	row->nulls[WAL_OPEN_SEGMENT] = next == NULL;
	metatable_save(wals);
	metatable_finish(wals);
	if (admissions)
		admissions->segment.xid = InvalidTransactionId;
	return sealed;
}

bool
wal_segment_is_in_flight(const Dataset *wal, int64 segment)
{
	return !lock_is_free(LOCK_WAL_SEGMENT, segment, ExclusiveLock) ||
		   !lock_is_free(LOCK_WAL_SEGMENTS, wal->id, ExclusiveLock);
}

/* Lock the segment for appends, starting it if it is new.  Returns its id. */
static int64
admit_to_segment(const Dataset *wal, const char *key)
{
	int64 id;

	if (is_admitted(&admissions->segment, wal) &&
		strcmp(admissions->segment_key, key) == 0)
		return admissions->segment.id;

	id = object_find(wal, key);
	if (id == 0)
	{
		/* A late report of a deleted segment must not start a new one. */
		store_check_key(wal->store, key);
		if (object_was_deleted(wal->store, key))
			refuse_sealed(wal, key, "It was sealed, and has been deleted.");
		wal_segment_roll(wal, key);
		id = object_find(wal, key);
	}

	if (id != admissions->segment.id)
		admissions->segment_locks++;
	if (admissions->segment_locks <= MAX_SEGMENT_LOCKS)
		lock_take(LOCK_WAL_SEGMENT, id, ShareLock);
	else
		lock_take(LOCK_WAL_SEGMENTS, wal->id, ShareLock);
	if (!is_open(id))
		refuse_sealed(wal, key, "It is sealed.");

	admissions->segment =
		(AppendAdmission){GetCurrentTransactionId(), wal->id, id};
	strlcpy(admissions->segment_key, key, sizeof(admissions->segment_key));
	return id;
}

/* Lock the region's row FOR KEY SHARE.  Returns false if there is none. */
static bool
share_region(const Dataset *wal, const char *name)
{
	Metatable *regions =
		metatable_begin("wal_region", "wal_region_by_name", true);
	bool found = metatable_find(regions, REGION_KEY(wal, name)) &&
				 metatable_share_lock(regions);

	metatable_finish(regions);
	return found;
}

/* The lock is on the region's row, so any number of regions can be locked. */
static const RegionAdmission *
admit_to_region(const Dataset *wal, const char *name)
{
	bool found;
	RegionAdmission *region =
		hash_search(admissions->regions, name, HASH_ENTER, &found);
	Metatable *regions;
	const Row *row;

	if (found && is_admitted(&region->admission, wal))
		return region;
	region->admission = (AppendAdmission){InvalidTransactionId};
	if (!share_region(wal, name))
	{
		wal_region_ensure(wal, name);
		share_region(wal, name);
	}

	regions = metatable_begin("wal_region", "wal_region_by_name", false);
	row = metatable_find(regions, REGION_KEY(wal, name));
	if (row == NULL || row_bool(row, WAL_REGION_SHUT))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("region \"%s\" of wal \"%s\" takes no appends", name,
					   wal->name),
				errdetail("It was closed for a merge."),
				errhint(
					"Append to the merged region, or wait for the merge to end."));
	region->first_seq = row_bigint(row, WAL_REGION_FIRST_SEQ);
	region->admission = (AppendAdmission){GetCurrentTransactionId(), wal->id,
										  row_bigint(row, WAL_REGION_ID)};
	metatable_finish(regions);
	return region;
}

/* A merged region takes only ids above those of its parents. */
static void
check_above_parents(const Dataset *wal, const RegionAdmission *region,
					int64 seq)
{
	if (seq < region->first_seq)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("id %lld is too low for region \"%s\" of wal \"%s\"",
					   (long long) seq, region->name, wal->name),
				errdetail("The regions that were merged into it used ids up to %lld.",
						  (long long) region->first_seq - 1),
				errhint("Go on at \"next_seq\" in reclaim.wal_regions."));
}

void
edits_append(const Dataset *wal, const char *segment, const Edits *edits,
			 int count)
{
	Metatable *table = metatable_begin("wal_edit", NULL, true);
	Row *row = metatable_blank(table);

	begin_admissions();
	row_set(row, WAL_EDIT_SEGMENT_ID,
			Int64GetDatum(admit_to_segment(wal, segment)));
	row_set(row, WAL_EDIT_SINCE, TimestampTzGetDatum(GetCurrentTimestamp()));
	row_set(row, WAL_EDIT_WAL_ID, Int32GetDatum(wal->id));
	for (int i = 0; i < count; i++)
	{
		const RegionAdmission *region = admit_to_region(wal, edits[i].region);

		check_above_parents(wal, region, edits[i].lowest);
		row_set(row, WAL_EDIT_REGION_ID, Int64GetDatum(region->admission.id));
		row_set(row, WAL_EDIT_LOWEST, Int64GetDatum(edits[i].lowest));
		row_set(row, WAL_EDIT_HIGHEST, Int64GetDatum(edits[i].highest));
		row_set(row, WAL_EDIT_FAMILY, CStringGetTextDatum(edits[i].family));
		metatable_add(table);
	}
	metatable_finish(table);
}
