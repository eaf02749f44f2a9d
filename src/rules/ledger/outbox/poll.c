/*
 * poll.c
 *		Asking a slot or a query where its consumer is.
 *
 * A query is stored as PostgreSQL prints it, with every name qualified, so it
 * means the same under any search_path.  The role that it runs as is fixed
 * with it: a new owner of the store must not lend it its rights.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat/foreach.h"
#include "compat/sequence.h"
#include "model/failure.h"
#include "partition/partition.h"
#include "rules/ledger/outbox/outbox.h"
#include "rules/ledger/outbox/poll.h"
#include "runtime/step.h"

#define MAX_QUERY_BYTES 8192

typedef struct QueryText
{
	Query *tree;
	char *text;
} QueryText;

typedef struct Poll
{
	const Dataset *topic;
	const Cursor *cursor;
	bool is_null;
	int64 id;
} Poll;

/* Why the cursor's slot tells nothing, or NULL.  Sets "confirmed". */
static char *
read_slot(Cursor *cursor, int *sqlstate)
{
	const Row *row =
		query_row("SELECT slot_type = 'logical', datoid, temporary, wal_status = 'lost',"
				  " confirmed_flush_lsn FROM pg_get_replication_slots()"
				  " WHERE slot_name::text = $1",
				  q_text(cursor->slot));
	const char *problem = NULL;

	*sqlstate = row ? ERRCODE_WRONG_OBJECT_TYPE : ERRCODE_UNDEFINED_OBJECT;
	if (row == NULL)
		problem = "does not exist";
	else if (!row_bool(row, 0))
		problem = "is physical, not logical";
	else if (row_oid(row, 1) != MyDatabaseId)
		problem = "belongs to another database";
	else if (row_bool(row, 2))
		problem = "is temporary";
	else if (row_bool(row, 3))
	{
		*sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
		problem = "was invalidated";
	}
	else
		cursor->confirmed = (XLogRecPtr) row_bigint(row, 4);
	return problem ?
			   psprintf("replication slot \"%s\" %s", cursor->slot, problem) :
			   NULL;
}

void
cursor_follow_slot(Cursor *cursor, const char *slot)
{
	int sqlstate;
	const char *problem;

	cursor->slot = slot;
	cursor->mark.entry = PG_INT64_MAX;
	if ((problem = read_slot(cursor, &sqlstate)) != NULL)
		ereport(ERROR, errcode(sqlstate), errmsg("%s", problem),
				errhint(
					"Name a logical slot of this database. The view pg_replication_slots lists them."));
}

static void
refuse_query(int sqlstate, const char *detail)
{
	ereport(ERROR, errcode(sqlstate), errmsg("the query cannot be a cursor's"),
			errdetail_internal("%s", detail),
			errhint(
				"Write one SELECT that gives the last id that the consumer is done with."));
}

/* Without this, a position in the query would point into the caller's text. */
static void
show_error_in_query(void *text)
{
	int position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(text);
}

/* Names are looked up as the caller would. */
static Query *
parse_select(const char *text)
{
	ErrorContextCallback callback = {error_context_stack, show_error_in_query,
									 unconstify(char *, text)};
	const List *statements;
	Query *tree = NULL;

	error_context_stack = &callback;
	statements = raw_parser(text, RAW_PARSE_DEFAULT);
	if (list_length(statements) == 1 &&
		IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt))
		tree = parse_analyze_fixedparams(linitial(statements), text, NULL, 0,
										 NULL);
	error_context_stack = callback.previous;

	if (tree == NULL || tree->commandType != CMD_SELECT ||
		tree->hasModifyingCTE || tree->rowMarks != NIL)
		refuse_query(ERRCODE_INVALID_PARAMETER_VALUE,
					 "It is not a single SELECT that only reads.");
	if (isQueryUsingTempRelation(tree))
		refuse_query(ERRCODE_INVALID_PARAMETER_VALUE,
					 "It reads a temporary table.");
	return tree;
}

static void
check_gives_an_id(const Query *tree)
{
	int columns = 0;
	Oid type = InvalidOid;

	foreach_ptr(TargetEntry, column, tree->targetList)
		if (!column->resjunk && ++columns == 1)
			type = getBaseType(exprType((Node *) column->expr));
	if (columns != 1)
		refuse_query(ERRCODE_DATATYPE_MISMATCH,
					 psprintf("It gives %d columns, not one.", columns));
	if (type != INT2OID && type != INT4OID && type != INT8OID)
		refuse_query(ERRCODE_DATATYPE_MISMATCH,
					 psprintf("It gives a value of type %s, not an integer.",
							  format_type_be(type)));
}

static void
print_query(void *arg)
{
	QueryText *query = arg;

	query->text = pg_get_querydef(query->tree, false);
}

/* The end of the subtransaction makes the transaction writable again. */
static void
run_query(void *arg)
{
	Poll *poll = arg;
	const Row *row;

	XactReadOnly = true;
	row = result_first(
		query_as(poll->cursor->query_role,
				 psprintf("SELECT (%s)::bigint", poll->cursor->query)));
	poll->is_null = row_is_null(row, 0);
	poll->id = row_bigint(row, 0);
}

/*
 * No consumer has reached an id that was never used.  Such an answer is a
 * time, another table's offset, or the next id to read, and would let unread
 * rows go.
 */
static void
check_id_was_used(const Poll *poll)
{
	const Outbox *outbox = outbox_open(poll->topic);

	if (poll->is_null || !OidIsValid(outbox->sequence) ||
		poll->id <= sequence_last_drawn(outbox->sequence))
		return;
	if (query_as(poll->topic->owner,
				 psprintf("SELECT FROM pg_sequence WHERE seqrelid = $2"
						  " AND $1 < $3::numeric + seqincrement"
						  " UNION ALL SELECT FROM %s WHERE %s >= $1"
						  " UNION ALL SELECT WHERE $1 <= $4 LIMIT 1",
						  partitions_table(poll->topic->store)->name,
						  outbox_id_column(outbox)),
				 q_bigint(poll->id), q_oid(outbox->sequence),
				 q_bigint(sequence_last_drawn(outbox->sequence)),
				 q_bigint(outbox->gone_through))
			->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("it gives %lld, but the ids have not got that far",
					   (long long) poll->id),
				errhint(
					"The query must give the last id that the consumer is done with, not the next one."));
}

static void
ask_query(void *poll)
{
	run_and_roll_back(run_query, poll);
	check_id_was_used(poll);
}

static ErrorData *
try_query(Poll *poll)
{
	return attempt_in_subtransaction(ask_query, poll);
}

void
cursor_follow_query(const Dataset *topic, Cursor *cursor, const char *query)
{
	QueryText parsed;
	Poll poll = {topic, cursor};
	ErrorData *error;

	if (strlen(query) > MAX_QUERY_BYTES)
		refuse_query(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					 "It is over " CppAsString2(
						 MAX_QUERY_BYTES) " bytes long.");
	cursor->query_role = checked_owner(
		OidIsValid(cursor->owner) ? cursor->owner : topic->owner);
	parsed.tree = parse_select(query);
	check_gives_an_id(parsed.tree);
	call_as(GetUserId(), print_query, &parsed);
	cursor->query = parsed.text + strspn(parsed.text, " ");
	cursor->mark.entry = PG_INT64_MIN;

	if ((error = try_query(&poll)) != NULL)
		ereport(ERROR, errcode(error->sqlerrcode),
				errmsg("the query of cursor \"%s\" fails: %s", cursor->name,
					   failure_text(error)),
				errdetail("It runs as role \"%s\", and may only read.",
						  GetUserNameFromId(cursor->query_role, false)),
				error->hint ? errhint("%s", error->hint) : 0);
	if (poll.is_null)
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("the query of cursor \"%s\" gives no id", cursor->name),
				errdetail("Until it does, the cursor holds every partition."));
}

/* A mark that TTL or eviction has moved stays ahead of the consumer. */
static void
move_to(Cursor *cursor, Position position)
{
	cursor->mark = position_equals(cursor->own, cursor->mark) ?
					   position :
					   position_max(cursor->mark, position);
	cursor->own = position;
}

void
cursor_poll(const Dataset *topic, Cursor *cursor)
{
	Poll poll = {topic, cursor};
	const ErrorData *error;
	int sqlstate;

	Assert(cursor->slot || cursor->query);
	cursor->problem = NULL;
	if (cursor->slot)
		cursor->problem = read_slot(cursor, &sqlstate);
	else if ((error = try_query(&poll)) != NULL)
		cursor->problem = psprintf("its query fails: %s", failure_text(error));
	else if (poll.is_null)
		cursor->problem = "its query gives no id";
	else
		move_to(cursor, (Position){0, poll.id});
}

/* Another transaction that has it locked is polling it too, or dropping it. */
static void
save_poll(const Cursor *cursor)
{
	query("UPDATE reclaim.topic_cursor SET entry = $3,"
		  " own_ledger = CASE WHEN $4 < $3 THEN 0 END, own_entry = nullif($4, $3),"
		  " moved_at = CASE WHEN entry = $3 THEN moved_at ELSE clock_timestamp() END,"
		  " problem = $5, problem_since = CASE WHEN $5 IS NOT NULL"
		  "  THEN coalesce(problem_since, clock_timestamp()) END"
		  " WHERE ctid = (SELECT ctid FROM reclaim.topic_cursor"
		  "  WHERE topic_id = $1 AND name = $2"
		  "   AND (slot, query) IS NOT DISTINCT FROM ($6, $7)"
		  "   AND (entry, coalesce(own_entry, entry), problem) IS DISTINCT FROM ($3, $4, $5)"
		  "  FOR NO KEY UPDATE SKIP LOCKED)",
		  q_int(cursor->topic), q_text(cursor->name),
		  q_bigint(cursor->mark.entry), q_bigint(cursor->own.entry),
		  q_text(cursor->problem), q_text(cursor->slot),
		  q_text(cursor->query));
}

List *
cursors_poll(const Dataset *topic)
{
	List *cursors = cursors_of(topic->id);
	List *problems = NIL;

	foreach_ptr(Cursor, cursor, cursors)
		if (cursor->slot || cursor->query)
		{
			cursor_poll(topic, cursor);
			save_poll(cursor);
			if (cursor->problem)
				problems =
					lappend(problems,
							psprintf("cursor \"%s\" holds every partition: %s",
									 cursor->name, cursor->problem));
		}
	(void) problems_record(topic->id, problems);
	cursors_sort(cursors);
	return cursors;
}
