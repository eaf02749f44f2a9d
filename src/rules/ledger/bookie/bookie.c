/*
 * bookie.c
 *		Judging entry logs: one goes when no ledger in it is live.
 *
 * A log is queued when it is reported, and whenever one of its ledgers may
 * have died.  To condemn, only the queue is read.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/identity/binding.h"
#include "model/object.h"
#include "model/object_state.h"
#include "purge/condemn.h"
#include "purge/holds.h"
#include "rules/ledger/bookie/bookie.h"
#include "rules/ledger/ledger.h"
#include "rules/ledger/topic.h"
#include "runtime/wake.h"

#define JUDGE_BATCH 200

/* Over a row "o" of reclaim.object */
#define HAS_LIVE_LEDGER \
	" EXISTS (SELECT FROM reclaim.live_share WHERE log_id = o.id OFFSET 0) "

/* The columns that every query here starts with */
enum
{
	LOG_ID,
	LOG_KEY,
	LOG_BYTES,
	/* Only when explaining */
	LIVE_LEDGERS,
	LIVE_BYTES,
	OLDEST_SINCE,
	FIRST_LEDGERS,
};

List *
logs_queue(QueryArg ledgers)
{
	lock_take(LOCK_LEDGER_DEATH, 0, ShareLock);
	wake_at_commit();
	return result_ints(
		query("WITH queued AS (INSERT INTO reclaim.bookie_due"
			  "  SELECT DISTINCT log_id, bookie_id FROM reclaim.bookie_share"
			  "  WHERE ledger_id = ANY ($1) RETURNING bookie_id)"
			  " SELECT DISTINCT bookie_id FROM queued",
			  ledgers));
}

/* Keeps a judge or a compaction from acting on what it saw before our change */
static void
lock_out_judges(int64 ledger)
{
	foreach_int(bookie,
				result_ints(
					query("SELECT DISTINCT bookie_id FROM reclaim.bookie_share"
						  " WHERE ledger_id = $1 ORDER BY 1",
						  q_bigint(ledger))))
		lock_take(LOCK_JUDGE, bookie, ShareLock);
}

/* The logs' rows are locked first, so that all of them are saved or none. */
bool
logs_rescue_trimmed(int64 ledger)
{
	const Rows *logs;

	lock_out_judges(ledger);
	logs = query("SELECT o.id, o.state =" SQL_DELETING
				 "FROM reclaim.bookie_share s"
				 " JOIN reclaim.dataset b ON b.id = s.bookie_id"
				 " JOIN reclaim.ledger l ON l.id = s.ledger_id"
				 " JOIN reclaim.object o ON o.id = s.log_id"
				 " WHERE s.ledger_id = $1 AND o.state <>" SQL_LIVE
				 "  AND (l.replicating OR b.name = ANY (l.members))"
				 " ORDER BY o.id FOR UPDATE OF o",
				 q_bigint(ledger));
	foreach_row(log, logs)
		if (row_bool(log, 1))
			return false;

	/* It loses its row when one of its logs goes. */
	if (!query_row("SELECT FROM reclaim.ledger WHERE id = $1 FOR UPDATE",
				   q_bigint(ledger)))
		return false;
	foreach_row(log, logs)
		(void) objects_rescue(&(int64){row_bigint(log, 0)}, 1);
	return true;
}

void
logs_forget_shares(const Dataset *bookie, QueryArg logs)
{
	foreach_int(topic,
				result_ints(
					query("WITH gone AS (DELETE FROM reclaim.bookie_share WHERE log_id = ANY ($1) RETURNING ledger_id),"
						  " trimmed AS (SELECT id, topic_id, $2 = ANY (members) AS is_lost FROM reclaim.ledger"
						  "  WHERE id = ANY (ARRAY(SELECT ledger_id FROM gone)) AND condemned),"
						  " lost AS (DELETE FROM reclaim.ledger"
						  "  WHERE id = ANY (ARRAY(SELECT id FROM trimmed WHERE is_lost)) AND condemned)"
						  " SELECT DISTINCT topic_id FROM trimmed",
						  logs, q_text(bookie->name))))
		topic_touch(topic);
}

void
logs_rescue(int64 ledger)
{
	int count;
	const int64 *logs;

	lock_out_judges(ledger);
	logs =
		row_bigints(query_row("SELECT ARRAY(SELECT log_id FROM reclaim.live_share"
							  " WHERE ledger_id = $1)",
							  q_bigint(ledger)),
					0, &count);
	(void) objects_rescue(logs, count);
}

/* A skip scan, because the queue may be long and the bookies are few. */
List *
bookies_due(void)
{
	return result_ints(query(
		"WITH RECURSIVE due (id) AS ("
		"  SELECT min(bookie_id) FROM reclaim.bookie_due UNION ALL"
		"  SELECT (SELECT min(bookie_id) FROM reclaim.bookie_due WHERE bookie_id > due.id)"
		"  FROM due WHERE id IS NOT NULL)"
		" SELECT id FROM due WHERE id IS NOT NULL"));
}

static void
deliver(Judgement *judgement, const Row *log, int64 live_bytes, List *holds)
{
	judgement_deliver(judgement, &(Verdict){row_bigint(log, LOG_ID),
											row_text(log, LOG_KEY),
											row_bigint(log, LOG_BYTES),
											live_bytes, holds});
}

/*
 * Judge the next queued logs after "*after".  Returns how many rows have left
 * the queue, or -1 at its end.
 *
 * A transaction that is deleting a ledger cannot have queued a log that was
 * reported after it looked.  So while one is open, live logs stay queued.
 */
static int64
condemn_batch(const Dataset *bookie, Judgement *judgement, int64 *after)
{
	const Row *taken =
		query_row("SELECT array_agg(log_id), array_agg(ctid), max(log_id)"
				  " FROM (SELECT log_id, ctid FROM reclaim.bookie_due"
				  "  WHERE bookie_id = $1 AND log_id > $2 ORDER BY log_id LIMIT $3) d",
				  q_int(bookie->id), q_bigint(*after), q_int(JUDGE_BATCH));
	bool is_settled = lock_is_free(LOCK_LEDGER_DEATH, 0, ExclusiveLock);
	uint64 left;

	if (row_is_null(taken, 0))
		return -1;
	foreach_row(log, query("SELECT id, key, bytes FROM reclaim.object o"
						   " WHERE id = ANY ($1) AND state =" SQL_LIVE
						   "AND NOT" HAS_LIVE_LEDGER " ORDER BY id",
						   q_datum(INT8ARRAYOID, taken->values[0])))
		deliver(judgement, log, 0, NIL);
	judgement_flush(judgement);

	left =
		query("DELETE FROM reclaim.bookie_due d WHERE ctid = ANY ($1) AND ($2 OR NOT EXISTS ("
			  " SELECT FROM reclaim.object WHERE id = d.log_id AND state =" SQL_LIVE
			  "OFFSET 0))",
			  q_datum(TIDARRAYOID, taken->values[1]), q_bool(is_settled))
			->processed;

	/* The last log may have more rows, and they may be newer than our look. */
	*after = row_bigint(taken, 2) - (is_settled ? 1 : 0);
	return (int64) left;
}

static void
condemn_queued(const Dataset *bookie, Judgement *judgement)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory =
		AllocSetContextCreate(caller, "pg_reclaim entry logs",
							  ALLOCSET_DEFAULT_SIZES);
	int64 after = 0;
	int64 left;

	/* The next step starts from the top again, so stop only after progress. */
	MemoryContextSwitchTo(memory);
	while ((left = condemn_batch(bookie, judgement, &after)) >= 0 &&
		   !(left > 0 && judgement_is_out_of_time(judgement)))
		MemoryContextReset(memory);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

static List *
live_ledgers_hold(const Row *log)
{
	int64 count = row_bigint(log, LIVE_LEDGERS);
	const char *first = row_text(log, FIRST_LEDGERS);

	if (count == 0)
		return NIL;
	return add_hold(NIL, .kind = "live_ledgers",
					.holder =
						psprintf("ledger%s %s", count == 1 ? "" : "s", first),
					.since = row_time(log, OLDEST_SINCE),
					.detail =
						psprintf(INT64_FORMAT " live ledger%s, with %s of %s",
								 count, count == 1 ? "" : "s",
								 pretty_bytes(row_bigint(log, LIVE_BYTES)),
								 pretty_bytes(row_bigint(log, LOG_BYTES))),
					.hint =
						"Trim their topics or delete them, or compact the log.");
}

static void
judge_all(const Dataset *bookie, Judgement *judgement)
{
	int64 only = judgement->key ? object_find(bookie, judgement->key) : 0;
	QueryScan *scan =
		query_scan("SELECT o.id, o.key, o.bytes, s.* FROM reclaim.object o, LATERAL ("
				   "  SELECT count(*), sum(bytes)::bigint, min(created_at),"
				   "   array_to_string((array_agg(ledger_id ORDER BY ledger_id))[1:5], ', ')"
				   "    || CASE WHEN count(*) > 5 THEN ', ...' ELSE '' END"
				   "  FROM reclaim.live_share WHERE log_id = o.id) s"
				   " WHERE o.dataset_id = $1 AND o.id BETWEEN $2 AND $3 AND o.state =" SQL_LIVE
				   " ORDER BY o.id",
				   q_int(bookie->id), q_bigint(only),
				   q_bigint(only ? only : PG_INT64_MAX));
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory =
		AllocSetContextCreate(caller, "pg_reclaim entry log",
							  ALLOCSET_DEFAULT_SIZES);
	const Row *log;

	while ((log = query_scan_next(scan)) != NULL)
	{
		MemoryContextSwitchTo(memory);
		deliver(judgement, log, row_bigint(log, LIVE_BYTES),
				live_ledgers_hold(log));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	query_scan_close(scan);
	MemoryContextDelete(memory);
}

void
bookie_judge(const Dataset *bookie, Judgement *judgement)
{
	if (judgement->purpose == JUDGE_TO_CONDEMN)
		condemn_queued(bookie, judgement);
	else
		judge_all(bookie, judgement);
}

/* A bookie that is skipped here is judged in its own part of a pass. */
void
bookies_judge_queued(const List *bookies, Judgement *judgement)
{
	foreach_int(id, bookies)
	{
		const Dataset *bookie = dataset_get(id);
		Condemnation *condemnation;

		if (bookie == NULL || !user_may_use(bookie->owner) ||
			binding_hold(bookie->store) ||
			!lock_try(LOCK_JUDGE, id, ExclusiveLock))
			continue;
		condemnation = condemnation_begin(bookie, NULL, false);
		condemnation->judgement.is_step = judgement->is_step;
		condemnation->judgement.deadline = judgement->deadline;
		condemn_queued(bookie, &condemnation->judgement);
		MemoryContextDelete(condemnation->memory);
	}
}

bool
logs_removed(const Dataset *bookie, List *removals)
{
	logs_forget_shares(bookie, q_bigints(removal_ids(removals),
										 list_length(removals)));
	return false;
}

/* A topic may have been trimmed before a restore had loaded the logs. */
void
bookie_adopted(const Dataset *bookie)
{
	query("INSERT INTO reclaim.bookie_due SELECT id, dataset_id FROM reclaim.object"
		  " WHERE dataset_id = $1 AND state =" SQL_LIVE,
		  q_int(bookie->id));
}

void
bookie_forget(const Dataset *bookie)
{
	query("DELETE FROM reclaim.bookie_share s USING reclaim.object o"
		  " WHERE o.dataset_id = $1 AND s.log_id = o.id",
		  q_int(bookie->id));
	query("DELETE FROM reclaim.bookie_due WHERE bookie_id = $1",
		  q_int(bookie->id));
}
