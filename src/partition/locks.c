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

#include <signal.h>

#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/sinvaladt.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/timeout.h"

#include "base/query.h"
#include "compat/foreach.h"
#include "model/failure.h"
#include "partition/locks.h"

/* For the present holders to end; and then again, in the queues */
#define LOCK_BUDGET_MS 30

/* Of the 100 ms that a user may wait, this leaves some for the commit. */
#define WAITER_BUDGET_MS 70
#define WATCH_TICK_MS 5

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
	const LockRequest *awaited; /* whose queue we are in */
} Attempt;

/* What the timer's signal handler works with */
static volatile struct
{
	LOCK **locks;
	int count;
	TimestampTz clear_at; /* when nobody was last seen waiting */
	bool has_cancelled;
} watch;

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

/* NULL for a prepared transaction */
static PGPROC *
process_of(VirtualTransactionId holder)
{
#if PG_VERSION_NUM >= 170000
	PGPROC *process = ProcNumberGetProc(holder.procNumber);

	return process && process->vxid.lxid == holder.localTransactionId ?
			   process :
			   NULL;
#else
	PGPROC *process = BackendIdGetProc(holder.backendId);

	return process && process->lxid == holder.localTransactionId ? process :
																   NULL;
#endif
}

static List *
lock_holds(const char *holder, const char *detail, const char *hint)
{
	return add_hold(NIL, .kind = "lock", .holder = holder, .detail = detail,
					.hint = hint);
}

static Hold *
hold_of(const LockRequest *request, const VirtualTransactionId *holder)
{
	const PGPROC *process = holder ? process_of(*holder) : NULL;
	const char *table = get_rel_name(request->relation);
	const char *who = process ? psprintf("backend %d", process->pid) :
					  holder  ? "a prepared transaction" :
								"another transaction";

	return linitial(
		lock_holds(who,
				   table ?
					   psprintf("%s has a lock on table \"%s\"", who, table) :
					   psprintf("%s has a lock", who),
				   "Wait for that transaction, or end it."));
}

/*
 * PostgreSQL cancels an autovacuum for whoever has queued for a second, which
 * we never do.  Like it, we spare one that prevents wraparound.
 */
static void
cancel_if_autovacuum(VirtualTransactionId holder)
{
	const PGPROC *process = process_of(holder);
	int pid = process ? process->pid : 0;

	if (pid != 0 && (process->statusFlags &
					 (PROC_IS_AUTOVACUUM | PROC_VACUUM_FOR_WRAPAROUND)) ==
						PROC_IS_AUTOVACUUM)
		kill(pid, SIGINT);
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
 * Does it outlast our patience?  The last few that did are not waited for
 * again, or one long transaction would cost a wait for each partition.
 */
static bool
stays(const LockRequest *request, VirtualTransactionId holder,
	  TimestampTz deadline)
{
	static VirtualTransactionId known[8];
	static uint32 nknown = 0;

	for (uint32 i = 0; i < Min(nknown, lengthof(known)); i++)
		if (VirtualTransactionIdEquals(known[i], holder))
			return true;

	/* One that has only just come gets a moment of its own. */
	deadline = Max(deadline, TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
														 WATCH_TICK_MS));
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

static Hold *
outwait_holders(const List *requests, bool is_for_real)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOCK_BUDGET_MS);

	/* There GetLockConflicts() returns a static array, and we lock nothing. */
	if (RecoveryInProgress())
		return NULL;
	foreach_ptr(LockRequest, request, requests)
	{
		int count;
		VirtualTransactionId *holders =
			GetLockConflicts(&request->tag, request->mode, &count);

		for (int i = 0; i < count; i++)
		{
			if (is_for_real)
				cancel_if_autovacuum(holders[i]);
			if (stays(request, holders[i], deadline))
				return hold_of(request, &holders[i]);
		}
		pfree(holders);
	}
	return NULL;
}

Hold *
locks_make_way(const List *requests)
{
	return outwait_holders(requests, true);
}

Hold *
locks_blocker(const List *requests)
{
	return outwait_holders(requests, false);
}

/*
 * A signal handler.  A LOCK stays where it is while we hold it, and a stale
 * reading costs at most one tick.
 */
static void
look_for_waiters(void)
{
	TimestampTz now = GetCurrentTimestamp();
	bool is_clear = true;

	for (int i = 0; i < watch.count; i++)
		is_clear &= watch.locks[i]->waitMask == 0;
	if (is_clear)
		watch.clear_at = now;
	else if (!watch.has_cancelled && !QueryCancelPending &&
			 TimestampDifferenceExceeds(watch.clear_at, now, WAITER_BUDGET_MS))
	{
		watch.has_cancelled = true;
		QueryCancelPending = true;
		InterruptPending = true;
	}
}

static TimeoutId
watch_timer(void)
{
	static TimeoutId timer = MAX_TIMEOUTS;

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, look_for_waiters);
	return timer;
}

static void
set_lock_timeout(long ms)
{
	set_config_option("lock_timeout", psprintf("%ld", Max(ms, 1)), PGC_SUSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/* Returns the shared lock, or NULL for a weak one that is kept privately. */
static LOCK *
acquire(const LockRequest *request, TimestampTz deadline)
{
	LOCALLOCK *local;

	set_lock_timeout(
		TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline));
	LockAcquireExtended(&request->tag, request->mode, false, false, true,
						&local
#if PG_VERSION_NUM >= 180000
						,
						false
#endif
	);
	return local->lock;
}

static void
lock_and_call(void *arg)
{
	Attempt *attempt = arg;
	int guc_level = NewGUCNestLevel();
	TimestampTz start = GetCurrentTimestamp();
	LOCK **locks = palloc(sizeof(LOCK *) * list_length(attempt->requests));
	int count = 0;

	foreach_ptr(LockRequest, request, attempt->requests)
	{
		attempt->awaited = request;
		locks[count] =
			acquire(request,
					TimestampTzPlusMilliseconds(start, LOCK_BUDGET_MS));
		count += locks[count] != NULL;
	}
	attempt->awaited = NULL;
	AcceptInvalidationMessages();
	set_lock_timeout(LOCK_BUDGET_MS);

	Assert(watch.count == 0);
	watch.locks = locks;
	watch.count = count;
	watch.clear_at = start;
	enable_timeout_every(watch_timer(), GetCurrentTimestamp(), WATCH_TICK_MS);
	PG_TRY();
	{
		attempt->function(attempt->arg);
		watch.count = 0;
		CHECK_FOR_INTERRUPTS();
	}
	PG_CATCH();
	{
		disable_timeout(watch_timer(), false);
		watch.count = 0;
		if (!watch.has_cancelled)
			PG_RE_THROW();
		watch.has_cancelled = false;
		QueryCancelPending = false;
		FlushErrorState();
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the work gave way to queries that waited for it"));
	}
	PG_END_TRY();
	disable_timeout(watch_timer(), false);
	watch.has_cancelled = false;
	AtEOXact_GUC(false, guc_level);
}

Hold *
locks_try(const List *requests, StepFunction function, void *arg)
{
	Attempt attempt = {requests, function, arg};
	Hold *hold = locks_make_way(requests);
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
	return linitial(lock_holds("other queries", error->message,
							   "It is tried again, and passes in a lull."));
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
