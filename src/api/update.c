/*
 * update.c
 *		What the extension's scripts call before and after their changes.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "base/metatable/check.h"
#include "base/query.h"
#include "base/schema.h"
#include "compat/foreach.h"
#include "model/failure.h"
#include "runtime/step.h"
#include "runtime/worker_slots.h"

/* The first attempt on the locks waits this long, and later ones longer. */
#define FIRST_LOCK_WAIT_MS 20

/* For all attempts, unless the user has set lock_timeout */
#define LOCK_PATIENCE_MS (60 * 1000)

PG_FUNCTION_INFO_V1(reclaim_begin_update);
PG_FUNCTION_INFO_V1(reclaim_check_tables);

typedef struct UpdateLocks
{
	List *relations;
	int wait_ms; /* for all of them together */
	Oid awaited;
} UpdateLocks;

/*
 * Without preloading, a session keeps the library that it first loaded, and
 * version 0.1.0 fails every write on a newer schema.  We cannot see what
 * another session has loaded, so any that is older than the file counts.
 */
static void
refuse_older_sessions(void)
{
	const char *path = psprintf("%s/" EXTENSION_NAME DLSUFFIX, pkglib_path);
	struct stat file;
	const Row *older;

	if (worker_slots_is_preloaded() || stat(path, &file) != 0)
		return;
	older =
		query_row("SELECT string_agg(pid::text, ', ' ORDER BY pid)"
				  " FROM pg_stat_get_activity(NULL)"
				  " WHERE datid = $1 AND pid <> pg_backend_pid() AND backend_start < $2"
				  "  AND backend_type NOT IN ('autovacuum worker', 'walsender')",
				  q_oid(MyDatabaseId),
				  q_time(time_t_to_timestamptz(file.st_ctim.tv_sec) +
						 file.st_ctim.tv_nsec / 1000));
	if (!row_is_null(older, 0))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg(
					"other sessions may still have the old pg_reclaim library loaded"),
				errdetail("These began before the new one was installed, and their writes would fail after the update: %s.",
						  row_text(older, 0)),
				errhint(
					"Have them reconnect, or restart the server. Then run the update again."));
}

static void
lock_all(void *arg)
{
	UpdateLocks *locks = arg;
	int guc_level = NewGUCNestLevel();
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), locks->wait_ms);

	foreach_oid(relation, locks->relations)
	{
		long left =
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		set_config_option("lock_timeout", psprintf("%ld", Max(left, 1)),
						  PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
						  false);
		locks->awaited = relation;
		LockRelationOid(relation, AccessExclusiveLock);
	}
	AtEOXact_GUC(false, guc_level);
}

/*
 * Users lock our tables in any order.  If the script took its locks one by
 * one, it could deadlock with a user, who might be the one to fail.  So we
 * take all of them first, and let go well before any user's deadlock_timeout.
 */
static void
lock_schema(void)
{
	TimestampTz start = GetCurrentTimestamp();
	int patience_ms = LockTimeout > 0 ? LockTimeout : LOCK_PATIENCE_MS;
	int longest_ms = Max(DeadlockTimeout / 2, 1);
	UpdateLocks locks = {.wait_ms = Min(FIRST_LOCK_WAIT_MS, longest_ms)};
	ErrorData *error;

	foreach_row(row,
				query(
					"SELECT oid FROM pg_class WHERE relkind IN ('r', 'v')"
					" AND relnamespace = 'reclaim'::regnamespace ORDER BY oid"))
		locks.relations = lappend_oid(locks.relations, row_oid(row, 0));

	while ((error = attempt_in_subtransaction(lock_all, &locks)) != NULL)
	{
		if (!failure_is_lock(error))
			ReThrowError(error);
		if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   patience_ms))
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("could not lock reclaim.%s for the update",
						   get_rel_name(locks.awaited)),
					errdetail(
						"Another transaction, such as a pg_dump, is using it."),
					errhint(
						"Nothing was changed. Run the update again when that has ended."));

		/* Next time, wait for this one while we hold nothing. */
		locks.relations =
			lcons_oid(locks.awaited,
					  list_delete_oid(locks.relations, locks.awaited));
		pg_usleep(Min(locks.wait_ms * 4, 1000) * 1000L);
		CHECK_FOR_INTERRUPTS();
		locks.wait_ms = Min(locks.wait_ms + locks.wait_ms / 2 + 1, longest_ms);
	}
}

Datum
reclaim_begin_update(PG_FUNCTION_ARGS)
{
	refuse_older_sessions();
	lock_schema();
	PG_RETURN_VOID();
}

Datum
reclaim_check_tables(PG_FUNCTION_ARGS)
{
	metatable_check_all();
	PG_RETURN_VOID();
}
