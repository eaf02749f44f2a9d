/*
 * keyspace.h
 *		A keyspace, and its regions of either kind.
 */
#ifndef RECLAIM_RULES_REGION_KEYSPACE_H
#define RECLAIM_RULES_REGION_KEYSPACE_H

#include "model/dataset.h"
#include "runtime/lock.h"

/* Exclusive: a region is being created, or a merge recorded. */
#define LOCK_LAYOUT LOCK_REGION
/* Exclusive: a step of this merge is being taken or undone. */
#define LOCK_MERGE_STEP (LOCK_REGION + 1)
/* Exclusive, for a session: this merge is being driven. */
#define LOCK_MERGE_DRIVER (LOCK_REGION + 2)

typedef struct Region
{
	int64 id; /* of a partition, its object */
	char *name;
	const char *state;
	int64 merge; /* the unfinished one that it is part of, or 0 */
	int64 bytes;
	TimestampTz created_at;
	bool follows_gap; /* it does not start where the one listed before ends */
	bool is_exempt;	  /* from the normalizer */
	TimestampTz period; /* the start of the one that it is in, under merge_by */

	/* Of files */
	bytea *start_key; /* NULL: unbounded */
	bytea *end_key;
	int64 files;
	int64 references;
	int64 first_seq; /* -1: none */

	/* Of a partition */
	char *lower_bound;
	char *upper_bound;
	TimestampTz first_time; /* that it takes; both are 0 with an integer key */
	TimestampTz last_time;
} Region;

/* Of a list of Regions */
extern int64 *region_ids(const List *regions);
extern QueryArg q_region_names(const List *regions);

extern bool keyspace_is_on_partitions(const Dataset *keyspace);

/* "wal" may be NULL. */
extern void keyspace_register(const Dataset *keyspace, const Dataset *wal);

extern void keyspace_lock_layout(const Dataset *keyspace);

/* NULL if it has none, or that was forgotten */
extern Dataset *keyspace_wal(const Dataset *keyspace);

/* The same, after checking that the keyspace's owner may shut its regions */
extern Dataset *keyspace_wal_checked(const Dataset *keyspace);

/* Refuses a name that a region has, or that a merge is going to give one. */
extern void keyspace_check_name_is_free(const Dataset *keyspace,
										const char *region);

/* Raises the error, which says so if another keyspace has the region. */
extern void keyspace_lacks_region(const Dataset *keyspace, const char *region);

#endif
