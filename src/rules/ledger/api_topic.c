/*
 * api_topic.c
 *		The SQL functions of topics and cursors.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/utility.h"

#include "base/args.h"
#include "base/schema.h"
#include "model/dataset.h"
#include "purge/condemn.h"
#include "rules/ledger/chain.h"
#include "rules/ledger/cursor.h"
#include "rules/ledger/ledger.h"
#include "rules/ledger/outbox/poll.h"
#include "rules/ledger/outbox/rescue.h"
#include "rules/ledger/topic.h"
#include "runtime/step.h"
#include "runtime/wake.h"

PG_FUNCTION_INFO_V1(topic_create);
PG_FUNCTION_INFO_V1(topic_rollover_due);
PG_FUNCTION_INFO_V1(topic_reclaim);
PG_FUNCTION_INFO_V1(cursor_create);
PG_FUNCTION_INFO_V1(cursor_set_owner);
PG_FUNCTION_INFO_V1(cursor_drop);
PG_FUNCTION_INFO_V1(cursor_ack);
PG_FUNCTION_INFO_V1(cursor_seek);
PG_FUNCTION_INFO_V1(reclaim_cursor_backlog);

typedef struct BacklogQuery
{
	const Dataset *topic;
	Position mark;
	Backlog backlog;
} BacklogQuery;

/* The position before all that can still be read.  Rescues what is condemned. */
static Position
oldest_position(const Dataset *topic)
{
	const Outbox *outbox;
	int64 gone;
	int64 deleting;

	if (!topic_is_on_partitions(topic))
		return (Position){chain_rescue(topic->id, 0), -1};

	outbox_guard(topic);
	outbox = outbox_open(topic);
	deleting = outbox_rescue(outbox, outbox->start, &gone);
	if (deleting > outbox->start)
		ereport(NOTICE,
				errmsg("the cursor starts after id %lld",
					   (long long) deleting),
				errdetail("The rows up to there are gone or being deleted."));
	return (Position){0, deleting};
}

/* The cursors of a topic on partitions have changed. */
static void
fit_outbox(const Dataset *topic)
{
	if (!topic_is_on_partitions(topic) || !schema_is_current())
		return;
	outbox_fit_guard_to_cursors(topic);
	dataset_invalidate_all();
	wake_at_commit();
}

static void
create_cursor(const Dataset *topic, Cursor *cursor)
{
	check_name(cursor->name, "cursor");
	(void) topic_lock(topic->id);
	topic_lock_out_judge(topic);
	if (!cursor->slot && !cursor->query)
		cursor->mark = oldest_position(topic);
	cursor_add(topic, cursor);
	fit_outbox(topic);
	if (topic_is_on_partitions(topic) && schema_is_current())
	{
		(void) cursors_poll(topic);
		(void) outbox_rescue_kept(topic, partitions_read(topic->store), false);
	}
	if (topic_head(topic->id).newest_ledger)
		topic_touch(topic->id);
}

Datum
topic_create(PG_FUNCTION_ARGS)
{
	const char *name = arg_text(fcinfo, 0, "topic");
	ArrayArg cursors = arg_array(fcinfo, 4, "cursors");
	Settings settings = settings_make(NULL, topic_rule.settings);
	const Dataset *topic;

	settings_set_from_arg(&settings, "retention_time", fcinfo, 2, INTERVALOID);
	settings_set_from_arg(&settings, "retention_bytes", fcinfo, 3, INT8OID);
	settings_set_from_arg(&settings, "ttl", fcinfo, 5, INTERVALOID);
	settings_set_from_arg(&settings, "backlog_bytes", fcinfo, 6, INT8OID);
	settings_set(&settings, "backlog_policy",
				 arg_text(fcinfo, 7, "backlog_policy"));
	settings_set_from_arg(&settings, "id_column", fcinfo, 8, TEXTOID);
	topic = dataset_create(&topic_rule, name, arg_text_or_null(fcinfo, 1),
						   &settings);
	topic_register(topic);
	if (!PG_ARGISNULL(8))
	{
		outbox_check_is_one(topic);
		outbox_check_id_column(topic);
	}
	if (topic_is_on_partitions(topic))
		outbox_create(topic);
	for (int i = 0; i < cursors.count; i++)
		create_cursor(topic, &(Cursor){.name = TextDatumGetCString(
										   cursors.values[i])});
	PG_RETURN_VOID();
}

Datum
topic_rollover_due(PG_FUNCTION_ARGS)
{
	const Dataset *topic = dataset_from_arg(fcinfo, &topic_rule);
	const Settings *settings = &topic->settings;
	Ledger newest;
	int64 age;

	topic_check_has_ledgers(topic);
	if (!ledger_find(topic_head(topic->id).newest_ledger, &newest) ||
		newest.is_closed)
		PG_RETURN_BOOL(false);
	age = GetCurrentTimestamp() - newest.created_at;
	PG_RETURN_BOOL(
		age >= setting_usecs(settings, "rollover_min_time") &&
		(newest.last_entry + 1 >=
			 setting_count(settings, "rollover_entries") ||
		 newest.length >= setting_count(settings, "rollover_bytes") ||
		 age >= setting_usecs(settings, "rollover_time")));
}

Datum
topic_reclaim(PG_FUNCTION_ARGS)
{
	return reclaim_function(fcinfo, &topic_rule);
}

static Oid
arg_role_or_none(FunctionCallInfo fcinfo, int n)
{
	if (n >= PG_NARGS() || PG_ARGISNULL(n))
		return InvalidOid;
	(void) GetUserNameFromId(PG_GETARG_OID(n), false);
	return PG_GETARG_OID(n);
}

/* Version 0.1.0 declared it with only the first two arguments. */
Datum
cursor_create(PG_FUNCTION_ARGS)
{
	const Dataset *topic = dataset_from_arg(fcinfo, &topic_rule);
	Cursor cursor = {.name = arg_name(fcinfo, 1, "cursor"),
					 .owner = arg_role_or_none(fcinfo, 4)};
	bool has_slot = PG_NARGS() > 2 && !PG_ARGISNULL(2);
	bool has_query = PG_NARGS() > 3 && !PG_ARGISNULL(3);

	PreventCommandIfReadOnly("cursor_create()");
	if (has_slot && has_query)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a cursor cannot follow both a slot and a query"),
				errhint("Create a cursor for each."));
	if (has_slot || has_query || OidIsValid(cursor.owner))
		(void) schema_check_current(ERROR);
	if (has_slot || has_query)
		outbox_check_is_one(topic);
	if (has_slot)
		cursor_follow_slot(&cursor, NameStr(*PG_GETARG_NAME(2)));
	if (has_query)
	{
		outbox_check_id_column(topic);
		cursor_follow_query(topic, &cursor, arg_text(fcinfo, 3, "query"));
	}
	create_cursor(topic, &cursor);
	PG_RETURN_VOID();
}

Datum
cursor_set_owner(PG_FUNCTION_ARGS)
{
	const Dataset *topic = dataset_from_arg(fcinfo, &topic_rule);

	(void) schema_check_current(ERROR);
	cursor_give(topic, arg_text(fcinfo, 1, "cursor"),
				arg_role_or_none(fcinfo, 2));
	PG_RETURN_VOID();
}

Datum
cursor_drop(PG_FUNCTION_ARGS)
{
	const Dataset *topic = topic_for_consumer(fcinfo);

	cursor_remove(topic, arg_text(fcinfo, 1, "cursor"));
	fit_outbox(topic);
	topic_changed(topic);
	PG_RETURN_VOID();
}

static Position
arg_position(FunctionCallInfo fcinfo, const Dataset *topic)
{
	Position position = {arg_bigint(fcinfo, 2, "ledger"),
						 arg_bigint(fcinfo, 3, "entry")};

	topic_check_has_ledgers(topic);
	if (position.ledger < 1 || position.entry < -1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%lld:%lld is not a position",
					   (long long) position.ledger,
					   (long long) position.entry),
				errhint(
					"Ledgers count from 1 and entries from 0. Entry -1 is the start of a ledger."));
	return position;
}

/* The ledger of a position.  With "may_be_gone", a missing one has the id 0. */
static Ledger
ledger_at(const Dataset *topic, Position position, bool may_be_gone)
{
	Ledger ledger = {0};

	if (ledger_find(position.ledger, &ledger) ? ledger.topic != topic->id :
												!may_be_gone)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("topic \"%s\" has no ledger %lld", topic->name,
					   (long long) position.ledger),
				errdetail("It is gone, or was never in this topic."),
				errhint("The view reclaim.ledgers lists the ledgers."));
	if (ledger.id && position.entry > ledger.last_entry)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("entry %lld is beyond the end of ledger %lld",
					   (long long) position.entry, (long long) ledger.id),
				errdetail("Its last entry is %lld.",
						  (long long) ledger.last_entry),
				ledger.is_closed ?
					0 :
					errhint(
						"The writer reports new entries with ledger_progress()."));
	return ledger;
}

/* Acknowledging what is acknowledged already is harmless, so retries are. */
Datum
cursor_ack(PG_FUNCTION_ARGS)
{
	const Dataset *topic = topic_for_consumer(fcinfo);
	Position position = arg_position(fcinfo, topic);
	bool cumulative = arg_bool(fcinfo, 4, "cumulative");
	Cursor cursor = cursor_lock_to_move(topic, arg_text(fcinfo, 1, "cursor"));
	Position before = cursor.mark;
	bool is_new = position_precedes(before, position);
	Ledger ledger;

	/* The ledger may be closed, and judged, before we commit. */
	topic_watch(topic->id);
	ledger = ledger_at(topic, position, !is_new);

	if (is_new && cumulative)
		chain_check_closed(topic->id, before.ledger, position.ledger);
	else if (is_new && position.entry >= 0)
		cursor_note_single(&cursor, position);
	cursor_advance(&cursor, cumulative ? position : before);

	if (cursor.mark.ledger != before.ledger ||
		(cursor.mark.entry != before.entry &&
		 (cursor.mark.ledger != ledger.id ||
		  (ledger.is_closed && cursor.mark.entry == ledger.last_entry))))
		topic_touch(topic->id);
	cursor_release(&cursor);
	PG_RETURN_VOID();
}

Datum
cursor_seek(PG_FUNCTION_ARGS)
{
	const Dataset *topic = topic_for_consumer(fcinfo);
	Position position = arg_position(fcinfo, topic);
	Cursor cursor;

	topic_lock_out_judge(topic);
	cursor = cursor_lock_to_move(topic, arg_text(fcinfo, 1, "cursor"));
	if (ledger_at(topic, position, false).is_condemned &&
		chain_rescue(topic->id, position.ledger) > position.ledger)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot seek to ledger %lld of topic \"%s\"",
					   (long long) position.ledger, topic->name),
				errdetail("It, or a later ledger, is gone or being deleted."),
				errhint(
					"A new cursor starts at the oldest entry that can still be read."));
	chain_check_closed(topic->id, cursor.mark.ledger, position.ledger);
	cursor_reset(&cursor, position);
	cursor_release(&cursor);
	topic_touch(topic->id);
	PG_RETURN_VOID();
}

static void
ask_partitions(void *arg)
{
	BacklogQuery *asked = arg;

	asked->backlog = outbox_backlog(asked->topic, asked->mark);
}

/* A table that is gone or locked must not hide every other topic's cursors. */
Datum
reclaim_cursor_backlog(PG_FUNCTION_ARGS)
{
	int32 id = arg_int(fcinfo, 0, "topic_id");
	const Dataset *topic =
		user_owns_a_cursor(id) ? dataset_get(id) : dataset_if_visible(id);
	BacklogQuery asked = {topic,
						  {arg_bigint(fcinfo, 1, "ledger"),
						   arg_bigint(fcinfo, 2, "entry")}};
	const Backlog *backlog = &asked.backlog;
	Output *output = output_begin(fcinfo);

	if (topic == NULL || topic->rule != &topic_rule)
		return (Datum) 0;
	if (!topic_is_on_partitions(topic))
		asked.backlog = chain_backlog(topic->id, asked.mark);
	else if (attempt_in_subtransaction(ask_partitions, &asked))
		return (Datum) 0;
	output_row(output, q_bigint(backlog->entries), q_bigint(backlog->bytes),
			   backlog->entries > 0 ? q_time(backlog->since) :
									  q_null(TIMESTAMPTZOID));
	return (Datum) 0;
}
