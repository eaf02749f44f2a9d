/*
 * remove.c
 *		Removing the objects of a bucket, with their old versions if asked.
 *
 * Deleting a key's current version makes an older one current.  So the old
 * ones go first, and if one of them stays, the current one stays too.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "compat/foreach.h"
#include "stores/bucket/delete.h"
#include "stores/bucket/look.h"
#include "stores/bucket/remove.h"
#include "stores/bucket/versions.h"

/* A stage begins once all of the key's earlier ones have succeeded. */
typedef enum RemovalStage
{
	STAGE_OLD_VERSIONS,
	STAGE_KEY,
	STAGE_CURRENT_VERSION,
} RemovalStage;

#define NSTAGES (STAGE_CURRENT_VERSION + 1)

typedef struct KeyRemoval
{
	KeyVersions found; /* must be first */
	Removal *removal;
	List *targets[NSTAGES];
	bool is_readable; /* as far as we know, before any of this */
} KeyRemoval;

/*
 * A retry has had no look before it.  Since the first attempt, the key may
 * have got new bytes, and these stay.
 */
static void
spare_rewritten(const Store *store, const List *removals)
{
	Look *looks = palloc(sizeof(Look) * list_length(removals));
	List *retries = NIL;

	foreach_ptr(Removal, removal, removals)
		if (removal->written_by != 0 && !removal->was_looked_at)
		{
			looks[list_length(retries)] = (Look){removal->key};
			retries = lappend(retries, removal);
		}
	if (retries != NIL)
		bucket_look(store, bucket_of_store(store), looks,
					list_length(retries));
	foreach_ptr(Removal, removal, retries)
	{
		const Look *look = looks++;

		if (look->problem)
			removal_fail(removal, look->problem);
		else if (look->written > removal->written_by)
		{
			removal->outcome = OUTCOME_REWRITTEN;
			removal->bytes = look->bytes;
			removal->is_intact = true;
		}
	}
}

static void
add_target(KeyRemoval *key, const Bucket *bucket, RemovalStage stage,
		   const char *version, int64 bytes)
{
	DeleteTarget *target = palloc(sizeof(DeleteTarget));

	*target =
		(DeleteTarget){psprintf("%s%s", bucket->prefix, key->removal->key),
					   version, bytes};
	key->targets[stage] = lappend(key->targets[stage], target);
}

static void
add_versions(KeyRemoval *key, const BucketKind *kind, const Bucket *bucket)
{
	key->is_readable = false;
	foreach_ptr(BucketObject, object, key->found.versions)
	{
		if (!object->is_old && !object->is_delete_marker)
			key->is_readable = true;
		if (object->version == NULL)
			add_target(key, bucket, STAGE_KEY, NULL, object->bytes);
		else if (object->is_old)
			add_target(key, bucket, STAGE_OLD_VERSIONS, object->version,
					   object->bytes);
		else
		{
			if (kind->deletes_only_old_versions)
				add_target(key, bucket, STAGE_KEY, NULL, 0);
			add_target(key, bucket, STAGE_CURRENT_VERSION, object->version,
					   object->bytes);
		}
	}
}

/* Returns the KeyRemovals of the objects that are to be tried. */
static List *
plan_removals(const Store *store, Bucket *bucket, const List *removals)
{
	bool deletes_versions = setting_bool(&store->settings, "delete_versions");
	List *keys = NIL;
	List *versioned = NIL;

	foreach_ptr(Removal, removal, removals)
	{
		const char *problem = store->kind->key_problem(removal->key);
		KeyRemoval *key;

		if (problem)
			removal_fail(removal, problem);
		if (removal->outcome != OUTCOME_UNTRIED)
			continue;
		key = palloc(sizeof(KeyRemoval));
		*key = (KeyRemoval){{removal->key}, removal, .is_readable = true};
		keys = lappend(keys, key);
		if (deletes_versions || removal->is_erased)
			versioned = lappend(versioned, key);
		else
			add_target(key, bucket, STAGE_KEY, NULL, removal->bytes);
	}

	bucket_find_versions(bucket, versioned);
	foreach_ptr(KeyRemoval, key, versioned)
		if (key->found.is_unsupported)
			add_target(key, bucket, STAGE_KEY, NULL, key->removal->bytes);
		else if (key->found.problem == NULL)
			add_versions(key, bucket_kind_of(store), bucket);
	return keys;
}

/* The first target before this stage that is not gone, or NULL */
static const DeleteTarget *
first_left(const KeyRemoval *key, int before)
{
	for (int stage = 0; stage < before; stage++)
		foreach_ptr(DeleteTarget, target, key->targets[stage])
			if (!delete_target_is_gone(target))
				return target;
	return NULL;
}

/* Can neither this attempt nor an earlier one have made the key unreadable? */
static bool
is_intact(const KeyRemoval *key)
{
	for (int stage = STAGE_KEY; stage < NSTAGES; stage++)
		foreach_ptr(DeleteTarget, target, key->targets[stage])
			if (!target->is_refused && first_left(key, stage) == NULL)
				return false;
	return key->is_readable && !key->removal->is_deleting;
}

/* Deleting the key only hides the version that the last stage then deletes. */
static void
add_up(const KeyRemoval *key)
{
	Removal *removal = key->removal;
	int64 bytes = 0;

	removal->outcome = OUTCOME_MISSING;
	for (int stage = 0; stage < NSTAGES; stage++)
	{
		if (stage == STAGE_KEY && key->targets[STAGE_CURRENT_VERSION] != NIL)
			continue;
		foreach_ptr(DeleteTarget, target, key->targets[stage])
		{
			if (target->outcome == OUTCOME_MISSING)
				continue;
			bytes = add_bytes(bytes, target->bytes);
			if (removal->outcome != OUTCOME_HIDDEN)
				removal->outcome = target->outcome;
		}
	}
	if (removal->outcome != OUTCOME_MISSING)
		removal->bytes = bytes;
}

static void
set_outcome(const KeyRemoval *key)
{
	const DeleteTarget *left = first_left(key, NSTAGES);
	const char *reason = key->found.problem;

	if (left && left->outcome == OUTCOME_UNTRIED)
		return;
	if (left && left->version)
		reason = psprintf("version %s stays: %s",
						  credentials_hide(&(Credentials){0}, left->version),
						  left->reason);
	else if (left)
		reason = left->reason;

	if (reason == NULL)
		add_up(key);
	else
	{
		removal_fail(key->removal, reason);
		key->removal->is_intact = is_intact(key);
	}
}

/* Returns a request that failed, if the trouble is the service's. */
static const BucketRequest *
remove_keys(const Store *store, Bucket *bucket, const List *keys,
			void (*meanwhile)(void *), void *arg)
{
	const BucketRequest *failed = NULL;

	for (int stage = 0; stage < NSTAGES && failed == NULL; stage++)
	{
		List *targets = NIL;

		foreach_ptr(KeyRemoval, key, keys)
			if (first_left(key, stage) == NULL)
				targets = list_concat(targets, key->targets[stage]);
		failed = bucket_delete(store, bucket, targets,
							   stage == STAGE_KEY ? meanwhile : NULL, arg);
	}
	foreach_ptr(KeyRemoval, key, keys)
		set_outcome(key);
	return failed;
}

/* The reasons for setbacks must outlast the requests' memory. */
void
bucket_store_remove_while(const Store *store, List *removals,
						  void (*meanwhile)(void *), void *arg)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext,
												 "pg_reclaim bucket deletes",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Bucket *bucket = bucket_of_store(store);
	const BucketRequest *failed;

	spare_rewritten(store, removals);
	failed = remove_keys(store, bucket, plan_removals(store, bucket, removals),
						 meanwhile, arg);

	MemoryContextSwitchTo(caller);
	foreach_ptr(Removal, removal, removals)
		if (removal->outcome == OUTCOME_SETBACK)
			removal->setback.detail = pstrdup(removal->setback.detail);
	if (failed)
		bucket_check(failed, "delete from");
	MemoryContextDelete(memory);
}

void
bucket_store_remove(const Store *store, List *removals)
{
	bucket_store_remove_while(store, removals, NULL, NULL);
}
