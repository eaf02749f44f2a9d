/*
 * partitions.h
 *		The partitions store: the partitions of one table.
 */
#ifndef RECLAIM_PARTITIONS_H
#define RECLAIM_PARTITIONS_H

#include "core/kind.h"

extern const StoreKind partitions_kind;

#endif
