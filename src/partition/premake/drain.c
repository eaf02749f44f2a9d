/*
 * drain.c
 *		Giving the rows that overflowed into DEFAULT a partition.
 *
 * The DEFAULT table itself becomes that partition, and a new one takes its
 * name.  The rows stay where they are.  So every snapshot sees each of them
 * once, no trigger fires, and a replication slot has nothing to send again.
 * Only strays, whose keys are outside the new partition, move to the new table.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "model/replication/publication.h"
#include "partition/create.h"
#include "partition/premake/drain.h"
#include "partition/seal.h"

/* They are copied while users wait. */
#define MAX_STRAYS 10000

typedef struct Drain
{
	const PartitionedTable *table;
	KeyRange range;
	Oid old;
	Oid successor;
} Drain;

static void
refuse(const Drain *drain, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot make a partition of the rows in %s",
				   relation_name(drain->old)),
			errdetail_internal("%s", detail), errhint("%s", hint));
}

/* SQL that is true of a stray */
static char *
stray_condition(const Drain *drain)
{
	const PartitionedTable *table = drain->table;
	const char *key = quote_identifier(table->key_column);

	return psprintf("(%s >= %s%s) IS NOT TRUE", key,
					key_literal(table->key_type, drain->range.lower),
					drain->range.upper == BOUND_MAX ?
						"" :
						psprintf(" AND %s < %s", key,
								 key_literal(table->key_type,
											 drain->range.upper)));
}

/* Whatever follows this table would follow it into the range, and expire. */
static void
check_dependents(const Drain *drain)
{
	const Row *row =
		query_row("SELECT pg_describe_object(classid, objid, 0) FROM pg_depend"
				  " WHERE refclassid = 'pg_class'::regclass AND refobjid = $1"
				  "  AND classid IN ('pg_rewrite'::regclass, 'pg_proc'::regclass,"
				  "   'pg_publication_rel'::regclass) LIMIT 1",
				  q_oid(drain->old));

	if (row)
		refuse(drain,
			   psprintf("Another object depends on that table: %s.",
						row_text(row, 0)),
			   "Drop that, or move the rows yourself.");
}

/* A slot would take the move of a stray for a DELETE and an INSERT. */
static void
check_strays(const Drain *drain, int64 strays)
{
	const char *hint =
		psprintf("Delete or move the rows WHERE %s.", stray_condition(drain));

	if (strays > MAX_STRAYS)
		refuse(drain,
			   psprintf("It has %lld rows with other keys too.",
						(long long) strays),
			   hint);
	if (strays > 0 &&
		query_row("SELECT FROM pg_replication_slots"
				  " WHERE database = current_database() LIMIT 1"))
		refuse(drain,
			   "It has rows with other keys too, which a replication slot would get twice.",
			   hint);
}

/* Neither table is attached, so the whole table's triggers do not fire. */
static void
move_strays(const Drain *drain)
{
	const Store *store = drain->table->store;
	const char *columns =
		row_text(query_row("SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute"
						   " WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped"
						   "  AND attgenerated = ''",
						   q_oid(drain->old)),
				 0);

	store_ddl(store,
			  "WITH moved AS (DELETE FROM %s WHERE %s RETURNING %s)"
			  " INSERT INTO %s (%s) SELECT * FROM moved",
			  relation_name(drain->old), stray_condition(drain), columns,
			  relation_name(drain->successor), columns);
}

/* A pin on DEFAULT was meant to keep these rows. */
static void
copy_pins(const Drain *drain)
{
	query("INSERT INTO reclaim.pin SELECT store_id, $3, name, since, until"
		  " FROM reclaim.pin WHERE store_id = $1 AND key = $2 ON CONFLICT DO NOTHING",
		  q_int(drain->table->store->id),
		  q_text(relation_name(drain->successor)),
		  q_text(relation_name(drain->old)));
}

void
drain_default(const Headroom *headroom, KeyRange range, int64 strays)
{
	const PartitionedTable *table = headroom->table;
	const Store *store = table->store;
	Drain drain = {table, range, headroom->default_partition};
	Oid schema = get_rel_namespace(drain.old);
	const char *name = get_rel_name(drain.old);

	check_dependents(&drain);
	check_strays(&drain, strays);
	store_ddl(store, "ALTER TABLE %s DETACH PARTITION %s",
			  relation_name(table->relation), relation_name(drain.old));
	seal_drop_triggers(store, drain.old);
	store_ddl(store, "ALTER TABLE %s RENAME TO %s", relation_name(drain.old),
			  quote_identifier(
				  partition_range_name(table, schema, range.lower)));
	drain.successor =
		partition_create_table(store, drain.old, schema, name,
							   "INCLUDING CONSTRAINTS INCLUDING INDEXES");
	if (strays > 0)
		move_strays(&drain);

	partition_attach(table, drain.old, partition_bounds_sql(table, range));
	partition_attach(table, drain.successor, "DEFAULT");
	partition_take_settings(table, drain.successor, drain.old);
	if (partitions_have_dropped(store))
		seal_guard_default(store, drain.successor);
	copy_pins(&drain);
	publication_warn_of_partition(drain.old);
}
