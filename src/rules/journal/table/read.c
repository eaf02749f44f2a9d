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
note_flaw(PartitionScan *scan, const TableRow *row, FlawKind kind)
{
	const RowFormat *format = scan->state->format;
	Flaws *flaws = &scan->flaws[kind];

	if (flaws->count++ > 0)
		return;
	flaws->tid = row->tid;
	flaws->detail =
		MemoryContextStrdup(scan->memory,
							psprintf("the row with %s = %s %s",
									 quote_identifier(format->key.name),
									 column_text(&format->key, row->key),
									 what_is_wrong(format, row)));
}

/*
 * Note a row that makes no sense.  On a second reading a missing add is
 * no flaw, because we may have dropped it.
 */
static void
check_row(PartitionScan *scan, const TableRow *row, bool was_live)
{
	if (row->op == OP_UNKNOWN || (row->op == OP_ADD && was_live))
		note_flaw(scan, row, FLAW_OF_ROW);
	else if ((row->op == OP_UPDATE || row->op == OP_DELETE) && !was_live &&
			 scan->partition->upper > scan->state->read_before)
		note_flaw(scan, row, FLAW_OF_HISTORY);
}

/* Apply one row to the holdings of its id's code. */
static void
apply_row(PartitionScan *scan, Holdings *holdings, const TableRow *row)
{
	bool cancels = row->op == OP_DELETE || row->op == OP_PUT;
	bool was_live = false;
	Holding *own = NULL;

	for (Holding *holding = holdings->each;
		 holding < holdings->each + holdings->count; holding++)
	{
		if (!ids_are_equal(scan->state->format, &holding->id, &row->id))
			continue;
		was_live |= holding->positives > 0;
		if (holding->place == scan->segment.place)
			own = holding;
		if (cancels)
		{
			scan->negatives[places_find(&scan->places, holding->place)] +=
				holding->positives;
			holding->positives = 0;
		}
	}
	check_row(scan, row, was_live);
	if (row->op == OP_DELETE)
		return;
	if (own == NULL)
		own = id_index_add(scan->index, &row->id, scan->segment.place);
	own->positives++;
	scan->segment.positives++;
}

static void
apply_rows(void *arg)
{
	PartitionScan *scan = arg;
	SortedRows *rows = rows_sort(scan->state->format, scan->partition, false);
	MemoryContext memory =
		AllocSetContextCreate(scan->memory, "pg_reclaim row",
							  ALLOCSET_DEFAULT_SIZES);
	Holdings *holdings = NULL;
	int64 code = 0;
	const TableRow *row;

	scan->index = id_index_begin(scan->state->journal, true);
	MemoryContextSwitchTo(memory);
	for (; (row = rows_next(rows)) != NULL; MemoryContextReset(memory))
	{
		scan->segment.records++;
		if (!row->has_id)
		{
			note_flaw(scan, row, FLAW_OF_ROW);
			continue;
		}
		if (holdings == NULL || row->id.code != code)
			holdings = id_index_find(scan->index, code = row->id.code);
		apply_row(scan, holdings, row);
	}
	MemoryContextSwitchTo(scan->memory);
	MemoryContextDelete(memory);
	id_index_end(scan->index);
	rows_end(rows);
}

/* Rows in DEFAULT are never read, so none may come before one that is. */
static void
check_default(void *arg)
{
	const PartitionScan *scan = arg;
	const PartitionedTable *table = scan->state->table;
	const Partition *last = llast(table->partitions);
	const char *bound = partition_bound_text(table, scan->partition->upper);

	if (last->is_default && rows_exist_below(scan->state->format, last, bound))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("default partition %s has rows that come before those of %s",
					   last->name, scan->partition->name),
				errdetail(
					"A later delete might be all that hides one of them."),
				errhint("Move the rows below %s into a partition of their own.",
						bound));
}

/* Returns true if it has any, be it from an earlier reading. */
static bool
record_flaws(const PartitionScan *scan)
{
	QueryArg journal = q_int(scan->state->journal->id);
	QueryArg segment = q_bigint(scan->segment.id);

	for (int kind = 0; kind < FLAW_KINDS; kind++)
		if (scan->flaws[kind].count > 0)
			query("INSERT INTO reclaim.journal_flaw VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
				  segment, q_bigint(scan->flaws[kind].count), journal,
				  q_bool(kind == FLAW_OF_HISTORY),
				  q_datum(TIDOID, PointerGetDatum(&scan->flaws[kind].tid)),
				  q_text(scan->flaws[kind].detail));
	return query_row("SELECT FROM reclaim.journal_flaw WHERE journal_id = $1 AND segment_id = $2",
					 journal, segment) != NULL;
}

/* Store the partition's counts, and apply its negatives. */
static void
record_segment(PartitionScan *scan)
{
	const Dataset *journal = scan->state->journal;
	const Places *places = &scan->places;
	Segment *segment = &scan->segment;
	Negatives *negatives = palloc(sizeof(Negatives) * (places->count + 1));
	int count = 0;

	if (segment->records > 0)
		segment->live_bytes =
			(int64) ((double) segment->positives / (double) segment->records *
					 (double) scan->partition->bytes);
	segment->positives += record_flaws(scan);
	segment_insert_sealed(journal, segment);

	for (int i = 0; i <= places->count; i++)
		if (scan->negatives[i] > 0)
			negatives[count++] =
				negatives_pro_rata(segment->id,
								   i < places->count ? &places->segments[i] :
													   segment,
								   scan->negatives[i]);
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
	PartitionScan scan = {state, partition, memory, places_read(journal, NULL),
						  .segment = {partition->object, true,
									  .place = partition->upper}};

	Assert(partition->seal == SEAL_ALL && !state->is_stale);
	worker_slot_report("reading a partition", journal->store->id, journal->id);
	scan.negatives = palloc0(sizeof(int64) * (scan.places.count + 1));
	call_as(journal->owner, check_default, &scan);
	call_as(journal->owner, apply_rows, &scan);
	record_segment(&scan);
	state->nread++;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}
