/*
 * partition.h
 *		A partitions store, as its rule sees it.
 *
 * Each partition is an object, tied to its table by OID and keyed by its
 * qualified name.  The store adds, renames and measures these objects itself.
 * It also forgets one whose table somebody else dropped or detached, and makes
 * a condemned one live again if somebody lifted its seal.  The rule is not
 * told, so it checks what it keeps about objects against the list here.
 *
 * A rule on partitions does this:
 *
 *		when created	partitions_enlist()
 *		due				adds partitions_due()
 *		work			partitions_work()
 *		judge			partitions_to_judge(), and partition_seal()
 *		forget			partitions_forget()
 *
 * It seals a partition before it trusts what it reads there, or calls it
 * garbage.
 *
 * All but partitions_work() run in a transaction.
 */
#ifndef RECLAIM_PARTITION_PARTITION_H
#define RECLAIM_PARTITION_PARTITION_H

#include "base/schema.h"
#include "model/rule.h"

/* A query() on reclaim.partition_store, which had another name in 0.1.0 */
#define query_stores(before, after, ...) \
	(schema_version() == SCHEMA_OLDER ? \
		 query(before " reclaim.partitioned " after, ##__VA_ARGS__) : \
		 query(before " reclaim.partition_store " after, ##__VA_ARGS__))

/*
 * Bounds are int64s: an integer key's value, or else a TimestampTz.  A key of
 * type date or timestamp is read in the store's time_zone.
 */
#define BOUND_MIN PG_INT64_MIN /* MINVALUE or -infinity */
#define BOUND_MAX PG_INT64_MAX /* MAXVALUE or infinity */

typedef enum Seal
{
	SEAL_NONE,
	SEAL_NEW_ROWS, /* refuses INSERT and UPDATE */
	SEAL_ALL,	   /* and DELETE and TRUNCATE */
} Seal;

typedef struct Partition
{
	Oid relation;
	char *name;	  /* qualified and quoted, to put in SQL */
	int64 object; /* 0: not recorded yet */
	char *key;	  /* the object's; after a rename it lags behind the name */
	int64 bytes;  /* with indexes and TOAST */
	TimestampTz created_at; /* when it was first seen */
	bool is_live;			/* neither condemned nor deleting */
	bool is_deleting;

	int64 lower; /* inclusive */
	int64 upper; /* exclusive */
	bool is_default;
	bool is_plain;	   /* neither partitioned itself nor a foreign table */
	bool is_detaching; /* a DETACH CONCURRENTLY has hidden its rows */

	/*
	 * Writers have moved on from it.  Never true of a DEFAULT, MAXVALUE,
	 * current, premade or foreign partition.
	 */
	bool is_finished;

	/* If this falls back to SEAL_NONE, its rows may have changed. */
	Seal seal;
	int64 rewrite; /* the rewrite that is copying it, or 0 */
} Partition;

typedef struct PartitionedTable
{
	const Store *store;
	Oid relation;
	char *name;		  /* qualified and quoted */
	char *key_column; /* not quoted */
	Oid key_type;
	bool is_by_time;
	int64 position; /* the key that is being written now, or BOUND_MIN */

	/* Partitions in the order of their bounds, and last the DEFAULT one */
	List *partitions;
} PartitionedTable;

/*
 * The store's table, without its partitions or position.  Raises an error if
 * it is gone, or if the store's owner does not own it.  It is not locked.
 */
extern PartitionedTable *partitions_table(const Store *store);

/* The same with its partitions.  Writes nothing, and keeps no table locked. */
extern PartitionedTable *partitions_read(const Store *store);

/*
 * The same, after bringing the objects in step with the catalog.  Writes only
 * if something changed.  Raises a lock error if another transaction is at it.
 */
extern PartitionedTable *partitions_sync(const Dataset *dataset);

/* Whichever of the two suits the purpose.  A step's time starts afterwards. */
extern PartitionedTable *partitions_to_judge(const Dataset *dataset,
											 Judgement *judgement);

/* The dataset whose objects the partitions are, or NULL if the store has none */
extern Dataset *partitions_dataset(int32 store);

/* Each returns NULL if there is none.  A user's name may be unqualified. */
extern Partition *partition_of_object(const PartitionedTable *table,
									  int64 object);
extern Partition *partition_named(const PartitionedTable *table,
								  const char *name);

/* The sequence behind an identity column or a nextval() default, or 0 */
extern Oid partitions_sequence(const PartitionedTable *table,
							   const char *column);

/* A bound as the text of a value of the key's type, or MINVALUE or MAXVALUE */
extern char *partition_bound_text(const PartitionedTable *table, int64 bound);

/* The Hold, of kind "open", that says why a partition is not finished */
extern Hold *partition_open_hold(const PartitionedTable *table,
								 const Partition *partition);

/*
 * Seal a finished partition of a synced table, unless it is sealed as tightly
 * already.  When this returns NULL every writer of the partition has ended, so
 * the next query sees its rows for good.  Otherwise nothing has changed, and
 * the Hold names who is in the way: set pass->waiting, and try again later.
 *
 * Would-be writers wait until the transaction ends; readers do not.  So commit
 * before a long read.
 */
extern Hold *partition_seal(const PartitionedTable *table,
							Partition *partition, Seal seal);

/* For explain and dry runs: the Hold that sealing would meet now, or NULL */
extern Hold *partition_seal_hold(const Partition *partition);

/* Let a live partition take rows again.  Waits for no reader or writer. */
extern void partition_unseal(const PartitionedTable *table,
							 Partition *partition);

/* For a new dataset: partitions_sync(), and a warning if pg_partman drops too */
extern PartitionedTable *partitions_enlist(const Dataset *dataset);

/* The ids of the rule's datasets on partitions: time alone makes them due. */
extern List *partitions_due(const Rule *rule);

/* Between steps: finish a cancelled detach, and guard a new DEFAULT partition.
 */
extern void partitions_work(const Dataset *dataset, Pass *pass);

/* Abandon the dataset's rewrites, and take our triggers off its tables. */
extern void partitions_forget(const Dataset *dataset);

#endif
