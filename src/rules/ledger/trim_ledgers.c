/*
 * trim_ledgers.c
 *		The judge of a topic of ledgers.
 *
 * A ledger with a key is condemned, and keeps its row until its object goes.
 * One without is dead to its bookies at once, which queues the entry logs that
 * hold it.  So that it can be saved too, it keeps its row for their grace, and
 * for as long as one of those logs is condemned.
 * The walk ends at the first survivor, so a pass costs what it trims.
 */
#include "postgres.h"

#include "model/object.h"
#include "model/object_state.h"
#include "rules/ledger/bookie/bookie.h"
#include "rules/ledger/chain.h"
#include "rules/ledger/cursor.h"
#include "rules/ledger/topic.h"
#include "rules/ledger/trim.h"

#define TRIM_BATCH 250

typedef struct Trimmed
{
	int64 ledgers[TRIM_BATCH];
	int count;
} Trimmed;

static void
push_cursors(Trim *trim, bool with_condemned)
{
	ChainWalk *walk;
	int walked = 0;

	if (!trim_may_skip(trim))
		return;
	walk = with_condemned ?
			   chain_walk_all(trim->topic->id) :
			   chain_walk(trim->topic->id, trim->facts.slowest.ledger);
	while (chain_next(walk) && trim_skip(trim, &walk->span))
		if (++walked % TRIM_BATCH == 0 &&
			judgement_is_out_of_time(trim->judgement))
			break;
	chain_end(walk);
	trim_push_cursors(trim);
}

static void
record_trimmed(Trim *trim, Trimmed *trimmed)
{
	QueryArg ids = q_bigints(trimmed->ledgers, trimmed->count);

	if (trimmed->count == 0)
		return;
	if (row_bool(query_row("WITH trimmed AS (UPDATE reclaim.ledger l SET condemned = true,"
						   "  kept_until = CASE WHEN object_id IS NULL THEN $2 + ("
						   "   SELECT coalesce(max(reclaim.fixed(s.grace)), '0') FROM reclaim.dataset b"
						   "   JOIN reclaim.store s ON s.id = b.store_id"
						   "   WHERE b.name = ANY (l.members) AND b.kind = 'bookie') END"
						   "  WHERE id = ANY ($1) RETURNING object_id)"
						   " SELECT bool_or(object_id IS NULL) FROM trimmed",
						   ids, q_time(trim->facts.now)),
				 0))
		bookies_judge_queued(logs_queue(ids), trim->judgement);
	trimmed->count = 0;
}

/*
 * Drop the rows that are not needed to save anything, and return when to look
 * again.  A ledger is saved only with all that follow it, so stop at the first
 * that must stay.
 */
static TimestampTz
forget_trimmed(const Trim *trim)
{
	QueryArg topic = q_int(trim->topic->id);
	TimestampTz now = trim->facts.now;
	const Row *staying =
		query_row("SELECT id, kept_until FROM reclaim.ledger l"
				  " WHERE topic_id = $1 AND condemned AND (object_id + 0 IS NOT NULL"
				  "  OR kept_until > $2 OR EXISTS (SELECT FROM reclaim.bookie_share s"
				  "   JOIN reclaim.object o ON o.id = s.log_id"
				  "   WHERE s.ledger_id = l.id AND o.state =" SQL_CONDEMNED
				  "OFFSET 0))"
				  " ORDER BY topic_id, condemned, id LIMIT 1",
				  topic, q_time(now));

	query("DELETE FROM reclaim.ledger WHERE topic_id = $1 AND condemned AND id < $2",
		  topic, q_bigint(staying ? row_bigint(staying, 0) : PG_INT64_MAX));
	return staying && row_time(staying, 1) > now ? row_time(staying, 1) :
												   DT_NOEND;
}

/* Returns true if it is garbage.  What this allocates goes with the page. */
static bool
judge_ledger(Trim *trim, ChainWalk *walk)
{
	MemoryContext caller = MemoryContextSwitchTo(walk->memory);
	const Span *span = &walk->span;
	List *holds = trim_holds(trim, span,
							 walk->key ? walk->key :
										 psprintf("ledger " INT64_FORMAT,
												  walk->ledger.id));

	if (walk->key)
		judgement_deliver(trim->judgement,
						  &(Verdict){walk->ledger.object, walk->key,
									 span->bytes, holds ? span->bytes : 0,
									 holds});
	MemoryContextSwitchTo(caller);
	return holds == NIL;
}

static void
condemn_oldest(Trim *trim, ChainWalk *walk)
{
	Trimmed trimmed = {.count = 0};

	while (chain_next(walk) && judge_ledger(trim, walk))
	{
		trimmed.ledgers[trimmed.count++] = walk->ledger.id;
		if (trimmed.count < TRIM_BATCH)
			continue;
		record_trimmed(trim, &trimmed);
		judgement_flush(trim->judgement);
		if (judgement_is_out_of_time(trim->judgement))
			break;
	}
	record_trimmed(trim, &trimmed);
}

/* Of the ledgers before it, only those up to the first that stays matter. */
static void
explain_key(Trim *trim, ChainWalk *walk)
{
	const Row *row =
		query_row("SELECT id FROM reclaim.ledger WHERE object_id = $1",
				  q_bigint(object_find(trim->topic, trim->judgement->key)));
	int64 wanted = row ? row_bigint(row, 0) : 0;
	ChainWalk *rest;

	while (walk->ledger.id < wanted && chain_next(walk) &&
		   judge_ledger(trim, walk))
		;
	if (walk->ledger.id >= wanted)
		return;
	rest = chain_walk(trim->topic->id, wanted);
	if (chain_next(rest))
		(void) judge_ledger(trim, rest);
	chain_end(rest);
}

void
trim_ledgers(const Dataset *topic, Judgement *judgement)
{
	bool condemns = judgement->purpose == JUDGE_TO_CONDEMN;
	Trim *trim;
	ChainWalk *walk;

	/* First, so that a change that we do not see leaves the topic due */
	if (condemns)
		topic_clear_due(topic->id, GetCurrentTimestamp());
	trim = trim_begin(topic, judgement);
	if (trim == NULL)
	{
		if (condemns)
			topic_set_due(topic->id, DT_NOBEGIN);
		return;
	}

	push_cursors(trim, false);
	walk = chain_walk(topic->id, 0);
	if (condemns)
	{
		TimestampTz next_forgetting;

		condemn_oldest(trim, walk);
		next_forgetting = forget_trimmed(trim);
		topic_set_due(topic->id, judgement->unfinished ?
									 DT_NOBEGIN :
									 Min(trim->next_due, next_forgetting));
	}
	else if (judgement->key)
		explain_key(trim, walk);
	else
		while (chain_next(walk))
			if (!judge_ledger(trim, walk) &&
				judgement->purpose == JUDGE_DRY_RUN)
				break;
	chain_end(walk);
}

/* The first ledger that the topic keeps, or PG_INT64_MAX if that is a live one
 */
static int64
first_to_save(const Trim *trim)
{
	ChainWalk *walk = chain_walk_all(trim->topic->id);
	int64 first = PG_INT64_MAX;

	while (first == PG_INT64_MAX && chain_next(walk) &&
		   walk->ledger.is_condemned)
		if (span_keepers(&walk->span, &trim->facts) != 0)
			first = walk->ledger.id;
	chain_end(walk);
	return first;
}

/* What is still garbage is left alone, or its grace would start again. */
void
trim_ledgers_again(const Dataset *topic)
{
	Trim *trim = trim_begin(topic, &(Judgement){.purpose = JUDGE_DRY_RUN});
	Position oldest;

	topic_require_row(trim != NULL);
	trim_ignore_pushes(trim);
	push_cursors(trim, true);
	oldest = (Position){chain_rescue(topic->id, first_to_save(trim)), -1};
	cursors_return(topic, position_max(trim->floor, oldest));
}
