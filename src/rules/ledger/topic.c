/*
 * topic.c
 *		A topic's row, its limits, and when it is due to be judged.
 *
 * A pass visits only the topics with a row in reclaim.topic_due whose time has
 * come.  One row stands for any number of changes, so the judge must not take
 * it away while one of those is uncommitted: they share LOCK_TOPIC_CHANGE, and
 * it takes that exclusively.  Neither side ever waits for the lock.
 */
#include "postgres.h"

#include "base/metatable/metatable.h"
#include "model/kind.h"
#include "partition/partition.h"
#include "rules/ledger/ledger.h"
#include "rules/ledger/topic.h"
#include "runtime/wake.h"

/* One transaction may touch more topics than the lock table has room for. */
#define CHANGE_LOCKS 256

void
topic_register(const Dataset *topic)
{
	query("INSERT INTO reclaim.topic (id, cursors) VALUES ($1, 0)",
		  q_int(topic->id));
}

static TopicHead
fetch(int32 topic, bool lock)
{
	Metatable *table = metatable_begin("topic", "topic_pkey", lock);
	const Row *row =
		(lock ? metatable_find_locked :
				metatable_find)(table, METATABLE_KEY(Int32GetDatum(topic)));
	TopicHead head = {-1};

	if (row)
		head = (TopicHead){row_int(row, TOPIC_CURSORS),
						   row_bigint(row, TOPIC_NEWEST_LEDGER)};
	metatable_finish(table);
	return head;
}

TopicHead
topic_head(int32 topic)
{
	return fetch(topic, false);
}

void
topic_require_row(bool is_found)
{
	if (!is_found)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a row of the topic's metadata is missing"),
				errhint("If a restore is running, wait for it."));
}

TopicHead
topic_lock(int32 topic)
{
	TopicHead head = fetch(topic, true);

	topic_require_row(head.cursors >= 0);
	return head;
}

void
topic_save(int32 topic, TopicHead head)
{
	Metatable *table = metatable_begin("topic", "topic_pkey", true);
	Row *row = metatable_find(table, METATABLE_KEY(Int32GetDatum(topic)));

	row_set(row, TOPIC_CURSORS, Int32GetDatum(head.cursors));
	if (head.newest_ledger)
		row_set(row, TOPIC_NEWEST_LEDGER, Int64GetDatum(head.newest_ledger));
	metatable_save(table);
	metatable_finish(table);
}

/* A judge holds this exclusively until it commits, and never waits for it. */
void
topic_lock_out_judge(const Dataset *topic)
{
	lock_take(LOCK_JUDGE, topic->id, ShareLock);
}

Limits
topic_limits(const Dataset *topic)
{
	const Settings *settings = &topic->settings;

	return (Limits){setting_usecs(settings, "retention_time"),
					setting_count(settings, "retention_bytes"),
					setting_usecs(settings, "ttl"),
					setting_count(settings, "backlog_bytes"),
					strcmp(setting_text(settings, "backlog_policy"),
						   "evict") == 0};
}

bool
topic_is_on_partitions(const Dataset *topic)
{
	return topic->store && topic->store->kind->content == CONTENT_PARTITIONS;
}

void
topic_check_has_ledgers(const Dataset *topic)
{
	if (topic_is_on_partitions(topic))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("topic \"%s\" has no ledgers", topic->name),
				errdetail(
					"It is on a partitioned table, and its positions are ids."));
}

static void
add_due(int32 topic, TimestampTz when)
{
	Metatable *table = metatable_begin("topic_due", NULL, true);
	Row *row = metatable_blank(table);

	row_set(row, TOPIC_DUE_DUE_AT, TimestampTzGetDatum(when));
	row_set(row, TOPIC_DUE_TOPIC_ID, Int32GetDatum(topic));
	metatable_add(table);
	metatable_finish(table);
}

void
topic_watch(int32 topic)
{
	if (!lock_try(LOCK_TOPIC_CHANGE, topic % CHANGE_LOCKS, ShareLock))
		add_due(topic, DT_NOBEGIN);
}

void
topic_touch(int32 topic)
{
	Metatable *table;
	bool is_due;

	topic_watch(topic);
	table = metatable_begin("topic_due", "topic_due_by_topic", false);
	metatable_seek(table, METATABLE_KEY(Int32GetDatum(topic),
										TimestampTzGetDatum(DT_NOBEGIN)));
	is_due = metatable_next(table) != NULL;
	metatable_finish(table);
	if (!is_due)
		add_due(topic, DT_NOBEGIN);
	wake_at_commit();
}

void
topic_changed(const Dataset *topic)
{
	if (topic_is_on_partitions(topic))
		wake_at_commit();
	else
		topic_touch(topic->id);
}

List *
topics_due(void)
{
	List *on_partitions = partitions_due(&topic_rule);

	return list_concat(on_partitions,
					   result_ints(
						   query("SELECT topic_id FROM reclaim.topic_due WHERE due_at <= $1",
								 q_time(GetCurrentTimestamp()))));
}

void
topic_clear_due(int32 topic, TimestampTz now)
{
	if (lock_try(LOCK_TOPIC_CHANGE, topic % CHANGE_LOCKS, ExclusiveLock))
		query("DELETE FROM reclaim.topic_due WHERE topic_id = $1 AND due_at <= $2",
			  q_int(topic), q_time(now));
}

void
topic_set_due(int32 topic, TimestampTz when)
{
	if (when != DT_NOEND &&
		!query_row("SELECT FROM reclaim.topic_due WHERE topic_id = $1 AND due_at <= $2 LIMIT 1",
				   q_int(topic), q_time(when)))
		add_due(topic, when);
}
