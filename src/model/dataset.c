/*
 * dataset.c
 *		A named set of objects that one rule judges.
 *
 * Each backend caches the datasets that it has used.  A change to any dataset
 * or store empties every cache, through a relcache invalidation of the table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "base/args.h"
#include "base/schema.h"
#include "base/server_settings.h"
#include "model/dataset.h"
#include "model/identity/binding.h"
#include "model/kind.h"
#include "model/rule.h"
#include "runtime/lock.h"
#include "runtime/wake.h"

#define MAX_CACHED 4096

typedef struct ById
{
	int32 id;
	const Dataset *dataset;
} ById;

typedef struct ByName
{
	char name[MAX_NAME_BYTES + 1];
	int32 id;
} ByName;

static struct
{
	bool valid;
	Oid table;
	MemoryContext memory;
	HTAB *by_id;
	HTAB *by_name;
} cache;

static void
invalidate(Datum arg, Oid relation)
{
	if (!OidIsValid(relation) || relation == cache.table)
		cache.valid = false;
}

static void
refresh_cache(void)
{
	HASHCTL by_id = {.keysize = sizeof(int32), .entrysize = sizeof(ById)};
	HASHCTL by_name = {.keysize = MAX_NAME_BYTES + 1,
					   .entrysize = sizeof(ByName)};

	if (cache.valid && hash_get_num_entries(cache.by_id) < MAX_CACHED)
		return;
	cache.valid = false;
	if (cache.memory == NULL)
	{
		cache.memory =
			AllocSetContextCreate(CacheMemoryContext, "pg_reclaim datasets",
								  ALLOCSET_DEFAULT_SIZES);
		CacheRegisterRelcacheCallback(invalidate, 0);
	}
	MemoryContextReset(cache.memory);
	by_id.hcxt = by_name.hcxt = cache.memory;
	cache.by_id = hash_create("pg_reclaim datasets by id", 16, &by_id,
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	cache.by_name = hash_create("pg_reclaim datasets by name", 16, &by_name,
								HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	cache.table = schema_relation("dataset");
	cache.valid = true;
}

static Dataset *
copy_of(const Dataset *dataset)
{
	Dataset *copy = palloc(sizeof(Dataset));

	*copy = *dataset;
	copy->name = pstrdup(dataset->name);
	copy->store = dataset->store ? store_copy(dataset->store) : NULL;
	copy->settings = settings_copy(&dataset->settings);
	return copy;
}

/* If the cache was invalidated while we read, the next use discards this. */
static void
remember(const Dataset *dataset)
{
	MemoryContext caller = MemoryContextSwitchTo(cache.memory);
	const Dataset *copy = copy_of(dataset);

	MemoryContextSwitchTo(caller);
	((ById *) hash_search(cache.by_id, &copy->id, HASH_ENTER, NULL))->dataset =
		copy;
	((ByName *) hash_search(cache.by_name, copy->name, HASH_ENTER, NULL))->id =
		copy->id;
}

static const Rule *
rule_for(const char *noun)
{
	for (int i = 0; rules[i]; i++)
		if (strcmp(rules[i]->noun, noun) == 0)
			return rules[i];
	elog(ERROR, "unknown kind of dataset \"%s\"", noun);
}

static Dataset *
load(int32 id)
{
	const Row *row = query_row("SELECT name, kind, store_id, owner, options"
							   " FROM reclaim.dataset WHERE id = $1",
							   q_int(id));
	Dataset *dataset;

	if (row == NULL)
		return NULL;
	dataset = palloc0(sizeof(Dataset));
	dataset->id = id;
	dataset->name = row_text(row, 0);
	dataset->rule = rule_for(row_text(row, 1));
	dataset->settings = (Settings){NULL, dataset->rule->settings,
								   DatumGetJsonbP(row->values[4])};
	dataset->owner = row_oid(row, 3);
	if (!row_is_null(row, 2))
	{
		/* A restore may have loaded the dataset's row before the store's. */
		dataset->store = store_get(row_int(row, 2));
		if (dataset->store == NULL)
			return NULL;
		dataset->owner = dataset->store->owner;
	}
	return dataset;
}

Dataset *
dataset_get(int32 id)
{
	const ById *cached;
	Dataset *dataset;

	lock_take(LOCK_DATASET, id, ShareLock);
	AcceptInvalidationMessages();
	refresh_cache();
	cached = hash_search(cache.by_id, &id, HASH_FIND, NULL);
	if (cached)
		return copy_of(cached->dataset);
	dataset = load(id);
	if (dataset)
		remember(dataset);
	return dataset;
}

Dataset *
dataset_named(const char *name)
{
	const ByName *cached;
	const Row *row;

	if (strlen(name) > MAX_NAME_BYTES)
		return NULL;
	refresh_cache();
	cached = hash_search(cache.by_name, name, HASH_FIND, NULL);
	if (cached)
	{
		Dataset *dataset = dataset_get(cached->id);

		if (dataset && strcmp(dataset->name, name) == 0)
			return dataset;
	}
	row = query_row("SELECT id FROM reclaim.dataset WHERE name = $1",
					q_text(name));
	return row ? dataset_get(row_int(row, 0)) : NULL;
}

Dataset *
dataset_open(const Rule *rule, const char *name)
{
	Dataset *dataset = dataset_named(name);
	const char *noun = rule ? rule->noun : "dataset";

	if (dataset == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s \"%s\" does not exist", noun, name),
				errhint("The view reclaim.datasets lists the datasets."));
	check_user_may_use(dataset->owner, noun, name);
	if (rule && dataset->rule != rule)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is a %s, not a %s", name, dataset->rule->noun,
					   noun));
	return dataset;
}

Dataset *
dataset_if_visible(int32 id)
{
	return query_row("SELECT FROM reclaim.dataset d"
					 " LEFT JOIN reclaim.store s ON s.id = d.store_id WHERE d.id = $1"
					 "  AND (pg_has_role($2, coalesce(s.owner, d.owner), 'USAGE')"
					 "   OR pg_has_role($2, 'pg_monitor', 'USAGE'))",
					 q_int(id), q_oid(GetUserId())) ?
			   dataset_get(id) :
			   NULL;
}

Dataset *
dataset_owning(const Store *store)
{
	const Row *row =
		query_row("SELECT id FROM reclaim.dataset WHERE store_id = $1 LIMIT 1",
				  q_int(store->id));
	Dataset *dataset = row ? dataset_get(row_int(row, 0)) : NULL;

	return dataset && dataset->rule->owns_store ? dataset : NULL;
}

Dataset *
dataset_from_arg(FunctionCallInfo fcinfo, const Rule *rule)
{
	return dataset_open(rule,
						arg_text(fcinfo, 0, rule ? rule->noun : "dataset"));
}

static bool
can_share_table(const Rule *one, const Rule *other)
{
	return (one->only_merges && other->merged) ||
		   (other->only_merges && one->merged);
}

static void
check_store_suits(const Store *store, const Rule *rule)
{
	if ((rule->contents & store->kind->content) == 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("store \"%s\" cannot hold a %s", store->name,
					   rule->noun),
				errdetail("It is of kind \"%s\".", store->kind->name));

	lock_take(LOCK_DATASET_LIST, store->id, ExclusiveLock);
	foreach_row(other, query("SELECT name, kind, id FROM reclaim.dataset"
							 " WHERE store_id = $1 LIMIT 2",
							 q_int(store->id)))
	{
		const Rule *its_rule = rule_for(row_text(other, 1));

		/* The objects may change hands, so wait for whoever is working on
		 * them. */
		if (store->kind->content == CONTENT_PARTITIONS &&
			can_share_table(rule, its_rule))
		{
			if (its_rule->only_merges)
				lock_take(LOCK_DATASET, row_int(other, 2), ExclusiveLock);
		}
		else if (rule->owns_store || store->kind->has_single_dataset ||
				 its_rule->owns_store)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("store \"%s\" cannot hold another dataset",
						   store->name),
					errdetail("It has %s \"%s\", and one of the two needs a store to itself.",
							  row_text(other, 1), row_text(other, 0)),
					errhint("Create another store."));
	}
}

Dataset *
dataset_create(const Rule *rule, const char *name, const char *store_name,
			   const Settings *settings)
{
	const Store *store = store_name ? store_open(store_name) : NULL;
	const Row *row;

	(void) schema_check_current(ERROR);
	check_name(name, rule->noun);
	if (store)
		check_store_suits(store, rule);
	row =
		query_row("INSERT INTO reclaim.dataset"
				  " (name, kind, rule, store_id, owner, options, installation)"
				  " VALUES ($1, $2, $3, $4, $5, $6, $7)"
				  " ON CONFLICT (name) DO NOTHING RETURNING id",
				  q_text(name), q_text(rule->noun), q_text(rule->name),
				  store ? q_int(store->id) : q_null(INT4OID),
				  store ? q_null(OIDOID) : q_oid(GetUserId()),
				  q_settings(settings),
				  q_text(store ? NULL : binding_installation()));
	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("dataset \"%s\" already exists", name),
				errhint(
					"Choose another name, or forget the old one with reclaim_forget()."));

	/* So that a rollback takes it out of this backend's cache again */
	dataset_invalidate_all();
	wake_at_commit();
	return dataset_get(row_int(row, 0));
}

void
dataset_invalidate_all(void)
{
	CacheInvalidateRelcacheByRelid(schema_relation("dataset"));
	CommandCounterIncrement();
}
