/*
 * region.h
 *		The region rule.
 *
 * A keyspace is cut into regions, which are sets of files or else partitions.
 * Neighbours are merged by one state machine (merge/machine.c), which reaches
 * either kind through its MergeOperations.  A file is garbage once a
 * compaction has replaced it.
 */
#ifndef RECLAIM_RULES_REGION_REGION_H
#define RECLAIM_RULES_REGION_REGION_H

#include "model/rule.h"

extern const Rule region_rule;

#endif
