/*
 * archive.c
 *		Judging the files of an archive of PostgreSQL's own WAL.
 *
 * needs.c says what must stay.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "base/schema.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "model/object.h"
#include "model/object_state.h"
#include "rules/wal/archive/archive.h"
#include "rules/wal/archive/needs.h"
#include "rules/wal/archive/problems.h"
#include "rules/wal/archive/tools.h"
#include "rules/wal/retain.h"
#include "rules/wal/wal.h"
#include "runtime/step.h"

#define JUDGE_BATCH 500

typedef struct ArchiveCheck
{
	const Dataset *wal;
	List *problems;
} ArchiveCheck;

static void
check_entry(const Listed *entry, void *store)
{
	tools_check_key(store, entry->key);
}

void
archive_check_store(const Dataset *wal)
{
	const Row *other =
		query_row("SELECT name FROM reclaim.dataset WHERE store_id = $1 AND id <> $2"
				  " AND kind = 'wal' AND options ? 'format'",
				  q_int(wal->store->id), q_int(wal->id));

	if (wal->store->kind->list == NULL || wal->store->kind->read == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("store \"%s\" cannot hold an archive",
					   wal->store->name),
				errdetail("A store of kind \"%s\" cannot be listed and read.",
						  wal->store->kind->name));
	if (other)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("store \"%s\" is already archive \"%s\"",
					   wal->store->name, row_text(other, 0)),
				errhint(
					"Add a holder to that archive with wal_retain_lsn()."));
	tools_check_store(wal->store);
	wal->store->kind->list(wal->store, "", check_entry, wal->store);
}

/* Returns true if it is garbage. */
static bool
deliver(const Needs *needs, int64 object, const ArchiveFile *file,
		Judgement *judgement)
{
	List *holds = file_holds(needs, file);

	judgement_deliver(judgement, &(Verdict){object, file->key, file->bytes,
											holds ? file->bytes : 0, holds});
	return holds == NIL;
}

/* Only named holders tell us when they come to need more. */
static void
rescue_needed(const Needs *needs)
{
	if (!needs->has_holder)
		range_rescue(needs->wal, 0, PG_INT64_MAX);
	foreach_ptr(Retention, retention, needs->retentions)
		if (retention->id == 0)
			range_rescue(needs->wal, retention->from, retention->to);
}

/* A step stops only once it has got somewhere, because the next starts over. */
static void
condemn(const Dataset *wal, Judgement *judgement)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim files",
							  ALLOCSET_DEFAULT_SIZES);
	Needs needs;
	QueryScan *scan;
	const Row *row;
	int64 garbage[JUDGE_BATCH];
	int count;

	query("DELETE FROM reclaim.wal_change WHERE wal_id = $1", q_int(wal->id));
	needs = needs_of_records(wal);
	rescue_needed(&needs);
	scan =
		query_scan("SELECT" FILE_COLUMNS "FROM reclaim.wal_file f" WITH_OBJECT
				   "WHERE f.wal_id = $1 AND NOT f.spent AND f.lowest < $2"
				   " ORDER BY f.lowest",
				   q_int(wal->id), q_bigint(needs_kept_from(&needs)));
	do
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		for (count = 0;
			 count < JUDGE_BATCH && (row = query_scan_next(scan)) != NULL;
			 MemoryContextReset(memory))
		{
			ArchiveFile file = file_from_row(row);

			if (deliver(&needs, row_bigint(row, 0), &file, judgement))
				garbage[count++] = row_bigint(row, 0);
		}
		query("UPDATE reclaim.wal_file SET spent = true WHERE id = ANY ($1)",
			  q_bigints(garbage, count));
		MemoryContextSwitchTo(caller);
	} while (count == JUDGE_BATCH && !judgement_is_out_of_time(judgement));
	query_scan_close(scan);
	MemoryContextDelete(memory);
}

static int
compare_keys(const ListCell *a, const ListCell *b)
{
	return strcmp(((ArchiveFile *) lfirst(a))->key,
				  ((ArchiveFile *) lfirst(b))->key);
}

/* It may not write, so it judges the listing itself, and not the records. */
static void
dry_run(const Dataset *wal, Judgement *judgement)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim file",
							  ALLOCSET_DEFAULT_SIZES);
	ArchiveListing listing = archive_listing(wal, false);
	Needs needs = needs_of_files(wal, &listing.contents, listing.files);
	QueryScan *others =
		query_scan("SELECT key FROM reclaim.object"
				   " WHERE store_id = $1 AND (state <>" SQL_LIVE
				   "OR dataset_id <> $2) ORDER BY key",
				   q_int(wal->store->id), q_int(wal->id));
	const Row *other = query_scan_next(others);

	problems_warn(wal, problems_find(wal, &listing));
	list_sort(listing.files, compare_keys);
	foreach_ptr(ArchiveFile, file, listing.files)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		while (other && strcmp(row_text(other, 0), file->key) < 0)
			other = query_scan_next(others);
		if (other == NULL || strcmp(row_text(other, 0), file->key) != 0)
			deliver(&needs, 0, file, judgement);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	query_scan_close(others);
	MemoryContextDelete(memory);
}

static void
explain(const Dataset *wal, Judgement *judgement)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim file",
							  ALLOCSET_DEFAULT_SIZES);
	Needs needs = needs_of_records(wal);
	QueryScan *scan =
		query_scan("SELECT" FILE_COLUMNS "FROM reclaim.object o,"
				   " LATERAL (SELECT * FROM reclaim.wal_file WHERE id = o.id OFFSET 0) f"
				   " WHERE o.dataset_id = $1 AND o.id BETWEEN coalesce($2, 0) AND coalesce($2, $3)"
				   "  AND o.state =" SQL_LIVE "ORDER BY o.id",
				   q_int(wal->id),
				   judgement->key ?
					   q_bigint(object_find(wal, judgement->key)) :
					   q_null(INT8OID),
				   q_bigint(PG_INT64_MAX));
	const Row *row;

	while ((row = query_scan_next(scan)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);
		ArchiveFile file = file_from_row(row);

		deliver(&needs, row_bigint(row, 0), &file, judgement);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	query_scan_close(scan);
	MemoryContextDelete(memory);
}

void
archive_judge(const Dataset *wal, Judgement *judgement)
{
	if (judgement->purpose == JUDGE_TO_EXPLAIN)
		explain(wal, judgement);
	else if (judgement->purpose == JUDGE_DRY_RUN)
		dry_run(wal, judgement);
	else
	{
		if (!judgement->is_step)
			archive_refresh(wal);
		condemn(wal, judgement);
	}
}

static List *
removal_holds(const Needs *needs, const Removal *removal)
{
	ArchiveFile file = {removal->key, removal->bytes, 0,
						file_name_parse(removal->key,
										setting_count(&needs->wal->settings,
													  "segment_size"))};

	return file_holds(needs, &file);
}

/* A backup tool may have moved in since these were condemned. */
void
archive_examine(const Dataset *wal, List *removals, Pass *pass)
{
	if (wal_is_archive(wal))
		tools_check_store(wal->store);
}

/* A purge may run with no pass before it, and a slot may have come since. */
void
archive_confirm(const Dataset *wal, List *removals)
{
	Needs needs;

	if (!wal_is_archive(wal))
		return;
	needs = needs_of_records(wal);
	foreach_ptr(Removal, removal, removals)
		removal->spared |= removal_holds(&needs, removal) != NIL;
}

/* Explain asks about thousands in a row, so the needs last for a statement. */
static const Needs *
needs_of_statement(const Dataset *wal)
{
	static Needs needs;
	static MemoryContext memory = NULL;
	static TimestampTz statement = 0;
	static CommandId command;
	static int32 id;
	MemoryContext caller;

	if (statement == GetCurrentStatementStartTimestamp() &&
		command == GetCurrentCommandId(false) && id == wal->id)
		return &needs;
	if (memory == NULL)
		memory = AllocSetContextCreate(TopMemoryContext, "pg_reclaim needs",
									   ALLOCSET_SMALL_SIZES);
	statement = 0;
	MemoryContextReset(memory);
	caller = MemoryContextSwitchTo(memory);
	needs = needs_of_records(dataset_get(wal->id));
	MemoryContextSwitchTo(caller);
	statement = GetCurrentStatementStartTimestamp();
	command = GetCurrentCommandId(false);
	id = wal->id;
	return &needs;
}

List *
archive_explain_removal(const Dataset *wal, const Removal *removal)
{
	if (!wal_is_archive(wal) || removal->is_deleting)
		return NIL;
	return removal_holds(needs_of_statement(wal), removal);
}

/* Every file was placed by the old size, so the next listing starts afresh. */
static void
forget_files(const Dataset *wal)
{
	int count;
	const int64 *objects =
		row_bigints(query_row("SELECT ARRAY(SELECT id FROM reclaim.wal_file WHERE wal_id = $1)",
							  q_int(wal->id)),
					0, &count);

	objects_forget(objects, count);
	query("DELETE FROM reclaim.wal_file f WHERE wal_id = $1"
		  " AND NOT EXISTS (SELECT FROM reclaim.object WHERE id = f.id)",
		  q_int(wal->id));
	query("DELETE FROM reclaim.wal_run WHERE wal_id = $1", q_int(wal->id));
	query("UPDATE reclaim.wal_gone SET ids = '{}' WHERE wal_id = $1",
		  q_int(wal->id));
}

void
archive_altered(const Dataset *wal, const char *setting)
{
	Needs needs;

	if (setting_text(&wal->settings, "segment_size") == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("an archive must have a \"segment_size\""),
				errhint("SHOW wal_segment_size on the archived server."));

	/* Like a new holder, it must not miss what is being condemned now. */
	lock_take(LOCK_JUDGE, wal->id, ShareLock);
	if (strcmp(setting, "segment_size") == 0)
		forget_files(wal);
	needs = needs_of_records(wal);
	rescue_needed(&needs);
}

static void
find_problems(void *arg)
{
	ArchiveCheck *check = arg;
	ArchiveListing listing = archive_listing(check->wal, false);

	check->problems = problems_find(check->wal, &listing);
}

/* A problem without a key is left out: the orphans or the status tell of it. */
void
archive_verify(const Dataset *wal, ProblemFunction report, void *arg)
{
	ArchiveCheck check = {wal};
	const ErrorData *error;

	if (!schema_is_current())
		return;
	error = attempt_in_subtransaction(find_problems, &check);
	if (error)
		report(NULL, failure_text(error), -1, arg);
	foreach_ptr(ArchiveProblem, problem, check.problems)
		if (problem->key)
			report(problem->key, problem->message, -1, arg);
}
