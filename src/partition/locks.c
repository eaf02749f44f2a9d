/*
 * locks.c
 *		Locking users' tables without getting in their way.
 *
 * Users wait both while we stand in a lock's queue and while we hold it.  So
 * we first watch the present holders from outside the queue, and go no further
 * if one of them stays.  Then all the locks share one short wait.  While we
 * hold them, a timer cancels our work if somebody has waited for too long.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "base/query.h"
#include "compat/foreach.h"
#include "compat/lock_watch.h"
#include "model/failure.h"
#include "partition/locks.h"

/* For the present holders to end; and then again, in the queues */
#define LOCK_BUDGET_MS 30

/* Of the 100 ms that a user may wait, this leaves some for the commit. */
#define WAITER_BUDGET_MS 70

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
	const List *requests;
	StepFunction function;
	void *arg;
	bool meets_autovacuum;
	const LockRequest *awaited; /* whose queue we are in */
} Attempt;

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
 * Does it keep its lock past the deadline?  The last few that did are not
 * waited for again, or one long transaction would cost a wait for each
 * partition.
 */
static bool
outlasts(const LockRequest *request, VirtualTransactionId holder,
		 TimestampTz deadline)
{
	static VirtualTransactionId known[8];
	static uint32 nknown = 0;

	for (uint32 i = 0; i < Min(nknown, lengthof(known)); i++)
		if (VirtualTransactionIdEquals(known[i], holder))
			return true;

	deadline = Max(deadline, TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
														 MOMENT_MS));
	while (still_holds(request, holder))
	{
		if (GetCurrentTimestamp() >= deadline)
		{
			known[nknown++ % lengthof(known)] = holder;
			return true;
		}
		wait_sleep(1, WAIT_FOR_LOCK);
	}
	return false;
}

/* Wait for the present holders, and return the Hold of one that stays. */
static Hold *
wait_for_holders(Attempt *attempt)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOCK_BUDGET_MS);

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
			else if (outlasts(request, holders[i], deadline))
				return hold_of(request, &holders[i]);
		pfree(holders);
	}
	return NULL;
}

Hold *
locks_blocker(const List *requests)
{
	return wait_for_holders(&(Attempt){requests});
}

static void
set_timeout(const char *name, long ms)
{
	set_config_option(name, psprintf("%ld", Max(ms, 1)), PGC_SUSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

static void
lock_and_call(void *arg)
{
	Attempt *attempt = arg;
	int guc_level = NewGUCNestLevel();
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz deadline = TimestampTzPlusMilliseconds(start, LOCK_BUDGET_MS);
	List *watched = NIL;

	/* PostgreSQL cancels an autovacuum in our way when it checks for deadlock.
	 */
	if (attempt->meets_autovacuum)
		set_timeout("deadlock_timeout", 1);
	foreach_ptr(LockRequest, request, attempt->requests)
	{
		attempt->awaited = request;
		set_timeout("lock_timeout",
					TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
													deadline));
		watched = lock_watch_acquire(watched, &request->tag, request->mode);
	}
	attempt->awaited = NULL;
	AcceptInvalidationMessages();
	set_timeout("lock_timeout", LOCK_BUDGET_MS);
	lock_watch_call(watched, start, WAITER_BUDGET_MS, attempt->function,
					attempt->arg);
	AtEOXact_GUC(false, guc_level);
}

Hold *
locks_try(const List *requests, StepFunction function, void *arg)
{
	Attempt attempt = {requests, function, arg};
	Hold *hold = wait_for_holders(&attempt);
	ErrorData *error;

	if (hold)
		return hold;
	error = attempt_in_subtransaction(lock_and_call, &attempt);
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
				 .hint = "It is tried again, and passes in a lull."));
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
locks_run(const List *requests, StepFunction function, void *arg)
{
	locks_raise(locks_try(requests, function, arg));
}

void
locks_run_long(const List *requests, StepFunction function, void *arg)
{
	LockRequest database = {.mode = RowExclusiveLock};

	SET_LOCKTAG_OBJECT(database.tag, InvalidOid, DatabaseRelationId,
					   MyDatabaseId, 0);
	locks_run(lcons(&database, list_copy(requests)), function, arg);
}
