/*
 * outbox.c
 *		A topic on a partitioned table: its id column, and the guard on that.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_sequence.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/foreach.h"
#include "partition/catalog.h"
#include "partition/locks.h"
#include "rules/ledger/cursor.h"
#include "rules/ledger/outbox/id_fence.h"
#include "rules/ledger/outbox/outbox.h"
#include "rules/ledger/topic.h"

#define GUARD "pg_reclaim_ids"

static void
check_sequence(Oid sequence)
{
	HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence));
	FormData_pg_sequence form;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the sequence of the topic's ids was dropped"),
				errhint("Forget the topic with reclaim_forget()."));
	form = *(Form_pg_sequence) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	if (form.seqcache != 1 || form.seqcycle || form.seqincrement < 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sequence %s %s", relation_name(sequence),
					   form.seqcache != 1 ? "has a cache" :
					   form.seqcycle	  ? "has a cycle" :
											"counts down"),
				errdetail("A topic's ids must be drawn in ascending order."),
				errhint(
					"Use ALTER SEQUENCE to set CACHE 1, NO CYCLE and a positive increment. Cursors on slots and queries do not need that."));
}

static void
check_column(const PartitionedTable *table, const char *column,
			 bool needs_not_null)
{
	const Row *row =
		query_row("SELECT atttypid, attnotnull FROM pg_attribute"
				  " WHERE attrelid = $1 AND attname = $2::name AND attname::text = $2 AND attnum > 0",
				  q_oid(table->relation), q_text(column));
	Oid type = row ? getBaseType(row_oid(row, 0)) : InvalidOid;

	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("table %s has no column \"%s\"", table->name, column),
				errhint(
					"Name the column of the topic's ids in \"id_column\"."));
	if ((type != INT2OID && type != INT4OID && type != INT8OID) ||
		(needs_not_null && !row_bool(row, 1)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of table %s must be an integer%s",
					   column, table->name,
					   needs_not_null ? ", and NOT NULL" : ""),
				errhint(
					"Retention alone, and cursors on replication slots, need no \"id_column\"."));
}

void
outbox_check_id_column(const Dataset *topic)
{
	check_column(partitions_table(topic->store),
				 setting_text(&topic->settings, "id_column"), false);
}

const char *
outbox_id_column(const Outbox *outbox)
{
	return quote_identifier(
		setting_text(&outbox->topic->settings, "id_column"));
}

/* Raises an error unless a horizon can follow the column's ids. */
static Oid
find_sequence(const PartitionedTable *table, const char *column)
{
	Oid sequence;

	check_column(table, column, true);
	sequence = partitions_sequence(table, column);
	if (!OidIsValid(sequence))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("column \"%s\" of table %s has no sequence", column,
					   table->name),
				errhint(
					"Make it an identity column, or give it a nextval() default."));
	check_sequence(sequence);
	return sequence;
}

/*
 * An id below every row and every value of the sequence.  Call it after adding
 * the trigger, which waits for the writers.
 */
static int64
find_start(const PartitionedTable *table, const char *column, Oid sequence)
{
	const Row *row = result_first(
		query_as(table->store->owner,
				 psprintf("SELECT greatest(least(min(%s), (SELECT seqmin FROM pg_sequence"
						  " WHERE seqrelid = $1)), $2) - 1 FROM %s",
						  column, table->name),
				 q_oid(sequence), q_bigint(PG_INT64_MIN + 1)));

	return row_bigint(row, 0);
}

void
outbox_create(const Dataset *topic)
{
	(void) partitions_enlist(topic);
	query("INSERT INTO reclaim.outbox VALUES ($1, NULL, 0, $2)",
		  q_int(topic->id), q_bigint(PG_INT64_MIN));
}

/* Left on a table that has another owner by now, it admits every id. */
static bool
has_trigger_to_drop(const Dataset *topic)
{
	Oid table = partitions_relation(topic->store);

	return query_row("SELECT FROM pg_trigger WHERE tgrelid = $1 AND tgname = '" GUARD
					 "'",
					 q_oid(table)) &&
		   store_owns_relation(topic->store, table);
}

static void
drop_trigger(void *arg)
{
	const Dataset *topic = arg;

	if (has_trigger_to_drop(topic))
		store_ddl(topic->store, "DROP TRIGGER " GUARD " ON %s",
				  relation_name(partitions_relation(topic->store)));
}

static bool
is_guarded(const Dataset *topic)
{
	return query_row("SELECT FROM reclaim.outbox WHERE id = $1 AND sequence IS NOT NULL",
					 q_int(topic->id)) != NULL;
}

/* The trigger is made anew, because backends cache a trigger's sequence. */
void
outbox_guard(const Dataset *topic)
{
	const char *name = setting_text(&topic->settings, "id_column");
	const char *column = quote_identifier(name);
	const PartitionedTable *table;
	Oid sequence;
	int64 start;

	if (is_guarded(topic))
		return;
	table = partitions_table(topic->store);
	sequence = find_sequence(table, name);
	drop_trigger(unconstify(Dataset *, topic));
	store_ddl(topic->store,
			  "CREATE TRIGGER " GUARD " AFTER INSERT OR UPDATE OF %s ON %s"
			  " FOR EACH ROW EXECUTE FUNCTION reclaim.id_trigger('%d');"
			  "ALTER TABLE %s ENABLE ALWAYS TRIGGER " GUARD,
			  column, table->name, topic->id, table->name);
	start = find_start(table, column, sequence);
	query("UPDATE reclaim.outbox SET sequence = $2, start = $3,"
		  " gone_through = greatest(gone_through, $3) WHERE id = $1",
		  q_int(topic->id), q_oid(sequence), q_bigint(start));
	query("DELETE FROM reclaim.outbox_fence WHERE topic_id = $1",
		  q_int(topic->id));
	(void) id_fence_add(topic->id, start, &(FenceHolders){0});
}

/* Only the trigger can refuse rows when the backlog is full. */
void
outbox_fit_guard_to_cursors(const Dataset *topic)
{
	Limits limits = topic_limits(topic);
	bool is_needed = false;

	foreach_ptr(Cursor, cursor, cursors_of(topic->id))
	{
		if (cursor->slot && limits.backlog_bytes >= 0)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg(
						"a topic with \"backlog_bytes\" cannot have a cursor on a slot"),
					errdetail(
						"A slot's position does not say which rows are unread."),
					errhint("Limit it with \"ttl\"."));
		is_needed |= (!cursor->slot && !cursor->query) ||
					 (limits.backlog_bytes >= 0 && !limits.evicts);
	}
	if (is_needed)
		outbox_guard(topic);
	else if (query("UPDATE reclaim.outbox SET sequence = NULL"
				   " WHERE id = $1 AND sequence IS NOT NULL",
				   q_int(topic->id))
				 ->processed > 0)
		query("DELETE FROM reclaim.outbox_fence WHERE topic_id = $1",
			  q_int(topic->id));
}

bool
outbox_drop_idle_trigger(const Outbox *outbox)
{
	const Dataset *topic = outbox->topic;

	if (outbox->is_guarded || !has_trigger_to_drop(topic))
		return true;
	(void) topic_lock(topic->id);
	return is_guarded(topic) ||
		   locks_try(lock_limit(outbox->topic->store),
					 request_tree_locks(NIL, partitions_relation(topic->store),
										AccessExclusiveLock),
					 drop_trigger, unconstify(Dataset *, topic)) == NULL;
}

void
outbox_forget(const Dataset *topic)
{
	QueryArg id = q_int(topic->id);

	drop_trigger(unconstify(Dataset *, topic));
	partitions_forget(topic);
	query("DELETE FROM reclaim.outbox_fence WHERE topic_id = $1", id);
	query("DELETE FROM reclaim.outbox_partition WHERE topic_id = $1", id);
	query("DELETE FROM reclaim.outbox WHERE id = $1", id);
}

void
outbox_check_is_one(const Dataset *topic)
{
	if (!topic_is_on_partitions(topic))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("topic \"%s\" is not on a partitioned table",
					   topic->name),
				errdetail("Its positions are ledgers and entries, not ids."));
}

Outbox *
outbox_open(const Dataset *topic)
{
	Outbox *outbox = palloc(sizeof(Outbox));
	const Row *row;

	outbox_check_is_one(topic);
	row =
		query_row("SELECT sequence, start, gone_through FROM reclaim.outbox WHERE id = $1",
				  q_int(topic->id));
	topic_require_row(row != NULL);
	*outbox = (Outbox){.topic = topic,
					   .has_ids = !row_is_null(row, 0),
					   .is_guarded = !row_is_null(row, 0),
					   .sequence = row_oid(row, 0),
					   .start = row_bigint(row, 1),
					   .gone_through = row_bigint(row, 2)};
	if (outbox->is_guarded)
	{
		check_sequence(outbox->sequence);
		return outbox;
	}
	foreach_ptr(Cursor, cursor, cursors_of(topic->id))
		outbox->has_ids |= cursor->query != NULL;
	outbox->sequence =
		partitions_sequence(&(PartitionedTable){.relation =
													partitions_relation(
														topic->store)},
							setting_text(&topic->settings, "id_column"));
	return outbox;
}

Outbox *
outbox_open_with_sequence(const Dataset *topic)
{
	Outbox *outbox = outbox_open(topic);

	if (!outbox->is_guarded)
		outbox->sequence =
			find_sequence(partitions_table(topic->store),
						  setting_text(&topic->settings, "id_column"));
	return outbox;
}

static void
check_guard(const Outbox *outbox)
{
	const Dataset *topic = outbox->topic;
	const PartitionedTable *table = partitions_table(topic->store);
	const char *column = setting_text(&topic->settings, "id_column");
	const Row *off =
		query_row("SELECT t.oid FROM (SELECT $1 UNION ALL"
				  "  SELECT inhrelid FROM pg_inherits WHERE inhparent = $1) t (oid)"
				  " WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid"
				  "  AND tgname = '" GUARD
				  "' AND tgenabled = 'A' OFFSET 0) LIMIT 1",
				  q_oid(table->relation));

	if (find_sequence(table, column) != outbox->sequence)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("column \"%s\" of table %s does not draw from sequence %s",
					   column, table->name, relation_name(outbox->sequence)),
				errhint(
					"Undo the change, or forget the topic and create it again."));
	if (off)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("trigger %s of table %s is dropped, or not always enabled",
					   GUARD, relation_name(row_oid(off, 0))),
				errdetail("Rows may have been inserted behind the cursors."),
				errhint(
					"Check for such rows, and use ALTER TABLE ... ENABLE ALWAYS TRIGGER."));
}

void
outbox_check(const Outbox *outbox)
{
	if (outbox->is_guarded)
		check_guard(outbox);
	else if (outbox->has_ids)
		outbox_check_id_column(outbox->topic);
}

void
outbox_removed(const Dataset *topic, QueryArg objects)
{
	query("WITH gone AS (DELETE FROM reclaim.outbox_partition WHERE id = ANY ($2) RETURNING last_id)"
		  " UPDATE reclaim.outbox SET gone_through = greatest(gone_through, (SELECT max(last_id) FROM gone))"
		  " WHERE id = $1",
		  q_int(topic->id), objects);
}

/*
 * The sources' rows live on, so their going must not count as a drop of ids.
 * The new partition closed when the last of them did.
 */
void
outbox_merged(const Dataset *topic, QueryArg sources, int64 object)
{
	query("WITH old AS (DELETE FROM reclaim.outbox_partition WHERE id = ANY ($2) RETURNING closed_at)"
		  " INSERT INTO reclaim.outbox_partition (id, closed_at, topic_id, is_final, has_ids)"
		  " SELECT $3, max(closed_at), $1, false, false FROM old HAVING count(*) = cardinality($2)",
		  q_int(topic->id), sources, q_bigint(object));
}

/* The positions in another cluster's WAL mean nothing here. */
void
outbox_adopted(const Dataset *topic)
{
	query("UPDATE reclaim.outbox_partition SET last_lsn = DEFAULT WHERE topic_id = $1",
		  q_int(topic->id));
}
