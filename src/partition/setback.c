/*
 * setback.c
 *		Why the last try to make or to seal a partition failed.
 *
 * Neither function waits for a row's lock: somebody else is at the same work.
 */
#include "postgres.h"

#include "partition/setback.h"
#include "runtime/lock.h"

#define LOCK_SETBACK (LOCK_PARTITION + 1)

bool
setback_record(const Store *store, const char *action, const Hold *hold)
{
	return lock_try(LOCK_SETBACK, store->id, ExclusiveLock) &&
		   row_bool(query_row("INSERT INTO reclaim.partition_setback AS s"
							  " VALUES ($1, $2, $3, $4, $5, clock_timestamp(), clock_timestamp())"
							  " ON CONFLICT (store_id, action) DO UPDATE"
							  " SET hold = $3, message = $4, hint = $5, tried_at = clock_timestamp(),"
							  "  is_stale = false"
							  " RETURNING $4 IS DISTINCT FROM (SELECT message"
							  "  FROM reclaim.partition_setback WHERE store_id = $1 AND action = $2)",
							  q_int(store->id), q_text(action),
							  q_text(hold->kind), q_text(hold->detail),
							  q_text(hold->hint)),
					0);
}

void
setback_clear(const Store *store, const char *action)
{
	if (query_row("SELECT FROM reclaim.partition_setback"
				  " WHERE store_id = $1 AND action = $2",
				  q_int(store->id), q_text(action)) &&
		lock_try(LOCK_SETBACK, store->id, ExclusiveLock))
		query("DELETE FROM reclaim.partition_setback"
			  " WHERE store_id = $1 AND action = $2",
			  q_int(store->id), q_text(action));
}

/* The rule may no longer want that partition sealed, and does not say so. */
void
setback_age(const Store *store)
{
	const Row *row =
		query_row("SELECT is_stale FROM reclaim.partition_setback"
				  " WHERE store_id = $1 AND action = '" ACTION_SEAL "'",
				  q_int(store->id));

	if (row && row_bool(row, 0))
		setback_clear(store, ACTION_SEAL);
	else if (row && lock_try(LOCK_SETBACK, store->id, ExclusiveLock))
		query("UPDATE reclaim.partition_setback SET is_stale = true"
			  " WHERE store_id = $1 AND action = '" ACTION_SEAL "'",
			  q_int(store->id));
}
