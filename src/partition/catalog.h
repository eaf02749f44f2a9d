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

/* Run a statement, put together as by psprintf(), as the store's owner. */
#define store_ddl(store, ...) query_as((store)->owner, psprintf(__VA_ARGS__))

/* Qualified and quoted; NULL if there is no such table */
extern char *relation_name(Oid relation);

/* The table that a user means, by their search_path, or 0 */
extern Oid relation_named(const char *name);

extern bool store_owns_relation(const Store *store, Oid relation);

/* The store's table, unchecked */
extern Oid partitions_relation(const Store *store);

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

/* "lowerdatums" or "upperdatums" of a bound, as SQL */
extern char *bound_sql(const PartitionedTable *table, const List *datums);

/* Call as the store's owner, in its time zone, with values printed exactly. */
extern void call_for_store(const Store *store, void (*function)(void *),
						   void *arg);

/* position.c: set the table's position, and which partitions are finished. */
extern void partitions_find_position(PartitionedTable *table);

/* Is it the other table, or a partition of it at any depth? */
extern bool relation_is_within(Oid relation, Oid other);

#endif
