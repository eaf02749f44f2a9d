/*
 * lock_watch.c
 *		Holding locks only for as long as nobody waits for them.
 *
 * Internals used, checked in PostgreSQL 15 to 18:
 *
 * LOCK.waitMask, from a timer's signal handler.  LockHasWaiters() cannot be
 * called there, and only a signal interrupts a DDL statement.  The read is of
 * one aligned word, and a stale value costs one tick.  The LOCK cannot be
 * reused while we hold it, and the handler stops reading before any path
 * releases it: a return, an error, or the process's exit.
 *
 * PGPROC's pid, local transaction id and statusFlags, which no function maps a
 * lock's holder to.  They only word a message, or decide whether to queue.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/sinvaladt.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "compat/lock_watch.h"

#define TICK_MS 5

/* What the signal handler works with */
static volatile struct
{
	const List *locks; /* NIL while nothing is watched */
	int limit_ms;
	TimestampTz clear_at; /* when nobody was last seen waiting */
	bool has_cancelled;
} watch;

List *
lock_watch_acquire(List *watched, const LOCKTAG *tag, LOCKMODE mode)
{
	LOCALLOCK *local;

#if PG_VERSION_NUM >= 180000
	LockAcquireExtended(tag, mode, false, false, true, &local, false);
#else
	LockAcquireExtended(tag, mode, false, false, true, &local);
#endif
	return local->lock ? lappend(watched, local->lock) : watched;
}

/* The timer's signal handler: cancel the work if a waiter's time is up. */
static void
check_for_waiters(void)
{
	TimestampTz now = GetCurrentTimestamp();
	bool is_clear = true;

	if (proc_exit_inprogress)
		return;
	for (int i = 0; i < list_length(watch.locks); i++)
		is_clear &=
			((volatile LOCK *) list_nth(watch.locks, i))->waitMask == 0;
	if (is_clear)
		watch.clear_at = now;
	else if (!watch.has_cancelled && !QueryCancelPending &&
			 TimestampDifferenceExceeds(watch.clear_at, now, watch.limit_ms))
	{
		watch.has_cancelled = true;
		QueryCancelPending = true;
		InterruptPending = true;
	}
}

void
lock_watch_call(const List *watched, TimestampTz since, int limit_ms,
				void (*function)(void *), void *arg)
{
	static TimeoutId timer = MAX_TIMEOUTS;

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, check_for_waiters);

	Assert(watch.locks == NIL);
	watch.locks = watched;
	watch.limit_ms = limit_ms;
	watch.clear_at = since;
	watch.has_cancelled = false;
	enable_timeout_every(timer, GetCurrentTimestamp(), TICK_MS);
	PG_TRY();
	{
		function(arg);
		watch.locks = NIL;
		CHECK_FOR_INTERRUPTS();
	}
	PG_CATCH();
	{
		watch.locks = NIL;
		disable_timeout(timer, false);
		if (!watch.has_cancelled)
			PG_RE_THROW();

		/* Another error may have come first: our cancel must not outlive it. */
		if (geterrcode() != ERRCODE_QUERY_CANCELED)
			QueryCancelPending = false;
		FlushErrorState();
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the work gave way to queries that waited for it"));
	}
	PG_END_TRY();
	disable_timeout(timer, false);
}

/* NULL unless a process is still running that transaction */
static const PGPROC *
process_of(VirtualTransactionId holder)
{
#if PG_VERSION_NUM >= 170000
	const PGPROC *process = ProcNumberGetProc(holder.procNumber);
	LocalTransactionId running = process ? process->vxid.lxid : 0;
#else
	const PGPROC *process = BackendIdGetProc(holder.backendId);
	LocalTransactionId running = process ? process->lxid : 0;
#endif

	return running == holder.localTransactionId ? process : NULL;
}

int
lock_holder_pid(VirtualTransactionId holder)
{
	const PGPROC *process = process_of(holder);

	return process ? process->pid : 0;
}

bool
lock_holder_gives_way(VirtualTransactionId holder)
{
	const PGPROC *process = process_of(holder);

	return process && (process->statusFlags &
					   (PROC_IS_AUTOVACUUM | PROC_VACUUM_FOR_WRAPAROUND)) ==
						  PROC_IS_AUTOVACUUM;
}
