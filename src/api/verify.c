/*
 * verify.c
 *		reclaim_verify(): the store against the metadata, and the metadata
 *		against itself.
 *
 * A listing is no snapshot, so one comparison proves nothing: the purge may
 * have taken an object's record since it was listed, or a writer may have
 * added one.  A finding counts only if a second comparison repeats it.  An
 * orphan has then had no record between two sightings, and a missing object
 * has been absent between two readings of its record.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/args.h"
#include "base/metatable/check.h"
#include "base/schema.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/identity/marker.h"
#include "model/object_state.h"
#include "model/rule.h"
#include "runtime/step.h"

/* A writer stores an object, then reports it.  It gets this long in between. */
#define WRITER_PATIENCE_MS 500

/* Stores give an object's time in whole seconds. */
#define TIME_PRECISION_MS 1000

/* Naming the holders of so many may read the tracked tables once. */
#define MISSING_BATCH 50000

PG_FUNCTION_INFO_V1(reclaim_verify);

typedef struct Verification
{
	const Store *store;
	const Dataset *owner; /* of every key in the store, or NULL */
	Oid inventory; /* a table to take for the store's listing, if valid */
	Output *output;
	MemoryContext memory; /* for one finding */
	TimestampTz started;
	int64 min_age;
} Verification;

typedef struct Findings
{
	Listing *strays; /* their names could not be keys */
	Listing *orphans;
	Listing *missing;
} Findings;

static void
report_held(const Verification *verification, const char *key,
			const char *problem, int64 bytes, const char *holder)
{
	MemoryContext caller = MemoryContextSwitchTo(verification->memory);

	output_row(verification->output, q_text(key), q_text(problem),
			   bytes < 0 ? q_null(INT8OID) : q_bigint(bytes), q_text(holder));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(verification->memory);
}

static void
report(const char *key, const char *problem, int64 bytes, void *verification)
{
	report_held(verification, key, problem, bytes, NULL);
}

static Findings
compare(const Verification *verification)
{
	const Dataset *owner = verification->owner;
	Findings found = {listing_begin(), listing_begin(), listing_begin()};
	Listing *listing =
		OidIsValid(verification->inventory) ?
			listing_of_table(verification->store, verification->inventory,
							 found.strays) :
			listing_of_store(verification->store, found.strays);

	if (owner && owner->rule->compare)
		owner->rule->compare(owner, listing, found.orphans, found.missing);
	else
		listing_compare(listing,
						query_scan("SELECT key, bytes, state <>" SQL_DELETING
								   " FROM reclaim.object WHERE store_id = $1"
								   " ORDER BY key",
								   q_int(verification->store->id)),
						found.orphans, found.missing);
	listing_end(listing);
	return found;
}

static void
findings_end(const Findings *found)
{
	listing_end(found->strays);
	listing_end(found->orphans);
	listing_end(found->missing);
}

/* Has a transaction that is still open, or prepared, reported this key? */
static bool
is_being_reported(const Store *store, const char *key)
{
	Relation objects = metatable_open_checked("object", AccessShareLock, NULL);
	SnapshotData dirty;
	ScanKeyData keys[2];
	SysScanDesc scan;
	bool found;

	InitDirtySnapshot(dirty);
	ScanKeyInit(&keys[0], OBJECT_STORE_ID + 1, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(store->id));
	ScanKeyInit(&keys[1], OBJECT_KEY + 1, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(key));
	scan = systable_beginscan(objects, schema_relation("object_by_key"), true,
							  &dirty, lengthof(keys), keys);
	found = systable_getnext(scan) != NULL;
	systable_endscan(scan);
	table_close(objects, NoLock);
	return found;
}

/* A time in the future says nothing of the object's age. */
static bool
is_too_young(const Verification *verification, const Listed *entry)
{
	return entry->modified != 0 &&
		   entry->modified > verification->started - verification->min_age &&
		   entry->modified <= GetCurrentTimestamp();
}

static bool
is_orphan(const Verification *verification, const Listed *entry)
{
	MemoryContext caller = MemoryContextSwitchTo(verification->memory);
	bool result = !is_too_young(verification, entry) &&
				  !is_being_reported(verification->store, entry->key);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(verification->memory);
	return result;
}

/*
 * Replace the first comparison's orphans with those that are old enough, and
 * give the writer of the youngest time to report it.
 */
static void
wait_for_writers(const Verification *verification, Findings *first)
{
	Listing *suspects = listing_begin();
	TimestampTz youngest = 0;
	TimestampTz until;
	const Listed *entry;

	while ((entry = listing_next(first->orphans)) != NULL)
	{
		if (is_too_young(verification, entry))
			continue;
		listing_add(suspects, entry);
		youngest = Max(youngest, Min(entry->modified, verification->started));
	}
	listing_end(first->orphans);
	first->orphans = suspects;

	until = Min(TimestampTzPlusMilliseconds(youngest, TIME_PRECISION_MS),
				verification->started);
	until = TimestampTzPlusMilliseconds(until, WRITER_PATIENCE_MS);
	while (GetCurrentTimestamp() < until)
		wait_sleep(TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
												   until),
				   WAIT_FOR_TRANSACTIONS);
}

/* Report the next missing objects that a rule can name holders of.  False: the
 * last. */
static bool
report_missing_batch(const Verification *verification, Listing *first,
					 Listing *second)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim missing",
							  ALLOCSET_DEFAULT_SIZES);
	const Listed *entry = NULL;
	const List *holders;
	List *keys = NIL;
	MemoryContext caller = CurrentMemoryContext;

	while (list_length(keys) < MISSING_BATCH &&
		   (entry = listing_next(second)) != NULL)
		if (listing_find(first, entry->key))
		{
			MemoryContextSwitchTo(memory);
			keys = lappend(keys, pstrdup(entry->key));
			MemoryContextSwitchTo(caller);
		}
	MemoryContextSwitchTo(memory);
	holders = verification->owner->rule->holders(verification->owner, keys);
	MemoryContextSwitchTo(caller);
	foreach_ptr(char, key, keys)
		report_held(verification, key, "missing", -1,
					list_nth(holders, foreach_current_index(key)));
	MemoryContextDelete(memory);
	return entry != NULL;
}

static void
report_repeated(Verification *verification, const Findings *first)
{
	Findings second = compare(verification);
	const Listed *entry;

	while ((entry = listing_next(second.orphans)) != NULL)
		if (listing_find(first->orphans, entry->key) &&
			is_orphan(verification, entry))
			report(entry->key, "orphan", entry->bytes, verification);
	if (verification->owner && verification->owner->rule->holders)
		while (
			report_missing_batch(verification, first->missing, second.missing))
			;
	else
		while ((entry = listing_next(second.missing)) != NULL)
			if (listing_find(first->missing, entry->key))
				report(entry->key, "missing", entry->bytes, verification);
	findings_end(&second);
}

static void
verify_contents(Verification *verification)
{
	Findings first = compare(verification);
	const Listed *stray;

	wait_for_writers(verification, &first);
	if (listing_count(first.orphans) + listing_count(first.missing) > 0)
		report_repeated(verification, &first);

	/* No record can ever have such a name, so there is no race. */
	while ((stray = listing_next(first.strays)) != NULL)
		if (!is_too_young(verification, stray))
			report(stray->key, "orphan", stray->bytes, verification);
	findings_end(&first);
}

static void
verify_marker(Verification *verification)
{
	const Store *store = verification->store;
	const char *text = store->kind->read_marker(store);

	/* Reading the counter last keeps a running purge from getting ahead. */
	const char *problem = marker_problem(text, marker_current(store));

	if (problem)
		report(MARKER_NAME, problem, -1, verification);
}

static void
verify_store_row(Verification *verification)
{
	foreach_row(row,
				query("SELECT 'the store has no row of totals' WHERE NOT EXISTS"
					  "  (SELECT FROM reclaim.store_state WHERE store_id = $1)"
					  " UNION ALL SELECT 'the store''s owner was dropped'"
					  " WHERE NOT EXISTS (SELECT FROM pg_roles WHERE oid = $2)",
					  q_int(verification->store->id),
					  q_oid(verification->store->owner)))
		report(NULL, row_text(row, 0), -1, verification);
	if (schema_is_current() &&
		query_row("SELECT * FROM reclaim.kept_totals WHERE store_id = $1"
				  " EXCEPT SELECT * FROM reclaim.counted_totals WHERE store_id = $1",
				  q_int(verification->store->id)))
		report(NULL,
			   "the store's totals and its objects disagree; reclaim_store_adopt() counts them anew",
			   -1, verification);
}

/* Each of these would keep an object for ever, or hide it from the views. */
static void
verify_object_rows(Verification *verification)
{
	QueryScan *scan =
		query_scan_open(&(QueryMode){.bulk = true},
						"SELECT * FROM (SELECT o.key, o.bytes, CASE"
						"  WHEN o.dataset_id NOT IN (SELECT id FROM reclaim.dataset WHERE store_id = $1)"
						"   THEN 'its dataset is not in this store'"
						"  WHEN o.state NOT IN (" SQL_LIVE "," SQL_CONDEMNED
						"," SQL_DELETING ")"
						"   THEN 'its state is unknown'"
						"  WHEN num_nulls(o.condemned_at, o.condemned_xid)"
						"    <> CASE o.state WHEN" SQL_LIVE "THEN 2 ELSE 0 END"
						"   THEN 'its state and its condemnation disagree'"
						"  WHEN o.state =" SQL_DELETING
						"AND o.condemned_at > (SELECT deleting_through"
						"    FROM reclaim.store_state WHERE store_id = $1)"
						"   THEN 'it is deleting, but beyond the reach of the purge'"
						"  WHEN o.outlives IS NULL THEN NULL"
						"  WHEN EXISTS (SELECT FROM reclaim.object e WHERE e.id = ANY (o.outlives)"
						"    AND (e.id = o.id OR o.state =" SQL_DELETING
						"AND e.state <>" SQL_DELETING "))"
						"   THEN 'it is out of order with an object that it must outlive'"
						"  END AS problem"
						" FROM reclaim.object o WHERE o.store_id = $1 OFFSET 0) checked"
						" WHERE problem IS NOT NULL ORDER BY key",
						QUERY_ARGS(q_int(verification->store->id)));
	const Row *row;

	while ((row = query_scan_next(scan)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(verification->memory);

		report(row_text(row, 0), row_text(row, 2), row_bigint(row, 1),
			   verification);
		MemoryContextSwitchTo(caller);
	}
	query_scan_close(scan);
}

static void
verify_datasets(Verification *verification)
{
	foreach_int(id, result_ints(query("SELECT id FROM reclaim.dataset"
									  " WHERE store_id = $1 ORDER BY id",
									  q_int(verification->store->id))))
	{
		const Dataset *dataset = dataset_get(id);

		if (dataset && dataset->rule->verify)
			dataset->rule->verify(dataset, report, verification);
	}
}

Datum
reclaim_verify(PG_FUNCTION_ARGS)
{
	const Store *store = store_open(arg_text(fcinfo, 0, "store"));
	Verification verification =
		{.store = store,
		 .owner = dataset_owning(store),
		 .inventory = PG_ARGISNULL(2) ? InvalidOid : PG_GETARG_OID(2),
		 .output = output_begin(fcinfo),
		 .memory =
			 AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim finding",
								   ALLOCSET_DEFAULT_SIZES),
		 .started = GetCurrentTimestamp(),
		 .min_age =
			 interval_usecs(DatumGetIntervalP(arg_datum(fcinfo, 1, "min_age")),
							"min_age")};

	if (store->kind->read_marker)
		verify_marker(&verification);
	if (store->kind->list || OidIsValid(verification.inventory))
		verify_contents(&verification);
	else
		ereport(NOTICE,
				errmsg("the server cannot list store \"%s\", so only its metadata is verified",
					   store->name),
				errhint("Run pg_reclaim_agent --verify, or pass a listing."));
	verify_store_row(&verification);
	verify_object_rows(&verification);
	verify_datasets(&verification);
	return (Datum) 0;
}
