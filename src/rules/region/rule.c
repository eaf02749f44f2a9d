/*
 * rule.c
 *		The region rule's entry in the registry.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "model/kind.h"
#include "partition/idle.h"
#include "rules/region/catalog.h"
#include "rules/region/merge/driver.h"
#include "rules/region/merge/hook.h"
#include "rules/region/merge/operations.h"
#include "rules/region/normalizer.h"
#include "rules/region/region.h"
#include "runtime/step.h"

static void
check_period(const char *value)
{
	static const char *const periods[] = {"hour",  "day",	  "week",
										  "month", "quarter", "year"};

	for (int i = 0; i < (int) lengthof(periods); i++)
		if (pg_strcasecmp(value, periods[i]) == 0)
			return;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown period \"%.100s\"", value),
			errhint(
				"The periods are hour, day, week, month, quarter and year."));
}

typedef struct IdleCheck
{
	const Dataset *keyspace;
	bool is_idle;
} IdleCheck;

static const Setting keyspace_settings[] = {
	{"wal", SETTING_TEXT, .fixed = true},
	{"hook", SETTING_TEXT},
	{"merge_timeout", SETTING_INTERVAL, "1 hour"},
	{"auto_merge", SETTING_BOOL, "false"},
	{"target_size", SETTING_BYTES},
	{"min_age", SETTING_INTERVAL, "3 days"},
	{"merge_by", SETTING_TEXT, .check = check_period},
	{NULL},
};

const MergeOperations *
merge_operations(const Dataset *keyspace)
{
	return keyspace_is_on_partitions(keyspace) ? &partition_merge_operations :
												 &file_merge_operations;
}

static List *
due(void)
{
	List *keyspaces = result_ints(
		query("SELECT id FROM reclaim.dataset d WHERE kind = 'keyspace'"
			  " AND (options ->> 'auto_merge' = 'true'"
			  "  OR EXISTS (SELECT FROM reclaim.region_file"
			  "   WHERE keyspace_id = d.id AND region_id IS NULL OFFSET 0)"
			  "  OR EXISTS (SELECT FROM reclaim.merge"
			  "   WHERE keyspace_id = d.id AND finished_at IS NULL OFFSET 0)"
			  "  OR EXISTS (SELECT FROM reclaim.merge"
			  "   WHERE keyspace_id = d.id AND finished_at < $1 OFFSET 0))",
			  q_time(merges_kept_since())));

	return list_concat(keyspaces, partitions_due(&region_rule));
}

static void
check_idle(void *arg)
{
	IdleCheck *check = arg;

	check->is_idle = partitions_check_idle(check->keyspace) != NULL;
}

/* Merges come first: nothing else that fails may keep a region closed. */
static void
work(const Dataset *keyspace, Pass *pass)
{
	IdleCheck check = {keyspace};

	merges_drive(keyspace, pass);
	step_run(merges_prune, unconstify(Dataset *, keyspace));
	if (keyspace_is_on_partitions(keyspace))
		step_run(check_idle, &check);
	if (check.is_idle)
		return;
	if (keyspace_is_on_partitions(keyspace))
		partitions_work(keyspace, pass);
	normalizer_work(keyspace, pass);
}

static void
judge(const Dataset *keyspace, Judgement *judgement)
{
	merge_operations(keyspace)->judge(keyspace, judgement);
}

static void
verify(const Dataset *keyspace, ProblemFunction report, void *arg)
{
	if (!keyspace_is_on_partitions(keyspace))
		region_files_verify(keyspace, report, arg);
}

static void
altered(const Dataset *keyspace, const char *setting)
{
	if (strcmp(setting, "hook") == 0)
		hook_check(keyspace);
	if (strcmp(setting, "merge_by") == 0)
		normalizer_check_period(keyspace);
}

/* These merges were asked of the original, not of this copy. */
static void
adopted(const Dataset *keyspace)
{
	foreach_ptr(Merge, merge, merges_unfinished(keyspace))
		merge_fail(merge->id, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
				   "the store was adopted while it ran");
}

static void
forget(const Dataset *keyspace)
{
	merge_operations(keyspace)->forget(keyspace);
	merges_forget(keyspace);
	query("DELETE FROM reclaim.keyspace WHERE id = $1", q_int(keyspace->id));
}

const Rule region_rule = {
	.name = "region",
	.noun = "keyspace",
	.settings = keyspace_settings,
	.contents = CONTENT_FILES | CONTENT_PARTITIONS,
	.only_merges = true,
	.due = due,
	.work = work,
	.judge = judge,
	.verify = verify,
	.altered = altered,
	.adopted = adopted,
	.forget = forget,
};
