/*
 * convert.c
 *		CALL partition_convert(): a plain table becomes a partitions store.
 *
 * It adds a trigger, reads the keys, swaps the tables and makes partitions
 * ahead, each in steps of their own.  Up to the swap it is the old table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgtime.h"
#include "storage/ipc.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "base/args.h"
#include "base/server_settings.h"
#include "model/failure.h"
#include "partition/convert/conversion.h"
#include "partition/convert/new_keys.h"
#include "partition/premake/premake.h"
#include "partition/seal.h"
#include "runtime/worker_slots.h"
#include "stores/partitions/partitions.h"

PG_FUNCTION_INFO_V1(partition_convert);

/* How long a step is tried again for its locks, and the rest between tries */
#define PATIENCE_MS 60000
#define REST_MS 100

/* A conversion cannot wait for a lull, so it queues behind busy traffic too. */
#define YOUNG_TRANSACTION_MS 1000

/* As in the catalog, or else as SQL would read the name */
static AttrNumber
find_column(const PartitionedTable *table, const char *name)
{
	AttrNumber column = get_attnum(table->relation, name);
	List *parts;

	if (column == InvalidAttrNumber &&
		SplitIdentifierString(pstrdup(name), ',', &parts) &&
		list_length(parts) == 1)
		column = get_attnum(table->relation, linitial(parts));
	if (column <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("table %s has no column \"%.100s\"", table->name, name),
				errhint("The key is a single column."));
	return column;
}

static void
read_table(Conversion *conversion, Oid relation, const char *key)
{
	PartitionedTable *table = &conversion->table;
	const Row *row = query_row("SELECT relowner FROM pg_class WHERE oid = $1",
							   q_oid(relation));
	AttrNumber column;

	*table = (PartitionedTable){&conversion->store, relation,
								relation_name(relation)};
	if (row == NULL || table->name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("there is no table with OID %u", relation));
	if (!user_may_use(row_oid(row, 0)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of table %s", table->name));
	conversion->table_name = get_rel_name(relation);
	conversion->store.owner = checked_owner(row_oid(row, 0));

	column = find_column(table, key);
	table->key_column = get_attname(relation, column, false);
	if (!partitions_set_key_type(table, get_atttype(relation, column)))
		conversion_refuse(conversion, ERRCODE_DATATYPE_MISMATCH,
						  psprintf("Column \"%s\" is of type %s.",
								   table->key_column,
								   format_type_be(table->key_type)),
						  "Choose a column of an integer, date or timestamp type.");
}

/* Another schema may have a table of this name, with its store. */
static void
choose_store_name(Conversion *conversion)
{
	conversion->store.name = store_named(conversion->table_name) ?
								 conversion->table.name :
								 conversion->table_name;
	if (store_named(conversion->store.name))
		conversion_refuse(conversion, ERRCODE_DUPLICATE_OBJECT,
						  psprintf("There is a store \"%s\" already.",
								   conversion->store.name),
						  "Forget that store, or rename the table.");
}

static void
read_settings(Conversion *conversion, FunctionCallInfo fcinfo)
{
	Settings *settings = &conversion->store.settings;

	*settings = settings_make(store_settings, partitions_kind.settings);
	settings_set(settings, "width", arg_text(fcinfo, 2, "width"));
	settings_set(settings, "premake",
				 psprintf("%d", arg_int(fcinfo, 3, "premake")));
	if (setting_count(settings, "premake") == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"premake\" must be at least 1"),
				errdetail(
					"INSERTs would fail once the first partition is full."));
	conversion->grace = arg_interval(fcinfo, 4, "grace");
	settings_set_from_arg(settings, "max_lock_wait", fcinfo, 5, INTERVALOID);
	if (conversion->table.is_by_time)
		settings_set(settings, "time_zone",
					 pg_get_timezone_name(session_timezone));

	conversion->width = width_setting(&conversion->table);
	conversion->limit = lock_limit(&conversion->store);
	conversion->limit.holder_ms =
		Max(conversion->limit.holder_ms, YOUNG_TRANSACTION_MS);
}

static void
add_trigger_locked(void *arg)
{
	Conversion *conversion = arg;
	const PartitionedTable *table = &conversion->table;

	seal_watch_keys(&conversion->store, table->relation,
					find_column(table, table->key_column));
	conversion->version =
		row_text(query_row(CONVERSION_VERSION, q_oid(table->relation)), 0);
}

/* The lock waits out the writers that would not fire the trigger. */
static void
add_trigger(void *arg)
{
	Conversion *conversion = arg;

	locks_run(conversion->limit,
			  request_lock(NIL, conversion->table.relation,
						   ShareRowExclusiveLock),
			  add_trigger_locked, conversion);
}

/* This also plans the swap's queries, so that users do not wait for that. */
static void
read_keys(void *arg)
{
	Conversion *conversion = arg;

	conversion->keys = (KeyScan){{BOUND_MIN, BOUND_MAX}, .gives_way = true};
	key_scan(&conversion->table, conversion->table.relation,
			 &conversion->keys);
	(void) conversion_choose_bound(conversion);
	(void) conversion_script(conversion);
}

static void
run_patiently(Conversion *conversion, const char *activity,
			  StepFunction function)
{
	TimestampTz first_failure = 0;
	ErrorData *error;

	worker_slot_report(activity, 0, 0);
	while ((error = step_try(function, conversion)) != NULL)
	{
		if (!failure_is_lock(error))
			ReThrowError(error);
		if (first_failure == 0)
			first_failure = GetCurrentTimestamp();
		if (TimestampDifferenceExceeds(first_failure, GetCurrentTimestamp(),
									   PATIENCE_MS))
			conversion_refuse(conversion, ERRCODE_LOCK_NOT_AVAILABLE,
							  psprintf("For a minute, it %s.", error->message),
							  "End the long transactions that use it, or pass a max_lock_wait above their length.");
		wait_sleep(REST_MS, WAIT_FOR_LOCK);
	}
}

static void
replace_table(void *conversion)
{
	run_patiently(conversion, "converting: waiting for writers", add_trigger);
	run_patiently(conversion, "converting: reading keys", read_keys);
	run_patiently(conversion, "converting: swapping tables", conversion_swap);
}

/* If it cannot be locked now, a later pass removes the trigger. */
static void
remove_trigger(void *arg)
{
	const Conversion *conversion = arg;

	(void) seal_try_drop_triggers(&conversion->store,
								  conversion->table.relation);
}

static void
stop_noting_keys(int code, Datum arg)
{
	new_keys_end();
}

static void
warn_of_partition_names(const Conversion *conversion)
{
	const Row *slot =
		query_row("SELECT slot_name::text FROM pg_replication_slots"
				  " WHERE datoid = $1 AND plugin <> 'pgoutput' ORDER BY 1 LIMIT 1",
				  q_oid(MyDatabaseId));

	if (slot)
		ereport(WARNING,
				errmsg("replication slot \"%s\" now gets the table's rows under the names of its partitions",
					   row_text(slot, 0)),
				errhint("If its consumer chooses rows by table name, let it take the names that start with \"%s_\".",
						conversion->table_name));
	foreach_row(row,
				query("SELECT tgname::text FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid"
					  " WHERE tgrelid = $1 AND prosrc ~* 'tg_(table_name|relname|relid)'",
					  q_oid(conversion->table.relation)))
		ereport(WARNING,
				errmsg("trigger \"%s\" asks for its table, and now gets a partition",
					   row_text(row, 0)),
				errhint("pg_partition_root(TG_RELID) is the whole table."));
}

/* Sets the store's id. */
static void
report_success(void *arg)
{
	Conversion *conversion = arg;
	const PartitionedTable *table = &conversion->table;

	conversion->store.id = store_open(conversion->store.name)->id;
	ereport(NOTICE,
			errmsg("table %s is partitioned now, and is the store \"%s\"",
				   table->name, conversion->store.name),
			errdetail("Its rows are in partition %s, which ends at %s.",
					  relation_name(table->relation),
					  key_literal(table->key_type, conversion->bound)),
			errhint(
				"ANALYZE the table. Nothing is dropped until the store has a rule: see topic_create()."));
	warn_of_partition_names(conversion);
	if (!worker_slots_is_preloaded() || !reclaim_enabled)
		ereport(WARNING,
				errmsg("no worker will make the table's next partitions"),
				errdetail(
					"INSERTs fail once those that are made now are full."),
				errhint(
					"Preload and enable pg_reclaim, or schedule CALL reclaim_run()."));
}

static void
convert(void *arg)
{
	Conversion *conversion = arg;
	Pass pass = {.is_call = true};
	ErrorData *volatile error;

	new_keys_begin(conversion->table.relation);
	PG_ENSURE_ERROR_CLEANUP(stop_noting_keys, 0);
	{
		error = step_catch(replace_table, conversion);
		if (error)
			(void) step_try(remove_trigger, conversion);
	}
	PG_END_ENSURE_ERROR_CLEANUP(stop_noting_keys, 0);
	new_keys_end();
	if (error)
		ReThrowError(error);

	step_run(report_success, conversion);
	do
	{
		pass.again = false;
		(void) partitions_premake(conversion->store.id, &pass);
	} while (pass.again);
}

Datum
partition_convert(PG_FUNCTION_ARGS)
{
	Conversion conversion = {0};

	(void) schema_check_current(ERROR);
	read_table(&conversion, DatumGetObjectId(arg_datum(fcinfo, 0, "tbl")),
			   arg_text(fcinfo, 1, "key"));
	read_settings(&conversion, fcinfo);
	conversion_precheck(&conversion);
	choose_store_name(&conversion);
	step_run_procedure(fcinfo, "partition_convert()", convert, &conversion);
	PG_RETURN_VOID();
}
