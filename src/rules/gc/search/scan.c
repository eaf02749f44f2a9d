/*
 * scan.c
 *		Reading every table, here and on the nodes, for mentions of some keys.
 *
 * A table is read in ranges of pages, each in a snapshot of its own.  An
 *UPDATE can move a row from the pages ahead to those behind.  So a table that
 *took more than one range is gone through again, for the rows written since it
 *was begun.  That is quick, and usually takes a single snapshot.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "model/failure.h"
#include "rules/gc/search/scan.h"
#include "runtime/worker_slots.h"

/*
 * A range should take this long.  Here we give way to DDL as we read, but on a
 * node only the end of the statement does.
 */
#define RANGE_MS 200
#define NODE_RANGE_MS 25
#define MAX_RANGE_MS 1000

#define FIRST_RANGE_PAGES 1024
#define MAX_RANGE_PAGES 131072
#define REREADING_SPEEDUP 32

/* A statement may fail this often because of DDL, however short the time. */
#define MIN_TRIES 3
#define RETRY_MS 20

typedef struct ScanRun
{
	MentionScan *scan;
	List *nodes;
	TableReader reader;
	TableFindings *findings; /* of the table that is being read */
	MemoryContext range_memory;
	int64 range_pages;
	int64 bytes;  /* of the values in this range */
	int failures; /* since the last range that was read */
	TimestampTz advanced_at;
	bool is_done;
} ScanRun;

static bool
is_out_of_time(const ScanRun *run)
{
	return run->scan->deadline != 0 &&
		   GetCurrentTimestamp() >= run->scan->deadline;
}

static void
take_value(int column, const char *value, size_t length, void *arg)
{
	ScanRun *run = arg;

	run->bytes += (int64) length;
	findings_read(column, value, length, run->findings);
}

static void
go_to_table(ScanPlace *place, Oid table)
{
	place->table = table;
	place->page = 0;
	place->version[0] = '\0';
	place->is_rereading = false;
}

/* If this fails, the place is the start of the table again. */
static void
report_findings(ScanRun *run)
{
	TableFindings *findings = run->findings;
	ScanPlace reached = run->scan->place;

	if (findings == NULL)
		return;
	run->findings = NULL;
	go_to_table(&run->scan->place, reached.table);
	findings_end(findings, &run->reader, run->scan->report, run->scan->arg);
	run->scan->place = reached;
}

/* Sleep until the bytes that were read since "start" are within search_rate. */
static void
throttle(int64 rate, int64 bytes, TimestampTz start)
{
	TimestampTz end =
		start + (int64) ((double) bytes / (double) rate * USECS_PER_SEC);
	long left;

	while ((left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
												   end)) > 0)
		wait_sleep(Min(left, WAIT_POLL_MS), WAIT_FOR_TIMER);
}

/* Size the next range by how long this one took. */
static void
adjust_range(ScanRun *run, TimestampTz start)
{
	long ms = TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
	long target = run->reader.node ? NODE_RANGE_MS : RANGE_MS;

	if (run->reader.was_stopped)
		run->range_pages /= 16;
	else if (ms > target)
		run->range_pages = run->range_pages * target / ms;
	else if (ms < target / 2)
		run->range_pages *= 2;
	run->range_pages = Max(Min(run->range_pages, MAX_RANGE_PAGES), 1);
}

/* A few rows that did not change come too, so that we look for waiting DDL. */
static char *
range_clause(const ScanPlace *place, int64 pages)
{
	return psprintf("WHERE ctid >= '(%u,0)' AND ctid < '(%u,0)'%s",
					(BlockNumber) place->page,
					(BlockNumber) Min(place->page + pages, MaxBlockNumber),
					place->is_rereading ?
						psprintf(" AND (age(xmin) <= age(%s::xid) OR random() < 0.01)",
								 sql_literal(place->xmin)) :
						"");
}

/* Read the next range, and move the place on. */
static void
read_range(ScanRun *run, const SearchTable *table)
{
	ScanPlace *place = &run->scan->place;
	TableReader *reader = &run->reader;
	int64 rate =
		setting_count(&run->scan->collection->settings, "search_rate");
	int64 pages = rate > 0 ? Min(run->range_pages, rate / BLCKSZ / 4 + 1) :
							 run->range_pages;
	TimestampTz start = GetCurrentTimestamp();

	run->bytes = 0;
	reader->stops_at =
		pages > 1 ? TimestampTzPlusMilliseconds(start, MAX_RANGE_MS) : 0;
	reader_read(reader, table, range_clause(place, pages), take_value, run);
	adjust_range(run, start);
	if (reader->version[0] == '\0' ||
		(place->version[0] && strcmp(place->version, reader->version) != 0))
	{
		go_to_table(place, table->oid);
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("table %s was altered during the search for mentions",
					   place->table_name));
	}
	strlcpy(place->version, reader->version, sizeof(place->version));

	pages = reader->was_stopped ?
				0 :
				Max(Min(pages, reader->pages - place->page), 0);
	place->page += pages;
	place->pages_read += place->is_rereading ? 0 : pages;
	place->pages_left -=
		place->is_rereading ? 0 : Min(pages, place->pages_left);
	worker_slot_progress(place->pages_read,
						 place->pages_read + place->pages_left);
	if (rate > 0)
		throttle(rate, Max(run->bytes, pages * BLCKSZ), start);
	run->failures = 0;
	run->advanced_at = GetCurrentTimestamp();
}

/* Returns false if the time ran out first. */
static bool
read_rows(ScanRun *run, const SearchTable *table)
{
	ScanPlace *place = &run->scan->place;

	if (place->version[0] == '\0')
		strlcpy(place->xmin, run->reader.xmin, sizeof(place->xmin));
	run->range_pages = run->reader.node ? 1 : FIRST_RANGE_PAGES;
	run->range_pages = Max(run->range_pages >> Min(run->failures, 10), 1);
	do
	{
		bool is_first = place->page == 0;
		MemoryContext caller = MemoryContextSwitchTo(run->range_memory);

		read_range(run, table);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(run->range_memory);
		if (place->page < run->reader.pages || run->reader.was_stopped)
			continue;
		if (is_first || place->is_rereading)
			return true;
		place->page = 0;
		place->is_rereading = true;
		run->range_pages *= run->reader.node ? 1 : REREADING_SPEEDUP;
	} while (!is_out_of_time(run));
	return false;
}

/* Returns false if the time ran out first. */
static bool
read_table(ScanRun *run, const SearchTable *table)
{
	ScanPlace *place = &run->scan->place;

	if (place->table != table->oid)
		go_to_table(place, table->oid);
	strlcpy(place->table_name,
			((SearchColumn *) linitial(table->columns))->root,
			sizeof(place->table_name));
	run->findings = findings_begin(run->scan->wanted, table);
	if (table->from && !read_rows(run, table))
		return false;
	findings_read_defaults(run->findings);
	report_findings(run);
	go_to_table(place, table->oid + 1);
	return true;
}

/*
 * Read one database's tables, and then those that were made meanwhile. Returns
 * false if the time ran out first.
 */
static bool
read_database(ScanRun *run)
{
	ScanPlace *place = &run->scan->place;
	bool has_read = false;

	for (;;)
	{
		List *tables = NIL;

		place->pages_left = place->is_rereading ? 0 : -place->page;
		foreach_ptr(SearchTable, table,
					tables_of_columns(reader_columns(&run->reader)))
			if (table->oid >= place->table)
			{
				tables = lappend(tables, table);
				place->pages_left += table->pages;
			}
		place->pages_left = Max(place->pages_left, 0);
		if (tables == NIL)
			return true;
		foreach_ptr(SearchTable, table, tables)
		{
			if ((has_read && is_out_of_time(run)) || !read_table(run, table))
				return false;
			has_read = true;
		}
	}
}

static void
find_nodes(void *arg)
{
	ScanRun *run = arg;

	run->nodes = nodes_of(run->scan->collection);
}

/* This database comes first, and then the nodes by name. */
static void
read_databases(void *arg)
{
	ScanRun *run = arg;
	ScanPlace *place = &run->scan->place;

	run_briefly(run->scan->in_steps, find_nodes, run);
	for (;;)
	{
		const char *next = NULL;

		run->reader.node = NULL;
		foreach_ptr(Peer, node, run->nodes)
		{
			int order = strcmp(node->remote.server, place->node);

			if (order == 0)
				run->reader.node = node;
			if (order > 0 && (!next || strcmp(node->remote.server, next) < 0))
				next = node->remote.server;
		}
		if ((run->reader.node || place->node[0] == '\0') &&
			!read_database(run))
			return;
		if ((run->is_done = next == NULL))
			return;
		strlcpy(place->node, next, sizeof(place->node));
		go_to_table(place, InvalidOid);
	}
}

/* Was it DDL, so that the tables should be listed again? */
static bool
should_retry(ScanRun *run, const ErrorData *error)
{
	bool is_lock = failure_is_lock(error);

	if (!is_lock && error->sqlerrcode != ERRCODE_UNDEFINED_TABLE &&
		error->sqlerrcode != ERRCODE_UNDEFINED_SCHEMA &&
		error->sqlerrcode != ERRCODE_UNDEFINED_COLUMN)
		return false;
	if (++run->failures < MIN_TRIES)
		return true;

	/* The waiter may be waiting for a lock of our caller's transaction. */
	run->reader.yields = run->scan->in_steps;
	return is_lock && run->scan->deadline == 0 &&
		   !TimestampDifferenceExceeds(run->advanced_at, GetCurrentTimestamp(),
									   STEP_PATIENCE_MS);
}

bool
scan_run(MentionScan *scan)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim scan",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	ScanRun run = {scan, .advanced_at = GetCurrentTimestamp(),
				   .reader = {scan->collection->owner, scan->collection->name,
							  .in_steps = scan->in_steps,
							  .with_uuids = scan->wanted->has_uuids,
							  .with_integers = scan->wanted->has_integers,
							  .yields = true}};
	ErrorData *error;

	scan->wanted->matcher->pause = reader_pause;
	scan->wanted->matcher->pause_arg = &run.reader;
	for (;;)
	{
		run.range_memory = AllocSetContextCreate(memory, "pg_reclaim range",
												 ALLOCSET_DEFAULT_SIZES);
		error = step_attempt(read_databases, &run);
		report_findings(&run);
		if (error == NULL || !should_retry(&run, error))
			break;
		MemoryContextReset(memory);
		wait_sleep(RETRY_MS, WAIT_FOR_LOCK);
	}
	scan->wanted->matcher->pause = NULL;
	MemoryContextSwitchTo(caller);
	if (error)
		ReThrowError(error);
	MemoryContextDelete(memory);
	return run.is_done;
}
