/*
 * contents.c
 *		What an archive has: runs of segments, labels and history files.
 *
 * Runs are recorded, so that finding a gap does not read every file's record.
 */
#include "postgres.h"

#include "base/schema.h"
#include "compat/foreach.h"
#include "model/object_state.h"
#include "rules/wal/archive/contents.h"

/* The columns of a label or a history file, after FILE_COLUMNS */
enum
{
	FINGERPRINT = FILE_NCOLUMNS,
	PROBLEM,
	START_LSN,
	STOP_LSN,
	STARTED,
	FORKS,
};

ArchiveFile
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

static ArchiveFile *
file_with_text(const Row *row)
{
	ArchiveFile *file = palloc(sizeof(ArchiveFile));
	FileText *text = palloc(sizeof(FileText));

	*text =
		(FileText){row_is_null(row, FINGERPRINT) ? "it has not been read yet" :
												   row_text(row, PROBLEM),
				   row_bigint(row, START_LSN), row_bigint(row, STOP_LSN),
				   row_time(row, STARTED)};
	if (!row_is_null(row, FORKS))
	{
		text->forks = (TimelineFork *) row_bigints(row, FORKS, &text->nforks);
		text->nforks /= 2;
	}
	*file = file_from_row(row);
	file->text = text;
	file->fingerprint = row_bigint(row, FINGERPRINT);
	return file;
}

static void
add_text_file(ArchiveContents *contents, ArchiveFile *file)
{
	if (file->name.form == FORM_LABEL)
		contents->labels = lappend(contents->labels, file);
	else
		contents->histories = lappend(contents->histories, file);
}

static List *
add_run(List *runs, SegmentRun run)
{
	SegmentRun *copy = palloc(sizeof(SegmentRun));

	*copy = run;
	return lappend(runs, copy);
}

static List *
runs_read(const Dataset *wal)
{
	List *runs = NIL;

	foreach_row(row,
				query("SELECT timeline, lower(part), upper(part) - 1, written, is_late"
					  " FROM reclaim.wal_run, unnest(lsns) part WHERE wal_id = $1"
					  " ORDER BY 1, 2",
					  q_int(wal->id)))
		runs =
			add_run(runs, (SegmentRun){row_bigint(row, 0), row_bigint(row, 1),
									   row_bigint(row, 2), row_time(row, 3),
									   row_bool(row, 4)});
	return runs;
}

ArchiveContents
contents_read(const Dataset *wal)
{
	ArchiveContents contents = {setting_count(&wal->settings, "segment_size")};

	if (!schema_is_current())
		return contents;
	contents.runs = runs_read(wal);
	foreach_row(row,
				query("SELECT" FILE_COLUMNS ", f.fingerprint, f.problem,"
					  "  f.start_lsn, f.stop_lsn, f.started, f.forks FROM ("
					  " SELECT * FROM reclaim.wal_file WHERE wal_id = $1 AND form = 'label' UNION ALL"
					  " SELECT * FROM reclaim.wal_file WHERE wal_id = $1 AND form = 'history'"
					  ") f" WITH_OBJECT "WHERE o.state <>" SQL_DELETING
					  "ORDER BY o.key",
					  q_int(wal->id)))
		add_text_file(&contents, file_with_text(row));
	return contents;
}

List *
last_runs(const List *runs)
{
	List *last = NIL;

	foreach_ptr(SegmentRun, run, runs)
		if (last != NIL &&
			((SegmentRun *) llast(last))->timeline == run->timeline)
			llast(last) = run;
		else
			last = lappend(last, run);
	return last;
}

/*
 * When the archive was last written far ahead of this run, which is beyond a
 * gap, on its timeline or a later one.  DT_NOBEGIN if nothing lies there.
 */
static TimestampTz
written_ahead(const List *last, const SegmentRun *run)
{
	TimestampTz written = DT_NOBEGIN;

	foreach_ptr(SegmentRun, other, last)
		if (other->timeline >= run->timeline &&
			other->lowest > run->highest + 1)
			written = Max(written, other->written);
	return written;
}

static bool
overlaps_any(const SegmentRun *run, const List *others)
{
	foreach_ptr(SegmentRun, other, others)
		if (other->timeline == run->timeline &&
			other->lowest <= run->highest && run->lowest <= other->highest)
			return true;
	return false;
}

/*
 * The old cluster may still be writing too.  So a run that has grown is also
 * compared with the last listing, and one that was late stays so.
 */
static void
find_late_runs(const ArchiveContents *before, const List *runs,
			   const Bitmapset *grown)
{
	const List *last = last_runs(runs);
	const List *last_before = last_runs(before->runs);
	List *late_before = NIL;
	int i = 0;

	foreach_ptr(SegmentRun, run, before->runs)
		if (run->is_late)
			late_before = lappend(late_before, run);
	foreach_ptr(SegmentRun, run, runs)
	{
		TimestampTz ahead = written_ahead(last, run);
		TimestampTz was_ahead = bms_is_member(i++, grown) ?
									written_ahead(last_before, run) :
									DT_NOBEGIN;

		run->is_late =
			ahead != DT_NOBEGIN &&
			(run->written > ahead ||
			 (was_ahead != DT_NOBEGIN && run->written >= was_ahead) ||
			 overlaps_any(run, late_before));
	}
}

/* Sizes mean something only if some segment has the size that it should. */
static bool
is_cut_short(const ArchiveFile *file, int64 segment_size, bool sizes_count)
{
	return file->name.is_compressed ?
			   file->bytes == 0 :
			   sizes_count && file->bytes < segment_size;
}

ArchiveContents
contents_of_files(const ArchiveContents *before, const List *files)
{
	ArchiveContents contents = {before->segment_size};
	SegmentRun *run = NULL;
	Bitmapset *grown = NULL;
	bool sizes_count = false;

	foreach_ptr(ArchiveFile, file, files)
		sizes_count |= file->bytes == contents.segment_size;
	foreach_ptr(ArchiveFile, file, files)
	{
		const FileName *name = &file->name;

		if (file->text)
			add_text_file(&contents, file);
		if (name->form != FORM_SEGMENT ||
			is_cut_short(file, contents.segment_size, sizes_count))
			continue;
		if (run == NULL || run->timeline != name->timeline ||
			run->highest + 1 < name->lowest)
		{
			contents.runs = add_run(contents.runs,
									(SegmentRun){name->timeline, name->lowest,
												 .written = file->modified});
			run = llast(contents.runs);
		}
		Assert(run->lowest <= name->lowest);
		run->highest = name->highest;
		run->written = Max(run->written, file->modified);
		if (!file->is_recorded)
			grown = bms_add_member(grown, list_length(contents.runs) - 1);
	}
	find_late_runs(before, contents.runs, grown);
	return contents;
}

static bool
runs_are_equal(const List *these, const List *those)
{
	if (list_length(these) != list_length(those))
		return false;
	for (int i = 0; i < list_length(these); i++)
	{
		const SegmentRun *a = list_nth(these, i);
		const SegmentRun *b = list_nth(those, i);

		if (a->timeline != b->timeline || a->lowest != b->lowest ||
			a->highest != b->highest || a->written != b->written ||
			a->is_late != b->is_late)
			return false;
	}
	return true;
}

void
runs_record(const Dataset *wal, const List *runs)
{
	if (runs_are_equal(runs, runs_read(wal)))
		return;
	query("DELETE FROM reclaim.wal_run WHERE wal_id = $1", q_int(wal->id));
	foreach_ptr(SegmentRun, run, runs)
		query("INSERT INTO reclaim.wal_run"
			  " VALUES ($1, $2, $3, $4, multirange(int8range($5, $6, '[]')))",
			  q_bigint(run->timeline), q_time(run->written), q_int(wal->id),
			  q_bool(run->is_late), q_bigint(run->lowest),
			  q_bigint(run->highest));
}

/* If a listing has a run locked, the one after it puts that run right. */
void
runs_remove_files(const Dataset *wal, QueryArg files)
{
	query("WITH gone AS MATERIALIZED ("
		  "  SELECT timeline, range_agg(int8range(lowest, highest, '[]')) AS lsns"
		  "  FROM reclaim.wal_file WHERE id = ANY ($2) AND form = 'segment' GROUP BY 1)"
		  " UPDATE reclaim.wal_run r SET lsns = r.lsns - g.lsns FROM gone g"
		  " WHERE r.ctid = ANY (ARRAY(SELECT ctid FROM reclaim.wal_run"
		  "   WHERE wal_id = $1 FOR UPDATE SKIP LOCKED))"
		  "  AND r.timeline = g.timeline AND r.lsns && g.lsns",
		  q_int(wal->id), files);
}
