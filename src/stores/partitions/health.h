/*
 * health.h
 *		What the views say of a partitions store.
 */
#ifndef RECLAIM_STORES_PARTITIONS_HEALTH_H
#define RECLAIM_STORES_PARTITIONS_HEALTH_H

#include "model/kind.h"

/* The store's "problems" */
extern List *partitions_problems(const Store *store);

#endif
