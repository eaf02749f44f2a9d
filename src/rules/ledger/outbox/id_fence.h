/*
 * id_fence.h
 *		The fences that keep rows from being inserted behind a topic's horizon.
 *
 * No row may be written at or below a fence's id, except by its holders: the
 * transactions that had drawn from the sequence when it was added.  A fence
 * with no holders is a horizon.
 */
#ifndef RECLAIM_RULES_LEDGER_OUTBOX_ID_FENCE_H
#define RECLAIM_RULES_LEDGER_OUTBOX_ID_FENCE_H

#include "base/query.h"

/* Virtual transaction ids, as compat/sequence.h gives them */
typedef struct FenceHolders
{
	int64 *ids;
	int count;
} FenceHolders;

/* When the library is preloaded: ask for the memory that speeds writers up. */
extern void id_fences_request_memory(void);

extern bool fence_holders_include(const FenceHolders *holders, int64 vxid);

/* Returns its ctid. */
extern QueryArg id_fence_add(int32 topic, int64 id,
							 const FenceHolders *holders);

/*
 * The highest horizon that the snapshot sees, or PG_INT64_MIN.  Those of this
 * transaction count only with "trust_own".
 */
extern int64 id_fences_horizon(int32 topic, Snapshot snapshot, bool trust_own);

/* Refuse every new row because the backlog is full, or stop doing so. */
extern void id_fences_set_full(int32 topic, bool is_full);

/*
 * Raises an error unless this transaction may write a row with this id.  A
 * replicated row is reported instead.
 */
extern void id_fences_admit(int32 topic, Oid table, Oid sequence, int64 id);

#endif
