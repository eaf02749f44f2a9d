/*
 * launcher.c
 *		The process that gives every database its worker.
 *
 * It connects to no database, and cannot see where the extension is.  So it
 * starts a worker in each, which exits if there is nothing for it.  When there
 * are more databases than pg_reclaim.max_workers, they take turns.
 */
#include "postgres.h"

#include <signal.h>

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/schema.h"
#include "base/server_settings.h"
#include "compat/foreach.h"
#include "runtime/lock.h"
#include "runtime/step.h"
#include "runtime/wait.h"
#include "runtime/wake.h"
#include "runtime/worker_slots.h"
#include "worker/launcher.h"

/* A database without the extension is visited once in this many naptimes. */
#define NAPS_WITHOUT_EXTENSION 6

#define WATCH_MS 250
#define RESTART_SECONDS 2

/* What pg_database says of a database that DROP DATABASE did not finish */
#define CONNECTION_LIMIT_INVALID (-2)

typedef struct Database
{
	Oid oid;
	bool exists;
	bool is_wanted; /* a commit has left it work */
	bool lacks_extension;
	TimestampTz last_served;
	BackgroundWorkerHandle *worker; /* while it has one */
} Database;

static List *databases = NIL;

void
launcher_register(void)
{
	BackgroundWorker launcher = {
		.bgw_name = "pg_reclaim launcher",
		.bgw_type = "pg_reclaim launcher",
		.bgw_flags =
			BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = RESTART_SECONDS,
		.bgw_library_name = EXTENSION_NAME,
		.bgw_function_name = "reclaim_launcher_main",
	};

	RegisterBackgroundWorker(&launcher);
}

static Database *
find_database(Oid oid)
{
	foreach_ptr(Database, database, databases)
		if (database->oid == oid)
			return database;
	return NULL;
}

static void
note_database(Oid oid)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Database *database = find_database(oid);

	if (database == NULL)
	{
		database = palloc0(sizeof(Database));
		database->oid = oid;
		databases = lappend(databases, database);
	}
	database->exists = true;
	MemoryContextSwitchTo(caller);
}

static void
list_databases(void)
{
	MemoryContext caller = CurrentMemoryContext;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	foreach_ptr(Database, database, databases)
		database->exists = false;

	StartTransactionCommand();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database form = (Form_pg_database) GETSTRUCT(tuple);

		if (form->datallowconn && !form->datistemplate &&
			form->datconnlimit != CONNECTION_LIMIT_INVALID)
			note_database(form->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);

	for (int i = list_length(databases) - 1; i >= 0; i--)
	{
		Database *database = list_nth(databases, i);

		if (!database->exists && database->worker == NULL)
		{
			databases = list_delete_nth_cell(databases, i);
			pfree(database);
		}
	}
}

static void
read_notices(void)
{
	foreach_ptr(Notice, notice, worker_slots_take_notices())
	{
		Database *database = find_database(notice->database);

		if (database == NULL)
		{
			list_databases();
			database = find_database(notice->database);
		}
		if (database)
		{
			database->is_wanted |= notice->has_work;
			database->lacks_extension = !notice->has_work;
		}
	}
}

/*
 * Returns how many workers are running.  A worker makes way for DROP DATABASE
 * by itself, but not from the middle of a long query.
 */
static int
watch_workers(void)
{
	int running = 0;

	foreach_ptr(Database, database, databases)
	{
		pid_t pid;

		if (database->worker == NULL)
			continue;
		if (GetBackgroundWorkerPid(database->worker, &pid) == BGWH_STOPPED)
		{
			pfree(database->worker);
			database->worker = NULL;
			database->last_served = GetCurrentTimestamp();
			continue;
		}
		if (database_is_wanted(database->oid))
			TerminateBackgroundWorker(database->worker);
		running++;
	}
	return running;
}

static TimestampTz
next_turn(const Database *database)
{
	int64 naps = database->lacks_extension ? NAPS_WITHOUT_EXTENSION : 1;

	return TimestampTzPlusMilliseconds(database->last_served,
									   database->is_wanted ?
										   0 :
										   naps * reclaim_naptime_ms);
}

/* The database that has waited longest, or will have, for a worker */
static Database *
next_in_line(void)
{
	Database *first = NULL;

	foreach_ptr(Database, database, databases)
		if (database->exists && database->worker == NULL &&
			(first == NULL || next_turn(database) < next_turn(first)))
			first = database;
	return first;
}

/* Returns false if it has to wait for a free worker process. */
static bool
serve(Database *database)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	bool served = database_is_wanted(database->oid) ||
				  start_worker(database->oid, &database->worker);

	MemoryContextSwitchTo(caller);
	if (served)
	{
		database->is_wanted = database->lacks_extension = false;
		database->last_served = GetCurrentTimestamp();
	}
	return served;
}

/* Returns how long to sleep, unless something happens. */
static long
start_workers(void)
{
	int running = watch_workers();
	bool crowded = false;
	Database *next = NULL;

	while (reclaim_enabled && !crowded && (next = next_in_line()) != NULL &&
		   next_turn(next) <= GetCurrentTimestamp())
	{
		crowded = running >= reclaim_max_workers || !serve(next);
		running += next->worker != NULL;
	}
	worker_slots_set_crowded(crowded);
	if (running > 0 || crowded)
		return Min(WATCH_MS, reclaim_naptime_ms);
	return next ? Min(TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
													  next_turn(next)),
					  reclaim_naptime_ms) :
				  reclaim_naptime_ms;
}

void
reclaim_launcher_main(Datum arg)
{
	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "pg_reclaim launcher",
							  ALLOCSET_DEFAULT_SIZES);
	TimestampTz last_listed = 0;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	worker_slots_become_launcher();

	for (;;)
	{
		MemoryContextSwitchTo(memory);
		MemoryContextReset(memory);
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		if (GetCurrentTimestamp() >=
			TimestampTzPlusMilliseconds(last_listed,
										Max(reclaim_naptime_ms, WATCH_MS)))
		{
			list_databases();
			last_listed = GetCurrentTimestamp();
		}
		read_notices();
		wait_sleep(start_workers(), WAIT_FOR_TIMER);
	}
}
