/*
 * rule.c
 *		The journal rule's entry in the registry.
 */
#include "postgres.h"

#include "commands/async.h"

#include "core/kind.h"
#include "core/step.h"
#include "journal/catalog.h"
#include "journal/journal.h"
#include "journal/plan.h"

#define COMPACTION_CHANNEL "pg_reclaim_compaction"

static const Setting journal_settings[] = {
	{"compact_min_segments", SETTING_COUNT, "10"},
	{"compact_live_share", SETTING_FRACTION, "0.3"},
	{0},
};

static List *
journals_due(void)
{
	return result_ints(
		query("SELECT id FROM reclaim.journal j WHERE EXISTS ("
			  " SELECT FROM reclaim.journal_spent"
			  " WHERE journal_id = j.id OFFSET 0) OR" REVIEW_IS_DUE));
}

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
	step_run(announce_compaction, (void *) journal);
}

static void
journal_altered(const Dataset *journal, const char *setting)
{
	plan_review_soon(journal);
}

const Rule journal_rule = {
	.name = "journal",
	.noun = "journal",
	.settings = journal_settings,
	.contents = CONTENT_FILES,
	.due = journals_due,
	.work = journal_work,
	.judge = journal_judge,
	.removed = segments_removed,
	.verify = journal_verify,
	.altered = journal_altered,
	.forget = journal_forget,
};
