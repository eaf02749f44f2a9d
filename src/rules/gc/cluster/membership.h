/*
 * membership.h
 *		Which nodes serve which coordinator.
 */
#ifndef RECLAIM_RULES_GC_CLUSTER_MEMBERSHIP_H
#define RECLAIM_RULES_GC_CLUSTER_MEMBERSHIP_H

#include "rules/gc/cluster/call.h"

/* Tell the nodes that they are free, and warn of those that cannot be told. */
extern void nodes_release(const Dataset *collection, const List *nodes);

/* Refuse a node, and a copy of a coordinator. */
extern void check_is_coordinator(const Dataset *collection);

extern void serve_join(NodeCall *call);
extern void serve_release(NodeCall *call);

#endif
