/*
 * catalog.c
 *		Finding a table's partitions in PostgreSQL's catalog.
 *
 * Only the bounds there count, never a name.  The catalog is read with plain
 * queries, which wait for nobody's lock on the tables themselves.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "compat/foreach.h"
#include "model/object_state.h"
#include "partition/catalog.h"

char *
relation_name(Oid relation)
{
	const char *name = get_rel_name(relation);
	const char *schema = get_namespace_name(get_rel_namespace(relation));

	return name && schema ? quote_qualified_identifier(schema, name) : NULL;
}

Oid
relation_named(const char *name)
{
	List *parts;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts))
		return InvalidOid;
	if (list_length(parts) == 1)
		return RelnameGetRelid(linitial(parts));
	if (list_length(parts) != 2)
		return InvalidOid;
	return get_relname_relid(lsecond(parts),
							 get_namespace_oid(linitial(parts), true));
}

bool
relation_is_within(Oid relation, Oid other)
{
	return relation == other ||
		   (get_rel_relispartition(relation) &&
			list_member_oid(get_partition_ancestors(relation), other));
}

Oid
partitions_relation(const Store *store)
{
	const Row *row =
		result_first(query_stores("SELECT relation FROM",
								  "WHERE store_id = $1", q_int(store->id)));

	return row ? row_oid(row, 0) : InvalidOid;
}

bool
partitions_have_dropped(const Store *store)
{
	return query_stores("SELECT FROM",
						"WHERE store_id = $1 AND NOT isempty(dropped)",
						q_int(store->id))
			   ->nrows > 0;
}

static void
refuse_table(const char *name, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("table %s cannot be a partitions store", name),
			errdetail_internal("%s", detail),
			errhint(
				"It must be partitioned by range, on one column of an integer, date or timestamp type."));
}

bool
partitions_set_key_type(PartitionedTable *table, Oid type)
{
	table->key_type = type = getBaseType(type);
	table->is_by_time =
		type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
	return table->is_by_time || type == INT2OID || type == INT4OID ||
		   type == INT8OID;
}

PartitionedTable *
partitions_describe(const Store *store, Oid relation)
{
	PartitionedTable *table = palloc0(sizeof(PartitionedTable));
	const Row *row =
		query_row("SELECT c.relowner, c.relpersistence = 't', k.partstrat = 'r',"
				  " CASE WHEN k.partnatts = 1 THEN a.attname::text END,"
				  " a.atttypid, o.opcdefault"
				  " FROM pg_class c"
				  " LEFT JOIN pg_partitioned_table k ON k.partrelid = c.oid"
				  " LEFT JOIN pg_opclass o ON o.oid = k.partclass[0]"
				  " LEFT JOIN pg_attribute a"
				  "  ON a.attrelid = c.oid AND a.attnum = k.partattrs[0]"
				  " WHERE c.oid = $1",
				  q_oid(relation));

	*table = (PartitionedTable){store, relation, relation_name(relation),
								.position = BOUND_MIN};
	if (row == NULL || table->name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the table of store \"%s\" no longer exists",
					   store->name),
				errhint(
					"Forget its dataset and then the store, with reclaim_forget()."));
	if (!has_privs_of_role(store->owner, row_oid(row, 0)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the owner of store \"%s\" must own table %s",
					   store->name, table->name),
				errdetail("Partitions are sealed and dropped as that role."));
	if (row_bool(row, 1))
		refuse_table(table->name, "It is temporary.");
	if (!row_bool(row, 2))
		refuse_table(table->name, "It is not partitioned by range.");
	if (row_is_null(row, 3))
		refuse_table(table->name, "Its key is not a single column.");

	table->key_column = row_text(row, 3);
	if (!partitions_set_key_type(table, row_oid(row, 4)))
		refuse_table(table->name, psprintf("Its key is of type %s.",
										   format_type_be(table->key_type)));
	if (!row_bool(row, 5))
		refuse_table(table->name, "Its key is not in its type's usual order.");
	return table;
}

PartitionedTable *
partitions_table(const Store *store)
{
	return partitions_describe(store, partitions_relation(store));
}

/* The columns of partitions_list()'s query */
enum
{
	RELATION,
	NAME,
	RELKIND,
	BOUND,
	IS_DETACHING,
	HAS_TRIGGER,
	GUARDS_DEFAULT,
	OBJECT,
	KEY,
	BYTES,
	CREATED_AT,
	IS_LIVE,
	IS_DELETING,
	LOWER_KEY,
	UPPER_KEY,
	BLOCKS,
	REWRITE,
	SEAL,
	SEAL_HOLDS,
};

static Entry *
entry_from_row(const PartitionedTable *table, const Row *row)
{
	Entry *entry = palloc0(sizeof(Entry));
	Partition *partition = &entry->partition;

	partition->relation = row_oid(row, RELATION);
	partition->key = partition->name = row_text(row, NAME);
	partition->is_detaching = row_bool(row, IS_DETACHING);
	partition->is_live = true;
	partition->created_at = GetCurrentTimestamp();
	entry->relkind = DatumGetChar(row->values[RELKIND]);
	partition->is_plain = entry->relkind == RELKIND_RELATION;
	entry->has_trigger = row_bool(row, HAS_TRIGGER);
	entry->guards_default = row_bool(row, GUARDS_DEFAULT);
	entry->is_recorded = !row_is_null(row, LOWER_KEY);
	entry->blocks = -1;
	entry_set_bounds(table, entry, row_text(row, BOUND));

	/* Attached again with other bounds, it is not the object that was judged. */
	if (row_is_null(row, OBJECT) ||
		row_bigint(row, LOWER_KEY) != entry->lower_key ||
		row_bigint(row, UPPER_KEY) != entry->upper_key)
		return entry;

	partition->object = row_bigint(row, OBJECT);
	partition->key = row_text(row, KEY);
	partition->bytes = row_bigint(row, BYTES);
	partition->created_at = row_time(row, CREATED_AT);
	partition->is_live = row_bool(row, IS_LIVE);
	partition->is_deleting = row_bool(row, IS_DELETING);
	partition->rewrite = row_bigint(row, REWRITE);
	entry->blocks = row_bigint(row, BLOCKS);
	entry->recorded_seal = row_int(row, SEAL);
	partition->seal =
		row_bool(row, SEAL_HOLDS) ? entry->recorded_seal : SEAL_NONE;
	return entry;
}

/* By their bounds, and the DEFAULT partition last */
static int
compare_entries(const ListCell *a, const ListCell *b)
{
	const Entry *x = lfirst(a);
	const Entry *y = lfirst(b);

	if (x->partition.is_default != y->partition.is_default)
		return x->partition.is_default ? 1 : -1;
	if (x->lower_key != y->lower_key)
		return x->lower_key < y->lower_key ? -1 : 1;
	return (x->upper_key > y->upper_key) - (x->upper_key < y->upper_key);
}

PartitionedTable *
partitions_list(const Store *store)
{
	PartitionedTable *table = partitions_table(store);

	/* clang-format off */
	foreach_row(row, query(
		"SELECT c.oid, format('%I.%I', n.nspname, c.relname), c.relkind,"
		" c.relpartbound::text, i.inhdetachpending,"
		" c.relhastriggers AND EXISTS (SELECT FROM pg_trigger"
		"  WHERE tgrelid = c.oid AND tgname = '" ROW_TRIGGER "' OFFSET 0),"
		" c.relhastriggers AND EXISTS (SELECT FROM pg_trigger"
		"  WHERE tgrelid = c.oid AND tgname = '" DEFAULT_TRIGGER "'"
		"   AND tgenabled = 'A' OFFSET 0),"
		" o.id, o.key, o.bytes, o.created_at, o.state =" SQL_LIVE ","
		" o.state =" SQL_DELETING ", p.lower_key, p.upper_key, p.blocks,"
		" p.rewrite_id, p.seal, p.seal > 0 AND" SEAL_STANDS
		" FROM pg_inherits i"
		" CROSS JOIN LATERAL (SELECT * FROM pg_class"
		"  WHERE oid = i.inhrelid OFFSET 0) c"
		" CROSS JOIN LATERAL (SELECT nspname FROM pg_namespace"
		"  WHERE oid = c.relnamespace OFFSET 0) n"
		" LEFT JOIN LATERAL (SELECT * FROM reclaim.partition"
		"  WHERE store_id = $2 AND relation = c.oid OFFSET 0) p ON true"
		" LEFT JOIN LATERAL (SELECT * FROM reclaim.object"
		"  WHERE id = p.id AND NOT p.is_retired OFFSET 0) o ON true"
		" WHERE i.inhparent = $1",
		q_oid(table->relation), q_int(store->id)))
		table->partitions =
			lappend(table->partitions, entry_from_row(table, row));
	/* clang-format on */
	list_sort(table->partitions, compare_entries);
	return table;
}

/* Neither waits for the lock nor keeps it.  Returns -1 if it is not free. */
static int64
measure_unless_locked(Oid relation, int64 (*measure)(Relation))
{
	Relation opened;
	int64 size = -1;

	if (!ConditionalLockRelationOid(relation, AccessShareLock))
		return -1;
	opened = try_relation_open(relation, NoLock);
	if (opened)
	{
		size = measure(opened);
		relation_close(opened, NoLock);
	}
	UnlockRelationOid(relation, AccessShareLock);
	return size;
}

static int64
count_blocks(Relation relation)
{
	return RELKIND_HAS_STORAGE(relation->rd_rel->relkind) ?
			   RelationGetNumberOfBlocks(relation) :
			   0;
}

static int64
count_bytes(Relation relation)
{
	int64 bytes = DatumGetInt64(
		DirectFunctionCall1(pg_total_relation_size,
							ObjectIdGetDatum(RelationGetRelid(relation))));

	if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		foreach_row(row,
					query("SELECT inhrelid FROM pg_inherits WHERE inhparent = $1",
						  q_oid(RelationGetRelid(relation))))
		{
			int64 part = relation_bytes(row_oid(row, 0));

			bytes += Max(part, 0);
		}
	return bytes;
}

int64
relation_bytes(Oid relation)
{
	return measure_unless_locked(relation, count_bytes);
}

/* The whole size costs a dozen system calls: get it if the heap's changed. */
static void
measure(Entry *entry)
{
	Partition *partition = &entry->partition;
	int64 blocks = measure_unless_locked(partition->relation, count_blocks);
	int64 bytes;

	if (blocks < 0 || (blocks == entry->blocks && partition->is_plain))
		return;
	bytes = relation_bytes(partition->relation);
	if (bytes < 0)
		return;
	entry->has_changed_size =
		bytes != partition->bytes || blocks != entry->blocks;
	entry->blocks = blocks;
	partition->bytes = bytes;
}

PartitionedTable *
partitions_read(const Store *store)
{
	PartitionedTable *table = partitions_list(store);

	foreach_entry(entry, table)
	{
		CHECK_FOR_INTERRUPTS();
		if (entry->partition.seal == SEAL_NONE)
			measure(entry);
	}
	partitions_find_position(table);
	return table;
}

Partition *
partition_of_object(const PartitionedTable *table, int64 object)
{
	foreach_ptr(Partition, partition, table->partitions)
		if (partition->object == object && object != 0)
			return partition;
	return NULL;
}

Partition *
partition_named(const PartitionedTable *table, const char *name)
{
	Oid relation = relation_named(name);
	Oid beside =
		relation_named(psprintf("%s.%s",
								quote_identifier(get_namespace_name(
									get_rel_namespace(table->relation))),
								name));
	Partition *found = NULL;

	foreach_ptr(Partition, partition, table->partitions)
		if (partition->relation == relation ||
			(partition->relation == beside && found == NULL))
			found = partition;
	return found;
}

Oid
partitions_sequence(const PartitionedTable *table, const char *column)
{
	const Row *row =
		query_row("SELECT s.seqrelid FROM pg_sequence s WHERE s.seqrelid IN ("
				  " SELECT objid FROM pg_depend"
				  "  WHERE refclassid = 'pg_class'::regclass AND refobjid = $1"
				  "   AND refobjsubid = $2 AND classid = refclassid AND deptype = 'i'"
				  " UNION ALL"
				  " SELECT d.refobjid FROM pg_attrdef a JOIN pg_depend d"
				  "   ON d.classid = 'pg_attrdef'::regclass AND d.objid = a.oid"
				  "  WHERE a.adrelid = $1 AND a.adnum = $2"
				  "   AND d.refclassid = 'pg_class'::regclass)",
				  q_oid(table->relation),
				  q_int(get_attnum(table->relation, column)));

	return row ? row_oid(row, 0) : InvalidOid;
}

bool
store_owns_relation(const Store *store, Oid relation)
{
	const Row *row = query_row("SELECT relowner FROM pg_class WHERE oid = $1",
							   q_oid(relation));

	return row && has_privs_of_role(store->owner, row_oid(row, 0));
}
