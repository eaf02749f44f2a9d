/*
 * gate.h
 *		What keeps a condemned object from being marked: grace, pins,
 *		snapshots, suspensions and the brake.
 *
 * The purge and explain both ask here, so they cannot disagree.
 */
#ifndef RECLAIM_PURGE_GATE_H
#define RECLAIM_PURGE_GATE_H

#include "model/removal.h"
#include "model/store.h"
#include "runtime/horizon.h"

/* SQL: does a pin hold the row "o" of reclaim.object? */
#define IS_PINNED \
	" EXISTS (SELECT FROM reclaim.pin p" \
	"  WHERE p.store_id = o.store_id AND p.key = o.key" \
	"   AND (p.until IS NULL OR p.until > clock_timestamp())" \
	"  OFFSET 0) "

typedef struct Gate
{
	const Store *store;
	TimestampTz cutoff;		/* grace is over for what was condemned by then */
	TimestampTz resumes_at; /* see gate_resumes_at() */
	List *suspensions; /* Holds on the whole store, the brake's included */
	int64 allowance;   /* how many more objects may be marked */
	bool has_pins;
} Gate;

extern Gate *gate_read(const Store *store);

/*
 * If the store's grace has started again and is not over, when it will be; or
 * else 0.  Until then nothing goes, not even what is deleting.
 */
extern TimestampTz gate_resumes_at(const Store *store);

extern bool gate_grace_is_over(const Gate *gate, const Removal *removal);
extern bool gate_readers_are_done(const Gate *gate, const Horizon *horizon,
								  const Removal *removal);
extern List *gate_pins(const Gate *gate, const char *key);

/* Count newly marked objects against the brake. */
extern void gate_count_marks(const Store *store, int64 count);

#endif
