/*
 * create.h
 *		Creating and attaching partitions.
 */
#ifndef RECLAIM_PARTITION_CREATE_H
#define RECLAIM_PARTITION_CREATE_H

#include "partition/catalog.h"

/*
 * An empty table with the columns of "model", and its owner.  "clauses" follow
 * the columns.  Call it through call_for_store().
 */
extern Oid partition_create_table(const Store *store, Oid model, Oid schema,
								  const char *name, const char *clauses);

/* A name in this schema that starts like the table's and ends with "suffix" */
extern char *partition_choose_name(Oid table, Oid schema, const char *suffix);

/* The same for the partition that starts at this key */
extern char *partition_range_name(const PartitionedTable *table, Oid schema,
								  int64 lower);

/* The FOR VALUES clause */
extern char *partition_bounds_sql(const PartitionedTable *table,
								  KeyRange range);

/*
 * For the rest, the caller has the locks and goes through call_for_store().
 */

extern void partition_attach(const PartitionedTable *table, Oid relation,
							 const char *bounds);

/* Leave it only the default privileges that the whole table grants too. */
extern void partition_limit_grants(const PartitionedTable *table,
								   Oid relation);

/*
 * That, and give a new, attached partition the storage parameters and the
 * replica identity of the partition "model", which may be 0.
 */
extern void partition_take_settings(const PartitionedTable *table,
									Oid relation, Oid model);

/* Create it and attach it, with those settings and the model's own indexes. */
extern void partition_create(const PartitionedTable *table, KeyRange range,
							 Oid model);

#endif
