/*
 * locks.c
 *		Locking users' tables without getting in their way.
 *
 * Users wait both while we stand in a lock's queue and while we hold it.  So
 * we first watch the present holders from outside the queue, and go no further
 * if a long transaction stays.  Then all the locks share one wait.  While we
 * hold them, a timer cancels our work if somebody has waited for too long.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/backend_status.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "base/query.h"
#include "compat/foreach.h"
#include "compat/lock_watch.h"
#include "model/failure.h"
#include "partition/locks.h"

/* For the present holders to end, before we queue */
#define WATCH_MS 30

/* In how many orders the locks are tried */
#define MAX_ORDERS 3

/* A holder that we notice late still gets this long. */
#define MOMENT_MS 5

typedef struct LockRequest
{
	LOCKTAG tag;
	LOCKMODE mode;
	Oid relation; /* 0: it is the database */
} LockRequest;

typedef struct Attempt
{
	LockLimit limit;
	const List *requests;
	StepFunction function;
	void *arg;
	bool meets_autovacuum;
	const LockRequest *awaited; /* whose queue we are in */
} Attempt;

/* Of a user's wait, what we may spend in queues.  The rest is for the work. */
static int
queue_ms(int wait_ms)
{
	return wait_ms - Min(wait_ms * 7 / 10, Max(70, wait_ms / 5));
}

/* When the work gives way.  The rest is for the commit. */
static int
waiter_ms(int wait_ms)
{
	return wait_ms - Min(wait_ms * 3 / 10, 30);
}

LockLimit
lock_limit_of(int wait_ms)
{
	return (LockLimit){wait_ms, queue_ms(wait_ms)};
}

LockLimit
lock_limit(const Store *store)
{
	return lock_limit_of(
		store && store->settings.values ?
			(int) (setting_usecs(&store->settings, "max_lock_wait") / 1000) :
			DEFAULT_LOCK_WAIT_MS);
}

List *
request_lock(List *requests, Oid relation, LOCKMODE mode)
{
	LockRequest *request;

	if (!OidIsValid(relation))
		return requests;
	request = palloc(sizeof(LockRequest));
	*request = (LockRequest){.mode = mode, .relation = relation};
	SET_LOCKTAG_RELATION(request->tag, MyDatabaseId, relation);
	return lappend(requests, request);
}

List *
request_tree_locks(List *requests, Oid relation, LOCKMODE mode)
{
	requests = request_lock(requests, relation, mode);
	if (get_rel_relkind(relation) == RELKIND_PARTITIONED_TABLE)
		foreach_row(row, query("SELECT inhrelid FROM pg_inherits"
							   " WHERE inhparent = $1 ORDER BY 1",
							   q_oid(relation)))
			requests = request_tree_locks(requests, row_oid(row, 0), mode);
	return requests;
}

/* Each end of a foreign key has triggers that name the other. */
List *
request_neighbour_locks(List *requests, Oid relation, LOCKMODE mode)
{
	foreach_row(row, query("SELECT DISTINCT tgconstrrelid FROM pg_trigger"
						   " WHERE tgrelid = $1 AND tgisinternal"
						   "  AND tgconstrrelid NOT IN (0, $1) ORDER BY 1",
						   q_oid(relation)))
		requests = request_tree_locks(requests, row_oid(row, 0), mode);
	return requests;
}

/* The Hold that names a lock's holder, who may be unknown */
static Hold *
hold_of(const LockRequest *request, const VirtualTransactionId *holder)
{
	int pid = holder ? lock_holder_pid(*holder) : 0;
	const char *table = get_rel_name(request->relation);
	const char *who = pid	 ? psprintf("backend %d", pid) :
					  holder ? "a prepared transaction" :
							   "another transaction";
	const char *detail =
		table ? psprintf("%s has a lock on table \"%s\"", who, table) :
				psprintf("%s has a lock", who);

	return linitial(add_hold(NIL, .kind = "lock", .holder = who,
							 .detail = detail,
							 .hint = "Wait for that transaction, or end it."));
}

static bool
still_holds(const LockRequest *request, VirtualTransactionId holder)
{
	int count;
	VirtualTransactionId *holders =
		GetLockConflicts(&request->tag, request->mode, &count);
	bool found = false;

	for (int i = 0; i < count; i++)
		found |= VirtualTransactionIdEquals(holders[i], holder);
	pfree(holders);
	return found;
}

/*
 * Does it keep its lock for "ms" from the start?  The last few that did are
 * not waited for again, or one long transaction would cost a wait for each
 * partition.
 */
static bool
outlasts(const LockRequest *request, VirtualTransactionId holder,
		 TimestampTz start, int ms)
{
	static struct
	{
		VirtualTransactionId holder;
		int ms;
	} known[8];
	static uint32 nknown = 0;
	TimestampTz deadline = TimestampTzPlusMilliseconds(start, ms);

	for (uint32 i = 0; i < Min(nknown, lengthof(known)); i++)
		if (VirtualTransactionIdEquals(known[i].holder, holder) &&
			known[i].ms >= ms)
			return true;

	deadline = Max(deadline, TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
														 MOMENT_MS));
	while (still_holds(request, holder))
	{
		if (GetCurrentTimestamp() >= deadline)
		{
			known[nknown % lengthof(known)].holder = holder;
			known[nknown++ % lengthof(known)].ms = ms;
			return true;
		}
		wait_sleep(1, WAIT_FOR_LOCK);
	}
	return false;
}

/* A prepared transaction counts as old. */
static bool
is_older_than(VirtualTransactionId holder, int ms)
{
	int pid = lock_holder_pid(holder);

	pgstat_clear_backend_activity_snapshot();
	if (pid == 0)
		return !VirtualXactLock(holder, false);
	return query_row("SELECT FROM pg_stat_get_activity($1)"
					 " WHERE xact_start < clock_timestamp() - $2 * interval '1 ms'",
					 q_int(pid), q_int(ms)) != NULL;
}

/*
 * Give the present holders "ms" to end.  Returns the Hold of one that stays,
 * unless it is young enough to queue behind.
 */
static Hold *
wait_for_holders(Attempt *attempt, int ms)
{
	TimestampTz start = GetCurrentTimestamp();
	int holder_ms = attempt->limit.holder_ms;

	/* There GetLockConflicts() returns a static array, and we lock nothing. */
	if (RecoveryInProgress())
		return NULL;
	foreach_ptr(LockRequest, request, attempt->requests)
	{
		int count;
		VirtualTransactionId *holders =
			GetLockConflicts(&request->tag, request->mode, &count);

		for (int i = 0; i < count; i++)
			if (lock_holder_gives_way(holders[i]))
				attempt->meets_autovacuum = true;
			else if ((holder_ms <= ms ||
					  is_older_than(holders[i], holder_ms)) &&
					 outlasts(request, holders[i], start, ms))
				return hold_of(request, &holders[i]);
		pfree(holders);
	}
	return NULL;
}

Hold *
locks_blocker(LockLimit limit, const List *requests)
{
	return wait_for_holders(&(Attempt){limit, requests}, WATCH_MS);
}

Hold *
locks_outwait(const List *requests, int ms)
{
	return wait_for_holders(&(Attempt){.requests = requests}, ms);
}

static void
set_timeout(const char *name, long ms)
{
	set_config_option(name, psprintf("%ld", Max(ms, 1)), PGC_SUSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/*
 * In a deadlock we must be the one to fail, never a user.  So while we hold a
 * lock, we wait for another for less time than a user needs to detect one.  If
 * a user may have been waiting for that long already, we look for one at once.
 */
static void
lock_and_call(void *arg)
{
	Attempt *attempt = arg;
	int wait_ms = attempt->limit.wait_ms;
	long longest_ms = DeadlockTimeout / 2;
	int guc_level = NewGUCNestLevel();
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(start, queue_ms(wait_ms));
	List *watched = NIL;

	/* PostgreSQL cancels an autovacuum in our way when it checks for deadlock.
	 */
	if (attempt->meets_autovacuum || wait_ms > longest_ms)
		set_timeout("deadlock_timeout", 1);
	foreach_ptr(LockRequest, request, attempt->requests)
	{
		long left =
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		set_timeout("lock_timeout",
					attempt->awaited ? Min(left, longest_ms) : left);
		attempt->awaited = request;
		watched = lock_watch_acquire(watched, &request->tag, request->mode);
	}
	attempt->awaited = NULL;
	AcceptInvalidationMessages();
	set_timeout("lock_timeout", Min(queue_ms(wait_ms), longest_ms));
	lock_watch_call(watched, start, waiter_ms(wait_ms), attempt->function,
					attempt->arg);
	AtEOXact_GUC(false, guc_level);
}

/*
 * Users may take the locks in another order than ours.  So a lock that we did
 * not get while we held others is taken first in the next try.
 */
static ErrorData *
try_in_any_order(Attempt *attempt)
{
	for (int orders = 1;; orders++)
	{
		ErrorData *error = attempt_in_subtransaction(lock_and_call, attempt);
		LockRequest *missed = unconstify(LockRequest *, attempt->awaited);

		if (error == NULL || !failure_is_lock(error) || missed == NULL ||
			missed == linitial(attempt->requests) || orders == MAX_ORDERS)
			return error;
		attempt->requests =
			lcons(missed,
				  list_delete_ptr(list_copy(attempt->requests), missed));
		attempt->awaited = NULL;
	}
}

Hold *
locks_try(LockLimit limit, const List *requests, StepFunction function,
		  void *arg)
{
	Attempt attempt = {limit, requests, function, arg};
	Hold *hold = wait_for_holders(&attempt, WATCH_MS);
	ErrorData *error;

	if (hold)
		return hold;
	error = try_in_any_order(&attempt);
	if (error == NULL)
		return NULL;
	if (!failure_is_lock(error))
		ReThrowError(error);
	if (attempt.awaited)
	{
		int count;
		const VirtualTransactionId *holders =
			GetLockConflicts(&attempt.awaited->tag, attempt.awaited->mode,
							 &count);

		return hold_of(attempt.awaited, count > 0 ? holders : NULL);
	}
	return linitial(
		add_hold(NIL, .kind = "lock", .holder = "other queries",
				 .detail = error->message,
				 .hint =
					 "It is tried again. It passes in a lull, or with a longer max_lock_wait."));
}

void
locks_raise(const Hold *hold)
{
	if (hold)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not get a lock in time: %s", hold->detail),
				errhint("%s", hold->hint));
}

void
locks_run(LockLimit limit, const List *requests, StepFunction function,
		  void *arg)
{
	locks_raise(locks_try(limit, requests, function, arg));
}

void
locks_run_long(const List *requests, StepFunction function, void *arg)
{
	LockRequest database = {.mode = RowExclusiveLock};

	SET_LOCKTAG_OBJECT(database.tag, InvalidOid, DatabaseRelationId,
					   MyDatabaseId, 0);
	locks_run(lock_limit(NULL), lcons(&database, list_copy(requests)),
			  function, arg);
}
