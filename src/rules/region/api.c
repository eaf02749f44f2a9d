/*
 * api.c
 *		The region rule's SQL functions.
 */
#include "postgres.h"

#include "utils/regproc.h"

#include "base/args.h"
#include "base/schema.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "model/identity/binding.h"
#include "partition/partition.h"
#include "purge/condemn.h"
#include "rules/region/catalog.h"
#include "rules/region/merge/driver.h"
#include "rules/region/merge/hook.h"
#include "rules/region/merge/machine.h"
#include "rules/region/merge/operations.h"
#include "rules/region/normalizer.h"
#include "rules/region/region.h"
#include "rules/wal/regions.h"
#include "runtime/step.h"

PG_FUNCTION_INFO_V1(keyspace_create);
PG_FUNCTION_INFO_V1(region_create);
PG_FUNCTION_INFO_V1(region_add_file);
PG_FUNCTION_INFO_V1(region_compacted);
PG_FUNCTION_INFO_V1(region_merge);
PG_FUNCTION_INFO_V1(region_merge_range);
PG_FUNCTION_INFO_V1(region_merge_step);
PG_FUNCTION_INFO_V1(region_merge_rollback);
PG_FUNCTION_INFO_V1(region_merge_wait);
PG_FUNCTION_INFO_V1(region_merge_plan);
PG_FUNCTION_INFO_V1(region_reclaim);
PG_FUNCTION_INFO_V1(reclaim_keyspace_regions);

typedef struct RegionList
{
	const Dataset *keyspace;
	List *regions;
} RegionList;

static void
check_is_of_files(const Dataset *keyspace)
{
	if (keyspace_is_on_partitions(keyspace))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("keyspace \"%s\" is made of partitions",
					   keyspace->name),
				errdetail(
					"Its regions are found in the catalog, and have neither files nor a wal."));
}

Datum
keyspace_create(PG_FUNCTION_ARGS)
{
	const char *name = arg_text(fcinfo, 0, "keyspace");
	const char *store = arg_text(fcinfo, 1, "store");
	const char *wal_name = arg_text_or_null(fcinfo, 2);
	const Dataset *wal = wal_name ? wal_open_with_regions(wal_name) : NULL;
	Settings settings = settings_make(NULL, region_rule.settings);
	const Dataset *keyspace;

	settings_set(&settings, "wal", wal_name);
	if (!PG_ARGISNULL(3))
		settings_set(&settings, "hook",
					 format_procedure_qualified(PG_GETARG_OID(3)));
	settings_set_from_arg(&settings, "merge_timeout", fcinfo, 4, INTERVALOID);
	settings_set_from_arg(&settings, "auto_merge", fcinfo, 5, BOOLOID);
	settings_set_from_arg(&settings, "target_size", fcinfo, 6, TEXTOID);
	settings_set_from_arg(&settings, "min_age", fcinfo, 7, INTERVALOID);

	keyspace = dataset_create(&region_rule, name, store, &settings);
	if (wal)
		check_is_of_files(keyspace);
	hook_check(keyspace);
	keyspace_register(keyspace, wal);
	if (keyspace_is_on_partitions(keyspace))
		(void) partitions_enlist(keyspace);
	PG_RETURN_VOID();
}

static const Dataset *
arg_keyspace_of_files(FunctionCallInfo fcinfo)
{
	const Dataset *keyspace = dataset_from_arg(fcinfo, &region_rule);

	check_is_of_files(keyspace);
	return keyspace;
}

/* An empty key is unbounded too, at either end. */
static const bytea *
arg_bound(FunctionCallInfo fcinfo, int n, const char *what)
{
	const bytea *key = PG_ARGISNULL(n) ? NULL : PG_GETARG_BYTEA_P(n);

	if (key == NULL || VARSIZE_ANY_EXHDR(key) == 0)
		return NULL;
	if (VARSIZE_ANY_EXHDR(key) > MAX_BOUND_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("argument \"%s\" is over %d bytes", what,
					   MAX_BOUND_BYTES));
	return key;
}

Datum
region_create(PG_FUNCTION_ARGS)
{
	const Dataset *keyspace = arg_keyspace_of_files(fcinfo);

	region_insert(keyspace, arg_name(fcinfo, 1, "region"),
				  arg_bound(fcinfo, 2, "start_key"),
				  arg_bound(fcinfo, 3, "end_key"));
	PG_RETURN_VOID();
}

Datum
region_add_file(PG_FUNCTION_ARGS)
{
	const Dataset *keyspace = arg_keyspace_of_files(fcinfo);
	int64 region = region_for_files(keyspace, arg_name(fcinfo, 1, "region"));
	const char *family = arg_name(fcinfo, 2, "family");
	const char *key = arg_text(fcinfo, 3, "key");
	int64 bytes = arg_bigint(fcinfo, 4, "bytes");

	region_file_add(keyspace, region, family, key, bytes,
					region_file_rescue(keyspace, key, bytes));
	PG_RETURN_VOID();
}

Datum
region_compacted(PG_FUNCTION_ARGS)
{
	const Dataset *keyspace = arg_keyspace_of_files(fcinfo);
	int64 region = region_for_files(keyspace, arg_name(fcinfo, 1, "region"));
	const char *family = arg_name(fcinfo, 2, "family");
	ArrayArg inputs = arg_array(fcinfo, 3, "inputs");
	const char *output = arg_text(fcinfo, 4, "output");
	int64 bytes = arg_bigint(fcinfo, 5, "bytes");

	if (inputs.count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"inputs\" must not be empty"),
				errhint("Report a new file with region_add_file()."));
	region_files_replace(keyspace, region, family, &inputs);
	region_file_add(keyspace, region, family, output, bytes, 0);
	PG_RETURN_VOID();
}

static const char *
arg_merged(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NULL : arg_name(fcinfo, n, "merged");
}

Datum
region_merge(PG_FUNCTION_ARGS)
{
	const Dataset *keyspace = dataset_from_arg(fcinfo, &region_rule);
	MergeRequest request = {.one = arg_text(fcinfo, 1, "region_a"),
							.other = arg_text(fcinfo, 2, "region_b"),
							.is_forcible = arg_bool(fcinfo, 3, "forcible"),
							.merged = arg_merged(fcinfo, 4),
							.is_manual = arg_bool(fcinfo, 5, "manual")};

	PG_RETURN_INT64(merge_request(keyspace, &request));
}

Datum
region_merge_range(PG_FUNCTION_ARGS)
{
	const Dataset *keyspace = dataset_from_arg(fcinfo, &region_rule);
	MergeRequest request = {.one = arg_text(fcinfo, 1, "first_region"),
							.other = arg_text(fcinfo, 2, "last_region"),
							.merged = arg_merged(fcinfo, 3),
							.is_forcible = arg_bool(fcinfo, 4, "forcible"),
							.is_manual = arg_bool(fcinfo, 5, "manual"),
							.is_range = true};

	PG_RETURN_INT64(merge_request(keyspace, &request));
}

Datum
region_merge_step(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(
		cstring_to_text(merge_step_by_hand(arg_bigint(fcinfo, 0, "merge"))));
}

Datum
region_merge_rollback(PG_FUNCTION_ARGS)
{
	merge_roll_back_by_hand(arg_bigint(fcinfo, 0, "merge"));
	PG_RETURN_VOID();
}

static void
wait_for_merge(void *id)
{
	merge_wait(*(int64 *) id);
}

Datum
region_merge_wait(PG_FUNCTION_ARGS)
{
	int64 id = arg_bigint(fcinfo, 0, "merge");
	const Merge *merge = merge_open(id);

	(void) schema_check_current(ERROR);
	(void) binding_report_copy(merge->keyspace, ERROR);
	if (merge->is_manual && merge->stage == STAGE_FORWARD)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("merge %lld is manual", (long long) id),
				errhint("Take its steps with region_merge_step()."));
	step_run_procedure(fcinfo, "region_merge_wait()", wait_for_merge, &id);
	PG_RETURN_VOID();
}

Datum
region_merge_plan(PG_FUNCTION_ARGS)
{
	const Dataset *keyspace = dataset_from_arg(fcinfo, &region_rule);
	Output *output = output_begin(fcinfo);

	foreach_ptr(RegionRun, run, normalizer_propose(keyspace))
		output_row(output, q_text(((Region *) linitial(run->regions))->name),
				   q_text(((Region *) llast(run->regions))->name),
				   q_region_names(run->regions), q_bigint(run->bytes));
	return (Datum) 0;
}

Datum
region_reclaim(PG_FUNCTION_ARGS)
{
	return reclaim_function(fcinfo, &region_rule);
}

static void
list_regions(void *arg)
{
	RegionList *list = arg;

	list->regions = merge_operations(list->keyspace)->regions(list->keyspace);
}

static QueryArg
null_if(bool is_null, QueryArg arg)
{
	return is_null ? q_null(arg.type) : arg;
}

/* A keyspace whose table is gone must not hide the others from the view. */
Datum
reclaim_keyspace_regions(PG_FUNCTION_ARGS)
{
	RegionList list = {dataset_if_visible(arg_int(fcinfo, 0, "keyspace_id"))};
	const Dataset *keyspace = list.keyspace;
	Output *output = output_begin(fcinfo);
	const ErrorData *error;
	bool has_files;

	if (keyspace == NULL || keyspace->rule != &region_rule)
		return (Datum) 0;
	error = attempt_in_subtransaction(list_regions, &list);
	if (error)
		failure_warn("keyspace", keyspace->name, error);

	has_files = !keyspace_is_on_partitions(keyspace);
	foreach_ptr(Region, region, list.regions)
		output_row(output, q_text(region->name), q_text(region->state),
				   q_bound(region->start_key), q_bound(region->end_key),
				   q_text(region->lower_bound), q_text(region->upper_bound),
				   q_bigint(region->bytes),
				   null_if(!has_files, q_bigint(region->files)),
				   null_if(!has_files, q_bigint(region->references)),
				   null_if(region->merge == 0, q_bigint(region->merge)),
				   null_if(region->first_seq < 0, q_bigint(region->first_seq)),
				   null_if(region->created_at == 0,
						   q_time(region->created_at)));
	return (Datum) 0;
}
