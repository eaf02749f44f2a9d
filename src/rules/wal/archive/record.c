/*
 * record.c
 *		Keeping an archive's records up to date.
 *
 * A listing in which nothing has changed writes nothing.  One that stops
 * halfway must make nothing garbage, so what holds files is recorded first.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "base/grow_array.h"
#include "base/ids.h"
#include "base/server_settings.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/failure.h"
#include "model/object.h"
#include "model/object_state.h"
#include "rules/wal/archive/archive.h"
#include "rules/wal/archive/needs.h"
#include "rules/wal/archive/problems.h"
#include "rules/wal/retain.h"
#include "rules/wal/wal.h"
#include "runtime/step.h"
#include "runtime/worker_slots.h"

/* Files that are recorded, or forgotten, in one step */
#define CHUNK 250

typedef struct Refresh
{
	const Dataset *wal;
	bool in_steps;
	bool must_warn; /* also of problems that are not new */
	bool gave_up;	/* someone else is at work on the archive */
	TimestampTz started;
	ArchiveListing listing;
	MemoryContext memory; /* for one chunk */
	List *chunk;
	int64 *changed; /* the objects that were listed, but not as recorded */
	int nchanged;
	int capacity;
} Refresh;

typedef struct LastListing
{
	int32 wal;
	TimestampTz started;
} LastListing;

static void
run(Refresh *refresh, StepFunction function)
{
	MemoryContext caller = MemoryContextSwitchTo(refresh->memory);

	if (refresh->in_steps)
		step_run(function, refresh);
	else
		function(refresh);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(refresh->memory);
	refresh->chunk = NIL;
}

/* The files were placed by the segment size that we began with. */
static bool
may_write(Refresh *refresh)
{
	const Dataset *now =
		lock_try(LOCK_JUDGE, refresh->wal->id, ExclusiveLock) ?
			dataset_get(refresh->wal->id) :
			NULL;

	refresh->gave_up |=
		now == NULL ||
		setting_count(&now->settings, "segment_size") !=
			setting_count(&refresh->wal->settings, "segment_size");
	return !refresh->gave_up;
}

static void
record_runs(void *arg)
{
	Refresh *refresh = arg;
	const ArchiveListing *listing = &refresh->listing;

	if (!may_write(refresh))
		return;

	/* This settles which runs are late. */
	(void) needs_of_files(refresh->wal, &listing->contents, listing->files);
	runs_record(refresh->wal, listing->contents.runs);
}

static void
record_text(int64 object, const FileText *text)
{
	bool is_label = text->problem == NULL && text->forks == NULL;

	query("UPDATE reclaim.wal_file SET problem = $2, start_lsn = $3, stop_lsn = $4,"
		  " started = $5, forks = $6 WHERE id = $1",
		  q_bigint(object), q_text(text->problem),
		  is_label ? q_bigint(text->start) : q_null(INT8OID),
		  is_label ? q_bigint(text->stop) : q_null(INT8OID),
		  text->started ? q_time(text->started) : q_null(TIMESTAMPTZOID),
		  text->forks ?
			  q_bigints((const int64 *) text->forks, text->nforks * 2) :
			  q_null(INT8ARRAYOID));
}

static void
add_file(const Dataset *wal, const ArchiveFile *file)
{
	bool has_place = file->name.form != FORM_HISTORY;
	int64 object = object_create(wal, file->key, file->bytes);

	query("INSERT INTO reclaim.wal_file"
		  " (id, timeline, lowest, highest, modified, wal_id, form, fingerprint)"
		  " VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
		  q_bigint(object), q_bigint(file->name.timeline),
		  has_place ? q_bigint(file->name.lowest) : q_null(INT8OID),
		  has_place ? q_bigint(file->name.highest) : q_null(INT8OID),
		  q_time(file->modified ? file->modified : GetCurrentTimestamp()),
		  q_int(wal->id), q_text(form_text(file->name.form)),
		  q_bigint(file->fingerprint));
	if (file->text)
		record_text(object, file->text);
}

/* New bytes under a condemned name start its grace again. */
static void
update_file(const Dataset *wal, const ArchiveFile *file, int64 object,
			int64 bytes, TimestampTz modified)
{
	bool is_rewritten =
		file->bytes != bytes || (file->modified && file->modified != modified);

	if (is_rewritten && objects_rescue(&object, 1) == 0)
		return;
	if (file->bytes != bytes)
		object_set_bytes(wal, file->key, file->bytes);
	query("UPDATE reclaim.wal_file SET modified = $2, fingerprint = $3,"
		  " spent = spent AND NOT $4 WHERE id = $1",
		  q_bigint(object), q_time(file->modified ? file->modified : modified),
		  q_bigint(file->fingerprint), q_bool(is_rewritten));
	if (file->text)
		record_text(object, file->text);
}

/* A file that a purge has deleted since we listed it must not come back. */
static void
record_chunk(void *arg)
{
	Refresh *refresh = arg;
	const Dataset *wal = refresh->wal;
	char **keys = palloc(sizeof(char *) * list_length(refresh->chunk));
	int count = 0;

	if (!may_write(refresh))
		return;
	foreach_ptr(ArchiveFile, file, refresh->chunk)
		keys[count++] = unconstify(char *, file->key);
	foreach_row(row,
				query("SELECT k.n::int, o.id, o.dataset_id = $2 AND o.state <>" SQL_DELETING
					  ", o.bytes,"
					  "  (SELECT modified FROM reclaim.wal_file WHERE id = o.id)"
					  " FROM unnest($3) WITH ORDINALITY k (key, n) LEFT JOIN LATERAL ("
					  "  SELECT * FROM reclaim.object WHERE store_id = $1 AND key = k.key"
					  "  OFFSET 0) o ON true"
					  " WHERE o.id IS NOT NULL OR NOT EXISTS (SELECT FROM reclaim.deletion"
					  "  WHERE store_id = $1 AND key = k.key AND deleted_at >= $4 OFFSET 0)"
					  " ORDER BY k.key COLLATE \"C\"",
					  q_int(wal->store->id), q_int(wal->id),
					  q_texts(keys, count), q_time(refresh->started)))
	{
		const ArchiveFile *file =
			list_nth(refresh->chunk, row_int(row, 0) - 1);

		if (row_is_null(row, 1))
			add_file(wal, file);
		else if (row_bool(row, 2))
		{
			update_file(wal, file, row_bigint(row, 1), row_bigint(row, 3),
						row_time(row, 4));
			refresh->changed = grow_array(refresh->changed, refresh->nchanged,
										  &refresh->capacity, sizeof(int64));
			refresh->changed[refresh->nchanged++] = row_bigint(row, 1);
		}
	}
}

/* The files that have a text, or the others */
static void
record_files(Refresh *refresh, bool with_text)
{
	foreach_ptr(ArchiveFile, file, refresh->listing.files)
	{
		MemoryContext caller;

		if (file->is_recorded || (file->text != NULL) != with_text ||
			refresh->gave_up)
			continue;
		caller = MemoryContextSwitchTo(refresh->memory);
		refresh->chunk = lappend(refresh->chunk, file);
		MemoryContextSwitchTo(caller);
		if (list_length(refresh->chunk) == CHUNK)
			run(refresh, record_chunk);
	}
	if (refresh->chunk != NIL)
		run(refresh, record_chunk);
}

/* Or a file that someone else has removed could count as the newest. */
static void
forget_unlisted(void *arg)
{
	Refresh *refresh = arg;
	ArchiveListing *listing = &refresh->listing;
	int64 unlisted[CHUNK];
	int count = 0;
	const int64 *objects;

	if (!may_write(refresh))
		return;
	while (count < CHUNK && listing->nunmatched > 0)
	{
		unlisted[count] = listing->unmatched[--listing->nunmatched];
		count +=
			!ids_contain(refresh->changed, refresh->nchanged, unlisted[count]);
	}
	objects =
		row_bigints(query_row("SELECT ARRAY(SELECT id FROM reclaim.object"
							  " WHERE id = ANY ($1) AND state =" SQL_LIVE ")",
							  q_bigints(unlisted, count)),
					0, &count);
	if (count == 0)
		return;
	objects_forget(objects, count);
	segments_gone(refresh->wal, q_bigints(objects, count));
}

static void
record_problems(void *arg)
{
	Refresh *refresh = arg;
	const List *problems;
	List *messages = NIL;

	if (!may_write(refresh))
		return;
	problems = problems_find(refresh->wal, &refresh->listing);
	foreach_ptr(ArchiveProblem, problem, problems)
		messages = lappend(messages, unconstify(char *, problem->message));
	if (problems_record(refresh->wal->id, messages) || refresh->must_warn)
		problems_warn(refresh->wal, problems);
}

/* Returns false if it had to leave the records as they were, or in part. */
static bool
refresh_records(const Dataset *wal, bool in_steps, bool must_warn)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim archive",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Refresh refresh = {wal,
					   in_steps,
					   must_warn,
					   .started = GetCurrentTimestamp(),
					   .memory =
						   AllocSetContextCreate(memory, "pg_reclaim chunk",
												 ALLOCSET_DEFAULT_SIZES),
					   .changed = palloc(sizeof(int64) * CHUNK),
					   .capacity = CHUNK};

	refresh.listing = archive_listing(wal, in_steps);
	run(&refresh, record_runs);
	record_files(&refresh, true);
	record_files(&refresh, false);
	ids_sort(refresh.changed, refresh.nchanged);
	while (!refresh.gave_up && refresh.listing.nunmatched > 0)
		run(&refresh, forget_unlisted);
	run(&refresh, record_problems);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return !refresh.gave_up;
}

void
archive_refresh(const Dataset *wal)
{
	refresh_records(wal, false, true);
}

/* This is kept in memory, so that an idle worker writes nothing. */
static LastListing *
last_listing(int32 wal)
{
	static HTAB *listings = NULL;
	HASHCTL layout = {.keysize = sizeof(int32),
					  .entrysize = sizeof(LastListing)};
	LastListing *last;
	bool found;

	if (listings == NULL)
		listings = hash_create("pg_reclaim archives", 8, &layout,
							   HASH_ELEM | HASH_BLOBS);
	last = hash_search(listings, &wal, HASH_ENTER, &found);
	if (!found)
		last->started = 0;
	return last;
}

static void
hurry_if_changed(void *arg)
{
	LastListing *last = arg;

	if (query_row("SELECT FROM reclaim.wal_change WHERE wal_id = $1 LIMIT 1",
				  q_int(last->wal)))
		last->started = 0;
}

/* A CALL lists once.  A worker is woken far more often than it should list. */
void
archive_refresh_if_due(const Dataset *wal, Pass *pass)
{
	LastListing *last = last_listing(wal->id);
	int64 interval = setting_usecs(&wal->settings, "list_interval");
	TimestampTz now = GetCurrentTimestamp();

	if (interval < 0)
	{
		interval = reclaim_naptime_ms * INT64CONST(1000);
		step_run(hurry_if_changed, last);
	}
	if (last->started != 0 &&
		last->started > (pass->is_call ? pass->started - 1 : now - interval))
		return;

	worker_slot_report("listing the archive", 0, wal->id);
	last->started = 0;
	if (refresh_records(wal, true, pass->is_call))
		last->started = now;
	else
		pass->waiting = true;
}
