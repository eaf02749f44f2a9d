/*
 * rule.c
 *		The wal rule's settings, its background work, and its entry in the
 *		registry.
 */
#include "postgres.h"

#include "access/xlog_internal.h"

#include "model/dataset.h"
#include "model/kind.h"
#include "model/object_state.h"
#include "rules/wal/append.h"
#include "rules/wal/archive/archive.h"
#include "rules/wal/archive/contents.h"
#include "rules/wal/catalog.h"
#include "rules/wal/judge.h"
#include "rules/wal/requests.h"
#include "rules/wal/retain.h"
#include "rules/wal/wal.h"
#include "runtime/step.h"

typedef struct WalWork
{
	int32 wal;
	Pass *pass;

	/* How far folding has got */
	int64 region;
	TimestampTz since;
	bool is_folded;
} WalWork;

static void
check_format(const char *value)
{
	if (strcmp(value, "postgres") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown format \"%s\"", value),
				errhint(
					"Give 'postgres' for an archive of PostgreSQL's WAL, or no format."));
}

static void
check_segment_size(const char *value)
{
	int64 size = strtoi64(value, NULL, 10);

	if (!IsValidWalSegSize(size))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"\"segment_size\" must be a power of two from 1 MB to 1 GB"),
				errhint("SHOW wal_segment_size on the archived server."));
}

static void
check_keep_backups(const char *value)
{
	if (strcmp(value, "0") == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"keep_backups\" must be at least 1"),
				errhint("Set it to NULL to stop counting backups."));
}

static const Setting wal_settings[] = {
	{"format", SETTING_TEXT, NULL, true, check_format},
	{"max_segments", SETTING_COUNT, "32"},
	{"slow_flush", SETTING_INTERVAL, DEFAULT_SLOW_FLUSH},
	{"segment_size", SETTING_BYTES, NULL, false, check_segment_size},
	{"slots", SETTING_BOOL},
	{"recovery_window", SETTING_INTERVAL},
	{"list_interval", SETTING_INTERVAL},
	{"keep_backups", SETTING_COUNT, NULL, false, check_keep_backups},
	{NULL},
};

/* Refuse an archive's settings on any other wal, which would ignore them. */
void
wal_check_settings(const Settings *settings)
{
	static const char *const for_archives[] = {"segment_size", "slots",
											   "recovery_window",
											   "list_interval",
											   "keep_backups"};

	if (setting_text(settings, "format") != NULL)
		return;
	for (int i = 0; i < (int) lengthof(for_archives); i++)
		if (setting_text(settings, for_archives[i]) != NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%s\" is only for an archive of PostgreSQL's WAL",
						   for_archives[i]),
					errhint("Create the wal with format => 'postgres'."));
}

static void
altered(const Dataset *wal, const char *setting)
{
	wal_check_settings(&wal->settings);
	if (wal_is_archive(wal))
		archive_altered(wal, setting);
	change_note(wal, 0);
}

/* Nobody tells us when an archive gets a file, so it is always due. */
static List *
due(void)
{
	return result_ints(query(
		"SELECT id FROM reclaim.dataset d WHERE kind = 'wal' AND (options ? 'format'"
		" OR EXISTS (SELECT FROM reclaim.wal_change WHERE wal_id = d.id OFFSET 0)"
		" OR EXISTS (SELECT FROM reclaim.wal_edit WHERE wal_id = d.id OFFSET 0)"
		" OR EXISTS (SELECT FROM reclaim.wal_segment"
		"  WHERE wal_id = d.id AND stage = 'due' OFFSET 0)"
		" OR EXISTS (SELECT FROM reclaim.wal_flush WHERE wal_id = d.id AND NOT slow"
		"  AND started_at <= now() - reclaim.fixed(coalesce(options->>'slow_flush',"
		"   '" DEFAULT_SLOW_FLUSH "')::interval) OFFSET 0))"));
}

/*
 * Fold a step's worth of edits, so that flushes and readers have less to do.
 */
static void
fold_some(void *arg)
{
	WalWork *work = arg;
	const Dataset *wal = dataset_get(work->wal);
	const Row *edits =
		query_row("SELECT" EDITS_FOUND ", max(region_id), count(*) < $4,"
				  "  (array_agg(since ORDER BY region_id DESC, since DESC))[1]"
				  " FROM (SELECT ctid, region_id, since FROM reclaim.wal_edit"
				  "  WHERE wal_id = $1 AND (region_id, since) >= ($2, $3)"
				  "  ORDER BY region_id, since LIMIT $4) e",
				  q_int(work->wal), q_bigint(work->region),
				  q_time(work->since), q_int(FOLD_STEP));

	work->region = row_bigint(edits, FOUND_NCOLUMNS);
	work->is_folded = wal == NULL || row_bool(edits, FOUND_NCOLUMNS + 1);
	work->since = row_time(edits, FOUND_NCOLUMNS + 2);

	/* If these are locked, so are the rest of the last one's region. */
	if (wal && !row_is_null(edits, FOUND_EDITS) &&
		edits_try_fold(wal, edits) == 0)
		work->since = DT_NOEND;
}

/* Report slow flushes, and sealed segments that wait for an appender. */
static void
check_waits(void *arg)
{
	WalWork *work = arg;
	const Dataset *wal = dataset_get(work->wal);

	if (wal == NULL)
		return;
	flag_slow_flushes(wal);
	foreach_row(row,
				query("SELECT id FROM reclaim.wal_segment"
					  " WHERE wal_id = $1 AND stage = 'due' ORDER BY id DESC LIMIT 10",
					  q_int(wal->id)))
		work->pass->waiting |=
			wal_segment_is_in_flight(wal, row_bigint(row, 0));
}

/* A pass folds for one turn at most.  A flush folds what is left. */
static void
work(const Dataset *wal, Pass *pass)
{
	WalWork state = {wal->id, pass};
	TimestampTz start = GetCurrentTimestamp();

	if (wal_is_archive(wal))
	{
		archive_refresh_if_due(wal, pass);
		return;
	}
	while (!state.is_folded &&
		   !TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   STEP_TURN_MS))
		step_run(fold_some, &state);
	step_run(check_waits, &state);
}

static void
judge(const Dataset *wal, Judgement *judgement)
{
	if (wal_is_archive(wal))
		archive_judge(wal, judgement);
	else
		wal_judge(wal, judgement);
}

static bool
removed(const Dataset *wal, List *removals)
{
	QueryArg objects = q_bigints(removal_ids(removals), list_length(removals));

	if (wal_is_archive(wal))
		runs_remove_files(wal, objects);
	segments_gone(wal, objects);
	return false;
}

static void
verify(const Dataset *wal, ProblemFunction report, void *arg)
{
	QueryScan *scan =
		query_scan_open(&(QueryMode){.bulk = true},
						"WITH known AS (SELECT id, stage = 'spent' AS spent FROM reclaim.wal_segment"
						"  WHERE wal_id = $1"
						"  UNION ALL SELECT id, spent FROM reclaim.wal_file WHERE wal_id = $1),"
						" objects AS (SELECT * FROM reclaim.object WHERE dataset_id = $1),"
						" marks AS (SELECT o.key, r.id AS region_id, f.highest >= m.highest AS is_covered"
						"  FROM objects o JOIN reclaim.wal_mark m ON m.segment_id = o.id"
						"  LEFT JOIN reclaim.wal_region r ON r.id = m.region_id"
						"  LEFT JOIN reclaim.wal_family f"
						"   ON (f.wal_id, f.region_id, f.family) = ($1, m.region_id, m.family))"
						" SELECT o.key, CASE WHEN o.id IS NULL THEN 'segment without an object'"
						"  WHEN k.id IS NULL THEN 'object without a segment'"
						"  ELSE 'segment and object disagree on whether it is live' END"
						" FROM objects o FULL JOIN known k ON k.id = o.id"
						" WHERE (k.spent = (o.state <>" SQL_LIVE
						")) IS NOT TRUE"
						" UNION SELECT key, 'edits that their region does not know of' FROM marks"
						" WHERE region_id IS NULL OR is_covered IS NOT TRUE"
						" UNION SELECT o.key, 'held by a region or holder that does not exist'"
						" FROM objects o JOIN reclaim.wal_segment s ON s.id = o.id"
						" WHERE s.stage IN ('held', 'retained')"
						"  AND NOT EXISTS (SELECT FROM reclaim.wal_region WHERE id = s.watch_holder)"
						"  AND NOT EXISTS (SELECT FROM reclaim.wal_retention WHERE id = s.watch_holder)"
						"  AND NOT EXISTS (SELECT FROM reclaim.wal_change"
						"   WHERE wal_id = $1 AND holder = s.watch_holder)",
						QUERY_ARGS(q_int(wal->id)));
	const Row *row;

	while ((row = query_scan_next(scan)) != NULL)
		report(row_text(row, 0), row_text(row, 1), -1, arg);
	query_scan_close(scan);
	if (wal_is_archive(wal))
		archive_verify(wal, report, arg);
}

static void
forget(const Dataset *wal)
{
	query("WITH segments AS (DELETE FROM reclaim.wal_segment WHERE wal_id = $1 RETURNING id),"
		  " marks AS (DELETE FROM reclaim.wal_mark"
		  "  WHERE segment_id = ANY (ARRAY(SELECT id FROM segments))),"
		  " edits AS (DELETE FROM reclaim.wal_edit WHERE wal_id = $1),"
		  " families AS (DELETE FROM reclaim.wal_family WHERE wal_id = $1),"
		  " flushes AS (DELETE FROM reclaim.wal_flush WHERE wal_id = $1),"
		  " regions AS (DELETE FROM reclaim.wal_region WHERE wal_id = $1),"
		  " excess AS (DELETE FROM reclaim.wal_excess WHERE wal_id = $1),"
		  " requests AS (DELETE FROM reclaim.wal_request WHERE wal_id = $1),"
		  " retentions AS (DELETE FROM reclaim.wal_retention WHERE wal_id = $1),"
		  " gone AS (DELETE FROM reclaim.wal_gone WHERE wal_id = $1),"
		  " changes AS (DELETE FROM reclaim.wal_change WHERE wal_id = $1),"
		  " runs AS (DELETE FROM reclaim.wal_run WHERE wal_id = $1),"
		  " files AS (DELETE FROM reclaim.wal_file WHERE wal_id = $1)"
		  " DELETE FROM reclaim.wal WHERE id = $1",
		  q_int(wal->id));
}

const Rule wal_rule = {
	.name = "wal",
	.noun = "wal",
	.settings = wal_settings,
	.contents = CONTENT_FILES,
	.due = due,
	.work = work,
	.judge = judge,
	.examine = archive_examine,
	.confirm = archive_confirm,
	.removed = removed,
	.explain_removal = archive_explain_removal,
	.verify = verify,
	.altered = altered,
	.forget = forget,
};
