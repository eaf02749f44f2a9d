/*
 * node_fence.h
 *		The fences on a node: putting them up, marking, and settling them.
 */
#ifndef RECLAIM_RULES_GC_CLUSTER_NODE_FENCE_H
#define RECLAIM_RULES_GC_CLUSTER_NODE_FENCE_H

#include "rules/gc/cluster/call.h"

/* Bring the nodes' fences in line with our objects, unless a purge is at work.
 */
extern void nodes_settle(const Dataset *collection, const List *nodes);

extern void serve_fences(NodeCall *call);
extern void serve_settle(NodeCall *call);

#endif
