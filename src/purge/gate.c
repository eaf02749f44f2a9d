/*
 * gate.c
 *		What keeps a condemned object from being marked.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "base/schema.h"
#include "model/dataset.h"
#include "model/identity/binding.h"
#include "model/kind.h"
#include "model/rule.h"
#include "purge/gate.h"

/* From rows of (name, since, until) */
static List *
named_holds(const Rows *rows, const char *kind, const char *hint)
{
	List *holds = NIL;

	foreach_row(row, rows)
		holds =
			add_hold(holds, .kind = kind, .holder = row_text(row, 0),
					 .since = row_time(row, 1), .hint = hint,
					 .detail =
						 row_is_null(row, 2) ?
							 "until it is lifted" :
							 psprintf("until %s",
									  timestamptz_to_str(row_time(row, 2))));
	return holds;
}

/* The day is the last 24 hours, so that midnight never doubles the limit. */
static void
apply_brake(Gate *gate)
{
	int64 limit = setting_count(&gate->store->settings, "max_deletes_per_day");
	const Row *day;

	if (limit < 0)
		return;
	day =
		query_row("SELECT sum(objects)::bigint, max(minute) FROM reclaim.tally"
				  " WHERE store_id = $1"
				  "  AND minute > now() - interval '24 hours 1 minute'",
				  q_int(gate->store->id));
	gate->allowance = Max(limit - row_bigint(day, 0), 0);
	if (gate->allowance == 0)
		gate->suspensions =
			add_hold(gate->suspensions, .kind = "suspended",
					 .holder = "max_deletes_per_day",
					 .since = row_time(day, 1),
					 .detail =
						 psprintf("the brake allows " INT64_FORMAT
								  " deletions in 24 hours, and there were " INT64_FORMAT,
								  limit, row_bigint(day, 0)),
					 .hint =
						 "Wait, or raise max_deletes_per_day with reclaim_alter().");
}

/* In a new site, the grace starts again as soon as a pass gets to the store. */
TimestampTz
gate_resumes_at(const Store *store)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz from = RecoveryInProgress() || site_is_here(store->site) ?
						   store->grace_from :
						   now;

	return store->grace > 0 && from > now - store->grace ?
			   from + store->grace :
			   0;
}

Gate *
gate_read(const Store *store)
{
	Gate *gate = palloc0(sizeof(Gate));
	const Hold *copy = binding_hold(store);
	const Hold *version = schema_hold();
	const Hold *no_owner = owner_hold(store->owner);
	const Dataset *owner = dataset_owning(store);

	gate->store = store;
	gate->resumes_at = gate_resumes_at(store);
	gate->cutoff =
		gate->resumes_at ? DT_NOBEGIN : GetCurrentTimestamp() - store->grace;
	gate->has_pins =
		query_row("SELECT FROM reclaim.pin WHERE store_id = $1 LIMIT 1",
				  q_int(store->id)) != NULL;
	gate->suspensions =
		named_holds(query("SELECT name, since, until FROM reclaim.suspension"
						  " WHERE store_id = $1 AND (until IS NULL OR until > clock_timestamp())"
						  " ORDER BY name",
						  q_int(store->id)),
					"suspended", "Lift it with reclaim_resume().");
	if (version)
		gate->suspensions = append_hold(gate->suspensions, version);
	if (copy)
		gate->suspensions = append_hold(gate->suspensions, copy);
	if (no_owner)
		gate->suspensions = append_hold(gate->suspensions, no_owner);
	if (store->kind->suspensions)
		gate->suspensions =
			list_concat(gate->suspensions, store->kind->suspensions(store));
	if (owner && owner->rule->suspensions)
		gate->suspensions =
			list_concat(gate->suspensions, owner->rule->suspensions(owner));

	gate->allowance = PG_INT64_MAX;
	apply_brake(gate);
	if (gate->suspensions != NIL)
		gate->allowance = 0;
	return gate;
}

bool
gate_grace_is_over(const Gate *gate, const Removal *removal)
{
	return removal->is_erased || removal->condemned_at <= gate->cutoff;
}

bool
gate_readers_are_done(const Gate *gate, const Horizon *horizon,
					  const Removal *removal)
{
	return horizon_has_passed(horizon, removal->condemned_xid) ||
		   !setting_bool(&gate->store->settings, "wait_for_snapshots");
}

List *
gate_pins(const Gate *gate, const char *key)
{
	if (!gate->has_pins)
		return NIL;
	return named_holds(query("SELECT name, since, until FROM reclaim.pin"
							 " WHERE store_id = $1 AND key = $2"
							 "  AND (until IS NULL OR until > clock_timestamp())"
							 " ORDER BY name",
							 q_int(gate->store->id), q_text(key)),
					   "pin", "Lift it with reclaim_unpin().");
}

void
gate_count_marks(const Store *store, int64 count)
{
	query("DELETE FROM reclaim.tally"
		  " WHERE store_id = $1 AND minute < now() - interval '25 hours'",
		  q_int(store->id));
	query("INSERT INTO reclaim.tally AS t"
		  " VALUES ($1, date_trunc('minute', now()), $2)"
		  " ON CONFLICT (store_id, minute) DO UPDATE SET objects = t.objects + $2",
		  q_int(store->id), q_bigint(count));
}
