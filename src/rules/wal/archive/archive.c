/*
 * archive.c
 *		Judging the files of an archive of PostgreSQL's own WAL.
 *
 * A file has the LSNs of the segment that it is named after, on whatever
 * timeline.  It is garbage unless
 *
 * 1. a named holder, a slot or the recovery window needs one of those LSNs;
 * 2. it is the newest whole segment, by name or by LSN, or comes after it;
 * 3. it is a timeline's history; or
 * 4. the archive has no holder at all.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/object.h"
#include "model/object_state.h"
#include "rules/wal/archive/archive.h"
#include "rules/wal/retain.h"
#include "rules/wal/wal.h"

#define JUDGE_BATCH 500

/* A SELECT list over a file "f" and its object "o" */
#define FILE_FACTS \
	" o.id, o.key, o.bytes, f.modified, f.form, f.timeline, f.lowest, f.highest "
#define WITH_OBJECT \
	", LATERAL (SELECT * FROM reclaim.object WHERE id = f.id OFFSET 0) o "

/* What the archive must keep */
typedef struct Needs
{
	const Dataset *wal;
	List *retentions;
	Retention *window; /* one of the above, or NULL */
	FileName newest;   /* by name; timeline 0 if there is no whole segment */
	int64 furthest;	   /* the start of the whole segment with the last LSNs */
} Needs;

typedef struct ArchiveDryRun
{
	Needs needs;
	Listing *files;
} ArchiveDryRun;

static ArchiveFile
file_from_row(const Row *row)
{
	return (ArchiveFile){row_text(row, 1),
						 row_bigint(row, 2),
						 row_time(row, 3),
						 {.form = form_from_text(row_text(row, 4)),
						  .timeline = row_bigint(row, 5),
						  .lowest = row_bigint(row, 6),
						  .highest = row_bigint(row, 7)}};
}

static bool
is_named_before(const FileName *a, const FileName *b)
{
	return a->timeline != b->timeline ? a->timeline < b->timeline :
										a->lowest < b->lowest;
}

/* The holds that no change of holders can lift */
static List *
lasting_holds(const Needs *needs, const ArchiveFile *file)
{
	if (file->name.form == FORM_HISTORY)
		return add_hold(NIL, .kind = "retention", .holder = "timeline history",
						.since = file->modified,
						.detail = "history files always stay");
	if (!is_named_before(&file->name, &needs->newest) ||
		file->name.lowest >= needs->furthest)
		return add_hold(NIL, .kind = "open", .holder = needs->wal->name,
						.since = file->modified,
						.detail = "the newest segment always stays");
	return NIL;
}

static List *
needed_holds(const Needs *needs, const ArchiveFile *file)
{
	List *holds = lasting_holds(needs, file);

	foreach_ptr(Retention, retention, needs->retentions)
		if (file->name.form != FORM_HISTORY &&
			retention_holds(retention, file->name.lowest, file->name.highest))
			holds = add_retention_hold(holds, retention);
	return holds;
}

static List *
file_holds(const Needs *needs, const ArchiveFile *file)
{
	List *holds = needed_holds(needs, file);

	if (holds != NIL || needs->retentions != NIL)
		return holds;
	return add_hold(NIL, .kind = "retention", .holder = needs->wal->name,
					.detail = "with no holder, everything stays",
					.hint =
						"Call wal_retain_lsn(), or set \"slots\" or \"recovery_window\".");
}

static Retention *
add_need(Needs *needs, const char *holder, int64 from, const char *detail,
		 const char *hint)
{
	Retention *need = palloc(sizeof(Retention));

	*need = (Retention){0, holder, from, PG_INT64_MAX, 0, detail, hint};
	needs->retentions = lappend(needs->retentions, need);
	return need;
}

/* A slot that has lost its WAL is the one whose standby needs the archive. */
static void
add_slots(Needs *needs)
{
	foreach_row(row,
				query(
					"SELECT 'slot ' || slot_name, (restart_lsn - '0/0')::bigint"
					" FROM pg_replication_slots ORDER BY 1"))
		add_need(needs, row_text(row, 0), row_bigint(row, 1),
				 row_is_null(row, 1) ?
					 "it has no restart_lsn, so it may need any file" :
					 psprintf("its restart_lsn is %s",
							  id_text(needs->wal, row_bigint(row, 1))),
				 "Let its consumer catch up, or drop the slot.");
}

/* The rest is learned from the files, by note_file(). */
static Needs
needs_of_holders(const Dataset *wal)
{
	Needs needs = {wal, retentions_read(wal, NULL)};
	int64 window = setting_usecs(&wal->settings, "recovery_window");

	if (setting_bool(&wal->settings, "slots"))
		add_slots(&needs);
	if (window >= 0)
	{
		needs.window =
			add_need(&needs, "recovery window", NO_LOWEST,
					 psprintf("it, or an earlier file, was written in the last %s",
							  setting_text(&wal->settings, "recovery_window")),
					 "Wait, or shorten \"recovery_window\".");
		needs.window->since = GetCurrentTimestamp() - window;
	}
	return needs;
}

static void
note_file(Needs *needs, const ArchiveFile *file)
{
	if (needs->window && file->name.form != FORM_HISTORY &&
		(file->modified == 0 || file->modified >= needs->window->since))
		needs->window->from = Min(needs->window->from, file->name.lowest);
	if (file->name.form != FORM_SEGMENT)
		return;
	if (is_named_before(&needs->newest, &file->name))
		needs->newest = file->name;
	needs->furthest = Max(needs->furthest, file->name.lowest);
}

/*
 * Of all the recorded files, these three are enough.  The "+ 0" makes the
 * planner read the files in the window, and not all that come before it.
 */
static Needs
needs_of(const Dataset *wal)
{
	Needs needs = needs_of_holders(wal);

	foreach_row(row,
				query("SELECT" FILE_FACTS "FROM ("
					  " (SELECT * FROM reclaim.wal_file WHERE wal_id = $1 AND form = 'segment'"
					  "  ORDER BY timeline DESC, lowest DESC LIMIT 1) UNION ALL"
					  " (SELECT * FROM reclaim.wal_file WHERE wal_id = $1 AND NOT spent"
					  "  AND form = 'segment' ORDER BY lowest DESC LIMIT 1) UNION ALL"
					  " (SELECT * FROM reclaim.wal_file WHERE wal_id = $1 AND modified >= $2"
					  "  ORDER BY lowest + 0 LIMIT 1)) f" WITH_OBJECT,
					  q_int(wal->id),
					  q_time(needs.window ? needs.window->since : DT_NOEND)))
	{
		ArchiveFile file = file_from_row(row);

		note_file(&needs, &file);
	}
	return needs;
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

/* Slots and the window do not tell us when they come to need more. */
static void
rescue_needed(const Needs *needs)
{
	foreach_ptr(Retention, retention, needs->retentions)
		if (retention->id == 0)
			range_rescue(needs->wal, retention->from, retention->to);
}

/* No file that starts at or after this LSN can be garbage. */
static int64
kept_from(const Needs *needs)
{
	int64 from = needs->retentions ? needs->furthest : 0;

	foreach_ptr(Retention, retention, needs->retentions)
		if (retention->to == PG_INT64_MAX)
			from = Min(from, retention->from);
	return from;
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
	needs = needs_of(wal);
	rescue_needed(&needs);
	scan = query_scan("SELECT" FILE_FACTS "FROM reclaim.wal_file f" WITH_OBJECT
					  "WHERE f.wal_id = $1 AND NOT f.spent AND f.lowest < $2"
					  " ORDER BY f.lowest",
					  q_int(wal->id), q_bigint(kept_from(&needs)));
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

static void
note_listed(const ArchiveFile *file, void *arg)
{
	ArchiveDryRun *run = arg;

	note_file(&run->needs, file);
	listing_add(run->files, &(Listed){file->key, file->bytes, file->modified});
}

/* It may not write, so it judges the listing itself, and not the records. */
static void
dry_run(const Dataset *wal, Judgement *judgement)
{
	int64 segment_size = setting_count(&wal->settings, "segment_size");
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim file",
							  ALLOCSET_DEFAULT_SIZES);
	ArchiveDryRun run = {needs_of_holders(wal), listing_begin()};
	Listing *live = listing_begin();
	const Listed *entry;

	archive_walk(wal, note_listed, &run);
	listing_compare(run.files,
					query_scan("SELECT key, bytes, false FROM reclaim.object"
							   " WHERE store_id = $1 AND (state <>" SQL_LIVE
							   "OR dataset_id <> $2)"
							   " ORDER BY key",
							   q_int(wal->store->id), q_int(wal->id)),
					live, NULL);
	while ((entry = listing_next(live)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		deliver(&run.needs, 0,
				&(ArchiveFile){entry->key, entry->bytes, entry->modified,
							   file_name_parse(entry->key, segment_size)},
				judgement);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
	}
	listing_end(live);
	listing_end(run.files);
	MemoryContextDelete(memory);
}

static void
explain(const Dataset *wal, Judgement *judgement)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim file",
							  ALLOCSET_DEFAULT_SIZES);
	Needs needs = needs_of(wal);
	QueryScan *scan =
		query_scan("SELECT" FILE_FACTS "FROM reclaim.object o,"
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
			archive_list(wal);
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

	return needed_holds(needs, &file);
}

/* A purge may run with no pass before it, and a slot may have come since. */
void
archive_confirm(const Dataset *wal, List *removals)
{
	Needs needs;

	if (!wal_is_archive(wal))
		return;
	needs = needs_of(wal);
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
	needs = needs_of(dataset_get(wal->id));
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
	needs = needs_of(wal);
	rescue_needed(&needs);
}
