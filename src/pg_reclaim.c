/*
 * pg_reclaim.c
 *		Module entry and server settings.
 */
#include "postgres.h"

#include <limits.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "base/estimate.h"
#include "base/query.h"
#include "base/replication.h"
#include "base/server_settings.h"
#include "rules/ledger/outbox/id_fence.h"
#include "runtime/worker_slots.h"
#include "stores/bucket/key_cache.h"
#include "worker/launcher.h"

PG_MODULE_MAGIC;

bool reclaim_enabled = true;
int reclaim_naptime_ms = 10 * 1000;
int reclaim_max_workers = 3;
int reclaim_io_timeout_ms = 15 * 1000;
int reclaim_max_retry_delay_ms = 5 * 60 * 1000;
int reclaim_history_retention_s = 30 * 24 * 60 * 60;
char *reclaim_site_file = NULL;
char *reclaim_azure_credentials_file = NULL;
bool reclaim_allow_publication = false;
bool reclaim_follow_publisher = true;

static char *library_version = NULL;

#define DAY_MS (24 * 60 * 60 * 1000)

PGDLLEXPORT void _PG_init(void);

/* The variable's initial value is the setting's default. */
static void
define_int(const char *name, const char *description, int *variable, int min,
		   int max, GucContext context, int unit)
{
	DefineCustomIntVariable(name, description, NULL, variable, *variable, min,
							max, context, unit, NULL, NULL, NULL);
}

void
_PG_init(void)
{
	DefineCustomBoolVariable("pg_reclaim.enabled",
							 "Allows work in the background.", NULL,
							 &reclaim_enabled, true, PGC_SUSET, 0, NULL, NULL,
							 NULL);
	define_int("pg_reclaim.naptime", "Time between a worker's passes.",
			   &reclaim_naptime_ms, 1, DAY_MS, PGC_SIGHUP, GUC_UNIT_MS);
	define_int("pg_reclaim.max_workers",
			   "Most databases that are served at one time.",
			   &reclaim_max_workers, 1, MAX_RECLAIM_WORKERS, PGC_SIGHUP, 0);
	define_int("pg_reclaim.io_timeout",
			   "Time for which a store may make no progress.",
			   &reclaim_io_timeout_ms, 100, DAY_MS, PGC_SUSET, GUC_UNIT_MS);
	define_int("pg_reclaim.max_retry_delay",
			   "Longest back-off after a failure.",
			   &reclaim_max_retry_delay_ms, 1, DAY_MS, PGC_SUSET, GUC_UNIT_MS);
	define_int("pg_reclaim.history_retention",
			   "Time for which deletions stay in the history; -1 is for ever.",
			   &reclaim_history_retention_s, -1, INT_MAX, PGC_SUSET,
			   GUC_UNIT_S);
	DefineCustomStringVariable("pg_reclaim.site_file",
							   "File whose content tells a failover from a copy.",
							   NULL, &reclaim_site_file, "", PGC_SIGHUP,
							   GUC_SUPERUSER_ONLY, NULL, NULL, NULL);
	DefineCustomStringVariable("pg_reclaim.azure_credentials_file",
							   "File with a connection string, a key or a token for Azure.",
							   NULL, &reclaim_azure_credentials_file, "",
							   PGC_SIGHUP, GUC_SUPERUSER_ONLY, NULL, NULL,
							   NULL);
	DefineCustomBoolVariable("pg_reclaim.allow_publication",
							 "Lets the extension's tables join a publication that has readers.",
							 NULL, &reclaim_allow_publication, false,
							 PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("pg_reclaim.follow_publisher",
							 "Lets a new subscription fill the extension's tables.",
							 NULL, &reclaim_follow_publisher, true, PGC_SUSET,
							 0, NULL, NULL, NULL);
	DefineCustomStringVariable("pg_reclaim.version",
							   "Shows the version of the loaded library.",
							   NULL, &library_version, PG_RECLAIM_VERSION,
							   PGC_INTERNAL,
							   GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL,
							   NULL, NULL);
	MarkGUCPrefixReserved("pg_reclaim");
	estimate_install_hook();
	query_check_plan = replication_check_plan;

	if (process_shared_preload_libraries_in_progress)
	{
		worker_slots_reserve();
		id_fences_request_memory();
		key_cache_request_memory();
		launcher_register();
	}
}
