/*
 * rule.c
 *		The journal rule's entry in the registry.
 */
#include "postgres.h"

#include "commands/async.h"

#include "model/dataset.h"
#include "model/kind.h"
#include "partition/partition.h"
#include "rules/journal/catalog.h"
#include "rules/journal/compaction/plan.h"
#include "rules/journal/journal.h"
#include "rules/journal/table/table_journal.h"
#include "runtime/step.h"

#define COMPACTION_CHANNEL "pg_reclaim_compaction"

static const Setting journal_settings[] = {
	{"compact_min_segments", SETTING_COUNT, "10"},
	{"compact_live_share", SETTING_FRACTION, "0.3"},

	/* Only on partitions */
	{"id_column", SETTING_TEXT},
	{"op_column", SETTING_TEXT},
	{"order_column", SETTING_TEXT},
	{"add_ops", SETTING_TEXT, "add"},
	{"update_ops", SETTING_TEXT, "update"},
	{"delete_ops", SETTING_TEXT, "delete"},
	{"put_ops", SETTING_TEXT, "put"},
	{0},
};

/*
 * ORDER BY makes it read the index, because writers leave the table bloated.
 */
static List *
journals_due(void)
{
	const Rows *changed = query(
		"SELECT id FROM reclaim.journal j WHERE EXISTS ("
		" SELECT FROM reclaim.journal_spent"
		" WHERE journal_id = j.id OFFSET 0) OR" REVIEW_IS_DUE " ORDER BY id");

	return list_concat(result_ints(changed), partitions_due(&journal_rule));
}

/* Notify the writer if a compaction is due. */
static void
announce_compaction(void *arg)
{
	const Dataset *journal = dataset_get(((const Dataset *) arg)->id);

	if (journal && plan_review(&(Plan){journal}))
		Async_Notify(COMPACTION_CHANNEL, journal->name);
}

static void
journal_work(const Dataset *journal, Pass *pass)
{
	if (journal_is_table(journal))
		table_journal_work(journal, pass);
	else
		step_run(announce_compaction, (void *) journal);
}

static void
journal_judge(const Dataset *journal, Judgement *judgement)
{
	if (journal_is_table(journal))
		table_journal_judge(journal, judgement);
	else if (judgement->purpose == JUDGE_TO_EXPLAIN)
		segments_explain(journal, judgement, NULL, NULL);
	else
		segments_judge(journal, judgement);
}

/* A dropped partition may make a compaction possible, so plan again. */
static bool
journal_removed(const Dataset *journal, List *removals)
{
	segments_removed(removals);
	if (journal_is_table(journal))
		plan_review_soon(journal);
	return journal_is_table(journal);
}

void
journal_check_settings(const Dataset *journal)
{
	if (journal_is_table(journal))
	{
		row_format(journal, partitions_table(journal->store));
		return;
	}
	for (const Setting *setting = journal_settings; setting->name; setting++)
	{
		const char *value = setting_text(&journal->settings, setting->name);

		if (setting->type == SETTING_TEXT && value &&
			(!setting->fallback || strcmp(value, setting->fallback) != 0))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%s\" is only for a journal on partitions",
						   setting->name),
					errdetail("Store \"%s\" is of kind %s.",
							  journal->store->name,
							  journal->store->kind->name));
	}
}

static void
journal_altered(const Dataset *journal, const char *setting)
{
	const Setting *changed = settings_find(&journal->settings, setting);

	journal_check_settings(journal);
	if (journal_is_table(journal) && changed && changed->type == SETTING_TEXT)
		table_journal_altered(journal);
	plan_review_soon(journal);
}

static void
journal_forgotten(const Dataset *journal)
{
	if (journal_is_table(journal))
		table_journal_forget(journal);
	journal_forget(journal);
}

const Rule journal_rule = {
	.name = "journal",
	.noun = "journal",
	.settings = journal_settings,
	.contents = CONTENT_FILES | CONTENT_PARTITIONS,
	.due = journals_due,
	.work = journal_work,
	.judge = journal_judge,
	.removed = journal_removed,
	.verify = journal_verify,
	.altered = journal_altered,
	.adopted = table_journal_adopted,
	.forget = journal_forgotten,
};
