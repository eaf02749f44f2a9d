/*
 * read.c
 *		Turning a sealed partition's rows into positives and negatives.
 *
 * A row that makes no sense is a flaw.  Its partition gets one positive that
 * nothing cancels.  Whatever the application makes of the row, a later delete
 * of its id must outlive it, so it is a positive of that record as well.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "rules/journal/table/index.h"
#include "rules/journal/table/rows.h"
#include "rules/journal/table/table_journal.h"
#include "runtime/worker_slots.h"

typedef enum FlawKind
{
	FLAW_OF_ROW,
	FLAW_OF_HISTORY, /* the record is not live: its add may have been dropped */
	FLAW_KINDS,
} FlawKind;

typedef struct Flaws
{
	int64 count;
	ItemPointerData tid; /* of the first */
	char *detail;
} Flaws;

typedef struct PartitionScan
{
	const TableJournal *state;
	const Partition *partition;
	MemoryContext memory;
	Places places;
	IdIndex *index;

	Segment segment;
	int64 *negatives; /* against each of the places, and last against itself */
	Flaws flaws[FLAW_KINDS];
} PartitionScan;

static const char *
what_is_wrong(const RowFormat *format, const TableRow *row)
{
	const char *id;

	if (!row->has_id)
		return "has a NULL id";
	id = record_id_text(format, &row->id);
	if (row->op == OP_UNKNOWN)
		return row->unknown_op ?
				   psprintf("has the unknown op \"%s\" for record %s",
							row->unknown_op, id) :
				   psprintf("has a NULL op for record %s", id);
	return psprintf("%ss record %s, which is %s", op_names[row->op], id,
					row->op == OP_ADD ? "already live" : "not live");
}

static void
note_flaw(PartitionScan *reading, const TableRow *row, FlawKind kind)
{
	const RowFormat *format = reading->state->format;
	Flaws *flaws = &reading->flaws[kind];

	if (flaws->count++ > 0)
		return;
	flaws->tid = row->tid;
	flaws->detail =
		MemoryContextStrdup(reading->memory,
							psprintf("the row with %s = %s %s",
									 quote_identifier(format->key.name),
									 column_text(&format->key, row->key),
									 what_is_wrong(format, row)));
}

/*
 * When it is read again, the adds that it builds on may have been dropped by
 * us.
 */
static void
check_row(PartitionScan *reading, const TableRow *row, bool was_live)
{
	if (row->op == OP_UNKNOWN || (row->op == OP_ADD && was_live))
		note_flaw(reading, row, FLAW_OF_ROW);
	else if ((row->op == OP_UPDATE || row->op == OP_DELETE) && !was_live &&
			 reading->partition->upper > reading->state->read_before)
		note_flaw(reading, row, FLAW_OF_HISTORY);
}

static void
apply_row(PartitionScan *reading, Holdings *holdings, const TableRow *row)
{
	bool cancels = row->op == OP_DELETE || row->op == OP_PUT;
	bool was_live = false;
	Holding *own = NULL;

	for (Holding *holding = holdings->each;
		 holding < holdings->each + holdings->count; holding++)
	{
		if (!ids_are_equal(reading->state->format, &holding->id, &row->id))
			continue;
		was_live |= holding->positives > 0;
		if (holding->place == reading->segment.place)
			own = holding;
		if (cancels)
		{
			reading->negatives[places_find(&reading->places, holding->place)] +=
				holding->positives;
			holding->positives = 0;
		}
	}
	check_row(reading, row, was_live);
	if (row->op == OP_DELETE)
		return;
	if (own == NULL)
		own = id_index_add(reading->index, &row->id, reading->segment.place);
	own->positives++;
	reading->segment.positives++;
}

static void
apply_rows(void *arg)
{
	PartitionScan *reading = arg;
	SortedRows *rows =
		rows_sort(reading->state->format, reading->partition, false);
	MemoryContext memory =
		AllocSetContextCreate(reading->memory, "pg_reclaim row",
							  ALLOCSET_DEFAULT_SIZES);
	Holdings *holdings = NULL;
	int64 code = 0;
	const TableRow *row;

	reading->index = id_index_begin(reading->state->journal, true);
	MemoryContextSwitchTo(memory);
	for (; (row = rows_next(rows)) != NULL; MemoryContextReset(memory))
	{
		reading->segment.records++;
		if (!row->has_id)
		{
			note_flaw(reading, row, FLAW_OF_ROW);
			continue;
		}
		if (holdings == NULL || row->id.code != code)
			holdings = id_index_find(reading->index, code = row->id.code);
		apply_row(reading, holdings, row);
	}
	MemoryContextSwitchTo(reading->memory);
	MemoryContextDelete(memory);
	id_index_end(reading->index);
	rows_end(rows);
}

/* Rows in DEFAULT are never read, so none may come before one that is. */
static void
check_default(void *arg)
{
	const PartitionScan *reading = arg;
	const PartitionedTable *table = reading->state->table;
	const Partition *last = llast(table->partitions);
	const char *bound = partition_bound_text(table, reading->partition->upper);

	if (last->is_default &&
		rows_exist_below(reading->state->format, last, bound))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("default partition %s has rows that come before those of %s",
					   last->name, reading->partition->name),
				errdetail(
					"A later delete might be all that hides one of them."),
				errhint("Move the rows below %s into a partition of their own.",
						bound));
}

/* Returns true if it has any, be it from an earlier reading. */
static bool
record_flaws(const PartitionScan *reading)
{
	QueryArg journal = q_int(reading->state->journal->id);
	QueryArg segment = q_bigint(reading->segment.id);

	for (int kind = 0; kind < FLAW_KINDS; kind++)
		if (reading->flaws[kind].count > 0)
			query("INSERT INTO reclaim.journal_flaw VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
				  segment, q_bigint(reading->flaws[kind].count), journal,
				  q_bool(kind == FLAW_OF_HISTORY),
				  q_datum(TIDOID, PointerGetDatum(&reading->flaws[kind].tid)),
				  q_text(reading->flaws[kind].detail));
	return query_row("SELECT FROM reclaim.journal_flaw WHERE journal_id = $1 AND segment_id = $2",
					 journal, segment) != NULL;
}

static void
record_segment(PartitionScan *reading)
{
	const Dataset *journal = reading->state->journal;
	const Places *places = &reading->places;
	Segment *segment = &reading->segment;
	Negatives *negatives = palloc(sizeof(Negatives) * (places->count + 1));
	int count = 0;

	if (segment->records > 0)
		segment->live_bytes =
			(int64) ((double) segment->positives / (double) segment->records *
					 (double) reading->partition->bytes);
	segment->positives += record_flaws(reading);
	segment_insert_sealed(journal, segment);

	for (int i = 0; i <= places->count; i++)
		if (reading->negatives[i] > 0)
			negatives[count++] =
				negatives_pro_rata(segment->id,
								   i < places->count ? &places->segments[i] :
													   segment,
								   reading->negatives[i]);
	segments_cancel(journal, negatives, count);
	query("UPDATE reclaim.journal SET seals = seals + 1 WHERE id = $1",
		  q_int(journal->id));
}

void
table_journal_read(TableJournal *state)
{
	const Dataset *journal = state->journal;
	const Partition *partition =
		list_nth(state->table->partitions, state->nread);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim reading",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	PartitionScan reading = {state, partition, memory,
							 places_read(journal,
										 &(QueryMode){.keep_plan = true}),
							 .segment = {partition->object, true,
										 .place = partition->upper}};

	worker_slot_report("reading a partition", journal->store->id, journal->id);
	reading.negatives = palloc0(sizeof(int64) * (reading.places.count + 1));
	call_as(journal->owner, check_default, &reading);
	call_as(journal->owner, apply_rows, &reading);
	record_segment(&reading);
	state->nread++;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}
