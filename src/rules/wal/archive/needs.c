/*
 * needs.c
 *		What an archive must keep.
 *
 * A file has the LSNs of the segment that it is named after, on whatever
 * timeline.  It is garbage unless
 *
 * 1. a holder needs one of those LSNs: a named one, a slot, the recovery
 *    window or a backup that is kept;
 * 2. a temporary slot, a label that cannot be read or a late run has one;
 * 3. it is the newest whole segment, by name or by LSN, or comes after it;
 * 4. it is a timeline's history; or
 * 5. the archive has no holder at all.  Those of 2 do not count as one.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "rules/wal/archive/needs.h"
#include "rules/wal/retain.h"

static bool
is_named_before(const FileName *a, const FileName *b)
{
	return a->timeline != b->timeline ? a->timeline < b->timeline :
										a->lowest < b->lowest;
}

List *
file_holds(const Needs *needs, const ArchiveFile *file)
{
	List *holds = NIL;

	if (file->name.form == FORM_HISTORY)
		return add_hold(NIL, .kind = "retention", .holder = "timeline history",
						.since = file->modified,
						.detail = "history files always stay");
	if (!is_named_before(&file->name, &needs->newest) ||
		file->name.lowest >= needs->furthest)
		holds = add_hold(NIL, .kind = "open", .holder = needs->wal->name,
						 .since = file->modified,
						 .detail = "the newest segment always stays");
	foreach_ptr(Retention, retention, needs->retentions)
		if (retention_holds(retention, file->name.lowest, file->name.highest))
			holds = add_retention_hold(holds, retention);
	if (holds != NIL || needs->has_holder)
		return holds;
	return add_hold(NIL, .kind = "retention", .holder = needs->wal->name,
					.detail = "with no holder, everything stays",
					.hint =
						"Call wal_retain_lsn(), or set \"keep_backups\", \"recovery_window\" or \"slots\".");
}

int64
needs_kept_from(const Needs *needs)
{
	int64 from = needs->has_holder ? needs->furthest : 0;

	foreach_ptr(Retention, retention, needs->retentions)
		if (retention->to == PG_INT64_MAX)
			from = Min(from, retention->from);
	return from;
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

/*
 * A slot that has lost its WAL is the one whose standby needs the archive.  A
 * temporary one, such as pg_basebackup's, says nothing of what others need.
 */
static void
add_slots(Needs *needs)
{
	foreach_row(row,
				query(
					"SELECT 'slot ' || slot_name, (restart_lsn - '0/0')::bigint,"
					" temporary FROM pg_replication_slots ORDER BY 1"))
	{
		Retention *need =
			add_need(needs, row_text(row, 0), row_bigint(row, 1),
					 row_is_null(row, 1) ?
						 "it has no restart_lsn, so it may need any file" :
						 psprintf("its restart_lsn is %s",
								  id_text(needs->wal, row_bigint(row, 1))),
					 "Let its consumer catch up, or drop the slot.");

		needs->has_holder |= !row_bool(row, 2);
		if (!row_is_null(row, 1) && !row_bool(row, 2))
			needs->readers = lappend(needs->readers, need);
	}
}

static void
add_backup(Needs *needs, const char *holder, const BaseBackup *backup,
		   const char *why, const char *hint)
{
	Retention *need =
		add_need(needs, holder, backup->label->text->start,
				 psprintf("backup %s %s", backup->label->key, why), hint);

	need->since = backup->label->modified;
	needs->readers = lappend(needs->readers, need);
}

static void
add_newest_backups(Needs *needs, int64 count)
{
	KeptBackups kept =
		backups_keep(&needs->contents, needs->backups, count, DT_NOEND);

	needs->has_holder = needs->keeps_backups = true;
	if (kept.restorable < count)
	{
		add_need(needs, "keep_backups", 0,
				 psprintf("only %d of " INT64_FORMAT
						  " backups are there to be restored",
						  kept.restorable, count),
				 NO_BACKUP_HINT);
		return;
	}
	add_backup(needs, "keep_backups", kept.lowest, "is kept",
			   "Take a newer backup, or lower \"keep_backups\".");
	if (kept.unreached < kept.lowest->label->name.lowest)
		add_need(needs, "keep_backups", kept.unreached,
				 "no backup leads to a timeline that is in use",
				 NO_BACKUP_HINT);
}

/* Where its own files start is learned from them, by note_file(). */
static void
add_window(Needs *needs, int64 length)
{
	TimestampTz start = GetCurrentTimestamp() - length;
	KeptBackups kept =
		backups_keep(&needs->contents, needs->backups, 1, start);

	needs->has_holder = needs->keeps_backups = true;
	needs->window =
		add_need(needs, "recovery window", NO_LOWEST,
				 psprintf("it, or an earlier file, was written in the last %s",
						  setting_text(&needs->wal->settings,
									   "recovery_window")),
				 "Wait, or shorten \"recovery_window\".");
	needs->window->since = start;
	needs->readers = lappend(needs->readers, needs->window);
	foreach_ptr(BaseBackup, backup, needs->backups)
		backup->is_kept |= backup->label->modified >= start;
	if (kept.lowest)
		add_backup(needs, "recovery window", kept.lowest,
				   "is needed to recover to the window's start",
				   "Take a newer backup, and wait until it is older than the window.");
}

static void
add_bad_labels(Needs *needs)
{
	foreach_ptr(ArchiveFile, label, needs->contents.labels)
		if (label->text->problem)
			add_need(needs, psprintf("label %s", label->key),
					 label->name.lowest,
					 psprintf("the label cannot be read: %s",
							  label->text->problem),
					 BAD_LABEL_HINT)
				->since = label->modified;
}

static void
add_late_runs(Needs *needs)
{
	foreach_ptr(SegmentRun, run, needs->contents.runs)
		if (run->is_late)
		{
			Retention *need = add_need(needs, "late segments", run->lowest,
									   LATE_DETAIL, LATE_HINT);

			need->to = run->highest;
			need->since = run->written;
		}
}

static Needs
needs_of_holders(const Dataset *wal, const ArchiveContents *contents)
{
	Needs needs = {wal, *contents, backups_of(contents)};
	int64 count = setting_count(&wal->settings, "keep_backups");
	int64 window = setting_usecs(&wal->settings, "recovery_window");

	needs.retentions = retentions_read(wal, NULL);
	needs.readers = list_copy(needs.retentions);
	needs.has_holder = needs.retentions != NIL;
	if (setting_bool(&wal->settings, "slots"))
		add_slots(&needs);
	if (count > 0)
		add_newest_backups(&needs, count);
	if (window >= 0)
		add_window(&needs, window);
	if (needs.keeps_backups)
		add_bad_labels(&needs);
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
Needs
needs_of_records(const Dataset *wal)
{
	ArchiveContents contents = contents_read(wal);
	Needs needs = needs_of_holders(wal, &contents);

	foreach_row(row,
				query("SELECT" FILE_COLUMNS "FROM ("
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
	add_late_runs(&needs);
	return needs;
}

/* Was it put back for a reader, or has a reader moved to the new cluster? */
static bool
is_wanted(const Needs *needs, const SegmentRun *run)
{
	int64 size = needs->contents.segment_size;

	foreach_ptr(Retention, reader, needs->readers)
		if (reader->to == PG_INT64_MAX ? reader->from <= run->highest :
										 reader->from < run->lowest + size &&
											 reader->to > run->highest - size)
			return true;
	return false;
}

Needs
needs_of_files(const Dataset *wal, const ArchiveContents *contents,
			   const List *files)
{
	Needs needs = needs_of_holders(wal, contents);

	foreach_ptr(ArchiveFile, file, files)
		note_file(&needs, file);
	foreach_ptr(SegmentRun, run, contents->runs)
		run->is_late = run->is_late && !is_wanted(&needs, run);
	add_late_runs(&needs);
	return needs;
}
