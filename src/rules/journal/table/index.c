/*
 * index.c
 *		The index of a table journal's live records.
 *
 * Holdings are kept in the order of their codes, in chunks that are found by
 * their last code.  A partition's sorted rows are merged into the chunks that
 * they fall in.  Unlike a bucket, a chunk packs scattered ids as well as
 * neighbours; it can afford to, being rewritten once for a whole partition.
 *
 * A chunk is a byte of version, then for each holding four varints and the
 * id's image: the code and the place, as differences from those before, the
 * positives, and the image's length.  Hashes and images are this server's own,
 * so a restored copy reads its partitions again.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/grow_array.h"
#include "base/metatable/metatable.h"
#include "model/object_state.h"
#include "rules/journal/table/index.h"
#include "rules/journal/varint.h"
#include "runtime/step.h"

#define CHUNK_VERSION 1

/* Two to a page */
#define CHUNK_BYTES 3900

typedef struct ChunkReader
{
	const uint8 *next;
	const uint8 *end;
	Holding holding;
	bool has_holding;
} ChunkReader;

struct IdIndex
{
	int32 journal;
	bool writes;
	Metatable *chunks;
	MemoryContext memory;

	/* The chunk at hand, which is no longer in the table if we write */
	bytea *chunk;
	ChunkReader reader;
	int64 last_code;
	bool has_begun;

	/* What has been merged, and is not in the table yet */
	StringInfoData merged;
	Holding last_merged;

	Holdings holdings;
	MemoryContext images; /* of those that were added */
};

static void
damaged(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg(
				"a row of reclaim.journal_chunk is damaged, or of an unknown version"));
}

static void
read_holding(ChunkReader *reader)
{
	Holding *holding = &reader->holding;
	uint64 numbers[4];

	reader->has_holding = reader->next < reader->end;
	if (!reader->has_holding)
		return;
	for (int i = 0; i < (int) lengthof(numbers); i++)
		if (!varint_read(&reader->next, reader->end, &numbers[i]))
			damaged();
	if (numbers[3] > (uint64) (reader->end - reader->next))
		damaged();
	*holding = (Holding){{zigzag_add(holding->id.code, numbers[0]),
						  (const char *) reader->next, (int) numbers[3]},
						 zigzag_add(holding->place, numbers[1]),
						 (int64) numbers[2]};
	reader->next += numbers[3];
}

static void
read_begin(ChunkReader *reader, const bytea *chunk)
{
	*reader = (ChunkReader){(const uint8 *) VARDATA_ANY(chunk)};
	reader->end = reader->next + VARSIZE_ANY_EXHDR(chunk);
	if (reader->next == reader->end || *reader->next++ != CHUNK_VERSION)
		damaged();
	read_holding(reader);
}

static void
start_merged(IdIndex *index)
{
	index->merged.len = VARHDRSZ;
	index->merged.data[index->merged.len++] = CHUNK_VERSION;
	index->last_merged = (Holding){0};
}

static bool
has_merged(const IdIndex *index)
{
	return index->last_merged.positives > 0;
}

/* Store the merged holdings as a chunk. */
static void
store_merged(IdIndex *index)
{
	MemoryContext caller;
	Row *row;

	if (!has_merged(index))
		return;
	wait_check_interrupts();
	caller = MemoryContextSwitchTo(index->memory);
	SET_VARSIZE(index->merged.data, index->merged.len);
	row = metatable_blank(index->chunks);
	row_set(row, JOURNAL_CHUNK_LAST_CODE,
			Int64GetDatum(index->last_merged.id.code));
	row_set(row, JOURNAL_CHUNK_JOURNAL_ID, Int32GetDatum(index->journal));
	row_set(row, JOURNAL_CHUNK_HOLDINGS, PointerGetDatum(index->merged.data));
	metatable_add(index->chunks);
	MemoryContextSwitchTo(caller);
	start_merged(index);
}

/* Add a holding to the new chunk.  Those of one code stay in one chunk. */
static void
merge(IdIndex *index, const Holding *holding)
{
	StringInfo merged = &index->merged;
	char *out;

	if (!index->writes || holding->positives == 0)
		return;
	if (merged->len >= CHUNK_BYTES &&
		holding->id.code != index->last_merged.id.code)
		store_merged(index);
	enlargeStringInfo(merged, 4 * MAX_VARINT_BYTES + holding->id.length);
	out = varint_write(merged->data + merged->len,
					   zigzag_between(index->last_merged.id.code,
									  holding->id.code));
	out = varint_write(out, zigzag_between(index->last_merged.place,
										   holding->place));
	out = varint_write(out, (uint64) holding->positives);
	out = varint_write(out, (uint64) holding->id.length);
	if (holding->id.length > 0)
		memcpy(out, holding->id.image, holding->id.length);
	merged->len = (int) (out - merged->data) + holding->id.length;
	index->last_merged = *holding;
}

static void
merge_holdings(IdIndex *index)
{
	for (int i = 0; i < index->holdings.count; i++)
		merge(index, &index->holdings.each[i]);
	index->holdings.count = 0;
	MemoryContextReset(index->images);
}

static void
merge_rest_of_chunk(IdIndex *index)
{
	for (; index->writes && index->reader.has_holding;
		 read_holding(&index->reader))
		merge(index, &index->reader.holding);
}

/*
 * Go to the chunk that may hold this code.  Less than half a chunk of merged
 * holdings is carried into the next, so that no tiny chunks are stored.
 */
static void
next_chunk(IdIndex *index, int64 code)
{
	MemoryContext caller = MemoryContextSwitchTo(index->memory);
	const Row *row;

	merge_rest_of_chunk(index);
	if (!has_merged(index) || index->merged.len >= CHUNK_BYTES / 2)
	{
		store_merged(index);
		metatable_seek_from(index->chunks,
							METATABLE_KEY(Int32GetDatum(index->journal),
										  Int64GetDatum(code)));
	}
	row = metatable_next(index->chunks);
	if (index->chunk)
		pfree(index->chunk);
	index->chunk =
		row ? DatumGetByteaPCopy(row->values[JOURNAL_CHUNK_HOLDINGS]) : NULL;
	index->last_code =
		row ? row_bigint(row, JOURNAL_CHUNK_LAST_CODE) : PG_INT64_MAX;
	index->reader.has_holding = false;
	index->has_begun = true;
	if (row)
		read_begin(&index->reader, index->chunk);
	if (row && index->writes)
		metatable_remove(index->chunks);
	MemoryContextSwitchTo(caller);
}

static Holding *
add_holding(IdIndex *index, const Holding *holding)
{
	Holdings *holdings = &index->holdings;

	holdings->each = grow_array(holdings->each, holdings->count,
								&holdings->capacity, sizeof(Holding));
	holdings->each[holdings->count] = *holding;
	return &holdings->each[holdings->count++];
}

IdIndex *
id_index_begin(const Dataset *journal, bool write)
{
	IdIndex *index = palloc(sizeof(IdIndex));

	*index =
		(IdIndex){journal->id,
				  write,
				  metatable_begin("journal_chunk", "journal_chunk_pkey",
								  write),
				  CurrentMemoryContext,
				  .holdings = {palloc(sizeof(Holding)), .capacity = 1},
				  .images = AllocSetContextCreate(CurrentMemoryContext,
												  "pg_reclaim ids",
												  ALLOCSET_DEFAULT_SIZES)};
	initStringInfo(&index->merged);
	start_merged(index);
	return index;
}

Holdings *
id_index_find(IdIndex *index, int64 code)
{
	ChunkReader *reader = &index->reader;

	merge_holdings(index);
	while (!index->has_begun || index->last_code < code)
		next_chunk(index, code);
	for (; reader->has_holding && reader->holding.id.code <= code;
		 read_holding(reader))
		if (reader->holding.id.code < code)
			merge(index, &reader->holding);
		else
			add_holding(index, &reader->holding);
	return &index->holdings;
}

Holding *
id_index_add(IdIndex *index, const RecordId *id, int64 place)
{
	Holding *holding = add_holding(index, &(Holding){*id, place});

	if (id->length > 0)
		holding->id.image =
			memcpy(MemoryContextAlloc(index->images, id->length), id->image,
				   id->length);
	return holding;
}

void
id_index_end(IdIndex *index)
{
	merge_holdings(index);
	merge_rest_of_chunk(index);
	store_merged(index);
	metatable_finish(index->chunks);
	MemoryContextDelete(index->images);
}

Places
places_read(const Dataset *journal, Snapshot snapshot)
{
	const Rows *rows =
		query_run(&(QueryMode){.snapshot = snapshot, .keep_plan = true},
				  "SELECT id, records, positives, cancelled, live_bytes, place FROM reclaim.journal_segment s"
				  " WHERE journal_id = $1 AND (SELECT state FROM reclaim.object WHERE id = s.id) =" SQL_LIVE
				  "ORDER BY place",
				  QUERY_ARGS(q_int(journal->id)));
	Places places = {palloc(sizeof(Segment) * rows->nrows)};

	foreach_row(row, rows)
		places.segments[places.count++] =
			(Segment){row_bigint(row, 0), true,
					  row_bigint(row, 1), row_bigint(row, 2),
					  row_bigint(row, 3), row_bigint(row, 4),
					  row_bigint(row, 5)};
	return places;
}

int
places_find(const Places *places, int64 place)
{
	int low = 0;

	for (int high = places->count; low < high;)
	{
		int middle = (low + high) / 2;

		if (places->segments[middle].place < place)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void
visit_holdings(SegmentScan *scan, HoldingVisit visit)
{
	Places places = places_read(scan->journal, scan->mode.snapshot);
	QueryScan *chunks =
		query_scan_open(&scan->mode,
						"SELECT holdings FROM reclaim.journal_chunk WHERE journal_id = $1 ORDER BY last_code",
						QUERY_ARGS(q_int(scan->journal->id)));
	const Row *row;

	while ((row = query_scan_next(chunks)) != NULL)
	{
		ChunkReader reader;

		for (read_begin(&reader, DatumGetByteaPP(row->values[0]));
			 reader.has_holding; read_holding(&reader))
		{
			int position = places_find(&places, reader.holding.place);

			visit(scan, &reader.holding,
				  position < places.count ? places.segments[position].id : 0);
		}
	}
	query_scan_close(chunks);
}
