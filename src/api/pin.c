/*
 * pin.c
 *		Pins on objects, and suspensions of stores.
 *
 * Adding either takes the store's gate lock until the commit.  So the purge
 * marks an object either before the pin, which then fails, or not at all.
 */
#include "postgres.h"

#include "base/args.h"
#include "model/dataset.h"
#include "model/kind.h"
#include "model/object.h"
#include "model/object_state.h"
#include "runtime/lock.h"
#include "runtime/wake.h"

PG_FUNCTION_INFO_V1(reclaim_pin);
PG_FUNCTION_INFO_V1(reclaim_unpin);
PG_FUNCTION_INFO_V1(reclaim_suspend);
PG_FUNCTION_INFO_V1(reclaim_resume);

static QueryArg
arg_until(FunctionCallInfo fcinfo, int n)
{
	if (!PG_ARGISNULL(n) && PG_GETARG_TIMESTAMPTZ(n) <= GetCurrentTimestamp())
		ereport(WARNING,
				errmsg("\"until\" is in the past, so this holds nothing"));
	return arg_for_query(fcinfo, n, TIMESTAMPTZOID);
}

/* A pin on a mistyped key would promise safety and give none. */
static void
check_object_exists(const Store *store, const char *key)
{
	int64 bytes;

	if (store->kind->stat && !dataset_owning(store) &&
		!query_row("SELECT FROM reclaim.object WHERE store_id = $1 AND key = $2",
				   q_int(store->id), q_text(key)) &&
		!store->kind->stat(store, key, &bytes))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("store \"%s\" has no object \"%s\"", store->name, key),
				errhint("See reclaim.objects and reclaim.history."));
}

Datum
reclaim_pin(PG_FUNCTION_ARGS)
{
	const Store *store = store_open(arg_text(fcinfo, 0, "store"));
	const char *key = store_resolve_key(store, arg_text(fcinfo, 1, "key"));
	const char *name = arg_name(fcinfo, 2, "name");

	store_check_key(store, key);
	lock_take(LOCK_GATE, store->id, ShareLock);
	if (query_row("SELECT FROM reclaim.object"
				  " WHERE store_id = $1 AND key = $2 AND state =" SQL_DELETING,
				  q_int(store->id), q_text(key)) ||
		object_was_deleted(store, key))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot pin object \"%s\" of store \"%s\"", key,
					   store->name),
				errdetail("It is being deleted, or has been."));
	check_object_exists(store, key);

	query("INSERT INTO reclaim.pin VALUES ($1, $2, $3, clock_timestamp(), $4)"
		  " ON CONFLICT (store_id, key, name) DO UPDATE SET until = $4",
		  q_int(store->id), q_text(key), q_text(name), arg_until(fcinfo, 3));
	PG_RETURN_VOID();
}

Datum
reclaim_unpin(PG_FUNCTION_ARGS)
{
	const Store *store = store_open(arg_text(fcinfo, 0, "store"));
	const char *key = store_resolve_key(store, arg_text(fcinfo, 1, "key"));
	const char *name = arg_name(fcinfo, 2, "name");

	if (query("DELETE FROM reclaim.pin WHERE store_id = $1 AND key = $2 AND name = $3",
			  q_int(store->id), q_text(key), q_text(name))
			->processed == 0)
		ereport(WARNING, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("object \"%s\" has no pin \"%s\"", key, name),
				errhint("The view reclaim.pins lists the pins."));
	wake_at_commit();
	PG_RETURN_VOID();
}

Datum
reclaim_suspend(PG_FUNCTION_ARGS)
{
	const Store *store = store_open(arg_text(fcinfo, 0, "store"));
	const char *name = arg_name(fcinfo, 1, "name");

	lock_take(LOCK_GATE, store->id, ShareLock);
	query("INSERT INTO reclaim.suspension VALUES ($1, $2, clock_timestamp(), $3)"
		  " ON CONFLICT (store_id, name) DO UPDATE SET until = $3",
		  q_int(store->id), q_text(name), arg_until(fcinfo, 2));
	PG_RETURN_VOID();
}

Datum
reclaim_resume(PG_FUNCTION_ARGS)
{
	const Store *store = store_open(arg_text(fcinfo, 0, "store"));
	const char *name = arg_name(fcinfo, 1, "name");

	if (query("DELETE FROM reclaim.suspension WHERE store_id = $1 AND name = $2",
			  q_int(store->id), q_text(name))
			->processed == 0)
		ereport(WARNING, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("store \"%s\" has no suspension \"%s\"", store->name,
					   name),
				errhint(
					"The view reclaim.status shows why a store is suspended."));
	wake_at_commit();
	PG_RETURN_VOID();
}
