/*
 * drop.c
 *		Dropping the partitions that are deleting.
 *
 * A plain DROP TABLE, with every lock taken beforehand, is one short, atomic
 * change.  Several go in one step, because after each step every user of the
 * table reads its bounds anew.
 *
 * But that needs a moment in which nobody has the table open.  If there is
 * none, one partition at a time goes as by DETACH CONCURRENTLY: it is hidden
 * from new queries, and dropped once the old ones have ended.  Nobody waits
 * for that.  PostgreSQL does not allow it beside a DEFAULT partition.
 */
#include "postgres.h"

#include "catalog/partition.h"

#include "compat/foreach.h"
#include "compat/table_catalog.h"
#include "model/failure.h"
#include "partition/drop.h"
#include "partition/expiry.h"
#include "partition/locks.h"
#include "partition/seal.h"
#include "purge/pass.h"

#define DROP_BATCH 16

/* Once it has held the table's lock this long, a step drops no more. */
#define DROP_BUDGET_MS 15

/* Traffic whose transactions end within this time does not keep a partition. */
#define TRAFFIC_PATIENCE_MS 2000

/* What has become of an object's table */
typedef enum TableState
{
	TABLE_GONE,
	TABLE_KEPT, /* somebody detached it, or attached it anew, to keep it */
	TABLE_ATTACHED,
	TABLE_RETIRED,
	TABLE_HANDED_OVER, /* we have detached it, as "on_expiry" says */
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
	bool table_is_busy;	 /* the hold is on every attached partition */
	bool passes_traffic; /* its one partition is hidden, and the table not
							locked */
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

static bool
is_referenced(Oid parent)
{
	return query_row("SELECT FROM pg_trigger t"
					 " JOIN pg_constraint c ON c.oid = t.tgconstraint"
					 " WHERE t.tgrelid = $1 AND c.confrelid = $1 LIMIT 1",
					 q_oid(parent)) != NULL;
}

static void
check_ready(const Drop *drop, const DropItem *item)
{
	if (!item->is_sealed)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the seal of table %s was lifted",
					   relation_name(item->relation)),
				errdetail(
					"It may have rows that were never judged. Drop or detach it yourself, or enable its pg_reclaim triggers ALWAYS again."));
	if (item->state == TABLE_ATTACHED &&
		expiry_awaits_hook(drop->store, item->removal))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg(
					"\"before_drop\" was set meanwhile, and has yet to run"));
}

/* FINALIZE waits for the snapshots that may still see the partition. */
static void
detach(const Drop *drop, const DropItem *item)
{
	store_ddl(drop->store, "%s ALTER TABLE %s DETACH PARTITION %s%s",
			  drop->passes_traffic ? "SET LOCAL lock_timeout = " CppAsString2(
										 TRAFFIC_PATIENCE_MS) ";" :
									 "",
			  relation_name(drop->parent), relation_name(item->relation),
			  item->is_detaching ? " FINALIZE" : "");
}

/*
 * Drop one table, whose locks are held, or hand it over.  A foreign key that
 * points at the whole table depends on each partition.  Detaching checks that
 * no row refers to this one, and lets go of it.
 */
static void
drop_table(const Drop *drop, DropItem *item)
{
	bool hands_over =
		item->state == TABLE_ATTACHED && expiry_detaches(drop->store);

	check_ready(drop, item);
	if (item->state == TABLE_ATTACHED)
	{
		if (drop->passes_traffic && !hands_over)
			partition_drop_inherited_keys(item->relation);
		if (drop->passes_traffic || hands_over || is_referenced(drop->parent))
			detach(drop, item);
		query("UPDATE reclaim.partition_store"
			  " SET dropped = dropped + int8multirange(int8range($2, $3))"
			  " WHERE store_id = $1",
			  q_int(drop->store->id), q_bigint(item->lower_key),
			  q_bigint(item->upper_key));
	}
	if (hands_over)
	{
		seal_drop_triggers(drop->store, item->relation);
		item->state = TABLE_HANDED_OVER;
	}
	else
		store_ddl(drop->store, "DROP TABLE %s", relation_name(item->relation));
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

/* What may be slow comes before the locks.  Rows that are handed over live on.
 */
static void
prepare(Drop *drop)
{
	for (int i = 0; i < drop->count; i++)
	{
		DropItem *item = &drop->items[i];

		if (item->state == TABLE_ATTACHED && !expiry_detaches(drop->store))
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

	drop->hold = locks_blocker(lock_limit(drop->store),
							   list_truncate(list_copy(shared), 1));
	drop->table_is_busy = drop->hold != NULL;
	requests = list_concat(shared, own);
	if (drop->hold || (drop->hold = locks_blocker(lock_limit(drop->store),
												  requests)) != NULL)
		return;
	prepare(drop);
	drop->hold =
		locks_try(lock_limit(drop->store), requests, drop_locked, drop);

	/* Nothing is dropped, so what the rules were told must not stand. */
	locks_raise(drop->hold);
	for (int i = 0; i < drop->done; i++)
		if (drop->items[i].state == TABLE_KEPT)
			seal_try_drop_triggers(drop->store, drop->items[i].relation);
}

/* A foreign key that points at the table needs its lock, so that would not
 * help. */
static bool
can_pass_traffic(Drop *drop)
{
	DropItem *item = &drop->items[0];

	drop->store = store_reload(drop->store);
	inspect(drop, item);
	return item->state == TABLE_ATTACHED &&
		   !OidIsValid(get_default_partition_oid(drop->parent)) &&
		   !is_referenced(drop->parent) &&
		   !query_row("SELECT FROM pg_inherits WHERE inhparent = $1"
					  " AND inhdetachpending AND inhrelid <> $2",
					  q_oid(drop->parent), q_oid(item->relation));
}

static void
check_can_pass_traffic(Drop *drop)
{
	if (!can_pass_traffic(drop))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the table was changed meanwhile"));
}

/* This cannot be undone, so check all that could stop the drop. */
static void
hide_locked(void *arg)
{
	Drop *drop = arg;
	const DropItem *item = &drop->items[0];

	check_can_pass_traffic(drop);
	check_ready(drop, item);
	expiry_check_dependents(drop->store, item->relation);
	if (!item->is_detaching)
		partition_begin_detach(drop->parent, item->relation);
}

/* The Hold of a transaction that keeps the table or the partition open, or
 * NULL */
static Hold *
outwait_users(const Drop *drop)
{
	return locks_outwait(request_lock(request_lock(NIL, drop->parent,
												   AccessExclusiveLock),
									  drop->items[0].relation,
									  AccessExclusiveLock),
						 TRAFFIC_PATIENCE_MS);
}

/* A step: hide the first partition, unless a long transaction is in the way. */
static void
hide_step(void *arg)
{
	Drop *drop = arg;
	const Hold *hold;

	if (!can_pass_traffic(drop))
		return;
	hold = outwait_users(drop);
	if (hold == NULL)
		hold = locks_try(lock_limit(drop->store),
						 request_lock(request_lock(NIL, drop->parent,
												   ShareUpdateExclusiveLock),
									  drop->items[0].relation,
									  ShareUpdateExclusiveLock),
						 hide_locked, drop);
	drop->hold = hold;
	drop->passes_traffic = hold == NULL;
}

static void
drop_hidden_locked(void *drop)
{
	check_can_pass_traffic(drop);
	drop_locked(drop);
}

/* A step: whoever had the table open may still know the hidden partition. */
static void
drop_hidden_step(void *arg)
{
	Drop *drop = arg;
	Oid relation = drop->items[0].relation;
	List *requests = request_lock(NIL, drop->parent, ShareUpdateExclusiveLock);

	drop->count = 1;
	drop->done = 0;
	drop->hold = outwait_users(drop);
	if (drop->hold)
		return;
	check_can_pass_traffic(drop);
	requests = request_tree_locks(requests, relation, AccessExclusiveLock);
	if (expiry_detaches(drop->store))
		requests =
			request_neighbour_locks(requests, relation, ShareRowExclusiveLock);
	prepare(drop);
	drop->hold =
		locks_try(lock_limit(drop->store), requests, drop_hidden_locked, drop);
	locks_raise(drop->hold);
}

/* Try the plain way, and if locks are in the way, the other. */
static const ErrorData *
drop_some(Drop *drop)
{
	const ErrorData *error = step_try(drop_step, drop);
	const ErrorData *other;

	if (drop->hold == NULL)
		return error;
	other = step_try(hide_step, drop);
	if (other)
	{
		drop->hold = NULL;
		return other;
	}
	return drop->passes_traffic ? step_try(drop_hidden_step, drop) : error;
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
		(void) pass_do_due_chores();
		error = drop_some(&drop);

		if (error == NULL && drop.hold == NULL)
		{
			for (int i = 0; i < drop.done; i++)
				set_outcome(&drop.items[i]);
			next += drop.done;
			lock_setbacks = 0;
		}
		else if ((drop.hold && drop.table_is_busy) ||
				 (drop.hold && ++lock_setbacks > MAX_LOCK_SETBACKS))
			while (next < list_length(removals))
				partition_set_back(list_nth(removals, next++), drop.hold,
								   error);
		else if (drop.count > 1)
			singly_until = next + drop.count;
		else
			partition_set_back(list_nth(removals, next++), drop.hold, error);
	}
}
