/*
 * metadata.c
 *		A ledger's row.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "base/metatable/check.h"
#include "base/metatable/metatable.h"
#include "base/schema.h"
#include "model/dataset.h"
#include "rules/ledger/metadata.h"
#include "rules/ledger/topic.h"

Ledger
ledger_from_row(const Row *row)
{
	return (Ledger){.id = row_bigint(row, LEDGER_ID),
					.last_entry = row_bigint(row, LEDGER_LAST_ENTRY),
					.length = row_bigint(row, LEDGER_LENGTH),
					.entries_before = row_bigint(row, LEDGER_ENTRIES_BEFORE),
					.bytes_before = row_bigint(row, LEDGER_BYTES_BEFORE),
					.version = row_bigint(row, LEDGER_VERSION),
					.created_at = row_time(row, LEDGER_CREATED_AT),
					.closed_at = row_time(row, LEDGER_CLOSED_AT),
					.object = row_bigint(row, LEDGER_OBJECT_ID),
					.topic = row_int(row, LEDGER_TOPIC_ID),
					.owner = row_oid(row, LEDGER_OWNER),
					.ensemble_size = row_int(row, LEDGER_ENSEMBLE_SIZE),
					.write_quorum = row_int(row, LEDGER_WRITE_QUORUM),
					.is_closed = !row_is_null(row, LEDGER_CLOSED_AT),
					.in_recovery = row_bool(row, LEDGER_IN_RECOVERY),
					.is_condemned = row_bool(row, LEDGER_CONDEMNED)};
}

static bool
fetch(int64 id, bool lock, Ledger *ledger)
{
	Metatable *table = metatable_begin("ledger", "ledger_pkey", lock);
	const Row *row =
		(lock ? metatable_find_locked :
				metatable_find)(table, METATABLE_KEY(Int64GetDatum(id)));

	if (row)
		*ledger = ledger_from_row(row);
	metatable_finish(table);
	return row != NULL;
}

bool
ledger_find(int64 id, Ledger *ledger)
{
	return fetch(id, false, ledger);
}

static Ledger
fetch_for_user(int64 id, bool lock)
{
	Ledger ledger = {0};
	bool exists = fetch(id, lock, &ledger);
	const Dataset *topic = ledger.topic ? dataset_get(ledger.topic) : NULL;

	if (!exists || (ledger.topic && topic == NULL))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("ledger %lld does not exist", (long long) id),
				errhint("The view reclaim.ledgers lists the ledgers."));
	check_user_may_use(topic ? topic->owner : ledger.owner, "ledger",
					   psprintf(INT64_FORMAT, id));
	return ledger;
}

Ledger
ledger_open(int64 id)
{
	return fetch_for_user(id, false);
}

Ledger
ledger_lock(int64 id)
{
	int32 topic = ledger_open(id).topic;

	if (topic)
		(void) topic_lock(topic);
	return fetch_for_user(id, true);
}

void
ledger_check_version(const Ledger *ledger, FunctionCallInfo fcinfo,
					 int version)
{
	if (!PG_ARGISNULL(version) && PG_GETARG_INT64(version) != ledger->version)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("version %lld of ledger %lld is stale",
					   (long long) PG_GETARG_INT64(version),
					   (long long) ledger->id),
				errdetail("The ledger is at version %lld.",
						  (long long) ledger->version),
				errhint("Read it again in reclaim.ledgers."));
}

void
ledger_check_open(const Ledger *ledger)
{
	if (ledger->is_closed)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("ledger %lld is closed", (long long) ledger->id),
				errdetail("It ends at entry %lld, with %lld bytes.",
						  (long long) ledger->last_entry,
						  (long long) ledger->length),
				errhint("Create a new ledger."));
	if (ledger->in_recovery)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("ledger %lld is in recovery", (long long) ledger->id),
				errdetail("Its writer is fenced off."),
				errhint("Close it, and create a new ledger."));
}

void
ledger_save_end(int64 id, int64 last_entry, int64 length)
{
	Metatable *table = metatable_begin("ledger", "ledger_pkey", true);
	Row *row = metatable_find(table, METATABLE_KEY(Int64GetDatum(id)));

	row_set(row, LEDGER_LAST_ENTRY, Int64GetDatum(last_entry));
	row_set(row, LEDGER_LENGTH, Int64GetDatum(length));
	metatable_save(table);
	metatable_finish(table);
}

/* For a ledger that no snapshot sees: only a dirty one can tell. */
bool
ledger_is_uncommitted(int64 id)
{
	Relation table = metatable_open_checked("ledger", AccessShareLock, NULL);
	SnapshotData dirty;
	ScanKeyData key;
	SysScanDesc scan;
	bool is_uncommitted;

	InitDirtySnapshot(dirty);
	ScanKeyInit(&key, LEDGER_ID + 1, BTEqualStrategyNumber, F_INT8EQ,
				Int64GetDatum(id));
	scan = systable_beginscan(table, schema_relation("ledger_pkey"), true,
							  &dirty, 1, &key);
	is_uncommitted =
		systable_getnext(scan) != NULL && TransactionIdIsValid(dirty.xmin);
	systable_endscan(scan);
	table_close(table, NoLock);
	return is_uncommitted;
}
