/*
 * list.c
 *		Listing an archive, and comparing it with its records.
 *
 * A record has a fingerprint of its file.  All are read in one query, so a
 *file that has not changed costs a lookup in memory, and is not read again.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "common/hashfn.h"
#include "miscadmin.h"

#include "base/grow_array.h"
#include "compat/foreach.h"
#include "model/identity/marker.h"
#include "purge/holds.h"
#include "rules/wal/archive/list.h"
#include "rules/wal/archive/text.h"
#include "rules/wal/archive/tools.h"
#include "runtime/step.h"

typedef struct FileRecord
{
	int64 fingerprint;
	int64 object;
	const FileText *text;
	bool is_listed;
	char status;
} FileRecord;

#define SH_PREFIX records
#define SH_ELEMENT_TYPE FileRecord
#define SH_KEY_TYPE int64
#define SH_KEY fingerprint
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "compat/simplehash.h"

/* Sorting these touches few of the files themselves. */
typedef struct FilePlace
{
	int64 timeline;
	int64 lowest;
	ArchiveFile *file;
} FilePlace;

static inline int
compare_places(const FilePlace *a, const FilePlace *b)
{
	if (a->timeline != b->timeline)
		return a->timeline < b->timeline ? -1 : 1;
	if (a->lowest != b->lowest)
		return a->lowest < b->lowest ? -1 : 1;
	return strcmp(a->file->key, b->file->key);
}

#define ST_SORT sort_places
#define ST_ELEMENT_TYPE FilePlace
#define ST_COMPARE(a, b) compare_places(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct ArchiveWalk
{
	const Dataset *wal;
	ArchiveContents before;
	records_hash *records;
	ArchiveListing listing;
	FilePlace *places;
	int nplaces;
	int capacity;
} ArchiveWalk;

static void
add_texts(records_hash *records, const List *files)
{
	foreach_ptr(ArchiveFile, file, files)
	{
		FileRecord *record = records_lookup(records, file->fingerprint);

		if (record)
			record->text = file->text;
	}
}

/* A record without a fingerprint gets one that no file is likely to have. */
static void
read_records(void *arg)
{
	ArchiveWalk *walk = arg;
	const Row *all = result_first(
		query_run(&(QueryMode){.bulk = true},
				  "SELECT coalesce(array_agg(id), '{}'),"
				  " coalesce(array_agg(coalesce(fingerprint, id * 2654435761)), '{}')"
				  " FROM reclaim.wal_file WHERE wal_id = $1",
				  QUERY_ARGS(q_int(walk->wal->id))));
	int count;
	const int64 *objects = row_bigints(all, 0, &count);
	const int64 *fingerprints = row_bigints(all, 1, &count);

	walk->records = records_create(CurrentMemoryContext, count + 1, NULL);
	for (int i = 0; i < count; i++)
	{
		bool found;
		FileRecord *record =
			records_insert(walk->records, fingerprints[i], &found);

		record->object = objects[i];
		record->text = NULL;
		record->is_listed = false;
	}
	walk->before = contents_read(walk->wal);
	add_texts(walk->records, walk->before.labels);
	add_texts(walk->records, walk->before.histories);
}

/* With the wrong size, LSNs would point at the wrong files. */
static void
refuse_segment_size(const ArchiveWalk *walk, const char *key)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("file \"%s\" does not fit the segment size of archive \"%s\", %s",
				   key, walk->wal->name,
				   pretty_bytes(walk->before.segment_size)),
			errhint(
				"Set \"segment_size\" to the archived server's with reclaim_alter(), or move the file away."));
}

/* A smaller segment was cut short, unless none has the full size. */
static void
check_sizes(const ArchiveWalk *walk)
{
	const ArchiveFile *largest = NULL;

	foreach_ptr(ArchiveFile, file, walk->listing.files)
		if (file->name.form == FORM_SEGMENT && !file->name.is_compressed &&
			IsValidWalSegSize(file->bytes) &&
			(largest == NULL || file->bytes > largest->bytes))
			largest = file;
	if (largest && largest->bytes != walk->before.segment_size)
		refuse_segment_size(walk, largest->key);
}

static void
add_entry(const Listed *entry, void *arg)
{
	ArchiveWalk *walk = arg;
	FileName name = file_name_parse(entry->key, walk->before.segment_size);
	size_t length = strlen(entry->key);
	int64 facts[] = {entry->bytes, entry->modified};
	ArchiveFile *file;

	if (name.form == FORM_MISFIT)
		refuse_segment_size(walk, entry->key);
	if (name.form == FORM_UNKNOWN)
	{
		tools_check_key(walk->wal->store, entry->key);
		walk->listing.strays += file_name_resembles_wal(entry->key);
		return;
	}
	file = palloc(sizeof(ArchiveFile) + length + 1);
	*file = (ArchiveFile){memcpy(file + 1, entry->key, length + 1),
						  entry->bytes, entry->modified, name};
	file->fingerprint = (int64)
		hash_bytes_extended((const unsigned char *) entry->key, (int) length,
							hash_bytes_extended((const unsigned char *) facts,
												sizeof(facts), 0));

	walk->places = grow_array(walk->places, walk->nplaces, &walk->capacity,
							  sizeof(FilePlace));
	walk->places[walk->nplaces++] =
		(FilePlace){name.timeline, name.lowest, file};
}

/* A file that could not be read is tried in each listing. */
static void
match_record(const ArchiveWalk *walk, ArchiveFile *file)
{
	FileRecord *record = records_lookup(walk->records, file->fingerprint);
	const FileText *old = record ? record->text : NULL;

	if (record)
		record->is_listed = file->is_recorded = true;
	if (file->name.form != FORM_LABEL && file->name.form != FORM_HISTORY)
		return;
	file->text = old;
	if (old && old->problem == NULL)
		return;
	file->text = file_text_read(walk->wal->store, file);
	file->is_recorded = old && file->text->problem &&
						strcmp(old->problem, file->text->problem) == 0;
}

static void
find_unmatched(ArchiveWalk *walk)
{
	ArchiveListing *listing = &walk->listing;
	int capacity = 0;
	records_iterator iterator;
	const FileRecord *record;

	records_start_iterate(walk->records, &iterator);
	while ((record = records_iterate(walk->records, &iterator)) != NULL)
		if (!record->is_listed)
		{
			listing->unmatched =
				grow_array(listing->unmatched, listing->nunmatched, &capacity,
						   sizeof(int64));
			listing->unmatched[listing->nunmatched++] = record->object;
		}
}

/* The records come first: later ones may be newer than our listing. */
ArchiveListing
archive_listing(const Dataset *wal, bool in_steps)
{
	ArchiveWalk walk = {wal};

	if (in_steps)
		step_run(read_records, &walk);
	else
		read_records(&walk);

	/* A lost mount must not pass for an empty archive. */
	marker_check(wal->store);
	tools_check_store(wal->store);
	wal->store->kind->list(wal->store, "", add_entry, &walk);

	sort_places(walk.places, walk.nplaces);
	for (int i = 0; i < walk.nplaces; i++)
	{
		CHECK_FOR_INTERRUPTS();
		match_record(&walk, walk.places[i].file);
		walk.listing.files = lappend(walk.listing.files, walk.places[i].file);
	}
	check_sizes(&walk);
	find_unmatched(&walk);
	records_destroy(walk.records);
	walk.listing.contents =
		contents_of_files(&walk.before, walk.listing.files);
	return walk.listing;
}
