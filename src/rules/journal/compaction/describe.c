/*
 * describe.c
 *		Telling a writer what to keep of each of a compaction's inputs.
 *
 * A plan is not stored, and takes no lock.  Its "as_of" is the last change to
 * the negatives against its inputs, so the swap can tell which came later.
 */
#include "postgres.h"

#include "base/grow_array.h"
#include "base/ids.h"
#include "compat/foreach.h"
#include "rules/journal/compaction/compact.h"
#include "rules/journal/compaction/plan.h"

typedef struct Numbers
{
	int64 *values;
	int count;
	int capacity;
} Numbers;

typedef struct Input
{
	char *key;
	int64 bytes;
	int64 live_bytes;
	Numbers records;
	Numbers txs;
} Input;

typedef struct Description
{
	const Plan *plan;
	MemoryContext memory;
	List *inputs;
	Numbers ids;
	SpillArray *by_segment; /* pointers to the Inputs */
} Description;

/* Repeats come together, and are left out. */
static void
add_number(const Description *description, Numbers *numbers, int64 value)
{
	MemoryContext caller;

	if (numbers->count > 0 && numbers->values[numbers->count - 1] == value)
		return;
	caller = MemoryContextSwitchTo(description->memory);
	numbers->values = grow_array(numbers->values, numbers->count,
								 &numbers->capacity, sizeof(int64));
	numbers->values[numbers->count++] = value;
	MemoryContextSwitchTo(caller);
}

static Input **
input_for(const SegmentScan *scan, int64 segment)
{
	return scan_element(scan, ((Description *) scan->arg)->by_segment,
						segment);
}

static void
note_input(SegmentScan *scan, const LiveSegment *segment)
{
	Description *description = scan->arg;
	MemoryContext caller;
	Input *input;

	if (segment->place < description->plan->first_place ||
		segment->place > description->plan->last_place ||
		scan_note(scan, segment->id).is_garbage)
		return;
	caller = MemoryContextSwitchTo(description->memory);
	input = palloc(sizeof(Input));
	*input =
		(Input){pstrdup(segment->key), segment->bytes, segment->live_bytes};
	description->inputs = lappend(description->inputs, input);
	MemoryContextSwitchTo(caller);
	add_number(description, &description->ids, segment->id);
	*input_for(scan, segment->id) = input;
}

static void
note_record(SegmentScan *scan, int64 record, int64 segment, int64 positives)
{
	Input *input = *input_for(scan, segment);

	if (input)
		add_number(scan->arg, &input->records, record);
}

/* From a row of (segment, tx) */
static void
note_transaction(SegmentScan *scan, const Row *row)
{
	Input *input = *input_for(scan, row_bigint(row, 0));

	if (input)
		add_number(scan->arg, &input->txs, row_bigint(row, 1));
}

static void
describe(SegmentScan *scan, const Plan *plan, Output *output)
{
	Description description = {plan, CurrentMemoryContext,
							   .by_segment = spill_create(sizeof(Input *))};
	const Row *as_of;

	scan->arg = &description;
	visit_segments(scan, note_input);
	visit_shares(scan, note_record);
	visit_rows(scan,
			   "SELECT segment_id, tx FROM reclaim.journal_tx_part WHERE journal_id = $1 ORDER BY tx",
			   note_transaction);
	scan->arg = NULL;
	spill_destroy(description.by_segment);
	as_of = result_first(
		scan_query(scan,
				   "SELECT max(changed) FROM reclaim.journal_negative WHERE target_id = ANY ($1)",
				   q_bigints(description.ids.values, description.ids.count)));

	foreach_ptr(Input, input, description.inputs)
		if (input->records.count > 1)
			ids_sort(input->records.values, input->records.count);
	foreach_ptr(Input, input, description.inputs)
		output_row(output, q_text(input->key), q_bigint(input->bytes),
				   q_bigint(input->live_bytes),
				   q_bigints(input->records.values, input->records.count),
				   q_bigints(input->txs.values, input->txs.count),
				   q_bigint(row_bigint(as_of, 0)));
}

void
compaction_describe(const Dataset *journal, bool force, Output *output)
{
	Plan plan = {journal, force};
	SegmentScan scan;

	segment_scan_begin(&scan, journal, NULL);
	if (plan_choose(&plan, &scan))
		describe(&scan, &plan, output);
	segment_scan_end(&scan);
}
