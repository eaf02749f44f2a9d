/*
 * api_ledger.c
 *		The SQL functions that take a ledger from creation to deletion.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/memutils.h"

#include "base/args.h"
#include "model/dataset.h"
#include "model/identity/dump.h"
#include "model/object.h"
#include "purge/condemn.h"
#include "rules/ledger/bookie/bookie.h"
#include "rules/ledger/bookie/ensemble.h"
#include "rules/ledger/chain.h"
#include "rules/ledger/cursor.h"
#include "rules/ledger/ledger.h"
#include "rules/ledger/topic.h"
#include "runtime/wake.h"

PG_FUNCTION_INFO_V1(ledger_create);
PG_FUNCTION_INFO_V1(ledger_progress);
PG_FUNCTION_INFO_V1(ledger_recover);
PG_FUNCTION_INFO_V1(ledger_close);
PG_FUNCTION_INFO_V1(ledger_delete);
PG_FUNCTION_INFO_V1(ledger_password);
PG_FUNCTION_INFO_V1(ledger_set_owner);
PG_FUNCTION_INFO_V1(dumped_ledger_rows);

/* Of the password, and of the custom metadata */
#define MAX_FIELD_BYTES 65536

static void
check_quorums(int size, int32 write_quorum, int32 ack_quorum)
{
	if (size < write_quorum || write_quorum < ack_quorum || ack_quorum < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("impossible quorums"),
				errdetail("The ensemble size is %d, the write quorum %d and the ack quorum %d.",
						  size, write_quorum, ack_quorum),
				errhint(
					"Each must be at least the next, and the ack quorum at least 1."));
}

static const char *
arg_digest(FunctionCallInfo fcinfo, int n)
{
	static const char *const digests[] = {"crc32", "crc32c", "mac", "dummy"};
	const char *digest = arg_text(fcinfo, n, "digest");

	for (int i = 0; i < (int) lengthof(digests); i++)
		if (pg_strcasecmp(digest, digests[i]) == 0)
			return digests[i];
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown digest \"%.100s\"", digest),
			errhint("The digests are crc32, crc32c, mac and dummy."));
}

static QueryArg
arg_field(FunctionCallInfo fcinfo, int n, Oid type, const char *what)
{
	if (!PG_ARGISNULL(n) && VARSIZE_ANY_EXHDR(PG_DETOAST_DATUM(
								PG_GETARG_DATUM(n))) > MAX_FIELD_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("argument \"%s\" is over %d bytes", what,
					   MAX_FIELD_BYTES));
	return arg_for_query(fcinfo, n, type);
}

static QueryArg
arg_custom(FunctionCallInfo fcinfo, int n)
{
	if (!JB_ROOT_IS_OBJECT(DatumGetJsonbP(arg_datum(fcinfo, n, "custom"))))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"custom\" must be a JSON object"));
	return arg_field(fcinfo, n, JSONBOID, "custom");
}

static int64
create_object(const Dataset *topic, const char *key)
{
	if (topic == NULL || topic->store == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a ledger with a key needs a topic with a store"),
				errhint(
					"Leave the key out for a ledger that lives in bookies' entry logs."));
	return object_create(topic, key, 0);
}

/* Raises an error if the backlog is full, and the policy is to refuse. */
static void
check_backlog(const Dataset *topic)
{
	Limits limits = topic_limits(topic);
	const List *cursors = limits.backlog_bytes < 0 || limits.evicts ?
							  NIL :
							  cursors_of(topic->id);
	const Cursor *slowest;
	int64 backlog;

	if (cursors == NIL)
		return;
	slowest = linitial(cursors);
	backlog = chain_backlog(topic->id, slowest->mark).bytes;
	if (backlog > 0 && backlog >= limits.backlog_bytes)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("the backlog of topic \"%s\" is full", topic->name),
				errdetail("Cursor \"%s\" is %lld bytes behind, and backlog_bytes is %lld.",
						  slowest->name, (long long) backlog,
						  (long long) limits.backlog_bytes),
				errhint(
					"Let it catch up, drop it, or raise the limit with reclaim_alter()."));
}

/* The id is drawn under the topic's lock, so that ids give the order. */
static Ledger
next_ledger(const Dataset *topic)
{
	TopicHead head;
	Ledger previous = {.last_entry = -1};

	if (topic == NULL)
		return (Ledger){.id = metatable_next_id("ledger_id_seq")};

	topic_check_has_ledgers(topic);
	head = topic_lock(topic->id);
	check_backlog(topic);
	if (ledger_find(head.newest_ledger, &previous))
		topic_touch(topic->id);
	head.newest_ledger = metatable_next_id("ledger_id_seq");
	topic_save(topic->id, head);
	return (Ledger){.id = head.newest_ledger,
					.entries_before = entries_through(&previous),
					.bytes_before = bytes_through(&previous)};
}

Datum
ledger_create(PG_FUNCTION_ARGS)
{
	Ensemble ensemble = arg_ensemble(fcinfo, 0);
	int32 write_quorum = arg_int(fcinfo, 1, "write_quorum");
	int32 ack_quorum = arg_int(fcinfo, 2, "ack_quorum");
	const char *name = arg_text_or_null(fcinfo, 3);
	const Dataset *topic = name ? dataset_open(&topic_rule, name) : NULL;
	const char *key = arg_text_or_null(fcinfo, 4);
	const char *digest = arg_digest(fcinfo, 5);
	QueryArg password = arg_field(fcinfo, 6, BYTEAOID, "password");
	QueryArg custom = arg_custom(fcinfo, 7);
	Ledger ledger;

	PreventCommandIfReadOnly("ledger_create()");
	check_quorums(ensemble.size, write_quorum, ack_quorum);
	ledger = next_ledger(topic);
	query("INSERT INTO reclaim.ledger VALUES ($1, -1, 0, $2, $3, 0, clock_timestamp(), NULL,"
		  " $4, $5, $6, $7, $8, $9, false, false, false, '{0}', $10, $11, $12, $13)",
		  q_bigint(ledger.id), q_bigint(ledger.entries_before),
		  q_bigint(ledger.bytes_before),
		  key ? q_bigint(create_object(topic, key)) : q_null(INT8OID),
		  topic ? q_int(topic->id) : q_null(INT4OID),
		  topic ? q_null(OIDOID) : q_oid(GetUserId()), q_int(ensemble.size),
		  q_int(write_quorum), q_int(ack_quorum),
		  q_texts(ensemble.members, ensemble.size), q_text(digest), password,
		  custom);
	PG_RETURN_INT64(ledger.id);
}

static void
check_end(const Ledger *ledger, int64 last_entry, int64 length)
{
	check_not_negative(length, "length");
	if (last_entry < -1 || last_entry == PG_INT64_MAX ||
		(last_entry == -1 && length > 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a ledger of %lld bytes cannot end at entry %lld",
					   (long long) length, (long long) last_entry),
				errhint(
					"Entries count from 0. An empty ledger ends at -1, with 0 bytes."));
	if (last_entry < ledger->last_entry || length < ledger->length)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("ledger %lld cannot shrink", (long long) ledger->id),
				errdetail("It has reached entry %lld, with %lld bytes, and cursors may have read them.",
						  (long long) ledger->last_entry,
						  (long long) ledger->length));
}

/* Returns false if that is where it ends already. */
static bool
move_end(const Ledger *ledger, int64 last_entry, int64 length)
{
	if (last_entry == ledger->last_entry && length == ledger->length)
		return false;
	if (ledger->topic)
		chain_grow(ledger, last_entry - ledger->last_entry,
				   length - ledger->length);
	if (ledger->object)
		object_set_bytes(dataset_get(ledger->topic),
						 object_key(ledger->object), length);
	ledger_save_end(ledger->id, last_entry, length);
	return true;
}

Datum
ledger_progress(PG_FUNCTION_ARGS)
{
	Ledger ledger = ledger_lock(arg_bigint(fcinfo, 0, "ledger"));
	int64 last_entry = arg_bigint(fcinfo, 1, "last_entry");
	int64 length = arg_bigint(fcinfo, 2, "length");
	const Dataset *topic = ledger.topic ? dataset_get(ledger.topic) : NULL;

	ledger_check_open(&ledger);
	check_end(&ledger, last_entry, length);
	if (topic && length > ledger.length)
		check_backlog(topic);
	if (move_end(&ledger, last_entry, length) && topic &&
		(setting_text(&topic->settings, "retention_bytes") ||
		 setting_text(&topic->settings, "backlog_bytes")))
		topic_touch(topic->id);
	PG_RETURN_VOID();
}

Datum
ledger_recover(PG_FUNCTION_ARGS)
{
	Ledger ledger = ledger_lock(arg_bigint(fcinfo, 0, "ledger"));

	ledger_check_version(&ledger, fcinfo, 1);
	if (ledger.in_recovery)
		PG_RETURN_INT64(ledger.version);
	ledger_check_open(&ledger);
	query("UPDATE reclaim.ledger SET in_recovery = true, version = version + 1 WHERE id = $1",
		  q_bigint(ledger.id));
	PG_RETURN_INT64(ledger.version + 1);
}

static TimestampTz
arg_closed_at(FunctionCallInfo fcinfo, int n)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz closed_at = PG_ARGISNULL(n) ? now : PG_GETARG_TIMESTAMPTZ(n);

	if (closed_at == DT_NOBEGIN || closed_at > now + USECS_PER_DAY)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"\"closed_at\" must be finite, and at most a day ahead"));
	return closed_at;
}

Datum
ledger_close(PG_FUNCTION_ARGS)
{
	Ledger ledger = ledger_lock(arg_bigint(fcinfo, 0, "ledger"));
	int64 last_entry = arg_bigint(fcinfo, 1, "last_entry");
	int64 length = arg_bigint(fcinfo, 2, "length");
	TimestampTz closed_at = arg_closed_at(fcinfo, 4);

	if (ledger.is_closed && last_entry == ledger.last_entry &&
		length == ledger.length)
		PG_RETURN_INT64(ledger.version);
	if (ledger.is_closed)
		ledger_check_open(&ledger);
	ledger_check_version(&ledger, fcinfo, 3);
	check_end(&ledger, last_entry, length);

	(void) move_end(&ledger, last_entry, length);
	query("UPDATE reclaim.ledger SET closed_at = $2, in_recovery = false,"
		  " version = version + 1 WHERE id = $1",
		  q_bigint(ledger.id), q_time(closed_at));
	if (ledger.topic)
		topic_touch(ledger.topic);
	if (!ledger.object)
		(void) logs_queue(q_bigints(&ledger.id, 1));
	PG_RETURN_INT64(ledger.version + 1);
}

static void
check_topic_is_done_with(const Dataset *topic, const Ledger *ledger)
{
	const List *cursors = cursors_of(topic->id);
	const Cursor *slowest = cursors ? linitial(cursors) : NULL;
	const char *reason = NULL;

	if (!ledger->is_closed)
		reason = "It is not closed.";
	else if (ledger->id == topic_head(topic->id).newest_ledger)
		reason = "A topic's newest ledger stays.";
	else if (slowest &&
			 position_precedes(slowest->mark,
							   (Position){ledger->id, ledger->last_entry}))
		reason = psprintf("Cursor \"%s\" has not passed it.", slowest->name);
	if (reason)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot delete ledger %lld of topic \"%s\"",
					   (long long) ledger->id, topic->name),
				errdetail_internal("%s", reason));
}

static void
take_from_topic(const Dataset *topic, const Ledger *ledger)
{
	Condemnation *condemnation;

	check_topic_is_done_with(topic, ledger);
	chain_unlink(ledger);
	topic_touch(topic->id);
	if (!ledger->object)
		return;
	condemnation = condemnation_begin(topic, NULL, false);
	judgement_deliver(&condemnation->judgement,
					  &(Verdict){ledger->object, object_key(ledger->object),
								 ledger->length});
	judgement_flush(&condemnation->judgement);
	MemoryContextDelete(condemnation->memory);
	purge_at_commit();
}

Datum
ledger_delete(PG_FUNCTION_ARGS)
{
	Ledger ledger = ledger_open(arg_bigint(fcinfo, 0, "ledger"));

	if (ledger.topic)
	{
		(void) topic_lock(ledger.topic);
		lock_take(LOCK_JUDGE, ledger.topic, ExclusiveLock);
	}
	ledger = ledger_lock(ledger.id);
	if (ledger.is_condemned)
		PG_RETURN_VOID();
	if (ledger.topic)
		take_from_topic(dataset_get(ledger.topic), &ledger);
	query("DELETE FROM reclaim.ledger WHERE id = $1", q_bigint(ledger.id));
	if (!ledger.object)
		(void) logs_queue(q_bigints(&ledger.id, 1));
	PG_RETURN_VOID();
}

Datum
ledger_password(PG_FUNCTION_ARGS)
{
	Ledger ledger = ledger_open(arg_bigint(fcinfo, 0, "ledger"));
	const Row *row =
		query_row("SELECT password FROM reclaim.ledger WHERE id = $1",
				  q_bigint(ledger.id));

	if (row == NULL || row_is_null(row, 0))
		PG_RETURN_NULL();
	PG_RETURN_DATUM(row->values[0]);
}

Datum
ledger_set_owner(PG_FUNCTION_ARGS)
{
	Ledger ledger;

	PreventCommandIfReadOnly("ledger_set_owner()");
	ledger = ledger_lock(arg_bigint(fcinfo, 0, "ledger"));
	if (ledger.topic)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("ledger %lld belongs to the owner of its topic",
					   (long long) ledger.id),
				errhint(
					"Change the \"owner\" of the topic, or of its store, with reclaim_alter()."));
	query("UPDATE reclaim.ledger SET owner = $2 WHERE id = $1",
		  q_bigint(ledger.id),
		  q_oid(
			  checked_owner(DatumGetObjectId(arg_datum(fcinfo, 1, "owner")))));
	PG_RETURN_VOID();
}

/* Fail rather than leave out a password, which would be lost in a restore. */
Datum
dumped_ledger_rows(PG_FUNCTION_ARGS)
{
	const QueryMode mode = dump_begin("dumped_ledger");
	const Row *secret = result_first(
		query_run(&mode,
				  "SELECT l.id FROM reclaim.ledger l"
				  " LEFT JOIN reclaim.dataset d ON d.id = l.topic_id"
				  " LEFT JOIN reclaim.store s ON s.id = d.store_id"
				  " WHERE NOT has_table_privilege($1, 'reclaim.ledger', 'SELECT')"
				  "  AND l.password IS NOT NULL"
				  "  AND pg_has_role($1, coalesce(s.owner, d.owner, l.owner), 'USAGE') IS NOT TRUE"
				  " LIMIT 1",
				  QUERY_ARGS(q_oid(GetUserId()))));
	Output *output = output_begin(fcinfo);
	QueryScan *scan;
	const Row *row;

	if (secret)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to dump the password of ledger %lld",
					   (long long) row_bigint(secret, 0)),
				errhint(
					"Dump as a member of the ledger's owner role, or of pg_read_all_data."));

	/* The cast fails unless the two tables have the same columns. */
	scan =
		query_scan_open(&mode,
						"SELECT (r).* FROM (SELECT ROW(l.*)::reclaim.dumped_ledger"
						" FROM reclaim.ledger l OFFSET 0) c (r)",
						QUERY_ARGS());
	while ((row = query_scan_next(scan)) != NULL)
		tuplestore_putvalues(output->rows, output->layout, row->values,
							 row->nulls);
	query_scan_close(scan);
	return (Datum) 0;
}
