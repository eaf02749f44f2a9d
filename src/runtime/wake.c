/*
 * wake.c
 *		Getting a worker to look at this database.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "base/schema.h"
#include "base/server_settings.h"
#include "runtime/wake.h"
#include "runtime/worker_slots.h"

static bool wanted = false;

/* With a handle, the postmaster tells this process when the worker exits. */
static bool
start_process(Oid database, int32 store, BackgroundWorkerHandle **handle)
{
	BackgroundWorker worker = {
		.bgw_name = "pg_reclaim worker",
		.bgw_type = "pg_reclaim worker",
		.bgw_flags =
			BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = EXTENSION_NAME,
		.bgw_function_name = "reclaim_worker_main",
		.bgw_main_arg = ObjectIdGetDatum(database),
		.bgw_notify_pid = handle ? MyProcPid : 0,
	};

	memcpy(worker.bgw_extra, &store, sizeof(store));
	if (store != 0)
	{
		strlcpy(worker.bgw_name, "pg_reclaim helper", BGW_MAXLEN);
		strlcpy(worker.bgw_type, "pg_reclaim helper", BGW_MAXLEN);
	}
	return RegisterDynamicBackgroundWorker(&worker, handle);
}

bool
start_worker(Oid database, BackgroundWorkerHandle **handle)
{
	return start_process(database, 0, handle);
}

bool
start_helper(int32 store, BackgroundWorkerHandle **handle)
{
	return start_process(MyDatabaseId, store, handle);
}

static void
wake_now(void)
{
	if (worker_slots_wake_worker(MyDatabaseId))
		return;
	if (worker_slots_is_preloaded())
		worker_slots_tell_launcher((Notice){MyDatabaseId, true});
	else if (!start_worker(MyDatabaseId, NULL))
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("could not start a purge in the background"),
				errdetail("All of max_worker_processes are in use."),
				errhint(
					"Run CALL reclaim_purge(), or leave it to the next call."));
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT && wanted)
		wake_now();
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT ||
		event == XACT_EVENT_PREPARE)
		wanted = false;
}

void
purge_at_commit(void)
{
	static bool registered = false;

	if (!reclaim_enabled)
		return;
	if (!registered)
	{
		/*
		 * Attach to shared memory now: after the commit it is too late to
		 * fail.
		 */
		(void) worker_slots_is_crowded();
		RegisterXactCallback(at_transaction_end, NULL);
		registered = true;
	}
	wanted = true;
}

void
wake_at_commit(void)
{
	if (worker_slots_is_preloaded())
		purge_at_commit();
}
