/*
 * trim_ledgers.c
 *		The judge of a topic of ledgers.
 *
 * A ledger with a key is condemned, and keeps its row until its object goes.
 * One without loses its row at once, which queues the entry logs that hold it.
 * The walk ends at the first survivor, so a pass costs what it trims.
 */
#include "postgres.h"

#include "rules/ledger/bookie/bookie.h"
#include "rules/ledger/chain.h"
#include "rules/ledger/topic.h"
#include "rules/ledger/trim.h"

#define TRIM_BATCH 250

typedef struct Trimmed
{
	int64 ledgers[TRIM_BATCH];
	int count;
} Trimmed;

static void
push_cursors(Trim *trim)
{
	ChainWalk *walk;
	int walked = 0;

	if (!trim_may_skip(trim))
		return;
	walk = chain_walk(trim->topic->id, trim->facts.slowest.ledger);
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
	query("UPDATE reclaim.ledger SET condemned = true"
		  " WHERE id = ANY ($1) AND object_id + 0 IS NOT NULL",
		  ids);
	if (query("DELETE FROM reclaim.ledger WHERE id = ANY ($1) AND NOT condemned",
			  ids)
			->processed > 0)
		bookies_judge_queued(logs_queue(ids), trim->judgement);
	trimmed->count = 0;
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

	push_cursors(trim);
	walk = chain_walk(topic->id, 0);
	if (condemns)
	{
		condemn_oldest(trim, walk);
		topic_set_due(topic->id,
					  judgement->unfinished ? DT_NOBEGIN : trim->next_due);
	}
	else
		while (chain_next(walk))
			if (!judge_ledger(trim, walk) &&
				judgement->purpose == JUDGE_DRY_RUN)
				break;
	chain_end(walk);
}
