/*
 * list.c
 *		Finding an archive's files, and keeping their records up to date.
 *
 * A listing in which nothing has changed writes nothing.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "base/grow_array.h"
#include "base/ids.h"
#include "base/server_settings.h"
#include "compat/foreach.h"
#include "model/dataset.h"
#include "model/identity/marker.h"
#include "model/object.h"
#include "model/object_state.h"
#include "purge/holds.h"
#include "rules/wal/archive/archive.h"
#include "rules/wal/retain.h"
#include "rules/wal/wal.h"
#include "runtime/step.h"
#include "runtime/worker_slots.h"

/* Files that are recorded, or forgotten, in one step */
#define CHUNK 250

#define MAX_SHORT_FILES 100

typedef struct ArchiveWalk
{
	const Dataset *wal;
	int64 segment_size;
	FileFunction report;
	void *arg;
	bool saw_full_size;
	List *short_files; /* cut off, unless the segment size is wrong */
} ArchiveWalk;

typedef struct Refresh
{
	const Dataset *wal;
	bool in_steps;
	bool gave_up; /* someone else is at work on the archive */
	TimestampTz started;
	int64 last_known;	  /* later objects may be newer than our listing */
	MemoryContext memory; /* for one chunk */
	List *chunk;
	int64 *seen; /* the objects that were listed; then those that were not */
	int nseen;
	int capacity;
} Refresh;

typedef struct LastListing
{
	int32 wal;
	TimestampTz started;
} LastListing;

void
archive_check_store(const Dataset *wal)
{
	const Row *other =
		query_row("SELECT name FROM reclaim.dataset WHERE store_id = $1 AND id <> $2"
				  " AND kind = 'wal' AND options ? 'format'",
				  q_int(wal->store->id), q_int(wal->id));

	if (wal->store->kind->list == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("store \"%s\" cannot hold an archive",
					   wal->store->name),
				errdetail("A store of kind \"%s\" cannot be listed.",
						  wal->store->kind->name));
	if (other)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("store \"%s\" is already archive \"%s\"",
					   wal->store->name, row_text(other, 0)),
				errhint(
					"Add a holder to that archive with wal_retain_lsn()."));
}

/* With the wrong size, LSNs would point at the wrong files. */
static void
refuse_segment_size(const ArchiveWalk *walk, const char *key)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("file \"%s\" does not fit the segment size of archive \"%s\", %s",
				   key, walk->wal->name, pretty_bytes(walk->segment_size)),
			errhint(
				"Set \"segment_size\" to the archived server's with reclaim_alter(), or move the file away."));
}

static ArchiveFile *
copy_file(const ArchiveFile *file, MemoryContext memory)
{
	ArchiveFile *copy = MemoryContextAlloc(memory, sizeof(ArchiveFile));

	*copy = *file;
	copy->key = MemoryContextStrdup(memory, file->key);
	return copy;
}

static void
walk_entry(const Listed *entry, void *arg)
{
	ArchiveWalk *walk = arg;
	ArchiveFile file = {entry->key, entry->bytes, entry->modified,
						file_name_parse(entry->key, walk->segment_size)};
	bool tells_size = file.name.form == FORM_SEGMENT &&
					  !file.name.is_compressed &&
					  IsValidWalSegSize(file.bytes);

	if (file.name.form == FORM_UNKNOWN)
		return;
	if (file.name.form == FORM_MISFIT ||
		(tells_size && file.bytes > walk->segment_size) ||
		(tells_size && list_length(walk->short_files) == MAX_SHORT_FILES))
		refuse_segment_size(walk, file.key);

	walk->saw_full_size |= tells_size && file.bytes == walk->segment_size;
	if (tells_size && !walk->saw_full_size)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(walk));

		walk->short_files =
			lappend(walk->short_files, copy_file(&file, CurrentMemoryContext));
		MemoryContextSwitchTo(caller);
	}
	else
		walk->report(&file, walk->arg);
}

void
archive_walk(const Dataset *wal, FileFunction report, void *arg)
{
	ArchiveWalk *walk = palloc(sizeof(ArchiveWalk));

	*walk = (ArchiveWalk){wal, setting_count(&wal->settings, "segment_size"),
						  report, arg};

	/* A lost mount must not pass for an empty archive. */
	marker_check(wal->store);
	wal->store->kind->list(wal->store, walk_entry, walk);
	foreach_ptr(ArchiveFile, file, walk->short_files)
	{
		if (!walk->saw_full_size)
			refuse_segment_size(walk, file->key);
		report(file, arg);
	}
}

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
note_seen(Refresh *refresh, int64 object)
{
	refresh->seen = grow_array(refresh->seen, refresh->nseen,
							   &refresh->capacity, sizeof(int64));
	refresh->seen[refresh->nseen++] = object;
}

static void
add_file(const Dataset *wal, const ArchiveFile *file)
{
	bool has_place = file->name.form != FORM_HISTORY;

	query("INSERT INTO reclaim.wal_file (id, timeline, lowest, highest, modified, wal_id, form)"
		  " VALUES ($1, $2, $3, $4, $5, $6, $7)",
		  q_bigint(object_create(wal, file->key, file->bytes)),
		  q_bigint(file->name.timeline),
		  has_place ? q_bigint(file->name.lowest) : q_null(INT8OID),
		  has_place ? q_bigint(file->name.highest) : q_null(INT8OID),
		  q_time(file->modified ? file->modified : GetCurrentTimestamp()),
		  q_int(wal->id), q_text(form_text(file->name.form)));
}

/* It may have been listed while it was still being written. */
static void
update_file(const Dataset *wal, const ArchiveFile *file, int64 object,
			int64 bytes, TimestampTz modified)
{
	if (file->bytes != bytes)
		object_set_bytes(wal, file->key, file->bytes);
	if (file->modified != 0 && file->modified != modified)
		query("UPDATE reclaim.wal_file SET modified = $2 WHERE id = $1",
			  q_bigint(object), q_time(file->modified));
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
				query("SELECT k.n::int, o.id, o.dataset_id = $2 AND o.state =" SQL_LIVE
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
		else
			note_seen(refresh, row_bigint(row, 1));
		if (row_bool(row, 2))
			update_file(wal, file, row_bigint(row, 1), row_bigint(row, 3),
						row_time(row, 4));
	}
}

static void
collect_file(const ArchiveFile *file, void *arg)
{
	Refresh *refresh = arg;
	MemoryContext caller;

	if (refresh->gave_up)
		return;
	caller = MemoryContextSwitchTo(refresh->memory);
	refresh->chunk = lappend(refresh->chunk, copy_file(file, refresh->memory));
	MemoryContextSwitchTo(caller);
	if (list_length(refresh->chunk) == CHUNK)
		run(refresh, record_chunk);
}

static void
find_last_known(void *arg)
{
	Refresh *refresh = arg;

	refresh->last_known =
		row_bigint(query_row("SELECT max(id) FROM reclaim.object WHERE dataset_id = $1",
							 q_int(refresh->wal->id)),
				   0);
}

/* Leaves in "seen" the live objects that were not. */
static void
find_unlisted(void *arg)
{
	Refresh *refresh = arg;
	int nlisted = refresh->nseen;
	QueryScan *live =
		query_scan("SELECT id FROM reclaim.object"
				   " WHERE dataset_id = $1 AND id <= $2 AND state =" SQL_LIVE,
				   q_int(refresh->wal->id), q_bigint(refresh->last_known));
	const Row *row;

	ids_sort(refresh->seen, nlisted);
	while ((row = query_scan_next(live)) != NULL)
	{
		int64 id = row_bigint(row, 0);

		if (!ids_contain(refresh->seen, nlisted, id))
			note_seen(refresh, id);
	}
	query_scan_close(live);
	refresh->nseen -= nlisted;
	memmove(refresh->seen, refresh->seen + nlisted,
			sizeof(int64) * refresh->nseen);
}

/* Or a file that someone else has removed could count as the newest. */
static void
forget_unlisted(void *arg)
{
	Refresh *refresh = arg;
	int count = Min(refresh->nseen, CHUNK);
	const Row *live;
	const int64 *objects;

	if (!may_write(refresh))
		return;
	refresh->nseen -= count;
	live = query_row("SELECT ARRAY(SELECT id FROM reclaim.object"
					 " WHERE id = ANY ($1) AND state =" SQL_LIVE ")",
					 q_bigints(refresh->seen + refresh->nseen, count));
	objects = row_bigints(live, 0, &count);
	objects_forget(objects, count);
	segments_gone(refresh->wal, q_bigints(objects, count));
}

/* Returns false if it had to leave the records as they were, or in part. */
static bool
refresh_records(const Dataset *wal, bool in_steps)
{
	Refresh refresh = {wal,
					   in_steps,
					   .started = GetCurrentTimestamp(),
					   .memory = AllocSetContextCreate(CurrentMemoryContext,
													   "pg_reclaim archive",
													   ALLOCSET_DEFAULT_SIZES),
					   .seen = palloc(sizeof(int64) * CHUNK),
					   .capacity = CHUNK};

	run(&refresh, find_last_known);
	archive_walk(wal, collect_file, &refresh);
	run(&refresh, record_chunk);
	if (!refresh.gave_up)
		run(&refresh, find_unlisted);
	while (!refresh.gave_up && refresh.nseen > 0)
		run(&refresh, forget_unlisted);
	pfree(refresh.seen);
	MemoryContextDelete(refresh.memory);
	return !refresh.gave_up;
}

void
archive_list(const Dataset *wal)
{
	refresh_records(wal, false);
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
archive_list_if_due(const Dataset *wal, Pass *pass)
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
	if (refresh_records(wal, true))
		last->started = now;
	else
		pass->waiting = true;
}
