/*
 * health.c
 *		What the views say of a partitions store.
 *
 * Headroom and the DEFAULT partition are read when a view is, so that they are
 * right even when no pass runs.  Nothing here waits for a user's table.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "base/args.h"
#include "compat/foreach.h"
#include "model/failure.h"
#include "model/object_state.h"
#include "partition/premake/headroom.h"
#include "runtime/step.h"
#include "stores/partitions/health.h"

PG_FUNCTION_INFO_V1(reclaim_partitioned_state);

/* Rows in DEFAULT are counted up to this. */
#define MAX_COUNTED_ROWS 1000000

/* A lock that keeps us out for this long is a failure. */
#define STARVED_MS 10000

typedef struct Health
{
	const Store *store;
	bool counts_rows;

	Headroom *headroom; /* NULL: the table is locked or gone */
	int64 default_rows; /* -1: unknown */
	bool has_overflow;
	List *problems;
	Hold lock; /* the oldest that keeps us out; "since" may be 0 */
} Health;

static void
read_table(void *arg)
{
	Health *health = arg;
	Headroom *headroom = headroom_measure(health->store);
	KeyScan tail = {.last_blocks = OVERFLOW_LOOK_BLOCKS};
	KeyScan all = {.max_rows = MAX_COUNTED_ROWS};
	Oid rest = headroom ? headroom->default_partition : InvalidOid;

	health->headroom = headroom;
	if (headroom && !OidIsValid(rest))
		health->default_rows = 0;
	if (get_rel_relkind(rest) != RELKIND_RELATION ||
		!ConditionalLockRelationOid(rest, AccessShareLock))
		return;
	headroom_find_overflow(headroom, &tail);
	health->has_overflow = tail.in_range > 0;
	if (health->counts_rows)
	{
		key_scan(headroom->table, rest, &all);
		health->default_rows = all.rows;
	}
	UnlockRelationOid(rest, AccessShareLock);
}

static void
add_problem(Health *health, TimestampTz since, const char *detail,
			const char *hint)
{
	health->problems = add_hold(health->problems, .kind = "error",
								.holder = health->store->name, .since = since,
								.detail = detail, .hint = hint);
}

static bool
has_retention(const Store *store)
{
	return query_row("SELECT FROM reclaim.dataset WHERE store_id = $1 AND kind = 'topic'",
					 q_int(store->id)) != NULL;
}

static void
check_table(Health *health)
{
	const Headroom *headroom = health->headroom;
	bool premakes = setting_count(&health->store->settings, "premake") > 0;

	if (health->has_overflow && (premakes || has_retention(health->store)))
		add_problem(health, 0,
					psprintf("rows have overflowed into DEFAULT partition %s, where they never expire",
							 relation_name(headroom->default_partition)),
					premakes ?
						"The next pass gives them a partition." :
						"Set \"premake\", and a pass gives them a partition.");
	else if (headroom && premakes && headroom->partitions == 0)
		add_problem(health, 0,
					psprintf("no partition of %s takes the present value of \"%s\"",
							 headroom->table->name,
							 headroom->table->key_column),
					"See that passes run, and that the store has a \"width\".");
}

/* Premake has time to wait for a lull, as long as a partition is left. */
static void
check_setbacks(Health *health)
{
	bool has_room = health->headroom && health->headroom->partitions >= 1;

	foreach_row(row,
				query("SELECT action, hold = 'lock', message, hint, since, tried_at"
					  " FROM reclaim.partition_setback WHERE store_id = $1"
					  " UNION ALL (SELECT 'drop', true, setback_detail, NULL, deleting_at, tried_at"
					  "  FROM reclaim.object WHERE store_id = $1 AND condemned_at IS NOT NULL"
					  "   AND setback = 'lock' AND state =" SQL_DELETING
					  "ORDER BY deleting_at LIMIT 1)",
					  q_int(health->store->id)))
	{
		const char *action = row_text(row, 0);
		TimestampTz since = row_time(row, 4);

		if (!row_bool(row, 1))
		{
			add_problem(health, since, row_text(row, 2), row_text(row, 3));
			continue;
		}
		if (health->lock.since == 0 || since < health->lock.since)
			health->lock =
				(Hold){.since = since,
					   .detail = psprintf("%s: %s", action, row_text(row, 2))};
		if (TimestampDifferenceExceeds(since, row_time(row, 5), STARVED_MS) &&
			!(has_room && strcmp(action, "premake") == 0))
			add_problem(health, since,
						psprintf("cannot get the locks to %s a partition: %s",
								 action, row_text(row, 2)),
						"End that transaction, or raise the store's \"max_lock_wait\".");
	}
}

/* A table that is gone or foreign to the owner fails its dataset, or premake. */
static void
examine(Health *health)
{
	health->default_rows = -1;
	(void) attempt_in_subtransaction(read_table, health);
	check_setbacks(health);
	check_table(health);
}

List *
partitions_problems(const Store *store)
{
	Health health = {store};

	examine(&health);
	return health.problems;
}

static QueryArg
q_headroom(const Headroom *headroom)
{
	return headroom ?
			   q_datum(FLOAT8OID, Float8GetDatum(headroom->partitions)) :
			   q_null(FLOAT8OID);
}

Datum
reclaim_partitioned_state(PG_FUNCTION_ARGS)
{
	Health health = {store_if_visible(arg_int(fcinfo, 0, "store_id")), true};
	Output *output = output_begin(fcinfo);
	const Headroom *headroom;
	const Hold *problem;

	if (health.store == NULL ||
		health.store->kind->content != CONTENT_PARTITIONS)
		return (Datum) 0;
	examine(&health);
	headroom = health.headroom;
	problem = health.problems ? linitial(health.problems) : &(Hold){0};
	output_row(output, headroom ? q_int(headroom->count) : q_null(INT4OID),
			   q_headroom(headroom),
			   health.default_rows >= 0 ? q_bigint(health.default_rows) :
										  q_null(INT8OID),
			   q_text(
				   headroom && headroom->partitions > 0 ?
					   partition_bound_text(headroom->table,
											key_as_bound(headroom->table,
														 headroom->gap.lower)) :
					   NULL),
			   health.lock.since ? q_time(health.lock.since) :
								   q_null(TIMESTAMPTZOID),
			   q_text(health.lock.detail), q_text(problem->detail),
			   q_text(problem->hint));
	return (Datum) 0;
}
