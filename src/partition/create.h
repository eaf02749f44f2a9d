/*
 * create.h
 *		Creating and attaching partitions.
 */
#ifndef RECLAIM_PARTITION_CREATE_H
#define RECLAIM_PARTITION_CREATE_H

#include "partition/partition.h"

/*
 * An empty table with the columns of "model", and its owner.  "clauses" follow
 * the columns.  Call it through call_for_store().
 */
extern Oid partition_create_table(const Store *store, Oid model, Oid schema,
								  const char *name, const char *clauses);

/* A name in this schema that starts like the table's and ends with "suffix" */
extern char *partition_choose_name(Oid table, Oid schema, const char *suffix);

/* In a step: make the next partition if one is due, and say whether it was. */
extern bool partitions_premake(const PartitionedTable *table);

#endif
