/*
 * catalog.h
 *		What the files of this folder know of a partition, beyond partition.h.
 */
#ifndef RECLAIM_PARTITION_CATALOG_H
#define RECLAIM_PARTITION_CATALOG_H

#include "nodes/parsenodes.h"

#include "partition/partition.h"

/* Every Partition is the head of one of these. */
typedef struct Entry
{
	Partition partition;
	char relkind;
	PartitionBoundSpec *bound;

	/* The bounds as key_as_int64() gives them, which no time zone changes */
	int64 lower_key;
	int64 upper_key;

	bool is_recorded;	/* it has a row, though maybe of other bounds */
	Seal recorded_seal; /* stands only while its triggers do */
	int64 blocks;		/* of its heap, when "bytes" was measured */
	bool has_changed_size;
	bool has_trigger;	 /* the one that seals and mirrors, in any state */
	bool guards_default; /* it has the DEFAULT partition's, and that is on */
} Entry;

/* Keys as key_as_int64() gives them, without the upper one */
typedef struct KeyRange
{
	int64 lower;
	int64 upper;
} KeyRange;

#define foreach_entry(entry, table) \
	foreach_ptr(Entry, entry, (table)->partitions)

static inline const Entry *
entry_of(const Partition *partition)
{
	return (const Entry *) partition;
}

/* The names of our triggers on users' tables */
#define ROW_TRIGGER "pg_reclaim_rows"
#define TRUNCATE_TRIGGER "pg_reclaim_truncate"
#define DEFAULT_TRIGGER "pg_reclaim_default"
#define CONVERSION_TRIGGER "pg_reclaim_convert"

/* The first one's argument is an object's id, or else this. */
#define NOT_YET_AN_OBJECT 0

/* SQL: is that trigger in force for the row "p" of reclaim.partition? */
#define TRIGGER_STANDS(name) \
	" EXISTS (SELECT FROM pg_trigger t" \
	"  WHERE t.tgrelid = p.relation AND t.tgname = '" name "'" \
	"   AND t.tgenabled = 'A' AND t.tgargs = p.id::text::bytea || '\\x00'" \
	"  OFFSET 0) "

/* SQL: and does its seal hold, if it has one? */
/* clang-format off */
#define SEAL_STANDS \
	" (" TRIGGER_STANDS(ROW_TRIGGER) "AND (p.seal < 2 OR p.is_retired" \
	" OR" TRIGGER_STANDS(TRUNCATE_TRIGGER) ")) "
/* clang-format on */

/* SQL: a grantee as GRANT spells it */
#define ROLE_NAME(oid) \
	"CASE " oid " WHEN 0 THEN 'PUBLIC' ELSE " oid "::regrole::text END"

/* SQL: what follows the table's name in the CREATE POLICY of a pg_policy row */
/* clang-format off */
#define POLICY_DEFINITION \
	"concat('AS ', CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END," \
	" ' FOR ', CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT'" \
	"  WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END," \
	" ' TO ', (SELECT string_agg(" ROLE_NAME("r") ", ', ' ORDER BY r) FROM unnest(polroles) r)," \
	" ' USING (' || pg_get_expr(polqual, polrelid) || ')'," \
	" ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')"
/* clang-format on */

/* Run a statement, put together as by psprintf(), as the store's owner. */
#define store_ddl(store, ...) query_as((store)->owner, psprintf(__VA_ARGS__))

/* Qualified and quoted; NULL if there is no such table */
extern char *relation_name(Oid relation);

/* The table that a user means, by their search_path, or 0 */
extern Oid relation_named(const char *name);

extern bool store_owns_relation(const Store *store, Oid relation);

/* The store's table, unchecked */
extern Oid partitions_relation(const Store *store);

/* Has it dropped a partition, whose keys DEFAULT must then refuse? */
extern bool partitions_have_dropped(const Store *store);

/* Set the type of the table's key.  False if a store cannot have it. */
extern bool partitions_set_key_type(PartitionedTable *table, Oid type);

/* Raises an error unless a store can be on this table. */
extern PartitionedTable *partitions_describe(const Store *store, Oid relation);

/* partitions_read() without the sizes, the position or what is finished */
extern PartitionedTable *partitions_list(const Store *store);

/* With its indexes, TOAST and partitions; -1 if it is locked or gone */
extern int64 relation_bytes(Oid relation);

/* sync.c: keeps others from changing the store's objects, until the commit */
extern void partitions_lock_objects(const Store *store);

/* Record a partition that has no object. */
extern void partition_record(const Dataset *dataset, Entry *entry);

/* Lift its seal, and make it live again unless it is deleting. */
extern void partition_rescue(int64 object);

/* bound.c: a key's value in its own unit, in an order-preserving way */
extern int64 key_as_int64(Oid type, Datum value);
extern char *key_literal(Oid type, int64 key);
extern void entry_set_bounds(const PartitionedTable *table, Entry *entry,
							 const char *bound);

/* A key of type date or timestamp is a wall-clock time in the store's zone. */
extern int64 key_as_bound(const PartitionedTable *table, int64 key);
extern int64 bound_as_key(const PartitionedTable *table, int64 bound);
extern Timestamp time_to_local(const Store *store, TimestampTz time);
extern TimestampTz time_from_local(const Store *store, Timestamp local);

/* "lowerdatums" or "upperdatums" of a bound, as SQL */
extern char *bound_sql(const PartitionedTable *table, const List *datums);

/* Call as the store's owner, in its time zone, with values printed exactly. */
extern void call_for_store(const Store *store, void (*function)(void *),
						   void *arg);

/* The same as another role */
extern void call_with_store_settings(const Store *store, Oid role,
									 void (*function)(void *), void *arg);

/* position.c: set the table's position, and which partitions are finished. */
extern void partitions_find_position(PartitionedTable *table);

/* The last value of the key's sequence.  False if none has been drawn. */
extern bool partitions_sequence_position(const PartitionedTable *table,
										 int64 *position);

/* A table that is locked counts as empty, which keeps older ones open. */
extern bool relation_has_rows(Oid relation);

/* Is it the other table, or a partition of it at any depth? */
extern bool relation_is_within(Oid relation, Oid other);

#endif
