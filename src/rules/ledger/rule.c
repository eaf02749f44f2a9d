/*
 * rule.c
 *		The entries of topics and bookies in the registry.
 */
#include "postgres.h"

#include "model/kind.h"
#include "model/object_state.h"
#include "partition/partition.h"
#include "rules/ledger/bookie/bookie.h"
#include "rules/ledger/ledger.h"
#include "rules/ledger/outbox/id_fence.h"
#include "rules/ledger/outbox/id_horizon.h"
#include "rules/ledger/outbox/rescue.h"
#include "rules/ledger/topic.h"
#include "rules/ledger/trim.h"
#include "runtime/step.h"

static void
check_backlog_policy(const char *value)
{
	if (strcmp(value, "refuse") != 0 && strcmp(value, "evict") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown backlog policy \"%.100s\"", value),
				errhint("The policies are refuse and evict."));
}

static const Setting topic_settings[] = {
	{"retention_time", SETTING_INTERVAL},
	{"retention_bytes", SETTING_BYTES},
	{"ttl", SETTING_INTERVAL},
	{"backlog_bytes", SETTING_BYTES},
	{"backlog_policy", SETTING_TEXT, "refuse", .check = check_backlog_policy},
	{"id_column", SETTING_TEXT, "id"},
	{"rollover_entries", SETTING_COUNT, "50000"},
	{"rollover_bytes", SETTING_BYTES, "2147483648"},
	{"rollover_time", SETTING_INTERVAL, "4 hours"},
	{"rollover_min_time", SETTING_INTERVAL, "10 minutes"},
	{0},
};

static const Setting bookie_settings[] = {
	{"minor_threshold", SETTING_FRACTION, "0.2"},
	{"major_threshold", SETTING_FRACTION, "0.8"},
	{0},
};

static void
topic_work(const Dataset *topic, Pass *pass)
{
	if (topic_is_on_partitions(topic))
		outbox_work(topic, pass);
}

/* Until the extension is updated, no pass would lift a full backlog's fence. */
static void
advance_without_quota(void *topic)
{
	const Outbox *outbox = outbox_open(topic);

	id_fences_set_full(outbox->topic->id, false);
	(void) id_horizon_advance(outbox);
}

static void
topic_keep_writable(const Dataset *topic, Pass *pass)
{
	if (!topic_is_on_partitions(topic))
		return;
	step_run(advance_without_quota, unconstify(Dataset *, topic));
}

/* A limit may have been corrected while the caller waited for its lock. */
static void
topic_judge(const Dataset *topic, Judgement *judgement)
{
	topic = dataset_get(topic->id);
	if (topic_is_on_partitions(topic))
		trim_partitions(topic, judgement);
	else
		trim_ledgers(topic, judgement);
}

static bool
topic_removed(const Dataset *topic, List *removals)
{
	QueryArg objects = q_bigints(removal_ids(removals), list_length(removals));

	if (topic_is_on_partitions(topic))
		outbox_removed(topic, objects);
	else
	{
		query("DELETE FROM reclaim.ledger WHERE object_id = ANY ($1)",
			  objects);

		/* Trimmed ledgers without a key may have waited behind these. */
		if (query_row("SELECT FROM reclaim.ledger"
					  " WHERE topic_id = $1 AND condemned AND object_id + 0 IS NULL LIMIT 1",
					  q_int(topic->id)))
			topic_touch(topic->id);
	}
	return false;
}

static void
topic_examine(const Dataset *topic, List *removals, Pass *pass)
{
	if (topic_is_on_partitions(topic))
		outbox_examine(topic, removals, pass);
}

static List *
topic_explain_removal(const Dataset *topic, const Removal *removal)
{
	return topic_is_on_partitions(topic) ?
			   outbox_explain_removal(topic, removal) :
			   NIL;
}

/* Under the guard it may follow a renamed column, and no more. */
static void
id_column_altered(const Dataset *topic)
{
	const Outbox *outbox = outbox_open(topic);

	outbox_check_id_column(topic);
	outbox_check(outbox);
	if (!outbox->is_guarded)
		query("UPDATE reclaim.outbox_partition"
			  " SET has_ids = false, first_id = NULL, last_id = NULL WHERE topic_id = $1",
			  q_int(topic->id));
}

static void
topic_altered(const Dataset *topic, const char *setting)
{
	bool is_quota = strncmp(setting, "backlog_", strlen("backlog_")) == 0;

	topic_changed(topic);
	if (strncmp(setting, "rollover_", strlen("rollover_")) == 0 ||
		strcmp(setting, "owner") == 0)
		return;

	(void) topic_lock(topic->id);
	topic_lock_out_judge(topic);
	if (strcmp(setting, "id_column") == 0)
		id_column_altered(topic);
	if (!topic_is_on_partitions(topic))
	{
		trim_ledgers_again(topic);
		return;
	}
	if (is_quota)
	{
		id_fences_set_full(topic->id, false);
		outbox_fit_guard_to_cursors(topic);
	}
	outbox_limits_changed(topic);
}

/* Its newest row decides when a partition goes, so none waits over twice this.
 */
static int64
topic_longest_merge(const Dataset *topic)
{
	Limits limits = topic_limits(topic);

	return limits.retention_time >= 0 ? limits.retention_time : limits.ttl;
}

static void
topic_adopted(const Dataset *topic)
{
	outbox_adopted(topic);
	topic_changed(topic);
}

static void
report_all(const Rows *problems, ProblemFunction report, void *arg)
{
	foreach_row(row, problems)
		report(row_text(row, 0), row_text(row, 1), -1, arg);
}

/* One statement, so that one snapshot sees it all */
static void
topic_verify(const Dataset *topic, ProblemFunction report, void *arg)
{
	report_all(query("SELECT o.key, format('ledger %s %s', l.id, CASE"
					 "   WHEN NOT l.follows THEN 'does not follow the one before'"
					 "   ELSE 'disagrees with its object' END)"
					 " FROM (SELECT *, condemned OR lag(condemned, 1, true) OVER w"
					 "   OR (entries_before, bytes_before) = (lag(entries_before + last_entry + 1) OVER w,"
					 "    lag(bytes_before + length) OVER w) AS follows"
					 "  FROM reclaim.ledger WHERE topic_id = $1 WINDOW w AS (ORDER BY id)) l"
					 " LEFT JOIN reclaim.object o ON o.id = l.object_id"
					 " WHERE NOT l.follows OR l.object_id IS NOT NULL"
					 "  AND (o.state <>" SQL_LIVE
					 ") IS DISTINCT FROM l.condemned"
					 " UNION ALL SELECT NULL, format('cursor \"%s\" miscounts its single acknowledgements', name)"
					 " FROM reclaim.topic_cursor c WHERE topic_id = $1 AND singles <> (SELECT count(*)"
					 "  FROM reclaim.topic_single WHERE topic_id = $1 AND cursor = c.name)"
					 " UNION ALL SELECT NULL, 'the topic miscounts its cursors'"
					 " WHERE (SELECT cursors FROM reclaim.topic WHERE id = $1) IS DISTINCT FROM"
					 "  (SELECT count(*) FROM reclaim.topic_cursor WHERE topic_id = $1)",
					 q_int(topic->id)),
			   report, arg);
}

/* Ledgers in entry logs outlive their topic, or their bytes would be deleted. */
static void
topic_forget(const Dataset *topic)
{
	QueryArg id = q_int(topic->id);

	if (topic_is_on_partitions(topic))
		outbox_forget(topic);
	query("UPDATE reclaim.ledger SET topic_id = NULL, owner = $2"
		  " WHERE topic_id = $1 AND object_id + 0 IS NULL AND NOT condemned",
		  id, q_oid(topic->owner));
	query("DELETE FROM reclaim.ledger WHERE topic_id = $1", id);
	query("DELETE FROM reclaim.topic_single WHERE topic_id = $1", id);
	query("DELETE FROM reclaim.topic_cursor WHERE topic_id = $1", id);
	query("DELETE FROM reclaim.topic_due WHERE topic_id = $1", id);
	query("DELETE FROM reclaim.topic WHERE id = $1", id);
}

static void
bookie_verify(const Dataset *bookie, ProblemFunction report, void *arg)
{
	report_all(query("SELECT key, CASE WHEN state =" SQL_LIVE
					 "THEN 'garbage that is not queued'"
					 "  ELSE state || ' with a live ledger' END"
					 " FROM reclaim.object o WHERE dataset_id = $1 AND CASE"
					 "  WHEN EXISTS (SELECT FROM reclaim.live_share WHERE log_id = o.id OFFSET 0)"
					 "  THEN state <>" SQL_LIVE "ELSE state =" SQL_LIVE
					 "AND NOT EXISTS (SELECT"
					 "   FROM reclaim.bookie_due WHERE bookie_id = $1 AND log_id = o.id OFFSET 0) END",
					 q_int(bookie->id)),
			   report, arg);
}

const Rule topic_rule = {
	.name = "ledger",
	.noun = "topic",
	.settings = topic_settings,
	.contents = CONTENT_FILES | CONTENT_PARTITIONS,
	.due = topics_due,
	.work = topic_work,
	.keep_writable = topic_keep_writable,
	.judge = topic_judge,
	.examine = topic_examine,
	.removed = topic_removed,
	.explain_removal = topic_explain_removal,
	.verify = topic_verify,
	.merged = outbox_merged,
	.longest_merge = topic_longest_merge,
	.altered = topic_altered,
	.adopted = topic_adopted,
	.forget = topic_forget,
};

const Rule bookie_rule = {
	.name = "ledger",
	.noun = "bookie",
	.settings = bookie_settings,
	.contents = CONTENT_FILES,
	.due = bookies_due,
	.judge = bookie_judge,
	.removed = logs_removed,
	.verify = bookie_verify,
	.adopted = bookie_adopted,
	.forget = bookie_forget,
};
