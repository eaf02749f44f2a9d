/*
 * problems.c
 *		What is wrong with an archive.
 *
 * A gap counts only where someone will read it.  The others are our own work.
 */
#include "postgres.h"

#include "compat/foreach.h"
#include "rules/wal/archive/needs.h"
#include "rules/wal/archive/problems.h"
#include "rules/wal/retain.h"

/* Of each kind */
#define MAX_PROBLEMS 100
#define MAX_WARNINGS 10

#define GAP_HINT "Put the file back, or take a new base backup."

static List *
add_problem(List *problems, const char *key, const char *message,
			const char *hint)
{
	ArchiveProblem *problem;

	foreach_ptr(ArchiveProblem, other, problems)
		if (key && other->key && strcmp(key, other->key) == 0)
			return problems;
	if (list_length(problems) == MAX_PROBLEMS)
		return problems;
	problem = palloc(sizeof(ArchiveProblem));
	*problem = (ArchiveProblem){key, message, hint};
	return lappend(problems, problem);
}

/* The run that ends last, of those from which this one could go on; or NULL */
static const SegmentRun *
run_before(const List *runs, int index)
{
	const SegmentRun *run = list_nth(runs, index);
	const SegmentRun *before = NULL;

	for (int i = index - 1; i >= 0; i--)
	{
		const SegmentRun *other = list_nth(runs, i);

		if (other->timeline == run->timeline)
			return other;
		if (other->lowest <= run->lowest &&
			(before == NULL || other->highest > before->highest))
			before = other;
	}
	return before;
}

/*
 * The first LSN that a reader misses before this run, or NO_HIGHEST.  Before
 * the first run, only what once was in the archive is missed.
 */
static int64
missed_before(const Needs *needs, const Retention *reader,
			  const SegmentRun *run, const SegmentRun *before)
{
	int64 from = Max(reader->from, before ? before->highest + 1 : 0);
	int64 to = Min(reader->to, run->lowest - 1);

	if (from > to)
		return NO_HIGHEST;
	return before ? from : range_last_gone(needs->wal, from, to);
}

static List *
find_gaps(const Needs *needs)
{
	const ArchiveContents *contents = &needs->contents;
	List *gaps = NIL;

	for (int i = 0; i < list_length(contents->runs); i++)
	{
		const SegmentRun *run = list_nth(contents->runs, i);
		const SegmentRun *before = run_before(contents->runs, i);

		foreach_ptr(Retention, reader, needs->readers)
		{
			int64 missed = missed_before(needs, reader, run, before);
			const char *name;

			if (missed == NO_HIGHEST)
				continue;
			name = segment_name((before ? before : run)->timeline, missed,
								contents->segment_size);
			gaps =
				add_problem(gaps, name,
							psprintf("gap: %s is missing or cut short, and \"%s\" needs it",
									 name, reader->holder),
							GAP_HINT);
		}
	}
	return gaps;
}

/* A backup also needs its first segment, and the history of its target. */
static List *
add_backup_gaps(const Needs *needs, List *gaps)
{
	foreach_ptr(BaseBackup, backup, needs->backups)
	{
		const char *name =
			backup->is_kept ?
				backup_recovery(&needs->contents, backup->label).first_gap :
				NULL;

		if (name)
			gaps =
				add_problem(gaps, name,
							psprintf("gap: %s is missing or damaged, and backup %s needs it",
									 name, backup->label->key),
							GAP_HINT);
	}
	return gaps;
}

static List *
find_bad_labels(const Needs *needs)
{
	List *problems = NIL;

	foreach_ptr(ArchiveFile, label, needs->contents.labels)
		if (needs->keeps_backups && label->text->problem)
			problems =
				add_problem(problems, label->key,
							psprintf("label %s cannot be read, so all WAL from there on stays: %s",
									 label->key, label->text->problem),
							BAD_LABEL_HINT);
	return problems;
}

static List *
find_late_runs(const Needs *needs)
{
	List *problems = NIL;

	foreach_ptr(SegmentRun, run, needs->contents.runs)
		if (run->is_late)
		{
			const char *name = segment_name(run->timeline, run->lowest,
											needs->contents.segment_size);

			problems =
				add_problem(problems, name,
							psprintf("segments from %s on stay: " LATE_DETAIL,
									 name),
							LATE_HINT);
		}
	return problems;
}

static bool
lacks_any_backup(const Needs *needs)
{
	return needs->backups == NIL && needs->contents.runs != NIL &&
		   setting_count(&needs->wal->settings, "keep_backups") > 0;
}

List *
problems_find(const Dataset *wal, const ArchiveListing *listing)
{
	Needs needs = needs_of_files(wal, &listing->contents, listing->files);
	List *others = NIL;

	if (lacks_any_backup(&needs))
		others =
			add_problem(others, NULL,
						"no backup has left a label, so \"keep_backups\" keeps everything",
						NO_BACKUP_HINT);
	if (listing->strays > 0)
		others =
			add_problem(others, NULL,
						psprintf("files that look like WAL stay, because they lie in folders or have unknown endings: " INT64_FORMAT,
								 listing->strays),
						"reclaim_verify() lists them as orphans. Have archive_command write into the store's root, and add only a compressor's suffix.");
	return list_concat(list_concat(add_backup_gaps(&needs, find_gaps(&needs)),
								   find_bad_labels(&needs)),
					   list_concat(find_late_runs(&needs), others));
}

void
problems_warn(const Dataset *wal, const List *problems)
{
	for (int i = 0; i < Min(list_length(problems), MAX_WARNINGS); i++)
	{
		const ArchiveProblem *problem = list_nth(problems, i);

		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("archive \"%s\": %s", wal->name, problem->message),
				errhint("%s", problem->hint));
	}
}
