/*
 * trim.c
 *		Applying decide.c to a topic's spans, and turning its answers into
 *		holds.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "compat/foreach.h"
#include "purge/holds.h"
#include "rules/ledger/cursor.h"
#include "rules/ledger/outbox/poll.h"
#include "rules/ledger/topic.h"
#include "rules/ledger/trim.h"

static void
take_cursors(Trim *trim)
{
	TopicFacts *facts = &trim->facts;

	cursors_sort(trim->cursors);
	facts->has_cursor = trim->cursors != NIL;
	if (facts->has_cursor)
		facts->slowest = ((Cursor *) linitial(trim->cursors))->mark;
	facts->slowest_lsn = PG_UINT64_MAX;
	facts->is_in_doubt = false;
	foreach_ptr(Cursor, cursor, trim->cursors)
		if (cursor->problem)
			facts->is_in_doubt = true;
		else if (cursor->slot)
			facts->slowest_lsn = Min(facts->slowest_lsn, cursor->confirmed);
}

/* A pass has just run the queries, and saved their answers. */
static void
read_cursors(Trim *trim)
{
	trim->cursors = cursors_of(trim->topic->id);
	foreach_ptr(Cursor, cursor, trim->cursors)
		if (cursor->slot || (cursor->query && !trim->judgement->is_step))
			cursor_poll(trim->topic, cursor);
	take_cursors(trim);
}

/* Nothing suspends a topic with no store while a restore loads its rows. */
Trim *
trim_begin(const Dataset *topic, Judgement *judgement)
{
	Trim *trim = palloc(sizeof(Trim));
	int32 cursors;

	*trim = (Trim){.topic = topic,
				   .judgement = judgement,
				   .facts = {topic_limits(topic), GetCurrentTimestamp()},
				   .allowance = -1,
				   .next_due = DT_NOEND};
	read_cursors(trim);
	trim->floor = trim->facts.slowest;
	cursors = topic_head(topic->id).cursors;
	return cursors < 0 || (cursors > 0 && trim->cursors == NIL) ? NULL : trim;
}

void
trim_ignore_pushes(Trim *trim)
{
	Assert(trim->judgement->purpose != JUDGE_TO_CONDEMN);
	foreach_ptr(Cursor, cursor, trim->cursors)
		cursor->mark = cursor->own;
	take_cursors(trim);
	trim->floor = trim->facts.slowest;
}

static void
set_next_due(Trim *trim, TimestampTz when)
{
	trim->next_due = Min(trim->next_due, when);
}

bool
trim_may_skip(const Trim *trim)
{
	const Limits *limits = &trim->facts.limits;

	return trim->facts.has_cursor &&
		   (limits->ttl >= 0 ||
			(limits->evicts && limits->backlog_bytes >= 0));
}

bool
trim_skip(Trim *trim, const Span *span)
{
	const TopicFacts *facts = &trim->facts;

	if (span->is_closed && !position_precedes(facts->slowest, span->end))
		return true;
	if (trim->allowance < 0)
		trim->allowance =
			backlog_allowance(&facts->limits,
							  span_backlog(span, facts->slowest));
	if (span_skip(span, facts, trim->allowance, &trim->floor))
		return true;
	set_next_due(trim, span_expiry(span, facts->limits.ttl));
	return false;
}

/* Unless the purpose is to condemn, the cursors move only in memory. */
void
trim_push_cursors(Trim *trim)
{
	if (!position_precedes(trim->facts.slowest, trim->floor))
		return;
	if (trim->judgement->purpose == JUDGE_TO_CONDEMN)
	{
		cursors_push(trim->topic, trim->floor);
		read_cursors(trim);
		if (position_precedes(trim->facts.slowest, trim->floor))
			set_next_due(trim, DT_NOBEGIN);
		return;
	}
	trim->facts.slowest = trim->floor;
	foreach_ptr(Cursor, cursor, trim->cursors)
		if (position_precedes(cursor->mark, trim->floor))
			cursor->mark = trim->floor;
}

static char *
position_text(const Trim *trim, Position position)
{
	if (topic_is_on_partitions(trim->topic))
		return psprintf("id " INT64_FORMAT, position.entry);
	if (position.ledger == 0)
		return "the start";
	return psprintf(INT64_FORMAT ":" INT64_FORMAT, position.ledger,
					position.entry);
}

static List *
add_cursor_holds(List *holds, const Trim *trim, const Span *span)
{
	foreach_ptr(Cursor, cursor, trim->cursors)
	{
		if (!position_precedes(cursor->mark, span->end))
			break;
		if (cursor->problem)
			continue;
		holds =
			add_hold(holds, .kind = "cursor", .holder = cursor->name,
					 .since = cursor->moved_at,
					 .detail = psprintf("it is at %s, and must reach %s",
										position_text(trim, cursor->mark),
										position_text(trim, span->end)),
					 .hint =
						 "Let the consumer catch up, or call cursor_drop().");
		if (trim->judgement->purpose != JUDGE_TO_EXPLAIN)
			break;
	}
	return holds;
}

static List *
add_slot_holds(List *holds, const Trim *trim, const Span *span)
{
	foreach_ptr(Cursor, cursor, trim->cursors)
		if (cursor->slot && !cursor->problem &&
			cursor->confirmed < span->end_lsn)
			holds =
				add_hold(holds, .kind = "cursor", .holder = cursor->name,
						 .since = span->closed_at,
						 .detail =
							 psprintf("slot %s is at %X/%X, and must reach %X/%X",
									  cursor->slot,
									  LSN_FORMAT_ARGS(cursor->confirmed),
									  LSN_FORMAT_ARGS(span->end_lsn)),
						 .hint =
							 "Let the consumer confirm what it has received, or call cursor_drop().");
	return holds;
}

List *
add_doubt_holds(List *holds, const List *cursors)
{
	foreach_ptr(Cursor, cursor, cursors)
		if (cursor->problem)
			holds = add_hold(holds, .kind = "cursor", .holder = cursor->name,
							 .since = cursor->problem_since,
							 .detail = cursor->problem,
							 .hint = "Mend that, or call cursor_drop().");
	return holds;
}

static List *
add_limit_holds(List *holds, const Trim *trim, const Span *span)
{
	const Limits *limits = &trim->facts.limits;
	const char *hint = "Wait, or lower the limit with reclaim_alter().";

	if (limits->retention_time >= 0)
		holds =
			add_hold(holds, .kind = "retention", .holder = "retention_time",
					 .since = span->closed_at,
					 .detail =
						 psprintf("until %s",
								  timestamptz_to_str(span->closed_at +
													 limits->retention_time)),
					 .hint = hint);
	if (limits->retention_bytes >= 0)
		holds =
			add_hold(holds, .kind = "retention", .holder = "retention_bytes",
					 .since = span->closed_at,
					 .detail = psprintf("only %s of %s come after it",
										pretty_bytes(span->bytes_after),
										pretty_bytes(limits->retention_bytes)),
					 .hint = hint);
	return holds;
}

static List *
own_holds(const Trim *trim, const Span *span, int keepers)
{
	const char *topic = trim->topic->name;
	List *holds = NIL;

	if (keepers & KEPT_OPEN)
		holds = add_hold(holds, .kind = "open", .holder = topic,
						 .since = span->opened_at,
						 .detail = topic_is_on_partitions(trim->topic) ?
									   "it may still get rows" :
									   "it may still get entries");
	if (keepers & KEPT_BY_CURSOR)
		holds = add_cursor_holds(holds, trim, span);
	if (keepers & KEPT_BY_SLOT)
		holds = add_slot_holds(holds, trim, span);
	if (keepers & (KEPT_IN_DOUBT | KEPT_BY_CURSOR))
		holds = add_doubt_holds(holds, trim->cursors);
	if (keepers & KEPT_BY_LIMITS)
		holds = add_limit_holds(holds, trim, span);
	if (keepers & KEPT_FOR_EVER)
		holds =
			add_hold(holds, .kind = "retention", .holder = topic,
					 .since = span->closed_at,
					 .detail = "with no cursor and no limit, everything stays",
					 .hint =
						 "Create a cursor, or set retention_time or retention_bytes.");
	if (keepers & KEPT_AS_NEWEST)
		holds = add_hold(holds, .kind = "retention", .holder = topic,
						 .since = span->closed_at,
						 .detail = "a topic's newest ledger stays",
						 .hint = "Create the next ledger.");
	return holds;
}

void
trim_note_survivor(Trim *trim, const char *name, const Hold *hold)
{
	MemoryContext memory = GetMemoryChunkContext(trim);

	trim->survivor = MemoryContextStrdup(memory, name);
	trim->survivor_hold =
		(Hold){hold->kind,
			   MemoryContextStrdup(memory, hold->holder ? hold->holder : name),
			   hold->since};
}

List *
trim_holds(Trim *trim, const Span *span, const char *name)
{
	int keepers = span_keepers(span, &trim->facts);
	List *holds = own_holds(trim, span, keepers);
	Hold inherited = trim->survivor_hold;

	Assert(keepers == 0 || holds != NIL);
	if (holds == NIL && trim->survivor)
	{
		inherited.detail =
			psprintf("it holds %s, where trimming stops", trim->survivor);
		return append_hold(NIL, &inherited);
	}
	if (holds != NIL && trim->survivor == NULL)
	{
		trim_note_survivor(trim, name, linitial(holds));
		if (keepers == KEPT_BY_LIMITS)
			set_next_due(trim,
						 span_expiry(span, trim->facts.limits.retention_time));
	}
	return holds;
}
