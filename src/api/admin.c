/*
 * admin.c
 *		Creating stores, and altering and forgetting stores and datasets.
 *
 * A store and a dataset may have the same name.  reclaim_alter() then goes by
 * the setting, and reclaim_forget() takes the dataset first.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"

#include "base/args.h"
#include "base/schema.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "model/identity/binding.h"
#include "model/identity/marker.h"
#include "model/kind.h"
#include "model/rule.h"
#include "model/totals.h"
#include "purge/purge.h"
#include "runtime/lock.h"
#include "runtime/wake.h"

PG_FUNCTION_INFO_V1(reclaim_store_create);
PG_FUNCTION_INFO_V1(reclaim_alter);
PG_FUNCTION_INFO_V1(reclaim_forget);

Datum
reclaim_store_create(PG_FUNCTION_ARGS)
{
	Store store = {.name = arg_name(fcinfo, 0, "store"),
				   .kind = store_kind_named(arg_text(fcinfo, 1, "kind")),
				   .location = arg_text_or_null(fcinfo, 2)};
	const Interval *grace = arg_interval(fcinfo, 3, "grace");
	const Row *row;
	const Store *created;

	(void) schema_check_current(ERROR);
	PreventCommandIfReadOnly("reclaim_store_create()");
	store_check_server_rights(store.kind);
	store.owner =
		PG_ARGISNULL(5) ? GetUserId() : checked_owner(PG_GETARG_OID(5));
	store.settings = settings_make(store_settings, store.kind->settings);
	settings_set_all(&store.settings,
					 DatumGetJsonbP(arg_datum(fcinfo, 4, "options")));

	lock_take(LOCK_STORE_LIST, 0, ExclusiveLock);
	if (store_named(store.name))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("store \"%s\" already exists", store.name));
	store_locate(&store);

	row =
		query_row("INSERT INTO reclaim.store"
				  " (name, kind, location, owner, grace, options, installation, site, site_key)"
				  " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING id",
				  q_text(store.name), q_text(store.kind->name),
				  q_text(store.location), q_oid(store.owner),
				  q_datum(INTERVALOID, PointerGetDatum(grace)),
				  q_settings(&store.settings), q_text(binding_installation()),
				  q_text(site_current()), q_text(binding_site_key()));
	created = store_get(row_int(row, 0));
	query("INSERT INTO reclaim.store_state"
		  " (store_id, live_objects, live_bytes, condemned_objects, condemned_bytes) VALUES ($1, 0, 0, 0, 0)",
		  q_int(created->id));
	if (created->kind->created)
		created->kind->created(created);
	marker_claim(created, arg_bool(fcinfo, 6, "force"));
	wake_at_commit();
	PG_RETURN_VOID();
}

static void
change_setting(Settings *settings, const char *name, const char *value)
{
	if (settings_find(settings, name)->fixed)
		ereport(ERROR, errcode(ERRCODE_CANT_CHANGE_RUNTIME_PARAM),
				errmsg("setting \"%s\" cannot be changed", name),
				errdetail("It is fixed at creation."));
	settings_set(settings, name, value);
}

static Oid
new_owner(FunctionCallInfo fcinfo)
{
	return checked_owner(DatumGetObjectId(
		DirectFunctionCall1(regrolein,
							CStringGetDatum(arg_text(fcinfo, 2, "value")))));
}

/* Returns false if it is not one of the store's settings. */
static bool
alter_store(Store *store, const char *setting, FunctionCallInfo fcinfo)
{
	const char *value = arg_text_or_null(fcinfo, 2);
	Settings common = {NULL, store_settings};
	bool is_grace = strcmp(setting, "grace") == 0;
	bool is_owner = strcmp(setting, "owner") == 0;

	if (!is_grace && !is_owner && !settings_find(&store->settings, setting))
		return false;
	check_user_may_use(store->owner, "store", store->name);
	lock_take(LOCK_GATE, store->id, ShareLock);
	query("SELECT FROM reclaim.store WHERE id = $1 FOR UPDATE",
		  q_int(store->id));

	/* It may have been given away while we waited. */
	store = store_reload(store);
	check_user_may_use(store->owner, "store", store->name);

	if (is_grace)
		query("UPDATE reclaim.store SET grace = $2 WHERE id = $1",
			  q_int(store->id),
			  q_datum(INTERVALOID,
					  PointerGetDatum(
						  interval_from_text(value ? value : "7 days",
											 setting))));
	else if (is_owner)
		query("UPDATE reclaim.store SET owner = $2 WHERE id = $1",
			  q_int(store->id), q_oid(new_owner(fcinfo)));
	else
	{
		if (!settings_find(&common, setting))
			store_check_server_rights(store->kind);
		change_setting(&store->settings, setting, value);
		query("UPDATE reclaim.store SET options = $2 WHERE id = $1",
			  q_int(store->id), q_settings(&store->settings));
	}
	dataset_invalidate_all();
	if (store->kind->altered)
		store->kind->altered(store_reload(store), setting);
	return true;
}

static bool
alter_dataset(Dataset *dataset, const char *setting, FunctionCallInfo fcinfo)
{
	bool is_owner = dataset->store == NULL && strcmp(setting, "owner") == 0;
	const Row *locked;

	if (!is_owner && !settings_find(&dataset->settings, setting))
		return false;
	check_user_may_use(dataset->owner, dataset->rule->noun, dataset->name);
	locked =
		query_row("SELECT options FROM reclaim.dataset WHERE id = $1 FOR UPDATE",
				  q_int(dataset->id));

	/* It may have been given away while we waited. */
	dataset = dataset_open(NULL, dataset->name);
	dataset->settings.values = DatumGetJsonbP(locked->values[0]);

	if (is_owner)
		query("UPDATE reclaim.dataset SET owner = $2 WHERE id = $1",
			  q_int(dataset->id), q_oid(new_owner(fcinfo)));
	else
	{
		change_setting(&dataset->settings, setting,
					   arg_text_or_null(fcinfo, 2));
		query("UPDATE reclaim.dataset SET options = $2 WHERE id = $1",
			  q_int(dataset->id), q_settings(&dataset->settings));
	}
	dataset_invalidate_all();
	if (dataset->rule->altered)
		dataset->rule->altered(dataset_get(dataset->id), setting);
	return true;
}

static void
check_either_exists(const char *name, const Store *store,
					const Dataset *dataset)
{
	if (store == NULL && dataset == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("there is no store or dataset \"%s\"", name),
				errhint("See reclaim.stores and reclaim.datasets."));
}

Datum
reclaim_alter(PG_FUNCTION_ARGS)
{
	const char *name = arg_text(fcinfo, 0, "name");
	const char *setting = arg_name(fcinfo, 1, "setting");
	Dataset *dataset = dataset_named(name);
	Store *store = store_named(name);

	(void) schema_check_current(ERROR);
	check_either_exists(name, store, dataset);
	wake_at_commit();
	if ((store && alter_store(store, setting, fcinfo)) ||
		(dataset && alter_dataset(dataset, setting, fcinfo)))
		PG_RETURN_VOID();

	check_user_may_use(store ? store->owner : dataset->owner,
					   store ? "store" : dataset->rule->noun, name);
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"%s\" has no setting \"%s\"", name, setting),
			store ? errhint("The store's settings are: grace, owner, %s.",
							settings_names(&store->settings)) :
					errhint("The %s's settings are: %s.", dataset->rule->noun,
							settings_names(&dataset->settings)));
}

/* No purge may be holding its objects' keys when their records go. */
static void
forget_dataset(const Dataset *dataset)
{
	QueryArg id = q_int(dataset->id);

	check_user_may_use(dataset->owner, dataset->rule->noun, dataset->name);
	if (dataset->store)
		purge_keep_out(dataset->store->id);
	lock_take(LOCK_DATASET, dataset->id, ExclusiveLock);
	dataset = dataset_open(NULL, dataset->name);

	if (dataset->store && dataset->store->kind->forget_dataset)
		dataset->store->kind->forget_dataset(dataset->store, dataset->id);
	dataset->rule->forget(dataset);
	query("DELETE FROM reclaim.object WHERE dataset_id = $1", id);
	if (dataset->store)
		totals_forget(dataset->store->id);
	query("DELETE FROM reclaim.dataset WHERE id = $1", id);
	failure_clear(dataset->id);
	problems_record(dataset->id, NIL);
}

static void
forget_store(const Store *store)
{
	QueryArg id = q_int(store->id);
	const Row *dataset;

	check_user_may_use(store->owner, "store", store->name);
	purge_keep_out(store->id);
	lock_take(LOCK_STORE, store->id, ExclusiveLock);
	store = store_reload(store);
	check_user_may_use(store->owner, "store", store->name);
	dataset = query_row("SELECT kind, name FROM reclaim.dataset"
						" WHERE store_id = $1 ORDER BY name LIMIT 1",
						id);
	if (dataset)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("store \"%s\" is not empty", store->name),
				errdetail("It has %s \"%s\".", row_text(dataset, 0),
						  row_text(dataset, 1)),
				errhint("Forget its datasets first."));

	if (store->kind->forget)
		store->kind->forget(store);
	marker_release_at_commit(store);
	query("DELETE FROM reclaim.pin WHERE store_id = $1", id);
	query("DELETE FROM reclaim.suspension WHERE store_id = $1", id);
	query("DELETE FROM reclaim.tally WHERE store_id = $1", id);
	query("DELETE FROM reclaim.deletion WHERE store_id = $1", id);
	query("DELETE FROM reclaim.total_change WHERE store_id = $1", id);
	query("DELETE FROM reclaim.store_state WHERE store_id = $1", id);
	query("DELETE FROM reclaim.store WHERE id = $1", id);
	failure_clear(store->id);
	problems_record(store->id, NIL);
}

Datum
reclaim_forget(PG_FUNCTION_ARGS)
{
	const char *name = arg_text(fcinfo, 0, "name");
	const Dataset *dataset;
	const Store *store;

	(void) schema_check_current(ERROR);
	PreventCommandIfReadOnly("reclaim_forget()");

	/* Take turns: two calls that had both opened it would deadlock. */
	lock_take(LOCK_FORGET,
			  hash_bytes((const unsigned char *) name, (int) strlen(name)),
			  ExclusiveLock);
	dataset = dataset_named(name);
	store = store_named(name);
	check_either_exists(name, store, dataset);
	if (dataset && (store == NULL || user_may_use(dataset->owner)))
		forget_dataset(dataset);
	else
		forget_store(store);
	dataset_invalidate_all();
	PG_RETURN_VOID();
}
