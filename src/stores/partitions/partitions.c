/*
 * partitions.c
 *		The partitions store: the partitions of one table.
 *
 * The location is the table's name when the store was created.  From then on
 * the store follows the table itself.  The mechanisms are in src/partition/.
 */
#include "postgres.h"

#include "access/xact.h"
#include "pgtime.h"
#include "utils/lsyscache.h"

#include "base/args.h"
#include "base/ref_types.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/identity/binding.h"
#include "model/object.h"
#include "partition/catalog.h"
#include "partition/drop.h"
#include "partition/expiry.h"
#include "partition/locks.h"
#include "partition/maintenance.h"
#include "partition/width.h"
#include "stores/partitions/chores.h"
#include "stores/partitions/health.h"
#include "stores/partitions/partitions.h"

#define MAX_PREMAKE 1000
#define MIN_LOCK_WAIT_MS 20
#define MAX_LOCK_WAIT_MS 60000

static void
check_premake(const char *value)
{
	if (pg_strtoint64(value) > MAX_PREMAKE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"premake\" must not be over %d", MAX_PREMAKE));
}

static void
check_time_zone(const char *value)
{
	pg_tz *zone = pg_tzset(value);

	if (zone == NULL || !pg_tz_acceptable(zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" is not known", value),
				errhint("The view pg_timezone_names lists them."));
}

static void
check_lock_wait(const char *value)
{
	int64 ms = interval_usecs(interval_from_text(value, "max_lock_wait"),
							  "max_lock_wait") /
			   1000;

	if (ms < MIN_LOCK_WAIT_MS || ms > MAX_LOCK_WAIT_MS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"max_lock_wait\" must be from 20 ms to 1 minute"),
				errhint("Give it with its unit, such as '500 ms'."));
}

static void
check_on_expiry(const char *value)
{
	if (pg_strcasecmp(value, "drop") != 0 &&
		pg_strcasecmp(value, "detach") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"on_expiry\" must be 'drop' or 'detach', and not '%.100s'",
					   value));
}

static const Setting settings[] = {
	{"premake", SETTING_COUNT, "0", .check = check_premake},
	{"seal_after", SETTING_INTERVAL, "0"},
	{"time_zone", SETTING_TEXT, .check = check_time_zone},
	{"width", SETTING_TEXT},
	{"max_lock_wait", SETTING_INTERVAL,
	 CppAsString2(DEFAULT_LOCK_WAIT_MS) " ms", .check = check_lock_wait},
	{"on_expiry", SETTING_TEXT, "drop", .check = check_on_expiry},
	{"before_drop", SETTING_TEXT},
	{NULL},
};

static void
locate(Store *store)
{
	const PartitionedTable *table;
	Oid relation;

	if (store->location == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a partitions store needs a location"),
				errhint(
					"Give the name of a table that is partitioned by range."));
	relation = relation_named(store->location);
	if (!OidIsValid(relation))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table \"%s\" does not exist", store->location));
	table = partitions_describe(store, relation);
	store->location = table->name;
	(void) width_setting(table);
	expiry_resolve_hook(store);

	/* Whoever runs a pass later, it must see the same day as the writers. */
	if (table->is_by_time && !setting_text(&store->settings, "time_zone"))
		settings_set(&store->settings, "time_zone",
					 pg_get_timezone_name(session_timezone));
}

static bool
overlaps(const Store *store, const Store *other)
{
	Oid ours = relation_named(store->location);
	Oid theirs = partitions_relation(other);

	return relation_is_within(ours, theirs) ||
		   relation_is_within(theirs, ours);
}

static void
created(const Store *store)
{
	query("INSERT INTO reclaim.partition_store VALUES ($1, $2)",
		  q_int(store->id), q_oid(relation_named(store->location)));
	partitions_warn_of_partman(partitions_table(store));
}

static bool
has_its_table(const Store *store)
{
	return relation_name(partitions_relation(store)) != NULL;
}

static List *
suspensions(const Store *store)
{
	if (partitions_relation(store) != NOT_RESTORED)
		return NIL;
	return add_hold(NIL, .kind = "suspended", .holder = store->location,
					.detail = "the table was not restored",
					.hint =
						"Forget its dataset and then the store, with reclaim_forget().");
}

static void
altered(const Store *store, const char *setting)
{
	if (strcmp(setting, "owner") == 0 && has_its_table(store))
		partitions_table(store);
	else if (strcmp(setting, "premake") == 0 && has_its_table(store))
		partitions_warn_of_partman(partitions_table(store));
	else if (strcmp(setting, "width") == 0)
		(void) width_setting(partitions_table(store));
	else if (strcmp(setting, "before_drop") == 0)
	{
		Store *changed = store_copy(store);

		expiry_resolve_hook(changed);
		query("UPDATE reclaim.store SET options = $2 WHERE id = $1",
			  q_int(store->id), q_settings(&changed->settings));
	}
}

static void
forget(const Store *store)
{
	query("DELETE FROM reclaim.partition WHERE store_id = $1",
		  q_int(store->id));
	query("DELETE FROM reclaim.partition_setback WHERE store_id = $1",
		  q_int(store->id));
	query("DELETE FROM reclaim.partition_store WHERE store_id = $1",
		  q_int(store->id));
}

/*
 * Before the purge marks anything: a partition that was detached or unsealed
 * since its condemnation is taken back.
 */
static void
sync_objects(const Store *store)
{
	const Dataset *dataset = partitions_dataset(store->id);

	if (dataset && has_its_table(store) && !binding_hold(store))
		partitions_sync(dataset);
}

/* The key of the object that this table is, or NULL */
static char *
recorded_key(const Store *store, Oid relation)
{
	const Row *row = query_row("SELECT id FROM reclaim.partition"
							   " WHERE store_id = $1 AND relation = $2",
							   q_int(store->id), q_oid(relation));

	return row ? object_key(row_bigint(row, 0)) : NULL;
}

/*
 * A pin is on a key, and follows the object that has the key.  So a table that
 * is new or renamed must get its own key first.
 */
static char *
resolve_key(const Store *store, const char *key)
{
	Oid relation = relation_named(key);
	char *recorded = recorded_key(store, relation);
	const Partition *partition;

	if (recorded == NULL && has_its_table(store) &&
		(partition = partition_named(partitions_list(store), key)) != NULL)
	{
		relation = partition->relation;
		recorded = recorded_key(store, relation);
	}
	else if (recorded == NULL)
		return pstrdup(key);

	if (!XactReadOnly &&
		(recorded == NULL || strcmp(recorded, relation_name(relation)) != 0))
	{
		sync_objects(store);
		recorded = recorded_key(store, relation);
	}
	return recorded ? recorded : relation_name(relation);
}

/* (table, key) of the store's partitions, and of what rewrites have left */
static Rows *
find_tables(const Store *store, const char *key)
{
	return query("SELECT t.oid, t.key FROM (SELECT c.oid, coalesce(o.key,"
				 "   format('%I.%I', n.nspname, c.relname)) AS key, o.id"
				 "  FROM (SELECT inhrelid FROM pg_inherits WHERE inhparent = $2"
				 "   UNION SELECT relation FROM reclaim.partition"
				 "    WHERE store_id = $1 AND is_retired) r"
				 "  JOIN pg_class c ON c.oid = r.inhrelid"
				 "  JOIN pg_namespace n ON n.oid = c.relnamespace"
				 "  LEFT JOIN reclaim.partition p"
				 "   ON p.store_id = $1 AND p.relation = c.oid"
				 "  LEFT JOIN reclaim.object o ON o.id = p.id) t"
				 " WHERE t.key = $3 OR $3 IS NULL AND (t.id IS NOT NULL"
				 "  OR NOT EXISTS (SELECT FROM reclaim.dataset WHERE store_id = $1))",
				 q_int(store->id), q_oid(partitions_relation(store)),
				 q_text(key));
}

static int64
bytes_or_zero(Oid relation)
{
	int64 bytes = relation_bytes(relation);

	return Max(bytes, 0);
}

static void
look_at_tables(const Store *store, Look *looks, int count, int timeout_ms)
{
	for (Look *look = looks; look < looks + count; look++)
	{
		const Row *row = result_first(find_tables(store, look->key));

		look->presence = row ? PRESENCE_OBJECT : PRESENCE_ABSENT;
		look->bytes = row ? bytes_or_zero(row_oid(row, 0)) : 0;
	}
}

/* A partition that is new since the last pass is no orphan, and is left out. */
static void
list_tables(const Store *store, const char *folder, ListFunction report,
			void *arg)
{
	foreach_row(row, find_tables(store, NULL))
		report(&(Listed){row_text(row, 1), bytes_or_zero(row_oid(row, 0))},
			   arg);
}

const StoreKind partitions_kind = {
	.name = "partitions",
	.content = CONTENT_PARTITIONS,
	.settings = settings,
	.has_single_dataset = true,
	.locate = locate,
	.overlaps = overlaps,
	.check = sync_objects,
	.suspensions = suspensions,
	.created = created,
	.altered = altered,
	.forget = forget,
	.resolve_key = resolve_key,
	.look = look_at_tables,
	.list = list_tables,
	.problems = partitions_problems,
	.find_chores = partitions_find_chores,
	.do_chores = partitions_do_chores,
	.examine = partitions_examine,
	.remove = partitions_remove,
};
