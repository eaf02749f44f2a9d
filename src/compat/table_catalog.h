/*
 * table_catalog.h
 *		Changes to a table that no statement makes in the way that we need.
 */
#ifndef RECLAIM_COMPAT_TABLE_CATALOG_H
#define RECLAIM_COMPAT_TABLE_CATALOG_H

/* The caller has an AccessExclusiveLock, and has checked the user's rights. */

/* Add a valid CHECK constraint without reading the rows. */
extern void table_add_proven_check(Oid relation, const char *name,
								   const char *condition);

/*
 * Make the columns of "to" the identity columns in place of their namesakes in
 * "from".  Each keeps its sequence, with its value, its grants and its OID.
 */
extern void table_move_identities(Oid from, Oid to);

/* Drop a partition's copies of its table's foreign keys, before it is dropped.
 */
extern void partition_drop_inherited_keys(Oid partition);

/*
 * The first half of DETACH PARTITION CONCURRENTLY, which FINALIZE completes.
 * This one needs a ShareUpdateExclusiveLock on both tables.  There must be no
 * DEFAULT partition, and no other partition that is being detached.
 */
extern void partition_begin_detach(Oid parent, Oid partition);

#endif
