/*
 * step.c
 *		The step driver: the one home of commits and waits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "postmaster/interrupt.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "core/lock.h"
#include "core/query.h"
#include "core/roster.h"
#include "core/step.h"
#include "pg_reclaim.h"

/* Users queue behind a step that waits, and it may wait more than once. */
#define STEP_LOCK_TIMEOUT "25ms"

typedef struct Step
{
	StepFunction function;
	void *arg;
} Step;

static bool is_worker = false;

/* The end of the last commit record that this process wrote in a step */
static XLogRecPtr last_commit = InvalidXLogRecPtr;

static ErrorData *
take_error(MemoryContext memory)
{
	ErrorData *error;

	MemoryContextSwitchTo(memory);
	error = CopyErrorData();
	FlushErrorState();
	return error;
}

static ErrorData *
unless_cancelled(ErrorData *error)
{
	if (error && error->sqlerrcode == ERRCODE_QUERY_CANCELED && !is_worker)
		ReThrowError(error);
	return error;
}

ErrorData *
step_catch(StepFunction function, void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		function(arg);
	}
	PG_CATCH();
	{
		error = take_error(memory);
		pgstat_report_wait_end();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(memory);
	return error;
}

ErrorData *
step_attempt(StepFunction function, void *arg)
{
	return unless_cancelled(step_catch(function, arg));
}

static ErrorData *
catch_in_subtransaction(StepFunction function, void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		function(arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		error = take_error(memory);
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
	return error;
}

ErrorData *
attempt_in_subtransaction(StepFunction function, void *arg)
{
	return unless_cancelled(catch_in_subtransaction(function, arg));
}

static void
set_for_step(const char *name, const char *value)
{
	set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
					  true, 0, false);
}

static void
prepare_transaction(void)
{
	XactIsoLevel = XACT_READ_COMMITTED;
	set_for_step("lock_timeout", STEP_LOCK_TIMEOUT);
	set_for_step("synchronous_commit", "off");
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
run_in_worker(StepFunction function, void *arg)
{
	MemoryContext memory = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		prepare_transaction();
		function(arg);
		PopActiveSnapshot();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		ErrorData *error = take_error(memory);

		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(memory);
		ReThrowError(error);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(memory);
}

/* A procedure is always in a transaction; between steps it is an empty one. */
static void
run_in_procedure(StepFunction function, void *arg)
{
	ErrorData *error;

	query_commit();
	prepare_transaction();
	error = catch_in_subtransaction(function, arg);
	PopActiveSnapshot();
	query_commit();
	if (error)
		ReThrowError(error);
}

void
step_run(StepFunction function, void *arg)
{
	step_check_interrupts();
	if (is_worker)
		run_in_worker(function, arg);
	else
		run_in_procedure(function, arg);
	last_commit = Max(last_commit, XactLastCommitEnd);
}

static void
run_step(void *arg)
{
	const Step *step = arg;

	step_run(step->function, step->arg);
}

ErrorData *
step_try(StepFunction function, void *arg)
{
	return step_attempt(run_step, &(Step){function, arg});
}

/*
 * SyncRepWaitForLSN() would prove nothing: it also returns on a cancellation,
 * and at once when synchronous_commit is off.
 */
static bool
standbys_hold(XLogRecPtr lsn)
{
	bool required;
	bool held;

	if (max_wal_senders == 0)
		return true;

	LWLockAcquire(SyncRepLock, LW_SHARED);
#ifdef SYNC_STANDBY_DEFINED
	required = (WalSndCtl->sync_standbys_status & SYNC_STANDBY_DEFINED) != 0;
#else
	required = WalSndCtl->sync_standbys_defined;
#endif
	held = WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH] >= lsn;
	LWLockRelease(SyncRepLock);

	/* Either the checkpointer or this process may be behind on a reload. */
	required |= SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0';
	return held || !required;
}

void
step_make_durable(void)
{
	TimestampTz start = GetCurrentTimestamp();

	XLogFlush(last_commit);
	while (!standbys_hold(last_commit))
	{
		if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   STEP_PATIENCE_MS))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg(
						"the synchronous standbys have not confirmed the last commit"),
					errdetail(
						"Bytes go only once a failover could not bring their record back."),
					errhint(
						"Check pg_stat_replication and synchronous_standby_names."));
		step_sleep(2, WAIT_FOR_STANDBY);
	}
}

void
step_become_worker(void)
{
	is_worker = true;
}

void
step_run_procedure(FunctionCallInfo fcinfo, const char *name,
				   StepFunction body, void *arg)
{
	if (!fcinfo->context || !IsA(fcinfo->context, CallContext) ||
		castNode(CallContext, fcinfo->context)->atomic)
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
				errmsg("%s cannot run inside a transaction block or a function",
					   name),
				errdetail("It commits as it goes."),
				errhint("Send the CALL as a statement of its own."));
	PreventCommandIfReadOnly(name);

	query_enter_procedure();
	/* Let go of the statement's snapshot. */
	query_commit();
	roster_join(false);
	PG_TRY();
	{
		body(arg);
	}
	PG_FINALLY();
	{
		roster_leave();
	}
	PG_END_TRY();
	XLogFlush(last_commit);
	query_leave_procedure();
}

void
step_check_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
	if (is_worker && database_is_wanted(MyDatabaseId))
		proc_exit(0);
}

bool
step_may_go_on(void)
{
	if (!is_worker)
		return true;
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	return reclaim_enabled;
}

void
step_sleep(long ms, WaitReason reason)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 ms, step_wait_event(reason));
	ResetLatch(MyLatch);
	step_check_interrupts();
}

/* Before PostgreSQL 17, every extension's waits show as "Extension". */
uint32
step_wait_event(WaitReason reason)
{
#if PG_VERSION_NUM >= 170000
	static const char *const names[] = {
		[WAIT_FOR_TIMER] = "ReclaimTimer",
		[WAIT_FOR_LOCK] = "ReclaimLock",
		[WAIT_FOR_TRANSACTIONS] = "ReclaimTransactions",
		[WAIT_FOR_STANDBY] = "ReclaimStandby",
		[WAIT_FOR_STORE] = "ReclaimStore",
		[WAIT_FOR_NODE] = "ReclaimNode",
	};
	static uint32 events[lengthof(names)];

	if (events[reason] == 0)
		events[reason] = WaitEventExtensionNew(names[reason]);
	return events[reason];
#else
	return PG_WAIT_EXTENSION;
#endif
}
