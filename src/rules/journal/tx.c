/*
 * tx.c
 *		Journal transactions: records that count only at their commit.
 *
 * Each segment that holds a record or the prepare of a transaction gets one
 * extra positive, which the commit or rollback cancels.  So an unfinished
 * transaction pins its segments, and its end outlives them.
 *
 * A transaction that begins and ends in one call is never stored.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "base/grow_array.h"
#include "base/ids.h"
#include "base/metatable/metatable.h"
#include "compat/foreach.h"
#include "rules/journal/tx.h"

/* The numbers that a stored record takes */
#define RECORD_WIDTH 3

/* What one call adds to a transaction */
typedef struct TxPart
{
	int64 segment;
	int64 serial;
	int64 bytes;
	bool pins;
	bool prepares;
	Record *records;
	int count;
	int capacity;
} TxPart;

typedef struct Transaction
{
	int64 id;
	bool has_ended; /* in this call, so its stored parts are gone */
	TxPart *part;	/* this call's, since then */
} Transaction;

typedef struct Resolution
{
	const Dataset *journal;
	int64 open_segment;
	Metatable *parts;
	HTAB *transactions;
	Growth *growth;
	int negatives_capacity;
	RecordReport effects;
	int effects_capacity;
} Resolution;

/* Add a record to those that count now. */
static void
take_effect(Resolution *resolution, const Record *record)
{
	RecordReport *effects = &resolution->effects;

	effects->records =
		grow_array(effects->records, effects->count,
				   &resolution->effects_capacity, sizeof(Record));
	effects->records[effects->count] = *record;
	effects->records[effects->count].position = effects->count;
	effects->count++;
}

static void
add_to_part(TxPart *part, const Record *record)
{
	part->records = grow_array(part->records, part->count, &part->capacity,
							   sizeof(Record));
	part->records[part->count++] = *record;
}

/* Has an earlier call given the open segment its extra positive? */
static bool
pins_open_segment(const Resolution *resolution, const Transaction *tx)
{
	if (tx->has_ended)
		return false;
	metatable_seek(resolution->parts,
				   METATABLE_KEY(Int32GetDatum(resolution->journal->id),
								 Int64GetDatum(tx->id),
								 Int64GetDatum(resolution->open_segment)));
	return metatable_next(resolution->parts) != NULL;
}

/* Keep a record, or a prepare, until its transaction ends. */
static void
defer_record(Resolution *resolution, Transaction *tx, const Record *record)
{
	if (tx->part == NULL)
	{
		tx->part = palloc(sizeof(TxPart));
		*tx->part = (TxPart){.segment = resolution->open_segment,
							 .pins = !pins_open_segment(resolution, tx)};
		resolution->growth->positives += tx->part->pins;
	}
	tx->part->bytes += record->bytes;
	if (record->op == OP_PREPARE)
		tx->part->prepares = true;
	else
		add_to_part(tx->part, record);
}

static TxPart *
part_from_row(const Row *row, bool with_records)
{
	TxPart *part = palloc(sizeof(TxPart));
	int count = 0;
	const int64 *numbers =
		with_records ? row_bigints(row, JOURNAL_TX_PART_RECORDS, &count) :
					   NULL;

	*part = (TxPart){.segment = row_bigint(row, JOURNAL_TX_PART_SEGMENT_ID),
					 .serial = row_bigint(row, JOURNAL_TX_PART_SERIAL),
					 .pins = row_bool(row, JOURNAL_TX_PART_PINS)};
	for (int i = 0; i + RECORD_WIDTH <= count; i += RECORD_WIDTH)
	{
		if (numbers[i] < OP_ADD || numbers[i] > OP_PUT)
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("a row of reclaim.journal_tx_part is damaged"));
		add_to_part(part, &(Record){.op = (Op) numbers[i],
									.id = numbers[i + 1],
									.bytes = (int32) numbers[i + 2],
									.segment = part->segment});
	}
	return part;
}

static int
compare_serials(const ListCell *a, const ListCell *b)
{
	return ids_compare(&((TxPart *) lfirst(a))->serial,
					   &((TxPart *) lfirst(b))->serial);
}

/* Remove all of a transaction's parts, and return them oldest first. */
static List *
take_parts(const Resolution *resolution, Transaction *tx, bool with_records)
{
	List *parts = NIL;
	const Row *row;

	if (!tx->has_ended)
	{
		metatable_seek(resolution->parts,
					   METATABLE_KEY(Int32GetDatum(resolution->journal->id),
									 Int64GetDatum(tx->id)));
		while ((row = metatable_next(resolution->parts)) != NULL)
		{
			parts = lappend(parts, part_from_row(row, with_records));
			metatable_remove(resolution->parts);
		}
		list_sort(parts, compare_serials);
	}
	if (tx->part)
		parts = lappend(parts, tx->part);
	*tx = (Transaction){tx->id, .has_ended = true};
	return parts;
}

/* Let a transaction's deletes take effect, or else its other records. */
static void
commit_records(Resolution *resolution, const List *parts, bool deletes)
{
	foreach_ptr(TxPart, part, parts)
		for (int i = 0; i < part->count; i++)
			if ((part->records[i].op == OP_DELETE) == deletes)
				take_effect(resolution, &part->records[i]);
}

/* Cancel a segment's extra positive. */
static void
unpin(Resolution *resolution, int64 segment)
{
	Growth *growth = resolution->growth;

	growth->negatives =
		grow_array(growth->negatives, growth->nnegatives,
				   &resolution->negatives_capacity, sizeof(Negatives));
	growth->negatives[growth->nnegatives++] =
		(Negatives){resolution->open_segment, segment, .count = 1,
					.ends_tx = true};
}

static void
end_transaction(Resolution *resolution, Transaction *tx, Op op)
{
	const List *parts = take_parts(resolution, tx, op == OP_COMMIT);

	if (parts == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("cannot %s transaction %lld of journal \"%s\"",
					   op == OP_COMMIT ? "commit" : "roll back",
					   (long long) tx->id, resolution->journal->name),
				errdetail(
					"The transaction does not exist: it has no record and no prepare, or it has ended."),
				errhint("To retry a batch safely, pass first_position."));
	if (op == OP_COMMIT)
	{
		commit_records(resolution, parts, false);
		commit_records(resolution, parts, true);
	}
	foreach_ptr(TxPart, part, parts)
		if (part->pins)
			unpin(resolution, part->segment);
}

/* Save what this call added to an unfinished transaction. */
static void
store_part(const Resolution *resolution, const Transaction *tx)
{
	const TxPart *part = tx->part;
	int64 *numbers = palloc(sizeof(int64) * RECORD_WIDTH * part->count);
	int count = 0;
	Row *row = metatable_blank(resolution->parts);

	for (int i = 0; i < part->count; i++)
	{
		numbers[count++] = part->records[i].op;
		numbers[count++] = part->records[i].id;
		numbers[count++] = part->records[i].bytes;
	}
	row_set(row, JOURNAL_TX_PART_TX, Int64GetDatum(tx->id));
	row_set(row, JOURNAL_TX_PART_SEGMENT_ID, Int64GetDatum(part->segment));
	row_set(row, JOURNAL_TX_PART_SERIAL, Int64GetDatum(journal_next_change()));
	row_set(row, JOURNAL_TX_PART_BYTES, Int64GetDatum(part->bytes));
	row_set(row, JOURNAL_TX_PART_CREATED_AT,
			TimestampTzGetDatum(GetCurrentTimestamp()));
	row_set(row, JOURNAL_TX_PART_JOURNAL_ID,
			Int32GetDatum(resolution->journal->id));
	row_set(row, JOURNAL_TX_PART_PINS, BoolGetDatum(part->pins));
	row_set(row, JOURNAL_TX_PART_PREPARES, BoolGetDatum(part->prepares));
	row_set(row, JOURNAL_TX_PART_RECORDS, q_bigints(numbers, count).value);
	metatable_add(resolution->parts);
}

static void
resolve_record(Resolution *resolution, const Record *record, int64 id)
{
	bool is_known;
	Transaction *tx =
		hash_search(resolution->transactions, &id, HASH_ENTER, &is_known);

	if (!is_known)
		*tx = (Transaction){id};
	if (record->op == OP_COMMIT || record->op == OP_ROLLBACK)
		end_transaction(resolution, tx, record->op);
	else
		defer_record(resolution, tx, record);
}

RecordReport
transactions_resolve(const Dataset *journal, int64 open_segment,
					 const RecordReport *report, Growth *growth)
{
	HASHCTL layout = {.keysize = sizeof(int64),
					  .entrysize = sizeof(Transaction),
					  .hcxt = CurrentMemoryContext};
	Resolution resolution =
		{journal, open_segment,
		 metatable_begin("journal_tx_part", "journal_tx_part_pkey", true),
		 hash_create("pg_reclaim transactions", 16, &layout,
					 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
		 growth};
	HASH_SEQ_STATUS each;
	const Transaction *tx;

	for (int i = 0; i < report->count; i++)
		if (report->txs[i].isnull)
			take_effect(&resolution, &report->records[i]);
		else
			resolve_record(&resolution, &report->records[i],
						   DatumGetInt64(report->txs[i].value));

	hash_seq_init(&each, resolution.transactions);
	while ((tx = hash_seq_search(&each)) != NULL)
		if (tx->part)
			store_part(&resolution, tx);
	hash_destroy(resolution.transactions);
	metatable_finish(resolution.parts);
	return resolution.effects;
}
