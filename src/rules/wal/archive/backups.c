/*
 * backups.c
 *		Which base backups to keep, and how far each can be recovered.
 *
 * A backup "leads to" its own timeline, and to each that was forked off it
 * after the backup stopped.  To keep n backups is to keep
 *
 * 1. the newest, down to the n-th that can be restored; and
 * 2. for each timeline still in use to which none of those leads, the newest
 *    that does.  This matters after a recovery to before the newest backups.
 *
 * Nothing here does any I/O.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "rules/wal/archive/backups.h"
#include "rules/wal/decide.h"

static int64
segment_start(const ArchiveContents *contents, int64 lsn)
{
	return lsn - lsn % contents->segment_size;
}

/* The first run of this timeline that ends at or after an LSN, or NULL */
static const SegmentRun *
run_from(const ArchiveContents *contents, int64 timeline, int64 lsn)
{
	foreach_ptr(SegmentRun, run, contents->runs)
		if (run->timeline == timeline && run->highest >= lsn)
			return run;
	return NULL;
}

/* The first LSN, from this one on, that the timeline's segments lack */
static int64
first_missing(const ArchiveContents *contents, int64 timeline, int64 lsn)
{
	const SegmentRun *run = run_from(contents, timeline, lsn);

	return run && run->lowest <= lsn ? run->highest + 1 : lsn;
}

/* NULL if it is missing or damaged */
static const FileText *
history_of(const ArchiveContents *contents, int64 timeline)
{
	foreach_ptr(ArchiveFile, file, contents->histories)
		if (file->name.timeline == timeline && file->text->problem == NULL)
			return file->text;
	return NULL;
}

/* Without its history, a timeline was forked in its first segment or before. */
static bool
leads_to(const ArchiveContents *contents, const ArchiveFile *label,
		 int64 timeline)
{
	const FileText *history;

	if (timeline <= label->name.timeline)
		return timeline == label->name.timeline;
	history = history_of(contents, timeline);
	if (history == NULL)
		return label->text->stop <= run_from(contents, timeline, 0)->lowest;
	for (int i = 0; i < history->nforks; i++)
		if (history->forks[i].timeline == label->name.timeline)
			return label->text->stop <= history->forks[i].lsn;
	return false;
}

/* The last run of the timeline that a recovery should follow, or NULL */
static const SegmentRun *
recovery_target(const ArchiveContents *contents, const ArchiveFile *label)
{
	const SegmentRun *target = NULL;
	List *last = last_runs(contents->runs);

	foreach_ptr(SegmentRun, run, last)
		if ((target == NULL || run->written >= target->written) &&
			leads_to(contents, label, run->timeline))
			target = run;
	list_free(last);
	return target;
}

/* Replay a timeline up to "end".  Returns false at a gap. */
static bool
replay(const ArchiveContents *contents, Recovery *recovery, int64 timeline,
	   int64 end)
{
	int64 missing = first_missing(contents, timeline, recovery->end);

	if (missing >= end)
	{
		recovery->end = Max(recovery->end, end);
		return true;
	}
	*recovery = (Recovery){missing, segment_name(timeline, missing,
												 contents->segment_size)};
	return false;
}

/* As PostgreSQL does, take the segment of a fork from the new timeline. */
Recovery
backup_recovery(const ArchiveContents *contents, const ArchiveFile *label)
{
	const SegmentRun *target = recovery_target(contents, label);
	int64 own = label->name.timeline;
	Recovery recovery = {label->name.lowest};
	const FileText *history;

	if (target == NULL)
		return recovery;
	history = history_of(contents, target->timeline);
	if (target->timeline != own && history == NULL)
	{
		if (replay(contents, &recovery, own,
				   run_from(contents, target->timeline, 0)->lowest))
			recovery.first_gap =
				psprintf("%08X.history", (unsigned int) target->timeline);
		return recovery;
	}
	for (int i = 0; history && i < history->nforks; i++)
		if (history->forks[i].timeline >= own &&
			!replay(contents, &recovery, history->forks[i].timeline,
					segment_start(contents, history->forks[i].lsn)))
			return recovery;
	(void) replay(contents, &recovery, target->timeline, target->highest + 1);
	return recovery;
}

static TimestampTz
backup_time(const ArchiveFile *label)
{
	return label->text->started ? label->text->started : label->modified;
}

/* LSNs do not order backups, because a recovery may have gone back. */
static int
newest_first(const ListCell *a, const ListCell *b)
{
	const ArchiveFile *left = ((BaseBackup *) lfirst(a))->label;
	const ArchiveFile *right = ((BaseBackup *) lfirst(b))->label;

	if (backup_time(left) != backup_time(right))
		return backup_time(left) > backup_time(right) ? -1 : 1;
	return strcmp(right->key, left->key);
}

/* A label that was archived twice, as with and without compression, is one. */
static bool
is_listed_last(const List *backups, const ArchiveFile *label)
{
	const ArchiveFile *last =
		backups != NIL ? ((BaseBackup *) llast(backups))->label : NULL;

	return last && last->name.timeline == label->name.timeline &&
		   last->text->start == label->text->start;
}

List *
backups_of(const ArchiveContents *contents)
{
	List *backups = NIL;

	foreach_ptr(ArchiveFile, label, contents->labels)
	{
		BaseBackup *backup;

		if (label->text->problem || is_listed_last(backups, label))
			continue;
		backup = palloc(sizeof(BaseBackup));
		*backup =
			(BaseBackup){label,
						 first_missing(contents, label->name.timeline,
									   label->name.lowest) >=
							 Max(label->text->stop, label->text->start + 1)};
		backups = lappend(backups, backup);
	}
	list_sort(backups, newest_first);
	return backups;
}

/*
 * The last runs of the timelines that were written since a time, and after all
 * later timelines.  A promotion ends a timeline; a trial restore does not.
 */
static List *
timelines_in_use(const ArchiveContents *contents, TimestampTz since)
{
	const List *last = last_runs(contents->runs);
	List *in_use = NIL;

	for (int i = list_length(last) - 1; i >= 0; i--)
	{
		SegmentRun *run = list_nth(last, i);

		if (run->written >= since)
		{
			in_use = lappend(in_use, run);
			since = run->written + 1;
		}
	}
	return in_use;
}

static void
keep(KeptBackups *kept, BaseBackup *backup)
{
	backup->is_kept = true;
	if (kept->lowest == NULL ||
		backup->label->text->start < kept->lowest->label->text->start)
		kept->lowest = backup;
}

static BaseBackup *
newest_leading_to(const ArchiveContents *contents, const List *backups,
				  int64 timeline, TimestampTz before)
{
	foreach_ptr(BaseBackup, backup, backups)
		if (backup->is_restorable && backup->label->modified < before &&
			leads_to(contents, backup->label, timeline))
			return backup;
	return NULL;
}

KeptBackups
backups_keep(const ArchiveContents *contents, List *backups, int64 count,
			 TimestampTz before)
{
	KeptBackups kept = {.unreached = NO_LOWEST};
	TimestampTz since = before;

	foreach_ptr(BaseBackup, backup, backups)
		if (kept.restorable < count && backup->label->modified < before)
		{
			keep(&kept, backup);
			kept.restorable += backup->is_restorable;
			since = Min(since, backup_time(backup->label));
		}
	foreach_ptr(SegmentRun, run, timelines_in_use(contents, since))
	{
		BaseBackup *backup =
			newest_leading_to(contents, backups, run->timeline, before);

		if (backup)
			keep(&kept, backup);
		else
			kept.unreached = Min(kept.unreached,
								 run_from(contents, run->timeline, 0)->lowest);
	}
	return kept;
}
