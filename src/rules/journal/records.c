/*
 * records.c
 *		Turning a writer's records into positives and negatives.
 *
 * Only the order of records with the same id matters.  So a batch is sorted by
 * id, and merged into each bucket that it touches in one go.  A record that
 * its bucket lacks may be a single: see bucket.h.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/grow_array.h"
#include "base/ids.h"
#include "base/metatable/metatable.h"
#include "rules/journal/bucket.h"
#include "rules/journal/records.h"

const char *const op_names[] = {
	[OP_ADD] = "add",			[OP_UPDATE] = "update",
	[OP_DELETE] = "delete",		[OP_PUT] = "put",
	[OP_PREPARE] = "prepare",	[OP_COMMIT] = "commit",
	[OP_ROLLBACK] = "rollback",
};

#define ORDER_BY(a, b, first, then) \
	((a)->first != (b)->first ? \
		 ((a)->first > (b)->first ? 1 : -1) : \
		 ((a)->then > (b)->then) - ((a)->then < (b)->then))

#define ST_SORT sort_records
#define ST_ELEMENT_TYPE Record
#define ST_COMPARE(a, b) ORDER_BY(a, b, id, position)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

#define ST_SORT sort_negatives
#define ST_ELEMENT_TYPE Negatives
#define ST_COMPARE(a, b) ORDER_BY(a, b, segment, target)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Fewer new records than this say nothing of how ids are spread. */
#define MIN_SCATTERED 4

typedef struct Append
{
	const Dataset *journal;
	int64 open_segment;
	Growth growth;
	int negatives_capacity;
	int committed_capacity;
	BucketWriter writer;

	Metatable *singles; /* NULL if there can be none */
	bool is_scattered;	/* new records with no bucket become singles */
	BucketWriter single_writer;

	/* Of the record at hand; none if it is not live */
	Share *shares;
	int nshares;
	int shares_capacity;
} Append;

static void
push_share(Append *append, const Share *share)
{
	append->shares = grow_array(append->shares, append->nshares,
								&append->shares_capacity, sizeof(Share));
	append->shares[append->nshares++] = *share;
}

/* Neighbours with one segment and target become one. */
static void
push_negatives(Negatives *array, int *count, const Negatives *negatives)
{
	Negatives *last = *count > 0 ? &array[*count - 1] : NULL;

	if (last && last->target == negatives->target &&
		last->segment == negatives->segment)
	{
		last->count += negatives->count;
		last->bytes += negatives->bytes;
		last->ends_tx |= negatives->ends_tx;
	}
	else
		array[(*count)++] = *negatives;
}

/* Make a negative against each positive of the record at hand. */
static void
cancel_shares(Append *append, const Record *record)
{
	Growth *growth = &append->growth;

	for (int i = 0; i < append->nshares; i++)
	{
		const Share *share = &append->shares[i];

		growth->negatives =
			grow_array(growth->negatives, growth->nnegatives,
					   &append->negatives_capacity, sizeof(Negatives));
		push_negatives(growth->negatives, &growth->nnegatives,
					   &(Negatives){record->segment, share->segment,
									share->positives, share->bytes});
	}
	append->nshares = 0;
}

/*
 * The total that commits add to a sealed segment.  Only the last few are
 * searched; a repeat is harmless.
 */
static Positives *
committed_in(Append *append, int64 segment)
{
	Growth *growth = &append->growth;

	for (int i = growth->ncommitted - 1; i >= Max(growth->ncommitted - 16, 0);
		 i--)
		if (growth->committed[i].segment == segment)
			return &growth->committed[i];
	growth->committed =
		grow_array(growth->committed, growth->ncommitted,
				   &append->committed_capacity, sizeof(Positives));
	growth->committed[growth->ncommitted] = (Positives){segment};
	return &growth->committed[growth->ncommitted++];
}

static void
add_positive(Append *append, const Record *record)
{
	Share *newest;

	if (append->nshares == 0 ||
		append->shares[append->nshares - 1].segment != record->segment)
		push_share(append, &(Share){.segment = record->segment});
	newest = &append->shares[append->nshares - 1];
	newest->positives++;
	newest->bytes += record->bytes;

	if (likely(record->segment == append->open_segment))
	{
		append->growth.positives++;
		append->growth.live_bytes += record->bytes;
	}
	else
	{
		Positives *committed = committed_in(append, record->segment);

		committed->count++;
		committed->bytes += record->bytes;
	}
}

static void
refuse_second_add(const Append *append, int64 id)
{
	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("record %lld is already in journal \"%s\"", (long long) id,
				   append->journal->name),
			errdetail(
				"After a second add, a delete could bring the first one back."),
			errhint(
				"Use \"update\" or \"put\". To retry a batch safely, pass first_position."));
}

static void
refuse_duplicate_single(const Datum *key, void *append)
{
	refuse_second_add(append, DatumGetInt64(key[1]));
}

static void
check_record(const Append *append, const Record *record)
{
	bool is_live = append->nshares > 0;

	if (record->op == OP_ADD && is_live)
		refuse_second_add(append, record->id);
	if ((record->op == OP_UPDATE || record->op == OP_DELETE) && !is_live)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("cannot %s record %lld of journal \"%s\"",
					   op_names[record->op], (long long) record->id,
					   append->journal->name),
				errdetail(
					"The record does not exist: it was never added, or it was deleted."),
				errhint("To retry a batch safely, pass first_position."));
}

static void
apply_record(Append *append, const Record *record)
{
	Assert(record->op <= OP_PUT);
	check_record(append, record);
	if (record->op == OP_DELETE || record->op == OP_PUT)
		cancel_shares(append, record);
	if (record->op != OP_DELETE)
		add_positive(append, record);
}

static Row *
find_row(const Append *append, Metatable *table, int64 first_id)
{
	return metatable_find(table,
						  METATABLE_KEY(Int32GetDatum(append->journal->id),
										Int64GetDatum(first_id)));
}

static void
read_row(BucketReader *reader, const Row *row)
{
	bucket_read_begin(reader, row ? DatumGetByteaPP(
										row->values[JOURNAL_BUCKET_SHARES]) :
									NULL);
}

/* Replace the row that was just found, if any, with what a writer has. */
static void
write_row(const Append *append, Metatable *table, Row *row, int64 first_id,
		  BucketWriter *writer)
{
	const bytea *packed = bucket_write_end(writer);

	if (row && packed)
	{
		row_set(row, JOURNAL_BUCKET_SHARES, PointerGetDatum(packed));
		metatable_save(table);
	}
	else if (row)
		metatable_remove(table);
	else if (packed)
	{
		row = metatable_blank(table);
		row_set(row, JOURNAL_BUCKET_FIRST_ID, Int64GetDatum(first_id));
		row_set(row, JOURNAL_BUCKET_JOURNAL_ID,
				Int32GetDatum(append->journal->id));
		row_set(row, JOURNAL_BUCKET_SHARES, PointerGetDatum(packed));
		metatable_add_later(table);
	}
}

/* Take up the shares of a single, and return its row; or NULL. */
static Row *
read_single(Append *append, int64 id)
{
	Row *row = append->singles ? find_row(append, append->singles, id) : NULL;
	BucketReader reader;
	const Share *share;

	if (row == NULL)
		return NULL;
	read_row(&reader, row);
	while ((share = bucket_read(&reader)) != NULL)
		push_share(append, share);
	return row;
}

static void
write_shares(const Append *append, BucketWriter *writer, int slot)
{
	for (int i = 0; i < append->nshares; i++)
	{
		append->shares[i].slot = slot;
		bucket_write(writer, &append->shares[i]);
	}
}

/*
 * Apply the records of one id to the shares that its bucket had.  Returns the
 * first record of a later id.
 *
 * A new single needs no lookup: its unique index refuses a second add.
 */
static const Record *
merge_id(Append *append, bool has_bucket, const Record *record,
		 const Record *end)
{
	int64 id = record->id;
	bool becomes_single = append->is_scattered && !has_bucket;
	bool is_lone_add =
		record->op == OP_ADD && (record + 1 == end || record[1].id != id);
	Row *single = append->nshares > 0 || (becomes_single && is_lone_add) ?
					  NULL :
					  read_single(append, id);

	for (; record < end && record->id == id; record++)
		apply_record(append, record);
	if (single || becomes_single)
	{
		bucket_write_begin(&append->single_writer);
		write_shares(append, &append->single_writer, 0);
		write_row(append, append->singles, single, id, &append->single_writer);
	}
	else
		write_shares(append, &append->writer, slot_of(id));
	return record;
}

/* Apply the records of one bucket.  Returns the first of a later bucket. */
static const Record *
merge_bucket(Append *append, Metatable *buckets, const Record *record,
			 const Record *end)
{
	int64 bucket = bucket_of(record->id);
	Row *row = find_row(append, buckets, bucket);
	BucketReader reader;
	const Share *old;

	read_row(&reader, row);
	bucket_write_begin(&append->writer);
	old = bucket_read(&reader);

	while (record < end && bucket_of(record->id) == bucket)
	{
		int slot = slot_of(record->id);

		append->nshares = 0;
		for (; old && old->slot < slot; old = bucket_read(&reader))
			bucket_write(&append->writer, old);
		for (; old && old->slot == slot; old = bucket_read(&reader))
			push_share(append, old);
		record = merge_id(append, row != NULL, record, end);
	}
	for (; old; old = bucket_read(&reader))
		bucket_write(&append->writer, old);
	write_row(append, buckets, row, bucket, &append->writer);
	return record;
}

/* Of sorted records: would the new ones be fewer than two to a bucket? */
static bool
are_scattered(const Record *records, int count)
{
	const Record *last = NULL;
	int added = 0;
	int buckets = 0;

	for (const Record *record = records; record < records + count; record++)
		if (record->op == OP_ADD || record->op == OP_PUT)
		{
			added++;
			buckets += !last || bucket_of(last->id) != bucket_of(record->id);
			last = record;
		}
	return added >= MIN_SCATTERED && buckets > added / 2;
}

/* Leave one entry of negatives for each segment and target. */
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
records_apply(const Dataset *journal, int64 open_segment, Record *records,
			  int count, Growth *growth)
{
	Append append = {journal, open_segment, *growth, growth->nnegatives};
	Metatable *buckets =
		metatable_begin("journal_bucket", "journal_bucket_pkey", true);

	sort_records(records, count);
	if (singles_exist())
	{
		append.singles =
			metatable_begin("journal_single", "journal_single_pkey", true);
		append.is_scattered = are_scattered(records, count);
		metatable_on_duplicate(append.singles, refuse_duplicate_single,
							   &append);
	}
	for (const Record *next = records; next < records + count;)
		next = merge_bucket(&append, buckets, next, records + count);
	if (append.singles)
		metatable_finish(append.singles);
	metatable_finish(buckets);

	if (append.growth.nnegatives > 1)
		total_by_target(&append.growth);
	*growth = append.growth;
}

/*
 * A bucket with the shares in "from" given to "to", or NULL if it has none.  A
 * record's moved shares become one.
 */
static bytea *
move_shares(const bytea *packed, const int64 *from, int count, int64 to)
{
	BucketReader reader;
	BucketWriter writer = {0};
	Share moved = {0};
	bool any = false;
	const Share *share;

	bucket_read_begin(&reader, packed);
	bucket_write_begin(&writer);
	while ((share = bucket_read(&reader)) != NULL)
	{
		if (moved.positives > 0 && moved.slot != share->slot)
		{
			bucket_write(&writer, &moved);
			moved = (Share){0};
		}
		if (ids_contain(from, count, share->segment))
		{
			moved =
				(Share){share->slot, to, moved.positives + share->positives,
						moved.bytes + share->bytes};
			any = true;
		}
		else
			bucket_write(&writer, share);
	}
	if (moved.positives > 0)
		bucket_write(&writer, &moved);
	return any ? bucket_write_end(&writer) : NULL;
}

/* Also finishes the table. */
static void
move_in(Metatable *buckets, const Dataset *journal, const int64 *from,
		int count, int64 to)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim bucket",
							  ALLOCSET_DEFAULT_SIZES);
	Row *row;

	metatable_seek(buckets, METATABLE_KEY(Int32GetDatum(journal->id)));
	while ((row = metatable_next(buckets)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);
		const bytea *packed =
			move_shares(DatumGetByteaPP(row->values[JOURNAL_BUCKET_SHARES]),
						from, count, to);

		MemoryContextSwitchTo(caller);
		if (packed)
		{
			row_set(row, JOURNAL_BUCKET_SHARES, PointerGetDatum(packed));
			metatable_save(buckets);
		}
		MemoryContextReset(memory);
	}
	MemoryContextDelete(memory);
	metatable_finish(buckets);
}

void
records_move(const Dataset *journal, const int64 *from, int count, int64 to)
{
	move_in(metatable_begin("journal_bucket", "journal_bucket_pkey", true),
			journal, from, count, to);
	if (singles_exist())
		move_in(metatable_begin("journal_single", "journal_single_pkey", true),
				journal, from, count, to);
}
