/*
 * records.c
 *		Turning a writer's records into positives and negatives.
 *
 * Only the order of records with the same id matters.  So a batch is sorted by
 * id, and merged into each bucket that it touches in one go.
 */
#include "postgres.h"

#include "core/table.h"
#include "journal/bucket.h"
#include "journal/catalog.h"
#include "journal/records.h"

/* The columns of reclaim.journal_bucket */
enum
{
	BUCKET_FIRST_ID,
	BUCKET_JOURNAL,
	BUCKET_SHARES,
};

#define RECORD_ORDER(a, b) \
	((a)->id != (b)->id ? ((a)->id > (b)->id) - ((a)->id < (b)->id) : \
						  (a)->position - (b)->position)

#define ST_SORT sort_records
#define ST_ELEMENT_TYPE Record
#define ST_COMPARE(a, b) RECORD_ORDER(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

#define ST_SORT sort_negatives
#define ST_ELEMENT_TYPE Negatives
#define ST_COMPARE(a, b) \
	(((a)->target > (b)->target) - ((a)->target < (b)->target))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct Append
{
	const Dataset *journal;
	int64 segment;
	Growth growth;
	int negatives_room;
	BucketWriter writer;

	/* Of the record at hand; none if it is not live */
	Share *shares;
	int nshares;
	int shares_room;
} Append;

static void *
with_room(void *array, int used, int *room, Size element_size)
{
	if (used < *room)
		return array;
	*room = Max(*room * 2, 8);
	return array ? repalloc(array, element_size * *room) :
				   palloc(element_size * *room);
}

static void
push_share(Append *append, const Share *share)
{
	append->shares = with_room(append->shares, append->nshares,
							   &append->shares_room, sizeof(Share));
	append->shares[append->nshares++] = *share;
}

/* Neighbours with one target become one. */
static void
push_negatives(Negatives *array, int *count, const Negatives *negatives)
{
	if (*count > 0 && array[*count - 1].target == negatives->target)
	{
		array[*count - 1].count += negatives->count;
		array[*count - 1].bytes += negatives->bytes;
	}
	else
		array[(*count)++] = *negatives;
}

static void
cancel_shares(Append *append)
{
	Growth *growth = &append->growth;

	for (int i = 0; i < append->nshares; i++)
	{
		const Share *share = &append->shares[i];

		growth->negatives =
			with_room(growth->negatives, growth->nnegatives,
					  &append->negatives_room, sizeof(Negatives));
		push_negatives(growth->negatives, &growth->nnegatives,
					   &(Negatives){share->segment, share->positives,
									share->bytes});
	}
	append->nshares = 0;
}

static void
add_positive(Append *append, const Record *record)
{
	Share *newest;

	if (append->nshares == 0 ||
		append->shares[append->nshares - 1].segment != append->segment)
		push_share(append, &(Share){slot_of(record->id), append->segment});
	newest = &append->shares[append->nshares - 1];
	newest->positives++;
	newest->bytes += record->bytes;
	append->growth.positives++;
	append->growth.live_bytes += record->bytes;
}

static void
check_record(const Append *append, const Record *record)
{
	bool is_live = append->nshares > 0;

	if (record->op == OP_ADD && is_live)
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				errmsg("record %lld is already in journal \"%s\"",
					   (long long) record->id, append->journal->name),
				errdetail(
					"After a second add, a delete could bring the first one back."),
				errhint(
					"Use \"update\" or \"put\". To retry a batch safely, pass first_position."));
	if ((record->op == OP_UPDATE || record->op == OP_DELETE) && !is_live)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("cannot %s record %lld of journal \"%s\"",
					   record->op == OP_UPDATE ? "update" : "delete",
					   (long long) record->id, append->journal->name),
				errdetail(
					"The record does not exist: it was never added, or it was deleted."),
				errhint("To retry a batch safely, pass first_position."));
}

static void
apply_record(Append *append, const Record *record)
{
	check_record(append, record);
	if (record->op == OP_DELETE || record->op == OP_PUT)
		cancel_shares(append);
	if (record->op != OP_DELETE)
		add_positive(append, record);
	append->growth.records++;
	append->growth.bytes += record->bytes;
}

/* Returns the first record that belongs to a later bucket. */
static const Record *
merge_bucket(Append *append, const bytea *packed, const Record *record,
			 const Record *end)
{
	int64 bucket = bucket_of(record->id);
	BucketReader reader;
	const Share *old;

	bucket_read_begin(&reader, packed);
	bucket_write_begin(&append->writer);
	old = bucket_read(&reader);

	while (record < end && bucket_of(record->id) == bucket)
	{
		int64 id = record->id;

		append->nshares = 0;
		for (; old && old->slot < slot_of(id); old = bucket_read(&reader))
			bucket_write(&append->writer, old);
		for (; old && old->slot == slot_of(id); old = bucket_read(&reader))
			push_share(append, old);
		for (; record < end && record->id == id; record++)
			apply_record(append, record);
		for (int i = 0; i < append->nshares; i++)
			bucket_write(&append->writer, &append->shares[i]);
	}
	for (; old; old = bucket_read(&reader))
		bucket_write(&append->writer, old);
	return record;
}

static const Record *
rewrite_bucket(Append *append, Table *buckets, const Record *record,
			   const Record *end)
{
	Datum journal = Int32GetDatum(append->journal->id);
	Datum first_id = Int64GetDatum(bucket_of(record->id));
	Row *row = table_find(buckets, TABLE_KEY(journal, first_id));
	const bytea *packed;

	record =
		merge_bucket(append,
					 row ? DatumGetByteaPP(row->values[BUCKET_SHARES]) : NULL,
					 record, end);
	packed = bucket_write_end(&append->writer);
	if (row && packed)
	{
		row_set(row, BUCKET_SHARES, PointerGetDatum(packed));
		table_save(buckets);
	}
	else if (row)
		table_remove(buckets);
	else if (packed)
	{
		row = table_blank(buckets);
		row_set(row, BUCKET_FIRST_ID, first_id);
		row_set(row, BUCKET_JOURNAL, journal);
		row_set(row, BUCKET_SHARES, PointerGetDatum(packed));
		table_add(buckets);
	}
	return record;
}

static void
total_by_target(Growth *growth)
{
	int count = growth->nnegatives;

	sort_negatives(growth->negatives, count);
	growth->nnegatives = 0;
	for (int i = 0; i < count; i++)
		push_negatives(growth->negatives, &growth->nnegatives,
					   &growth->negatives[i]);
}

void
records_append(const Dataset *journal, const char *key, int64 segment,
			   Record *records, int count)
{
	Append append = {journal, segment};
	Table *buckets =
		table_begin("journal_bucket", "journal_bucket_pkey", true);

	sort_records(records, count);
	for (const Record *next = records; next < records + count;)
		next = rewrite_bucket(&append, buckets, next, records + count);
	table_finish(buckets);

	if (append.growth.nnegatives > 1)
		total_by_target(&append.growth);
	segment_grow(journal, key, segment, &append.growth);
}
