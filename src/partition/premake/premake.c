/*
 * premake.c
 *		Making partitions ahead of the writers.
 *
 * This is the store's own work.  It needs no dataset, and neither a rule's
 * failure nor its back-off delays it.
 */
#include "postgres.h"

#include "base/schema.h"
#include "compat/foreach.h"
#include "model/failure.h"
#include "model/identity/binding.h"
#include "partition/create.h"
#include "partition/drop.h"
#include "partition/locks.h"
#include "partition/premake/drain.h"
#include "partition/premake/premake.h"
#include "partition/setback.h"

/* So that a table far behind its writers does not take up a whole pass */
#define MAX_PREMADE_AT_ONCE 32

/* If the table is further behind than this, one partition bridges the gap. */
#define MAX_WIDTHS_BEHIND 100

/* With less than a partition left, a stall is better than a failed INSERT. */
#define URGENT_LOCK_WAIT_MS 5000

/* How often the worker looks at an integer key: usually, and when it moves */
#define POLL_MS 200
#define BUSY_POLL_MS 20

typedef struct Premake
{
	int32 store_id;
	Pass *pass;
	const Store *store;
	const Headroom *headroom;
	LockLimit limit;
	bool locks_writers;
	KeyScan overflow;
	int made; /* in this step */
	const ErrorData *error;
} Premake;

static bool
is_urgent(const Headroom *headroom)
{
	return headroom->partitions < 1;
}

static void
check_width(const Headroom *headroom)
{
	const Store *store = headroom->table->store;

	if (headroom->width.keys == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("store \"%s\" needs a \"width\" to make partitions",
					   store->name),
				OidIsValid(headroom->model) ?
					errdetail("Partition %s is too wide to go by.",
							  relation_name(headroom->model)) :
					errdetail("The table has no partition to go by."),
				errhint("Set one: SELECT reclaim_alter(%s, 'width', '%s');",
						quote_literal_cstr(store->name),
						headroom->table->is_by_time ? "1 day" : "1000000"));
}

/* All of DEFAULT is read only if it must be, because it may be large. */
static void
find_overflow(Premake *premake, bool gives_way)
{
	bool is_short = headroom_is_short(premake->headroom);

	premake->overflow =
		(KeyScan){.last_blocks = OVERFLOW_LOOK_BLOCKS, .gives_way = gives_way};
	if (!is_short && !premake->pass->only_chores)
		headroom_find_overflow(premake->headroom, &premake->overflow);
	if (is_short || premake->overflow.in_range > 0)
	{
		premake->overflow.last_blocks = 0;
		headroom_find_overflow(premake->headroom, &premake->overflow);
	}
}

static bool
has_overflow_below(const Premake *premake, int64 key)
{
	return premake->overflow.in_range > 0 &&
		   (premake->overflow.lowest < key || key == BOUND_MAX);
}

/* The partition that starts here.  One takes all of the overflow. */
static KeyRange
next_range(const Premake *premake, int64 lower)
{
	const Headroom *headroom = premake->headroom;
	const PartitionedTable *table = headroom->table;
	Width width = headroom->width;
	int64 target = premake->overflow.in_range > 0 ? premake->overflow.lowest :
													headroom->position;
	int64 upper = width_add(table, width, lower, 1);

	if (width_add(table, width, lower, MAX_WIDTHS_BEHIND) < target)
		upper = width_step_past(table, width, lower, target - 2 * width.keys);
	if (has_overflow_below(premake, upper))
		upper =
			width_step_past(table, width, lower, premake->overflow.highest);
	return (KeyRange){lower, Min(upper, headroom->gap.upper)};
}

/* Make the partition that starts here, and return where it ends. */
static int64
make_partition(Premake *premake, int64 lower)
{
	const Headroom *headroom = premake->headroom;
	KeyScan *overflow = &premake->overflow;
	KeyRange range = next_range(premake, lower);

	if (has_overflow_below(premake, range.upper))
	{
		drain_default(headroom, range, overflow->rows - overflow->in_range);
		overflow->in_range = 0;
	}
	else
		partition_create(headroom->table, range, headroom->model);
	premake->made++;
	return range.upper;
}

/*
 * Make partitions until there are enough, or the time is up.  The last one has
 * the usual width, because without the setting it is the model for the next.
 */
static void
fill_gap(void *arg)
{
	Premake *premake = arg;
	const Headroom *headroom = premake->headroom;
	int64 missing =
		setting_count(&premake->store->settings, "premake") - headroom->ahead;
	TimestampTz start = GetCurrentTimestamp();
	int64 end = headroom->gap.lower;

	while (end < headroom->gap.upper)
	{
		int64 lower = end;

		end = make_partition(premake, lower);
		missing -= lower > headroom->position;
		if (end > width_add(headroom->table, headroom->width, lower, 1))
			continue;
		if ((missing <= 0 && premake->overflow.in_range == 0) ||
			premake->made >= MAX_PREMADE_AT_ONCE ||
			TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   premake->limit.wait_ms / 10))
			return;
	}
}

/* Until we had the locks, anybody could make partitions or write to DEFAULT. */
static void
fill_gap_locked(void *arg)
{
	Premake *premake = arg;
	const Headroom *before = premake->headroom;

	premake->headroom = headroom_measure(premake->store);
	if (premake->headroom == NULL ||
		premake->headroom->default_partition != before->default_partition)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the table was changed meanwhile"));
	if (premake->locks_writers)
		find_overflow(premake, false);
	if (!headroom_is_short(premake->headroom) &&
		premake->overflow.in_range == 0)
		return;
	check_width(premake->headroom);
	call_for_store(premake->store, fill_gap, premake);
}

/*
 * A writer that was routed to DEFAULT and waits for it there would fail once
 * its key has a partition.  If there may be one, it must wait at the table.
 */
static List *
choose_locks(Premake *premake)
{
	const Headroom *headroom = premake->headroom;
	Oid parent = headroom->table->relation;
	List *requests;

	premake->locks_writers =
		OidIsValid(headroom->default_partition) &&
		(is_urgent(headroom) || premake->overflow.in_range > 0);
	requests = premake->locks_writers ?
				   request_table_lock(NIL, parent) :
				   request_lock(NIL, parent, ShareUpdateExclusiveLock);
	requests = request_tree_locks(requests, headroom->default_partition,
								  AccessExclusiveLock);
	return request_neighbour_locks(requests, parent, ShareRowExclusiveLock);
}

/* Is there work?  Sets the store, if it is ours to work on, and the headroom. */
static bool
is_due(Premake *premake)
{
	const Store *store = store_get(premake->store_id);

	if (store == NULL || binding_hold(store) || owner_hold(store->owner))
		return false;
	premake->store = store;
	if (setting_count(&store->settings, "premake") == 0)
		return false;
	premake->headroom = headroom_measure(store);
	if (premake->headroom == NULL)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("another transaction has locked the table"));
	find_overflow(premake, true);
	return headroom_is_short(premake->headroom) ||
		   premake->overflow.in_range > 0;
}

static void
premake_step(void *arg)
{
	Premake *premake = arg;

	premake->made = 0;
	if (is_due(premake))
	{
		check_width(premake->headroom);
		premake->limit = lock_limit(premake->store);
		if (is_urgent(premake->headroom) &&
			premake->limit.wait_ms < URGENT_LOCK_WAIT_MS)
			premake->limit = lock_limit_of(URGENT_LOCK_WAIT_MS);
		locks_run(premake->limit, choose_locks(premake), fill_gap_locked,
				  premake);
	}
	if (premake->store == NULL || !schema_is_current())
		return;
	setback_clear(premake->store, ACTION_PREMAKE);
	if (premake->made == 0 && !premake->pass->only_chores)
		setback_age(premake->store);
}

static void
record_setback(void *arg)
{
	const Premake *premake = arg;
	const ErrorData *error = premake->error;
	const Store *store = store_get(premake->store_id);
	Hold hold = {failure_is_lock(error) ? "lock" : "error",
				 .detail = failure_text(error), .hint = error->hint};

	if (store == NULL)
		return;
	if ((!schema_is_current() ||
		 setback_record(store, ACTION_PREMAKE, &hold) ||
		 premake->pass->is_call) &&
		!failure_is_lock(error))
		failure_warn("store", store->name, error);
}

/* When it has done all there is, in how many milliseconds there may be more */
static long
time_to_next(const Headroom *headroom, bool is_moving)
{
	if (headroom == NULL || headroom->gap.lower == BOUND_MAX)
		return NEXT_PASS;
	if (!headroom->table->is_by_time)
		return is_moving ? BUSY_POLL_MS : POLL_MS;
	if (headroom->next_start == BOUND_MAX)
		return NEXT_PASS;
	return TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
										   headroom->next_start);
}

long
partitions_premake(int32 store, Pass *pass)
{
	Premake premake = {store, pass};
	TimestampTz start = GetCurrentTimestamp();
	int made = 0;

	while ((premake.error = step_try(premake_step, &premake)) == NULL)
	{
		if (premake.made == 0)
			return time_to_next(premake.headroom, made > 0);
		if ((made += premake.made) >= MAX_PREMADE_AT_ONCE)
		{
			pass->again = true;
			return 0;
		}
	}

	(void) step_try(record_setback, &premake);
	if (!failure_is_lock(premake.error))
	{
		pass->failures++;
		return NEXT_PASS;
	}

	/* Rest for as long as we may have been in the way. */
	pass->waiting = true;
	return Max(POLL_MS,
			   TimestampDifferenceMilliseconds(start, GetCurrentTimestamp()));
}
