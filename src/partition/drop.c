/*
 * drop.c
 *		Dropping the partitions that are deleting.
 *
 * A plain DROP TABLE, with every lock taken beforehand, is one short, atomic
 * change.  DETACH CONCURRENTLY would hide the rows long before it is done,
 * and does not work beside a DEFAULT partition.  Several go in one step,
 * because after each step every user of the table reads its bounds anew.
 */
#include "postgres.h"

#include "catalog/partition.h"

#include "compat/foreach.h"
#include "model/failure.h"
#include "partition/drop.h"
#include "partition/locks.h"
#include "partition/seal.h"

#define DROP_BATCH 16

/* Once it has held the table's lock this long, a step drops no more. */
#define DROP_BUDGET_MS 15

/* What has become of an object's table */
typedef enum TableState
{
	TABLE_GONE,
	TABLE_KEPT, /* somebody detached it, or attached it anew, to keep it */
	TABLE_ATTACHED,
	TABLE_RETIRED,
} TableState;

typedef struct DropItem
{
	Removal *removal;
	TableState state;
	Oid relation;
	int64 lower_key;
	int64 upper_key;
	bool is_detaching;
	bool is_sealed;
	int64 bytes;
} DropItem;

typedef struct Drop
{
	const Store *store;
	Oid parent;
	DropItem items[DROP_BATCH];
	int count;
	int done; /* how many of them the step has dealt with */
	const Hold *hold;
	bool table_is_busy; /* the hold is on every attached partition */
} Drop;

List *
request_table_lock(List *requests, Oid parent)
{
	requests = request_lock(requests, parent, AccessExclusiveLock);
	requests = request_lock(requests, get_default_partition_oid(parent),
							AccessExclusiveLock);
	return request_neighbour_locks(requests, parent, AccessExclusiveLock);
}

void
partition_announce_leaving(Oid partition)
{
	for (int i = 0; rules[i]; i++)
		if (rules[i]->partition_leaving)
			rules[i]->partition_leaving(partition);
}

/* Is this pg_class.relpartbound the range that was judged? */
static bool
has_its_bounds(const Drop *drop, const DropItem *item, const char *bound)
{
	Entry entry = {0};

	entry_set_bounds(partitions_table(drop->store), &entry, bound);
	return entry.lower_key == item->lower_key &&
		   entry.upper_key == item->upper_key;
}

/* Find out what has become of the item's table. */
static void
inspect(const Drop *drop, DropItem *item)
{
	const Row *row =
		query_row("SELECT c.oid, p.lower_key, p.upper_key, p.is_retired,"
				  " i.inhparent, i.inhdetachpending, c.relpartbound::text,"
				  " p.seal > 0 AND" SEAL_STANDS
				  " FROM reclaim.partition p JOIN pg_class c ON c.oid = p.relation"
				  " LEFT JOIN pg_inherits i ON i.inhrelid = c.oid WHERE p.id = $1",
				  q_bigint(item->removal->object));

	*item = (DropItem){item->removal, TABLE_GONE, .bytes = item->bytes};
	if (row == NULL)
		return;
	item->relation = row_oid(row, 0);
	item->lower_key = row_bigint(row, 1);
	item->upper_key = row_bigint(row, 2);
	item->is_detaching = row_bool(row, 5);
	item->is_sealed = row_bool(row, 7);
	if (row_bool(row, 3))
		item->state = row_is_null(row, 4) ? TABLE_RETIRED : TABLE_KEPT;
	else
		item->state = row_oid(row, 4) == drop->parent &&
							  has_its_bounds(drop, item, row_text(row, 6)) ?
						  TABLE_ATTACHED :
						  TABLE_KEPT;
}

static bool
is_to_drop(const DropItem *item)
{
	return item->state == TABLE_ATTACHED || item->state == TABLE_RETIRED;
}

/*
 * A foreign key that points at the table depends on each partition.  Detaching
 * checks that no row refers to this one, and lets go of it.
 */
static void
detach_if_referenced(const Drop *drop, const DropItem *item)
{
	if (query_row("SELECT FROM pg_trigger t"
				  " JOIN pg_constraint c ON c.oid = t.tgconstraint"
				  " WHERE t.tgrelid = $1 AND c.confrelid = $1 LIMIT 1",
				  q_oid(drop->parent)))
		store_ddl(drop->store, "ALTER TABLE %s DETACH PARTITION %s%s",
				  relation_name(drop->parent), relation_name(item->relation),
				  item->is_detaching ? " FINALIZE" : "");
}

/* Drop one table, whose locks are held. */
static void
drop_table(const Drop *drop, const DropItem *item)
{
	const char *name = relation_name(item->relation);

	if (!item->is_sealed)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the seal of table %s was lifted", name),
				errdetail(
					"It may have rows that were never judged. Drop or detach it yourself, or enable its pg_reclaim triggers ALWAYS again."));
	if (item->state == TABLE_ATTACHED)
	{
		detach_if_referenced(drop, item);
		query("UPDATE reclaim.partitioned"
			  " SET dropped = dropped + int8multirange(int8range($2, $3))"
			  " WHERE store_id = $1",
			  q_int(drop->store->id), q_bigint(item->lower_key),
			  q_bigint(item->upper_key));
	}
	store_ddl(drop->store, "DROP TABLE %s", name);
}

/* Put our trigger on the DEFAULT partition, if there is one without it. */
static void
guard_default(const Drop *drop)
{
	Oid relation = get_default_partition_oid(drop->parent);

	if (OidIsValid(relation) &&
		!query_row("SELECT FROM pg_trigger WHERE tgrelid = $1"
				   " AND tgname = '" DEFAULT_TRIGGER "' AND tgenabled = 'A'",
				   q_oid(relation)))
		seal_guard_default(drop->store, relation);
}

/* Drop the items in order, until the time is up. */
static void
drop_locked(void *arg)
{
	Drop *drop = arg;
	TimestampTz start = GetCurrentTimestamp();
	bool is_guarded = false;

	do
	{
		DropItem *item = &drop->items[drop->done++];
		TableState expected = item->state;

		/* Until we had the locks, anybody could do DDL. */
		inspect(drop, item);
		if (is_to_drop(item) && item->state != expected)
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("the partition was changed meanwhile"));
		if (item->state == TABLE_ATTACHED && !is_guarded)
		{
			guard_default(drop);
			is_guarded = true;
		}
		if (is_to_drop(item))
			drop_table(drop, item);
		query("DELETE FROM reclaim.partition WHERE id = $1",
			  q_bigint(item->removal->object));
	} while (drop->done < drop->count &&
			 !TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
										 DROP_BUDGET_MS));
}

/* What may be slow comes before the locks. */
static void
prepare(Drop *drop)
{
	for (int i = 0; i < drop->count; i++)
	{
		DropItem *item = &drop->items[i];

		if (item->state == TABLE_ATTACHED)
			partition_announce_leaving(item->relation);
		item->bytes = is_to_drop(item) ? relation_bytes(item->relation) : -1;
	}
}

/* A step: lock all that the batch needs, and drop what there is time for. */
static void
drop_step(void *arg)
{
	Drop *drop = arg;
	List *shared = NIL;
	List *own = NIL;
	const List *requests;

	Assert(drop->count > 0 && drop->count <= DROP_BATCH);
	drop->store = store_reload(drop->store);
	drop->parent = partitions_relation(drop->store);
	for (int i = 0; i < drop->count; i++)
	{
		DropItem *item = &drop->items[i];

		inspect(drop, item);
		if (item->state == TABLE_ATTACHED && shared == NIL)
			shared = request_table_lock(NIL, drop->parent);
		if (is_to_drop(item))
			own =
				request_neighbour_locks(request_tree_locks(own, item->relation,
														   AccessExclusiveLock),
										item->relation, AccessExclusiveLock);
	}

	drop->hold = locks_blocker(list_truncate(list_copy(shared), 1));
	drop->table_is_busy = drop->hold != NULL;
	requests = list_concat(shared, own);
	if (drop->hold || (drop->hold = locks_blocker(requests)) != NULL)
		return;
	prepare(drop);
	drop->hold = locks_try(requests, drop_locked, drop);

	/* Nothing is dropped, so what the rules were told must not stand. */
	locks_raise(drop->hold);
	for (int i = 0; i < drop->done; i++)
		if (drop->items[i].state == TABLE_KEPT)
			seal_try_drop_triggers(drop->store, drop->items[i].relation);
}

static void
set_outcome(const DropItem *item)
{
	Removal *removal = item->removal;

	removal->outcome = is_to_drop(item)			 ? OUTCOME_DELETED :
					   item->state == TABLE_GONE ? OUTCOME_MISSING :
												   OUTCOME_HIDDEN;
	if (item->bytes >= 0)
		removal->bytes = item->bytes;
}

/* Record that a removal met this lock, or else this error. */
static void
set_back(Removal *removal, const Hold *hold, const ErrorData *error)
{
	removal_fail(removal, hold ? hold->detail : failure_text(error));
	if (hold)
		removal->setback = *hold;
	else if (failure_is_lock(error))
		removal->setback.kind = "lock";
}

/*
 * After a batch fails its members go singly, so that one bad partition delays
 * no other.  But after a few lock setbacks in a row, the rest would fare no
 * better, and each try makes users wait.
 */
#define MAX_LOCK_SETBACKS 3

void
partitions_remove(const Store *store, List *removals)
{
	int next = 0;
	int singly_until = 0;
	int lock_setbacks = 0;

	while (next < list_length(removals))
	{
		Drop drop = {store};
		const ErrorData *error;

		drop.count = next < singly_until ?
						 1 :
						 Min(DROP_BATCH, list_length(removals) - next);
		for (int i = 0; i < drop.count; i++)
			drop.items[i].removal = list_nth(removals, next + i);
		error = step_try(drop_step, &drop);

		if (error == NULL && drop.hold == NULL)
		{
			for (int i = 0; i < drop.done; i++)
				set_outcome(&drop.items[i]);
			next += drop.done;
			lock_setbacks = 0;
		}
		else if (drop.table_is_busy ||
				 (drop.hold && ++lock_setbacks > MAX_LOCK_SETBACKS))
			while (next < list_length(removals))
				set_back(list_nth(removals, next++), drop.hold, error);
		else if (drop.count > 1)
			singly_until = next + drop.count;
		else
			set_back(list_nth(removals, next++), drop.hold, error);
	}
}
