/*
 * api.c
 *		The SQL functions whose positions are ids.
 */
#include "postgres.h"

#include "base/args.h"
#include "model/dataset.h"
#include "rules/ledger/cursor.h"
#include "rules/ledger/outbox/id_horizon.h"
#include "rules/ledger/outbox/rescue.h"
#include "rules/ledger/topic.h"
#include "runtime/wake.h"

PG_FUNCTION_INFO_V1(topic_horizon);
PG_FUNCTION_INFO_V1(cursor_position);
PG_FUNCTION_INFO_V1(cursor_ack_id);
PG_FUNCTION_INFO_V1(cursor_seek_id);

static const Dataset *
arg_topic(FunctionCallInfo fcinfo)
{
	const Dataset *topic = topic_for_consumer(fcinfo);

	outbox_check_is_one(topic);
	return topic;
}

Datum
topic_horizon(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(id_horizon_visible(arg_topic(fcinfo)));
}

Datum
cursor_position(PG_FUNCTION_ARGS)
{
	const Dataset *topic = arg_topic(fcinfo);

	PG_RETURN_INT64(
		cursor_visible_mark(topic, arg_text(fcinfo, 1, "cursor")).entry);
}

static void
check_within_horizon(const Dataset *topic, int64 id)
{
	int64 horizon = id_horizon_published(topic->id);

	if (id > horizon)
		horizon = id_horizon_advance(outbox_open(topic));
	if (id > horizon)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("id %lld is beyond the horizon of topic \"%s\"",
					   (long long) id, topic->name),
				errdetail("The horizon is %lld, and a row above it may still commit.",
						  (long long) horizon),
				errhint("Read only the rows at or below topic_horizon()."));
}

Datum
cursor_ack_id(PG_FUNCTION_ARGS)
{
	const Dataset *topic = arg_topic(fcinfo);
	Position position = {0, arg_bigint(fcinfo, 2, "id")};
	Cursor cursor = cursor_lock_to_move(topic, arg_text(fcinfo, 1, "cursor"));

	if (position_precedes(cursor.mark, position))
	{
		check_within_horizon(topic, position.entry);
		cursor_advance(&cursor, position);

		/* Writers may be refused until a pass sees this. */
		if (setting_text(&topic->settings, "backlog_bytes"))
			wake_at_commit();
	}
	cursor_release(&cursor);
	PG_RETURN_VOID();
}

Datum
cursor_seek_id(PG_FUNCTION_ARGS)
{
	const Dataset *topic = arg_topic(fcinfo);
	const Outbox *outbox = outbox_open(topic);
	int64 id = arg_bigint(fcinfo, 2, "id");
	Position position = {0, Max(id, outbox->start)};
	Cursor cursor;
	int64 gone;

	topic_lock_out_judge(topic);
	cursor = cursor_lock_to_move(topic, arg_text(fcinfo, 1, "cursor"));
	check_within_horizon(topic, position.entry);
	(void) outbox_rescue(outbox, position.entry, &gone);
	if (position.entry < gone)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot seek to id %lld of topic \"%s\"",
					   (long long) id, topic->name),
				errdetail("Rows up to id %lld are gone or being deleted.",
						  (long long) gone),
				errhint("Seek to that id, or a later one."));
	cursor_reset(&cursor, position);
	cursor_release(&cursor);
	wake_at_commit();
	PG_RETURN_VOID();
}
