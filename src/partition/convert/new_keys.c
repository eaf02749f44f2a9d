/*
 * new_keys.c
 *		The keys that are written to a table while it is being converted.
 *
 * To attach the table without a scan under the lock, we must know a bound on
 * its keys.  A CHECK constraint would give one, but it fails the INSERTs that
 * reach the bound: during a long scan, or any time after a crash.  So a trigger
 * notes the highest new key in shared memory, and a scan finds the highest old
 * one.  Keys that are rolled back count too, which only raises the bound.
 *
 * The memory comes out of what PostgreSQL adds for small allocations.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "partition/convert/new_keys.h"

PG_FUNCTION_INFO_V1(reclaim_conversion_trigger);

#define MAX_CONVERSIONS 8

typedef struct NewKeys
{
	Oid database; /* 0: the entry is free */
	Oid relation;
	int64 highest;
	int64 nulls;
} NewKeys;

typedef struct AllNewKeys
{
	slock_t mutex;
	NewKeys entries[MAX_CONVERSIONS];
} AllNewKeys;

static AllNewKeys *shared = NULL;
static NewKeys *own = NULL;

static void
lock_entries(void)
{
	if (shared == NULL)
	{
		bool found;

		LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
		shared = ShmemInitStruct("pg_reclaim conversions", sizeof(AllNewKeys),
								 &found);
		if (!found)
		{
			memset(shared, 0, sizeof(AllNewKeys));
			SpinLockInit(&shared->mutex);
		}
		LWLockRelease(AddinShmemInitLock);
	}
	SpinLockAcquire(&shared->mutex);
}

static NewKeys *
find_entry(Oid database, Oid relation)
{
	for (int i = 0; i < MAX_CONVERSIONS; i++)
		if (shared->entries[i].database == database &&
			shared->entries[i].relation == relation)
			return &shared->entries[i];
	return NULL;
}

void
new_keys_begin(Oid relation)
{
	bool is_taken;

	Assert(own == NULL);
	lock_entries();
	is_taken = find_entry(MyDatabaseId, relation) != NULL;
	if (!is_taken && (own = find_entry(InvalidOid, InvalidOid)) != NULL)
		*own = (NewKeys){MyDatabaseId, relation, BOUND_MIN};
	SpinLockRelease(&shared->mutex);

	if (own == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				is_taken ?
					errmsg("another session is converting the table") :
					errmsg("at most %d tables can be converted at a time",
						   MAX_CONVERSIONS),
				errhint("Wait for that to end."));
}

void
new_keys_end(void)
{
	if (own == NULL)
		return;
	lock_entries();
	*own = (NewKeys){0};
	SpinLockRelease(&shared->mutex);
	own = NULL;
}

void
new_keys_add_to(KeyScan *keys)
{
	lock_entries();
	keys->highest = Max(keys->highest, own->highest);
	keys->nulls += own->nulls;
	SpinLockRelease(&shared->mutex);
}

List *
new_keys_abandoned_tables(void)
{
	List *tables = NIL;

	foreach_row(row,
				query(
					"SELECT tgrelid FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid"
					" WHERE refclassid = 'pg_proc'::regclass AND classid = 'pg_trigger'::regclass"
					"  AND refobjid = 'reclaim.conversion_trigger'::regproc"
					"  AND tgname = '" CONVERSION_TRIGGER
					"' AND tgparentid = 0"))
	{
		bool is_running;

		lock_entries();
		is_running = find_entry(MyDatabaseId, row_oid(row, 0)) != NULL;
		SpinLockRelease(&shared->mutex);
		if (!is_running)
			tables = lappend_oid(tables, row_oid(row, 0));
	}
	return tables;
}

/* Its argument is the key's column number.  It never fails a write. */
Datum
reclaim_conversion_trigger(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	TupleDesc layout;
	int column;
	PartitionedTable table;
	Datum value;
	bool isnull;
	int64 key;
	NewKeys *entry;

	if (!CALLED_AS_TRIGGER(fcinfo) || trigger->tg_trigger->tgnargs != 1 ||
		!TRIGGER_FIRED_AFTER(trigger->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg(
					"only pg_reclaim's own triggers may call this function"));

	/* After a dump and restore, the number may be another column's. */
	layout = RelationGetDescr(trigger->tg_relation);
	column = atoi(trigger->tg_trigger->tgargs[0]);
	if (column < 1 || column > layout->natts ||
		TupleDescAttr(layout, column - 1)->attisdropped ||
		!partitions_set_key_type(&table,
								 TupleDescAttr(layout, column - 1)->atttypid))
		return PointerGetDatum(NULL);

	value = slot_getattr(TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ?
							 trigger->tg_newslot :
							 trigger->tg_trigslot,
						 column, &isnull);
	key = isnull ? BOUND_MIN : key_as_int64(table.key_type, value);
	lock_entries();
	entry = find_entry(MyDatabaseId, RelationGetRelid(trigger->tg_relation));
	if (entry)
	{
		entry->highest = Max(entry->highest, key);
		entry->nulls += isnull;
	}
	SpinLockRelease(&shared->mutex);
	return PointerGetDatum(NULL);
}
