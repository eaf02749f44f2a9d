/*
 * outbox.c
 *		A topic on a partitioned table: its id column, and the guard on that.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_sequence.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "model/object.h"
#include "model/object_state.h"
#include "partition/catalog.h"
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
					"Use ALTER SEQUENCE to set CACHE 1, NO CYCLE and a positive increment."));
}

/* Raises an error unless the column can be a topic's ids. */
static Oid
find_sequence(const PartitionedTable *table, const char *column)
{
	const Row *row =
		query_row("SELECT atttypid, attnotnull FROM pg_attribute"
				  " WHERE attrelid = $1 AND attname = $2::name AND attname::text = $2 AND attnum > 0",
				  q_oid(table->relation), q_text(column));
	Oid type = row ? getBaseType(row_oid(row, 0)) : InvalidOid;
	Oid sequence;

	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("table %s has no column \"%s\"", table->name, column),
				errhint(
					"Name the column of the topic's ids in \"id_column\"."));
	if ((type != INT2OID && type != INT4OID && type != INT8OID) ||
		!row_bool(row, 1))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of table %s must be an integer, and NOT NULL",
					   column, table->name));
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
	const PartitionedTable *table = partitions_enlist(topic);
	Oid sequence =
		find_sequence(table, setting_text(&topic->settings, "id_column"));
	const char *column =
		quote_identifier(setting_text(&topic->settings, "id_column"));
	int64 start;

	store_ddl(topic->store,
			  "CREATE OR REPLACE TRIGGER " GUARD
			  " AFTER INSERT OR UPDATE OF %s ON %s"
			  " FOR EACH ROW EXECUTE FUNCTION reclaim.id_trigger('%d');"
			  "ALTER TABLE %s ENABLE ALWAYS TRIGGER " GUARD,
			  column, table->name, topic->id, table->name);
	start = find_start(table, column, sequence);
	query("INSERT INTO reclaim.outbox VALUES ($1, $2, $3, $3)",
		  q_int(topic->id), q_oid(sequence), q_bigint(start));
	(void) id_fence_add(topic->id, start, &(FenceHolders){0});
}

void
outbox_forget(const Dataset *topic)
{
	Oid table = partitions_relation(topic->store);
	QueryArg id = q_int(topic->id);

	/* Left on a table that has another owner by now, it admits every id. */
	if (store_owns_relation(topic->store, table) &&
		query_row("SELECT FROM pg_trigger WHERE tgrelid = $1 AND tgname = '" GUARD
				  "'",
				  q_oid(table)))
		store_ddl(topic->store, "DROP TRIGGER " GUARD " ON %s",
				  relation_name(table));
	partitions_forget(topic);
	query("DELETE FROM reclaim.outbox_fence WHERE topic_id = $1", id);
	query("DELETE FROM reclaim.outbox_partition WHERE topic_id = $1", id);
	query("DELETE FROM reclaim.outbox WHERE id = $1", id);
}

void
outbox_check_has_ids(const Dataset *topic)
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

	outbox_check_has_ids(topic);
	row = query_row("SELECT sequence, start FROM reclaim.outbox WHERE id = $1",
					q_int(topic->id));
	topic_require_row(row != NULL);
	*outbox = (Outbox){topic, row_oid(row, 0), row_bigint(row, 1)};
	check_sequence(outbox->sequence);
	return outbox;
}

void
outbox_check_guard(const Outbox *outbox)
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

/* Rescue first: after that, no more of these partitions can become deleting. */
int64
outbox_rescue(const Outbox *outbox, int64 after, int64 *gone)
{
	QueryArg topic = q_int(outbox->topic->id);
	int count;
	const int64 *objects =
		row_bigints(query_row("SELECT ARRAY(SELECT id FROM reclaim.outbox_partition"
							  " WHERE topic_id = $1 AND last_id > $2)",
							  topic, q_bigint(after)),
					0, &count);
	const Row *row;

	(void) objects_rescue(objects, count);
	row =
		query_row("SELECT greatest(d.last_id, t.start), greatest(d.last_id, t.gone_through)"
				  " FROM reclaim.outbox t, (SELECT max(p.last_id) FROM reclaim.outbox_partition p"
				  "  JOIN reclaim.object o ON o.id = p.id"
				  "  WHERE p.topic_id = $1 AND o.state =" SQL_DELETING
				  ") d (last_id) WHERE t.id = $1",
				  topic);
	*gone = row_bigint(row, 1);
	return row_bigint(row, 0);
}

void
outbox_removed(const Dataset *topic, QueryArg objects)
{
	query("WITH gone AS (DELETE FROM reclaim.outbox_partition WHERE id = ANY ($2) RETURNING last_id)"
		  " UPDATE reclaim.outbox SET gone_through = greatest(gone_through, (SELECT max(last_id) FROM gone))"
		  " WHERE id = $1",
		  q_int(topic->id), objects);
}
