/*
 * worker.c
 *		The background worker of one database.
 *
 * With the library preloaded it runs a pass on a timer, and when a commit wakes
 * it.  Otherwise a *_reclaim() call has started it: it only purges, and exits.
 *
 * What may take minutes, such as a merge, it hands to a helper: a process that
 * runs passes on that store alone, until nothing changes.
 */
#include "postgres.h"

#include <signal.h>

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/schema.h"
#include "base/server_settings.h"
#include "purge/pass.h"
#include "runtime/step.h"
#include "runtime/wake.h"
#include "runtime/worker_slots.h"

/* However busy the writers are, passes are at least this far apart. */
#define MIN_NAP_MS 100

/*
 * How often a sleeping worker looks out for DROP DATABASE, and for databases
 * that wait for a worker
 */
#define NAP_SLICE_MS 200

/* They come out of max_worker_processes. */
#define MAX_HELPERS 2

typedef struct Helper
{
	int32 store;
	BackgroundWorkerHandle *handle; /* NULL: the entry is free */
} Helper;

PGDLLEXPORT void reclaim_worker_main(Datum arg);

/* If the server has no room for a helper, the worker does the work itself. */
static bool
find_or_start_helper(Pass *pass, int32 store)
{
	static Helper helpers[MAX_HELPERS];
	Helper *unused = NULL;
	MemoryContext caller;
	bool has_started;

	for (Helper *each = helpers; each < helpers + MAX_HELPERS; each++)
	{
		if (each->handle &&
			GetBackgroundWorkerPid(each->handle, &(pid_t){0}) == BGWH_STOPPED)
		{
			pfree(each->handle);
			each->handle = NULL;
		}
		if (each->handle == NULL)
			unused = each;
		else if (each->store == store)
			return true;
	}
	pass->waiting |= unused == NULL;
	if (unused == NULL)
		return true;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	unused->store = store;
	has_started = start_helper(store, &unused->handle);
	MemoryContextSwitchTo(caller);
	return has_started;
}

static void
look_for_extension(void *is_installed)
{
	*(bool *) is_installed = schema_is_installed();
}

static bool
has_a_job(void)
{
	bool is_installed = false;

	step_run(look_for_extension, &is_installed);
	if (!is_installed)
		worker_slots_tell_launcher((Notice){MyDatabaseId, false});
	return is_installed && step_may_go_on();
}

/* An error that no store or dataset is to blame for must not end the worker. */
static void
run_logging_errors(StepFunction function, Pass *pass)
{
	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "pg_reclaim worker",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	ErrorData *error;

	pass->started = GetCurrentTimestamp();
	error = step_attempt(function, pass);
	if (error)
	{
		error->elevel = WARNING;
		ThrowErrorData(error);
		worker_slot_report(NULL, 0, 0);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);

	/* Autovacuum goes by these counts. */
	pgstat_report_stat(true);
}

static void
run_once(void *pass)
{
	pass_run(pass);
}

static void
run_until_settled(void *pass)
{
	pass_settle(pass);
}

/*
 * Sleep for the naptime, or for "sooner_ms" if that is less.  Returns false if
 * another database needs our place, or work was turned off.
 */
static bool
nap(int sooner_ms)
{
	TimestampTz start = GetCurrentTimestamp();
	bool woken = false;

	for (;;)
	{
		long slept =
			TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
		long length;
		long until_chores;

		woken |= worker_slot_take_wakeup();
		if (!step_may_go_on())
			return false;
		if (worker_slots_is_crowded())
		{
			/* Ask to be started again, after the others. */
			if (woken || sooner_ms == 0)
				worker_slots_tell_launcher((Notice){MyDatabaseId, true});
			return false;
		}
		length = Min(reclaim_naptime_ms,
					 woken ? Min(sooner_ms, MIN_NAP_MS) : sooner_ms);
		if (slept >= length)
			return true;
		until_chores = pass_do_due_chores();
		wait_sleep(Min(Min(length - slept, until_chores), NAP_SLICE_MS),
				   WAIT_FOR_TIMER);
	}
}

static void
serve_database(void)
{
	int retry_ms = MIN_NAP_MS;
	int sooner_ms;

	do
	{
		Pass pass = {.apply_rules = true,
					 .start_helper = find_or_start_helper};

		if (!has_a_job())
			return;
		run_logging_errors(run_once, &pass);

		/* What a transaction holds is usually free soon, but not always. */
		sooner_ms = pass.again ? 0 : pass.waiting ? retry_ms : PG_INT32_MAX;
		retry_ms = pass.waiting && !pass.progress ?
					   Min(retry_ms * 2, Max(reclaim_naptime_ms, MIN_NAP_MS)) :
					   MIN_NAP_MS;
	} while (nap(sooner_ms));
}

static void
purge_and_exit(void)
{
	do
	{
		Pass pass = {.apply_rules = false};

		(void) worker_slot_take_wakeup();
		if (has_a_job())
			run_logging_errors(run_until_settled, &pass);
	} while (!worker_slot_leave_unless_woken());
}

static void
help_and_exit(int32 store)
{
	Pass pass = {.only_store = store, .apply_rules = true};

	(void) worker_slot_join(false);
	run_logging_errors(run_until_settled, &pass);
	proc_exit(0);
}

/*
 * A database's owner can set any of these for it, and must not stop the worker
 * or change what its queries mean.  This comes before the connection, which a
 * transaction_timeout (new in PostgreSQL 17) would already end.
 */
static void
override_settings(void)
{
	static const char *const settings[][2] = {
		{"search_path", "pg_catalog, pg_temp"},
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"exit_on_error", "off"},
		{"array_nulls", "on"},
		{"standard_conforming_strings", "on"},
		{"transform_null_equals", "off"},
		{"statement_timeout", "0"},
		{"lock_timeout", "0"},
		{"transaction_timeout", "0"},
	};

	for (size_t i = 0; i < lengthof(settings); i++)
		if (GetConfigOption(settings[i][0], true, false))
			SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET,
							PGC_S_OVERRIDE);
}

/* Likewise; as the owner, the worker would see only the owner's stores. */
static void
override_user(void *arg)
{
	SetConfigOption("session_authorization",
					GetUserNameFromId(BOOTSTRAP_SUPERUSERID, false), PGC_SUSET,
					PGC_S_OVERRIDE);
	SetConfigOption("role", "none", PGC_SUSET, PGC_S_OVERRIDE);
}

void
reclaim_worker_main(Datum arg)
{
	int32 store;

	memcpy(&store, MyBgworkerEntry->bgw_extra, sizeof(store));
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	override_settings();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(arg),
											  InvalidOid, 0);
	MemoryContextSwitchTo(TopMemoryContext);
	am_reclaim_worker = true;
	step_run(override_user, NULL);
	if (store != 0)
		help_and_exit(store);

	/* If the database has a worker already, that one does our job. */
	if (!worker_slot_join(true) &&
		(worker_slots_wake_worker(MyDatabaseId) || !worker_slot_join(true)))
		proc_exit(0);

	if (worker_slots_is_preloaded())
		serve_database();
	else
		purge_and_exit();
	proc_exit(0);
}
