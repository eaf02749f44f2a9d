/*
 * chain.c
 *		The ledgers of a topic, in order.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "model/object.h"
#include "rules/ledger/bookie/bookie.h"
#include "rules/ledger/chain.h"
#include "rules/ledger/topic.h"

/* Most walks stop at once, so pages start small. */
#define FIRST_PAGE 2
#define LARGEST_PAGE 512

/* Of a topic's entries, and of its bytes */
#define MAX_TOTAL (INT64CONST(1) << 62)

ChainWalk *
chain_walk(int32 topic, int64 first_ledger)
{
	ChainWalk *walk = palloc0(sizeof(ChainWalk));

	walk->topic = topic;
	walk->ledger.id = Max(first_ledger, 1) - 1;
	walk->memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim ledgers",
							  ALLOCSET_DEFAULT_SIZES);
	(void) ledger_find(topic_head(topic).newest_ledger, &walk->newest);
	return walk;
}

ChainWalk *
chain_walk_all(int32 topic)
{
	ChainWalk *walk = chain_walk(topic, 0);

	walk->is_in_condemned = true;
	return walk;
}

static void
read_page(ChainWalk *walk)
{
	MemoryContextReset(walk->memory);
	walk->page_size =
		walk->page ? Min(walk->page_size * 4, LARGEST_PAGE) : FIRST_PAGE;
	walk->page =
		query("SELECT" LEDGER_COLUMNS
			  ", (SELECT key FROM reclaim.object WHERE id = l.object_id)"
			  " FROM reclaim.ledger l"
			  " WHERE topic_id = $1 AND condemned = $5 AND id > $2 AND id <= $3"
			  " ORDER BY topic_id, condemned, id LIMIT $4",
			  q_int(walk->topic), q_bigint(walk->ledger.id),
			  q_bigint(walk->newest.id), q_int(walk->page_size),
			  q_bool(walk->is_in_condemned));
	walk->next = 0;
}

static Span
span_of(const Ledger *ledger, const Ledger *newest)
{
	return (Span){.end = {ledger->id, ledger->last_entry},
				  .entries = ledger->last_entry + 1,
				  .bytes = ledger->length,
				  .bytes_after =
					  Max(bytes_through(newest) - bytes_through(ledger), 0),
				  .is_closed = ledger->is_closed,
				  .is_newest = ledger->id == newest->id,
				  .opened_at = ledger->is_closed ?
								   Min(ledger->created_at, ledger->closed_at) :
								   ledger->created_at,
				  .closed_at = ledger->closed_at};
}

bool
chain_next(ChainWalk *walk)
{
	MemoryContext caller;
	const Row *row = NULL;

	CHECK_FOR_INTERRUPTS();
	if (walk->ledger.id >= walk->newest.id)
		return false;
	caller = MemoryContextSwitchTo(walk->memory);
	if (walk->page == NULL || walk->next == walk->page_size)
		read_page(walk);
	if (walk->is_in_condemned && walk->next == walk->page->nrows)
	{
		walk->is_in_condemned = false;
		read_page(walk);
	}
	if (walk->next < walk->page->nrows)
	{
		row = &walk->page->rows[walk->next++];
		walk->ledger = ledger_from_row(row);
		walk->key = row_text(row, LEDGER_QUERY_NCOLUMNS);
		walk->span = span_of(&walk->ledger, &walk->newest);
	}
	MemoryContextSwitchTo(caller);
	return row != NULL;
}

void
chain_end(ChainWalk *walk)
{
	MemoryContextDelete(walk->memory);
	pfree(walk);
}

/* Stop at the ledger of the first entry after "mark", or else at an open one. */
static bool
walk_to_unread(ChainWalk *walk, Position mark)
{
	while (chain_next(walk))
		if (span_unread(&walk->span, mark) > 0 || !walk->span.is_closed)
			return true;
	return false;
}

bool
chain_step(int32 topic, Position *position, Ledger *ledger)
{
	ChainWalk *walk;
	bool found;

	if (ledger->id == 0)
		(void) ledger_find(position->ledger, ledger);
	if (ledger->id == 0 || position->entry >= ledger->last_entry)
	{
		walk = chain_walk(topic, position->ledger);
		found = walk_to_unread(walk, *position) &&
				span_unread(&walk->span, *position) > 0;
		*ledger = walk->ledger;
		chain_end(walk);
		if (!found)
			return false;
	}
	*position =
		(Position){ledger->id,
				   ledger->id == position->ledger ? position->entry + 1 : 0};
	return true;
}

Backlog
chain_backlog(int32 topic, Position mark)
{
	ChainWalk *walk = chain_walk(topic, mark.ledger);
	Backlog backlog = {0};

	if (walk_to_unread(walk, mark))
		backlog =
			(Backlog){span_unread(&walk->span, mark) +
						  Max(entries_through(&walk->newest) -
								  entries_through(&walk->ledger),
							  0),
					  span_backlog(&walk->span, mark), walk->span.opened_at};
	chain_end(walk);
	return backlog;
}

void
chain_check_closed(int32 topic, int64 from, int64 before)
{
	const Row *open;

	if (from >= before)
		return;
	open =
		query_row("SELECT id FROM reclaim.ledger"
				  " WHERE topic_id = $1 AND NOT condemned AND id >= $2 AND id < $3"
				  "  AND closed_at IS NULL ORDER BY topic_id, condemned, id LIMIT 1",
				  q_int(topic), q_bigint(from), q_bigint(before));
	if (open)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot move a cursor beyond the end of ledger %lld",
					   (long long) row_bigint(open, 0)),
				errdetail("It is not closed, so it may still get entries."),
				errhint("Close it first."));
}

void
chain_grow(const Ledger *ledger, int64 entries, int64 bytes)
{
	Ledger newest = *ledger;
	int64 newest_id = topic_head(ledger->topic).newest_ledger;

	if (newest_id != ledger->id)
		(void) ledger_find(newest_id, &newest);
	if (entries > MAX_TOTAL - entries_through(&newest) ||
		bytes > MAX_TOTAL - bytes_through(&newest))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg(
					"a topic may have at most 2^62 entries, and as many bytes"));
	if (newest_id != ledger->id)
		query("UPDATE reclaim.ledger SET entries_before = entries_before + $3,"
			  " bytes_before = bytes_before + $4"
			  " WHERE topic_id = $1 AND NOT condemned AND id > $2",
			  q_int(ledger->topic), q_bigint(ledger->id), q_bigint(entries),
			  q_bigint(bytes));
}

/* Close the gap in the totals by raising the older ledgers', which are few. */
void
chain_unlink(const Ledger *ledger)
{
	query("UPDATE reclaim.ledger SET entries_before = entries_before + $3,"
		  " bytes_before = bytes_before + $4 WHERE topic_id = $1 AND id < $2",
		  q_int(ledger->topic), q_bigint(ledger->id),
		  q_bigint(ledger->last_entry + 1), q_bigint(ledger->length));
}

/* The purge marks an object under its row's lock, so either it wins or we do. */
static bool
rescue(const Ledger *ledger)
{
	if (ledger->object ? objects_rescue(&ledger->object, 1) == 0 :
						 !logs_rescue_trimmed(ledger->id))
		return false;
	query("UPDATE reclaim.ledger SET condemned = false WHERE id = $1",
		  q_bigint(ledger->id));
	return true;
}

static void
rescue_before(Ledger *oldest, int64 first_ledger)
{
	foreach_row(row,
				query("SELECT" LEDGER_COLUMNS "FROM reclaim.ledger l"
					  " WHERE topic_id = $1 AND condemned AND id >= $2 AND id < $3"
					  " ORDER BY id DESC",
					  q_int(oldest->topic), q_bigint(first_ledger),
					  q_bigint(oldest->id)))
	{
		Ledger ledger = ledger_from_row(row);

		if (entries_through(&ledger) != oldest->entries_before ||
			!rescue(&ledger))
			break;
		*oldest = ledger;
	}
}

int64
chain_rescue(int32 topic, int64 first_ledger)
{
	ChainWalk *walk = chain_walk(topic, 0);
	Ledger oldest = chain_next(walk) ? walk->ledger : (Ledger){0};

	chain_end(walk);
	if (first_ledger < oldest.id)
		rescue_before(&oldest, first_ledger);
	return oldest.id;
}
