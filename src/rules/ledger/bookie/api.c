/*
 * api.c
 *		The SQL functions of bookies.
 */
#include "postgres.h"

#include "base/args.h"
#include "base/server_settings.h"
#include "model/dataset.h"
#include "model/object.h"
#include "model/object_state.h"
#include "purge/condemn.h"
#include "rules/ledger/bookie/bookie.h"
#include "rules/ledger/ledger.h"
#include "rules/ledger/metadata.h"
#include "runtime/wake.h"

PG_FUNCTION_INFO_V1(bookie_create);
PG_FUNCTION_INFO_V1(bookie_report);
PG_FUNCTION_INFO_V1(bookie_compaction_plan);
PG_FUNCTION_INFO_V1(bookie_compacted);
PG_FUNCTION_INFO_V1(bookie_reclaim);

/* What is in an entry log: two arrays of bigint, in the order of the ids */
typedef struct Shares
{
	QueryArg ledgers;
	QueryArg bytes;
	int64 total;
} Shares;

Datum
bookie_create(PG_FUNCTION_ARGS)
{
	const char *name = arg_text(fcinfo, 0, "bookie");
	Settings settings = settings_make(NULL, bookie_rule.settings);

	(void) dataset_create(&bookie_rule, name, arg_text(fcinfo, 1, "store"),
						  &settings);
	PG_RETURN_VOID();
}

static Shares
arg_shares(FunctionCallInfo fcinfo, int n)
{
	Jsonb *map = DatumGetJsonbP(arg_datum(fcinfo, n, "ledgers"));
	QueryArg arg = q_datum(JSONBOID, JsonbPGetDatum(map));
	const Row *row;

	if (!JB_ROOT_IS_OBJECT(map) ||
		query_row("SELECT FROM jsonb_each($1) WHERE key !~ '^[1-9][0-9]{0,17}$'"
				  " OR value::text !~ '^[0-9]{1,18}$' LIMIT 1",
				  arg))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"\"ledgers\" must map ledger ids to whole numbers of bytes"),
				errhint("Write it as in '{\"17\": 4096}'."));
	if (JB_ROOT_COUNT(map) > MAX_BATCH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("an entry log may hold at most %d ledgers", MAX_BATCH));
	row =
		query_row("SELECT coalesce(array_agg(id), '{}'), coalesce(array_agg(bytes), '{}'),"
				  "  least(coalesce(sum(bytes), 0), 9e18)::bigint"
				  " FROM (SELECT key::bigint, value::bigint FROM jsonb_each($1) ORDER BY 1) s (id, bytes)",
				  arg);
	return (Shares){q_datum(INT8ARRAYOID, row->values[0]),
					q_datum(INT8ARRAYOID, row->values[1]), row_bigint(row, 2)};
}

/* A ledger that we cannot see counts as deleted, so make sure that it is. */
static void
check_ledgers(const Shares *shares)
{
	foreach_row(row,
				query("SELECT s.id, l.id IS NOT NULL, s.id > (SELECT last_value - (NOT is_called)::int"
					  "   FROM reclaim.ledger_id_seq)"
					  " FROM unnest($1) s (id) LEFT JOIN reclaim.ledger l ON l.id = s.id"
					  " WHERE l.id IS NULL OR l.object_id IS NOT NULL",
					  shares->ledgers))
	{
		long long id = row_bigint(row, 0);

		if (row_bool(row, 1))
			ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("ledger %lld cannot be in an entry log", id),
					errdetail("It has a key, so it is an object of its own."));
		if (row_bool(row, 2) || ledger_is_uncommitted(id))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("ledger %lld has not been created yet", id),
					errdetail("It would count as deleted."),
					errhint(
						"Commit ledger_create() before you write to the ledger."));
	}
}

static void
queue_logs(const Dataset *bookie, const int64 *logs, int count)
{
	query("INSERT INTO reclaim.bookie_due SELECT unnest($1), $2",
		  q_bigints(logs, count), q_int(bookie->id));
	wake_at_commit();
}

/* Returns false if it repeats an earlier report, as a retry does. */
static bool
add_log(const Dataset *bookie, const char *key, const Shares *shares)
{
	int64 log = object_find(bookie, key);

	if (log &&
		query_row("SELECT FROM reclaim.bookie_share WHERE log_id = $1"
				  " HAVING coalesce(array_agg(ledger_id ORDER BY ledger_id), '{}') = $2"
				  "  AND coalesce(array_agg(bytes ORDER BY ledger_id), '{}') = $3",
				  q_bigint(log), shares->ledgers, shares->bytes))
		return false;
	if (log)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("entry log \"%s\" of bookie \"%s\" is already known",
					   key, bookie->name),
				errdetail("It was reported with other contents."),
				errhint("Report each log once, when it is finished."));

	check_ledgers(shares);
	log = object_create(bookie, key, shares->total);
	query("INSERT INTO reclaim.bookie_share SELECT $1, id, bytes, $2 FROM unnest($3, $4) s (id, bytes)",
		  q_bigint(log), q_int(bookie->id), shares->ledgers, shares->bytes);
	queue_logs(bookie, &log, 1);
	return true;
}

Datum
bookie_report(PG_FUNCTION_ARGS)
{
	const Dataset *bookie = dataset_from_arg(fcinfo, &bookie_rule);
	const char *key = arg_text(fcinfo, 1, "entry_log");
	Shares shares = arg_shares(fcinfo, 2);

	(void) add_log(bookie, key, &shares);
	PG_RETURN_VOID();
}

/* A log with nothing live needs no compaction: the next pass deletes it. */
Datum
bookie_compaction_plan(PG_FUNCTION_ARGS)
{
	const Dataset *bookie = dataset_from_arg(fcinfo, &bookie_rule);
	double threshold =
		setting_fraction(&bookie->settings, arg_bool(fcinfo, 1, "major") ?
												"major_threshold" :
												"minor_threshold");
	Output *output = output_begin(fcinfo);
	QueryScan *scan =
		query_scan("SELECT o.key, o.bytes, s.live, s.live::float8 / o.bytes AS share, s.ledgers"
				   " FROM reclaim.object o, LATERAL (SELECT sum(bytes)::bigint AS live,"
				   "  jsonb_object_agg(ledger_id, bytes) AS ledgers"
				   "  FROM reclaim.live_share WHERE log_id = o.id) s"
				   " WHERE o.dataset_id = $1 AND o.state =" SQL_LIVE
				   "  AND s.live::float8 / nullif(o.bytes, 0) < $2 ORDER BY share, o.id",
				   q_int(bookie->id),
				   q_datum(FLOAT8OID, Float8GetDatum(threshold)));
	const Row *row;

	while ((row = query_scan_next(scan)) != NULL)
		tuplestore_putvalues(output->rows, output->layout, row->values,
							 row->nulls);
	query_scan_close(scan);
	return (Datum) 0;
}

static int64 *
input_logs(const Dataset *bookie, const ArrayArg *inputs, const char *output)
{
	int64 *logs = palloc(sizeof(int64) * inputs->count);

	for (int i = 0; i < inputs->count; i++)
	{
		const char *key = TextDatumGetCString(inputs->values[i]);

		logs[i] = object_find(bookie, key);
		if (logs[i] == 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("bookie \"%s\" has no entry log \"%.1024s\"",
						   bookie->name, key),
					errhint("If it was deleted meanwhile, leave it out."));
		if (strcmp(key, output) == 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg(
						"the output of a compaction cannot be one of its inputs"));
	}
	return logs;
}

static void
check_all_copied(QueryArg inputs, const Shares *output, const char *key)
{
	const Row *lost =
		query_row("SELECT id, sum(live)::text, sum(copied)::text FROM ("
				  "  SELECT ledger_id, bytes, 0 FROM reclaim.live_share WHERE log_id = ANY ($1)"
				  "  UNION ALL SELECT id, NULL, bytes FROM unnest($2, $3) o (id, bytes)) s (id, live, copied)"
				  " GROUP BY id HAVING sum(live) > sum(copied) OR count(live) = count(*)"
				  " ORDER BY id LIMIT 1",
				  inputs, output->ledgers, output->bytes);

	if (lost)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("entry log \"%s\" lacks part of live ledger %lld", key,
					   (long long) row_bigint(lost, 0)),
				errdetail("The inputs hold %s bytes of it, and the output %s.",
						  row_text(lost, 1), row_text(lost, 2)),
				errhint("Copy all that bookie_compaction_plan() lists."));
}

/* The inputs lose their shares, and so nothing is live in them any more. */
Datum
bookie_compacted(PG_FUNCTION_ARGS)
{
	const Dataset *bookie = dataset_from_arg(fcinfo, &bookie_rule);
	ArrayArg inputs = arg_array(fcinfo, 1, "inputs");
	const char *output = arg_text(fcinfo, 2, "output");
	Shares shares = arg_shares(fcinfo, 3);
	const int64 *logs = input_logs(bookie, &inputs, output);
	QueryArg ids = q_bigints(logs, inputs.count);

	/* Two old logs could otherwise each be named as the copy of the other. */
	if (!add_log(bookie, output, &shares) &&
		query_row("SELECT FROM reclaim.bookie_share WHERE log_id = ANY ($1) LIMIT 1",
				  ids))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("entry log \"%s\" of bookie \"%s\" is already known",
					   output, bookie->name),
				errhint("The output of a compaction must be a new log."));

	/* Wait for transactions that are making a ledger live here again. */
	lock_take(LOCK_JUDGE, bookie->id, ExclusiveLock);
	check_all_copied(ids, &shares, output);
	logs_forget_shares(bookie, ids);
	queue_logs(bookie, logs, inputs.count);
	PG_RETURN_VOID();
}

Datum
bookie_reclaim(PG_FUNCTION_ARGS)
{
	return reclaim_function(fcinfo, &bookie_rule);
}
