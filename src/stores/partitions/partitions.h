/*
 * partitions.h
 *		The partitions store: the partitions of one table.
 */
#ifndef RECLAIM_STORES_PARTITIONS_PARTITIONS_H
#define RECLAIM_STORES_PARTITIONS_PARTITIONS_H

#include "model/kind.h"

extern const StoreKind partitions_kind;

#endif
