/*
 * idle.h
 *		Leaving a dataset on partitions out of passes that would find nothing.
 *
 * Listing the partitions costs in proportion to their number.  So a process
 * that has listed them and found nothing to do notes what could change that,
 * and in later passes looks only at those few things.  This is never a reason
 * to delete: it can only put a listing off.
 */
#ifndef RECLAIM_PARTITION_IDLE_H
#define RECLAIM_PARTITION_IDLE_H

#include "partition/partition.h"

/* How far changes had got just before a listing */
typedef struct ChangeCount
{
	uint64 invalidations;
	TransactionId xmax;
	uint32 running;
	TimestampTz time;
} ChangeCount;

typedef struct IdleTerms
{
	TimestampTz until;	  /* when the rule has work in any case, or DT_NOEND */
	bool depends_on_size; /* the partitions' sizes decide something */
	const void *state;	  /* the rule's own; it is copied */
	size_t state_size;
} IdleTerms;

extern ChangeCount partitions_count_changes(void);

/* The rule has found nothing to do in this listing.  May have no effect. */
extern void partitions_begin_idle(const Dataset *dataset,
								  const PartitionedTable *table,
								  ChangeCount before, const IdleTerms *terms);

/*
 * At the start of a dataset's visit: end its idleness if anything has changed.
 * Returns the rule's state if it goes on, and otherwise NULL.
 */
extern const void *partitions_check_idle(const Dataset *dataset);
extern void partitions_end_idle(const Dataset *dataset);

/* Later in that visit: was it found idle? */
extern bool partitions_are_idle(const Dataset *dataset,
								const Judgement *judgement);

#endif
