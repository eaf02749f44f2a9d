/*
 * step.c
 *		The step driver: commits, and catching errors.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "postmaster/interrupt.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "base/query.h"
#include "base/server_settings.h"
#include "compat/replication_state.h"
#include "runtime/step.h"
#include "runtime/worker_slots.h"

/* Users queue behind a step that waits, and it may wait more than once. */
#define STEP_LOCK_TIMEOUT "25ms"

typedef struct Step
{
	StepFunction function;
	void *arg;
} Step;

/* The end of the last commit record that this process wrote in a step */
static XLogRecPtr last_commit = InvalidXLogRecPtr;

#ifdef USE_ASSERT_CHECKING
/* A procedure's steps are subtransactions, and a worker's are transactions. */
static bool
is_between_steps(void)
{
	return GetCurrentTransactionNestLevel() == (am_reclaim_worker ? 0 : 1);
}
#endif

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
	if (error && error->sqlerrcode == ERRCODE_QUERY_CANCELED &&
		!am_reclaim_worker)
		ReThrowError(error);
	return error;
}

/*
 * Nothing is rolled back here.  So the function may change what an abort would
 * restore, as a query does, only inside a step or a subtransaction of its own.
 */
ErrorData *
step_catch(StepFunction function, void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	ErrorData *volatile error = NULL;
	int level PG_USED_FOR_ASSERTS_ONLY = GetCurrentTransactionNestLevel();
	bool restricted PG_USED_FOR_ASSERTS_ONLY = InSecurityRestrictedOperation();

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
	Assert(GetCurrentTransactionNestLevel() == level);
	Assert(InSecurityRestrictedOperation() == restricted);
	MemoryContextSwitchTo(memory);
	return error;
}

ErrorData *
step_attempt(StepFunction function, void *arg)
{
	return unless_cancelled(step_catch(function, arg));
}

static ErrorData *
catch_in_subtransaction(StepFunction function, void *arg, bool keep)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		function(arg);
		if (keep)
			ReleaseCurrentSubTransaction();
		else
			RollbackAndReleaseCurrentSubTransaction();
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
	return unless_cancelled(catch_in_subtransaction(function, arg, true));
}

ErrorData *
attempt_anywhere(StepFunction function, void *arg)
{
	return IsTransactionState() ? attempt_in_subtransaction(function, arg) :
								  step_attempt(function, arg);
}

void
run_and_roll_back(StepFunction function, void *arg)
{
	ErrorData *error = catch_in_subtransaction(function, arg, false);

	if (error)
		ReThrowError(error);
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
	error = catch_in_subtransaction(function, arg, true);
	PopActiveSnapshot();
	query_commit();
	if (error)
		ReThrowError(error);
}

void
step_run(StepFunction function, void *arg)
{
	Assert(is_between_steps());
	wait_check_interrupts();
	if (am_reclaim_worker)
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

static bool
await_standbys(XLogRecPtr lsn)
{
	TimestampTz start = GetCurrentTimestamp();

	while (!standbys_hold(lsn))
	{
		if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   STEP_PATIENCE_MS))
			return false;
		wait_sleep(2, WAIT_FOR_STANDBY);
	}
	return true;
}

bool
standbys_catch_up(void)
{
	return !RecoveryInProgress() && await_standbys(GetFlushRecPtr(NULL));
}

void
step_make_durable(void)
{
	Assert(is_between_steps());
	XLogFlush(last_commit);
	if (!await_standbys(last_commit))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"the synchronous standbys have not confirmed the last commit"),
				errdetail(
					"Bytes go only once a failover could not bring their record back."),
				errhint(
					"Check pg_stat_replication and synchronous_standby_names."));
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
	worker_slot_join(false);
	PG_TRY();
	{
		body(arg);
	}
	PG_FINALLY();
	{
		worker_slot_leave();
	}
	PG_END_TRY();
	XLogFlush(last_commit);
	query_leave_procedure();
}

bool
step_may_go_on(void)
{
	if (!am_reclaim_worker)
		return true;
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	return reclaim_enabled;
}
