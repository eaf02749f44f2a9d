/*
 * listing.c
 *		Any number of keys in bytewise order, in bounded memory.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "executor/tuptable.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "common/marker_format.h"
#include "model/listing.h"
#include "model/store.h"

/* More would gain little, because listing takes far longer than sorting. */
#define MAX_SORT_KB 1024

enum
{
	ENTRY_KEY,
	ENTRY_BYTES,
	ENTRY_MODIFIED,
	ENTRY_COLUMNS,
};

struct Listing
{
	MemoryContext memory;
	Tuplesortstate *sort;
	TupleTableSlot *incoming;
	TupleTableSlot *outgoing;
	int64 count;
	bool is_sorted;
	bool is_exhausted;
	StringInfoData key; /* of the current entry */
	Listed current;
};

typedef struct Intake
{
	const Store *store;
	Listing *listing;
	Listing *strays;
	MemoryContext memory; /* for one entry */
} Intake;

Listing *
listing_begin(void)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim listing",
							  ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Listing *listing = palloc0(sizeof(Listing));
	TupleDesc layout = CreateTemplateTupleDesc(ENTRY_COLUMNS);

	TupleDescInitEntry(layout, ENTRY_KEY + 1, NULL, TEXTOID, -1, 0);
	TupleDescInitEntry(layout, ENTRY_BYTES + 1, NULL, INT8OID, -1, 0);
	TupleDescInitEntry(layout, ENTRY_MODIFIED + 1, NULL, INT8OID, -1, 0);
	listing->memory = memory;
	listing->sort =
		tuplesort_begin_heap(layout, 1, &(AttrNumber){ENTRY_KEY + 1},
							 &(Oid){TextLessOperator}, &(Oid){C_COLLATION_OID},
							 &(bool){false}, Min(work_mem, MAX_SORT_KB), NULL,
							 TUPLESORT_NONE);
	listing->incoming = MakeSingleTupleTableSlot(layout, &TTSOpsVirtual);
	listing->outgoing = MakeSingleTupleTableSlot(layout, &TTSOpsMinimalTuple);
	initStringInfo(&listing->key);
	MemoryContextSwitchTo(caller);
	return listing;
}

void
listing_add(Listing *listing, const Listed *entry)
{
	TupleTableSlot *slot = ExecClearTuple(listing->incoming);
	Row row = {slot->tts_values, slot->tts_isnull};
	text *key = cstring_to_text(entry->key);

	Assert(!listing->is_sorted);
	row_set(&row, ENTRY_KEY, PointerGetDatum(key));
	row_set(&row, ENTRY_BYTES, Int64GetDatum(entry->bytes));
	row_set(&row, ENTRY_MODIFIED, Int64GetDatum(entry->modified));
	tuplesort_puttupleslot(listing->sort, ExecStoreVirtualTuple(slot));
	pfree(key);
	listing->count++;
}

int64
listing_count(const Listing *listing)
{
	return listing->count;
}

void
listing_end(Listing *listing)
{
	tuplesort_end(listing->sort);
	MemoryContextDelete(listing->memory);
}

/* Bytes that are not text in the database's encoding become \xNN. */
static char *
escaped(const char *name)
{
	StringInfoData result;
	int left = (int) strlen(name);

	initStringInfo(&result);
	while (left > 0)
	{
		int good = pg_encoding_verifymbstr(GetDatabaseEncoding(), name, left);

		appendBinaryStringInfo(&result, name, good);
		if (good < left)
			appendStringInfo(&result, "\\x%02x", (unsigned char) name[good++]);
		name += good;
		left -= good;
	}
	return result.data;
}

static void
take_in(const Listed *entry, void *arg)
{
	const Intake *intake = arg;
	MemoryContext caller = MemoryContextSwitchTo(intake->memory);

	CHECK_FOR_INTERRUPTS();
	if (pg_verifymbstr(entry->key, (int) strlen(entry->key), true) &&
		store_key_problem(intake->store, entry->key) == NULL)
		listing_add(intake->listing, entry);
	else if (intake->strays)
		listing_add(intake->strays, &(Listed){escaped(entry->key),
											  entry->bytes, entry->modified});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(intake->memory);
}

static Intake
intake_begin(const Store *store, Listing *strays)
{
	Listing *listing = listing_begin();

	return (Intake){store, listing, strays,
					AllocSetContextCreate(listing->memory, "pg_reclaim entry",
										  ALLOCSET_DEFAULT_SIZES)};
}

Listing *
listing_of_store(const Store *store, Listing *strays)
{
	Intake intake = intake_begin(store, strays);

	store->kind->list(store, "", take_in, &intake);
	return intake.listing;
}

static char *
listing_query(Oid table)
{
	const char *name = get_rel_name(table);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("there is no table with OID %u", table));
	return psprintf("SELECT key::%s, bytes::bigint, modified::timestamptz FROM %s"
					" WHERE key IS NOT NULL",
					get_atttype(table, get_attnum(table, "key")) == BYTEAOID ?
						"bytea" :
						"text",
					quote_qualified_identifier(get_namespace_name(
												   get_rel_namespace(table)),
											   name));
}

Listing *
listing_of_table(const Store *store, Oid table, Listing *strays)
{
	Intake intake = intake_begin(store, strays);
	QueryScan *scan = query_scan_open(&(QueryMode){.role = GetUserId()},
									  listing_query(table), QUERY_ARGS());
	const Row *row;

	while ((row = query_scan_next(scan)) != NULL)
	{
		char *key = row_text(row, 0);

		if (strcmp(key, MARKER_NAME) != 0)
			take_in(&(Listed){key,
							  row_is_null(row, 1) ? -1 : row_bigint(row, 1),
							  row_time(row, 2)},
					&intake);
		pfree(key);
	}
	query_scan_close(scan);
	return intake.listing;
}

/* Make the key in "column" the buffer's content.  False if it already was. */
static bool
change_key(StringInfo buffer, const Row *row, int column)
{
	const text *key = DatumGetTextPP(row->values[column]);
	int length = VARSIZE_ANY_EXHDR(key);

	if (length == buffer->len &&
		memcmp(VARDATA_ANY(key), buffer->data, length) == 0)
		return false;
	resetStringInfo(buffer);
	appendBinaryStringInfo(buffer, VARDATA_ANY(key), length);
	return true;
}

const Listed *
listing_next(Listing *listing)
{
	TupleTableSlot *slot = listing->outgoing;
	const Row row = {slot->tts_values, slot->tts_isnull};

	if (!listing->is_sorted)
		tuplesort_performsort(listing->sort);
	listing->is_sorted = true;

	while (!listing->is_exhausted &&
		   tuplesort_gettupleslot(listing->sort, true, false, slot, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		if (!change_key(&listing->key, &row, ENTRY_KEY))
			continue;
		listing->current =
			(Listed){listing->key.data, row_bigint(&row, ENTRY_BYTES),
					 row_time(&row, ENTRY_MODIFIED)};
		return &listing->current;
	}
	listing->is_exhausted = true;
	return NULL;
}

const Listed *
listing_find(Listing *listing, const char *key)
{
	while (!listing->is_exhausted &&
		   (!listing->is_sorted || strcmp(listing->key.data, key) < 0))
		listing_next(listing);
	return !listing->is_exhausted && strcmp(listing->key.data, key) == 0 ?
			   &listing->current :
			   NULL;
}

void
listing_compare(Listing *listing, QueryScan *known, Listing *unknown,
				Listing *absent)
{
	const Listed *entry = listing_next(listing);
	const Row *row;
	StringInfoData key;
	bool is_listed = false;

	initStringInfo(&key);
	while ((row = query_scan_next(known)) != NULL)
	{
		if (row_is_null(row, 0))
			continue;
		if (change_key(&key, row, 0))
		{
			for (; entry && strcmp(entry->key, key.data) < 0;
				 entry = listing_next(listing))
				listing_add(unknown, entry);
			is_listed = entry && strcmp(entry->key, key.data) == 0;
			if (is_listed)
				entry = listing_next(listing);
		}
		if (!is_listed && absent && row_bool(row, 2))
			listing_add(absent, &(Listed){key.data, row_is_null(row, 1) ?
														-1 :
														row_bigint(row, 1)});
	}
	for (; entry; entry = listing_next(listing))
		listing_add(unknown, entry);
	query_scan_close(known);
	pfree(key.data);
}
