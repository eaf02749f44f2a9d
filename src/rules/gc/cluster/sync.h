/*
 * sync.h
 *		What a coordinator and its nodes tell each other in every pass.
 */
#ifndef RECLAIM_RULES_GC_CLUSTER_SYNC_H
#define RECLAIM_RULES_GC_CLUSTER_SYNC_H

#include "rules/gc/cluster/call.h"

/*
 * Queue the nodes' losses, and pass on the changes to sessions, aliases and
 * fences.  The caller holds LOCK_JUDGE.  Returns true if there is more.
 */
extern bool nodes_sync(const Dataset *collection);

extern void serve_sync(NodeCall *call);
extern void serve_close(NodeCall *call);
extern void serve_aliases(NodeCall *call);
extern void serve_far_aliases(NodeCall *call);

#endif
