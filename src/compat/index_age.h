/*
 * index_age.h
 *		May a snapshot use an index that is younger than it is?
 *
 * This is the planner's test, in get_relation_info().  It reads rd_indextuple,
 * which is the same in PostgreSQL 15 to 18.
 */
#ifndef RECLAIM_COMPAT_INDEX_AGE_H
#define RECLAIM_COMPAT_INDEX_AGE_H

#include "access/htup_details.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

static inline bool
index_is_too_new(Relation index, Snapshot snapshot)
{
	return index->rd_index->indcheckxmin &&
		   !TransactionIdPrecedes(HeapTupleHeaderGetXmin(
									  index->rd_indextuple->t_data),
								  snapshot->xmin);
}

#endif
