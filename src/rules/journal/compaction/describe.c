/*
 * describe.c
 *		Telling a writer what to keep of each of a compaction's inputs.
 *
 * A plan is not stored, and takes no lock.  Its "as_of" is the last change to
 * the negatives against its inputs, so the swap can tell which came later.
 */
#include "postgres.h"

#include "base/grow_array.h"
#include "compat/foreach.h"
#include "rules/journal/compaction/compact.h"
#include "rules/journal/compaction/plan.h"

typedef struct Numbers
{
	int64 *values;
	int count;
	int room;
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
								 &numbers->room, sizeof(int64));
	numbers->values[numbers->count++] = value;
	MemoryContextSwitchTo(caller);
}

static Input **
input_for(const SegmentScan *sweep, int64 segment)
{
	return sweep_element(sweep, ((Description *) sweep->arg)->by_segment,
						 segment);
}

static void
note_input(SegmentScan *sweep, const Swept *segment)
{
	Description *description = sweep->arg;
	MemoryContext caller;
	Input *input;

	if (segment->place < description->plan->first_place ||
		segment->place > description->plan->last_place ||
		sweep_note(sweep, segment->id).is_garbage)
		return;
	caller = MemoryContextSwitchTo(description->memory);
	input = palloc(sizeof(Input));
	*input =
		(Input){pstrdup(segment->key), segment->bytes, segment->live_bytes};
	description->inputs = lappend(description->inputs, input);
	MemoryContextSwitchTo(caller);
	add_number(description, &description->ids, segment->id);
	*input_for(sweep, segment->id) = input;
}

static void
note_record(SegmentScan *sweep, int64 record, int64 segment, int64 positives)
{
	Input *input = *input_for(sweep, segment);

	if (input)
		add_number(sweep->arg, &input->records, record);
}

/* From a row of (segment, tx) */
static void
note_transaction(SegmentScan *sweep, const Row *row)
{
	Input *input = *input_for(sweep, row_bigint(row, 0));

	if (input)
		add_number(sweep->arg, &input->txs, row_bigint(row, 1));
}

static void
describe(SegmentScan *sweep, const Plan *plan, Output *output)
{
	Description description = {plan, CurrentMemoryContext,
							   .by_segment = spill_create(sizeof(Input *))};
	const Row *as_of;

	sweep->arg = &description;
	sweep_segments(sweep, note_input);
	sweep_shares(sweep, note_record);
	sweep_rows(sweep,
			   "SELECT segment_id, tx FROM reclaim.journal_tx_part WHERE journal_id = $1 ORDER BY tx",
			   note_transaction);
	sweep->arg = NULL;
	spill_destroy(description.by_segment);
	as_of = result_first(
		sweep_query(sweep,
					"SELECT max(changed) FROM reclaim.journal_negative WHERE target_id = ANY ($1)",
					q_bigints(description.ids.values, description.ids.count)));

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
	SegmentScan sweep;

	sweep_begin(&sweep, journal);
	if (plan_choose(&plan, &sweep))
		describe(&sweep, &plan, output);
	sweep_end(&sweep);
}
