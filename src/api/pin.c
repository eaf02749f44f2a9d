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
#include "model/failure.h"
#include "model/kind.h"
#include "model/object.h"
#include "model/object_state.h"
#include "runtime/lock.h"
#include "runtime/step.h"
#include "runtime/wake.h"

#define FOLDER_HINT \
	"To keep all that is in a folder, give gc_keep() a pattern such as 'static/**'."

typedef struct PinTarget
{
	const Store *store;
	const char *key;
} PinTarget;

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

/*
 * A pin on a mistyped key, or on a folder, would promise safety and give none.
 * A collection's key may be pinned before it is uploaded.
 */
static void
check_object_exists(void *arg)
{
	const PinTarget *target = arg;
	const Store *store = target->store;
	Presence presence = store_look(store, target->key).presence;
	bool is_collection = dataset_owning(store) != NULL;

	if (presence == PRESENCE_FOLDER)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is a folder of store \"%s\"", target->key,
					   store->name),
				errdetail("A pin holds one object."),
				errhint("%s", FOLDER_HINT));
	if (presence == PRESENCE_ABSENT)
		ereport(is_collection ? WARNING : ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("store \"%s\" has no object \"%s\"", store->name,
					   target->key),
				is_collection ?
					errdetail(
						"The pin holds only an object with exactly this key.") :
					0,
				errhint("%s", is_collection ?
								  FOLDER_HINT :
								  "See reclaim.objects and reclaim.history."));
}

/* A store that is down must not keep anybody from saving an object. */
static void
check_target(const Store *store, const char *key)
{
	bool is_collection = dataset_owning(store) != NULL;
	ErrorData *error;

	if (store->kind->look == NULL ||
		(!is_collection &&
		 query_row("SELECT FROM reclaim.object WHERE store_id = $1 AND key = $2",
				   q_int(store->id), q_text(key))))
		return;
	error = attempt_in_subtransaction(check_object_exists,
									  &(PinTarget){store, key});
	if (error &&
		(!is_collection || error->sqlerrcode == ERRCODE_WRONG_OBJECT_TYPE))
		ReThrowError(error);
	if (error)
		failure_warn("store", store->name, error);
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
	check_target(store, key);

	/* Nobody wants it deleted any more, so a failure to do so is over. */
	query("UPDATE reclaim.object SET" CLEAR_SETBACK
		  "WHERE store_id = $1 AND key = $2 AND setback IS NOT NULL",
		  q_int(store->id), q_text(key));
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
