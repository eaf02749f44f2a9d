/*
 * store.c
 *		A place where bytes live, and who may use it.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/syscache.h"

#include "base/query.h"
#include "base/ref_types.h"
#include "base/schema.h"
#include "base/server_settings.h"
#include "compat/foreach.h"
#include "compat/shims.h"
#include "model/kind.h"
#include "model/store.h"
#include "runtime/lock.h"

/* Of a key that is too long to show whole */
#define SHOWN_KEY_BYTES 100

/* Those that every version of reclaim.store has */
#define STORE_COLUMNS \
	" name, kind, location, owner, grace, options," \
	" token::text, installation, site, since, "

const Setting store_settings[] = {
	{"wait_for_snapshots", SETTING_BOOL, "true"},
	{"max_deletes_per_day", SETTING_COUNT},
	{NULL},
};

const StoreKind *
store_kind_named(const char *name)
{
	StringInfoData names;

	for (int i = 0; store_kinds[i]; i++)
		if (strcmp(store_kinds[i]->name, name) == 0)
			return store_kinds[i];

	initStringInfo(&names);
	for (int i = 0; store_kinds[i]; i++)
		appendStringInfo(&names, "%s%s", i ? ", " : "", store_kinds[i]->name);
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown kind of store \"%s\"", name),
			errhint("The kinds are: %s.", names.data));
}

Store *
store_get(int32 id)
{
	const Row *row;
	Store *store;

	lock_take(LOCK_STORE, id, ShareLock);
	row = schema_is_current() ?
			  query_row("SELECT" STORE_COLUMNS
						"coalesce(marker_site, site), grace_from"
						" FROM reclaim.store WHERE id = $1",
						q_int(id)) :
			  query_row("SELECT" STORE_COLUMNS "site, '-infinity'::timestamptz"
						" FROM reclaim.store WHERE id = $1",
						q_int(id));
	if (row == NULL)
		return NULL;

	store = palloc0(sizeof(Store));
	store->id = id;
	store->name = row_text(row, 0);
	store->kind = store_kind_named(row_text(row, 1));
	store->location = row_text(row, 2);
	store->owner = row_oid(row, 3);
	store->grace = interval_usecs(DatumGetIntervalP(row->values[4]), "grace");
	store->settings = (Settings){store_settings, store->kind->settings,
								 DatumGetJsonbP(row->values[5])};
	store->token = row_text(row, 6);
	store->installation = row_text(row, 7);
	store->site = row_text(row, 8);
	store->since = row_bigint(row, 9);
	store->marker_site = row_text(row, 10);
	store->grace_from = row_time(row, 11);
	return store;
}

Store *
store_named(const char *name)
{
	const Row *row = query_row("SELECT id FROM reclaim.store WHERE name = $1",
							   q_text(name));

	return row ? store_get(row_int(row, 0)) : NULL;
}

Store *
store_open(const char *name)
{
	Store *store = store_named(name);

	if (store == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("store \"%s\" does not exist", name),
				errhint("The view reclaim.stores lists the stores."));
	check_user_may_use(store->owner, "store", name);
	return store;
}

/* Check the rights first: store_get() locks the store until the commit. */
Store *
store_if_visible(int32 id)
{
	const Row *row =
		query_row("SELECT owner FROM reclaim.store WHERE id = $1", q_int(id));

	return row && (user_may_use(row_oid(row, 0)) ||
				   user_may_use(ROLE_PG_MONITOR)) ?
			   store_get(id) :
			   NULL;
}

/* Compare the token: after DROP EXTENSION, a new store may have the same id. */
Store *
store_reload(const Store *store)
{
	Store *current = store_get(store->id);

	if (current == NULL || strcmp(current->token, store->token) != 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("store \"%s\" no longer exists", store->name));
	return current;
}

static char *
copy_string(const char *string)
{
	return string ? pstrdup(string) : NULL;
}

Store *
store_copy(const Store *store)
{
	Store *copy = palloc(sizeof(Store));

	*copy = *store;
	copy->name = copy_string(store->name);
	copy->location = copy_string(store->location);
	copy->settings = settings_copy(&store->settings);
	copy->token = copy_string(store->token);
	copy->installation = copy_string(store->installation);
	copy->site = copy_string(store->site);
	copy->marker_site = copy_string(store->marker_site);
	return copy;
}

/* We run code as the owner, so naming one is as good as SET ROLE. */
Oid
checked_owner(Oid role)
{
	(void) GetUserNameFromId(role, false);
	check_can_set_role(GetUserId(), role);
	return role;
}

Hold *
owner_hold(Oid owner)
{
	if (SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(owner)))
		return NULL;
	return linitial(
		add_hold(NIL, .kind = "suspended", .holder = "owner",
				 .detail =
					 owner == NOT_RESTORED ?
						 "the owner role did not exist when the dump was restored" :
						 "the owner role was dropped",
				 .hint =
					 "As a superuser, name a new \"owner\" with reclaim_alter()."));
}

bool
user_may_use(Oid owner)
{
	return has_privs_of_role(GetUserId(), owner);
}

void
check_user_may_use(Oid owner, const char *noun, const char *name)
{
	if (!user_may_use(owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for %s \"%s\"", noun, name),
				errhint("Only members of its owner role may use it."));
}

void
store_check_server_rights(const StoreKind *kind)
{
	if (kind->uses_server_rights &&
		!has_privs_of_role(GetUserId(), ROLE_PG_WRITE_SERVER_FILES))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to set up a store of kind \"%s\"",
					   kind->name),
				errhint(
					"That takes a superuser, or a member of pg_write_server_files."));
}

static void
check_overlap(const Store *store)
{
	if (store->kind->overlaps == NULL)
		return;
	foreach_int(id,
				result_ints(
					query("SELECT id FROM reclaim.store WHERE kind = $1 AND id <> $2",
						  q_text(store->kind->name), q_int(store->id))))
	{
		const Store *other = store_get(id);

		if (other && store->kind->overlaps(store, other))
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("store \"%s\" would overlap another store",
						   store->name),
					user_may_use(other->owner) ?
						errdetail("Store \"%s\" is there already.",
								  other->name) :
						0,
					errhint(
						"Add a dataset to that store, or choose a place outside it."));
	}
}

/* The caller holds LOCK_STORE_LIST. */
void
store_locate(Store *store)
{
	Assert(lock_is_held(LOCK_STORE_LIST, 0, ExclusiveLock));
	if (store->location && strlen(store->location) >= MAXPGPATH)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("a location may have at most %d bytes", MAXPGPATH - 1));
	store->kind->locate(store);
	check_overlap(store);
}

const char *
store_key_problem(const Store *store, const char *key)
{
	size_t length = strlen(key);

	if (length == 0)
		return "A key must not be empty.";
	if (length > MAX_KEY_BYTES)
		return "A key may have at most " CppAsString2(MAX_KEY_BYTES) " bytes.";
	return store->kind->key_problem ? store->kind->key_problem(key) : NULL;
}

void
store_check_key(const Store *store, const char *key)
{
	const char *problem = store_key_problem(store, key);
	int length = (int) strlen(key);

	if (problem == NULL)
		return;
	if (length > MAX_KEY_BYTES)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("key \"%.*s...\" is too long",
					   pg_mbcliplen(key, length, SHOWN_KEY_BYTES), key),
				errdetail_internal("%s", problem));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"%s\" is not a valid key of store \"%s\"", key,
				   store->name),
			errdetail_internal("%s", problem));
}

const char *
store_resolve_key(const Store *store, const char *key)
{
	return store->kind->resolve_key ? store->kind->resolve_key(store, key) :
									  key;
}

Look
store_look(const Store *store, const char *key)
{
	Look look = {key};

	store->kind->look(store, &look, 1, reclaim_io_timeout_ms);
	if (look.presence == PRESENCE_UNKNOWN)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR),
				errmsg("could not look for object \"%s\" in store \"%s\": %s",
					   key, store->name, look.problem));
	return look;
}
