/*
 * compact.c
 *		Rewriting a table journal's sparse partitions as one.
 *
 * The new partition gets the rows that are live positives.  No partition is
 * read while a rewrite is under way, so those stay the same until the swap.
 * The old partitions leave the table in the swap, and with them every add that
 * their deletes, or those of later partitions, were there to hide.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/memutils.h"

#include "compat/foreach.h"
#include "model/failure.h"
#include "partition/rewrite/rewrite.h"
#include "purge/gate.h"
#include "rules/journal/compaction/plan.h"
#include "rules/journal/table/index.h"
#include "rules/journal/table/rows.h"
#include "rules/journal/table/table_journal.h"
#include "runtime/lock.h"
#include "runtime/step.h"

/* A bit for each row that a block can have */
typedef struct BlockMarks
{
	uint8 bits[MaxHeapTuplesPerPage / BITS_PER_BYTE + 1];
} BlockMarks;

typedef struct Sieve
{
	const TableJournal *state;
	const List *sources;
	Places places;
	const Partition *source; /* the one that is being copied */
	SpillArray *marks;		 /* its live rows */
	MemoryContext memory;
	int64 kept;
} Sieve;

/* Where the planner has got to in the table's partitions */
typedef struct Door
{
	const TableJournal *state;
	const Gate *gate;
	int next;
} Door;

typedef struct Proposal
{
	const PartitionedTable *table;
	RewritePlan plan;
} Proposal;

static bool
must_stay(const Dataset *journal, const Gate *gate, const Partition *partition)
{
	return !partition->is_plain || gate_pins(gate, partition->key) != NIL ||
		   query_row("SELECT FROM reclaim.journal_flaw WHERE journal_id = $1 AND segment_id = $2",
					 q_int(journal->id), q_bigint(partition->object));
}

static CompactionAdmission
admit(int64 segment, void *arg)
{
	Door *door = arg;

	for (int skipped = 0; door->next < door->state->nread; skipped++)
	{
		const Partition *partition =
			list_nth(door->state->table->partitions, door->next++);

		if (partition->object != segment)
			continue;
		if (must_stay(door->state->journal, door->gate, partition))
			break;
		return skipped > 0 ? ADMIT_FIRST : ADMIT_ANYWHERE;
	}
	return ADMIT_NOWHERE;
}

static bool
choose(Plan *plan)
{
	SegmentScan sweep;
	bool found;

	if (!plan->force)
		return plan_review(plan);
	sweep_begin(&sweep, plan->journal);
	found = plan_choose(plan, &sweep);
	sweep_end(&sweep);
	return found;
}

static void
check_proposal(void *arg)
{
	const Proposal *proposal = arg;

	rewrite_check(proposal->table, &proposal->plan);
}

/* A table that cannot be rewritten must still have its garbage dropped. */
static bool
can_rewrite(const Dataset *journal, Proposal *proposal)
{
	ErrorData *error = attempt_in_subtransaction(check_proposal, proposal);

	if (error && failure_is_lock(error))
		ReThrowError(error);
	if (error)
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("cannot compact journal \"%s\": %s", journal->name,
					   failure_text(error)));
	return error == NULL;
}

bool
table_compaction_begin(const TableJournal *state, bool force)
{
	const Dataset *journal = state->journal;
	Door door = {state, gate_read(journal->store)};
	Plan plan = {journal,
				 force,
				 REWRITE_MAX_SOURCES,
				 .replays_garbage = true,
				 .admit = admit,
				 .arg = &door};
	Proposal proposal = {state->table, {.is_filtered = true}};

	if (door.gate->suspensions != NIL && force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot compact journal \"%s\"", journal->name),
				errdetail("Store \"%s\" is suspended.", journal->store->name),
				errhint("See reclaim.status."));
	if (door.gate->suspensions != NIL || !choose(&plan))
		return false;

	foreach_ptr(Partition, partition, state->table->partitions)
		if (!partition->is_default && partition->upper >= plan.first_place &&
			partition->upper <= plan.last_place)
			proposal.plan.sources = lappend(proposal.plan.sources, partition);
	if (!force && !can_rewrite(journal, &proposal))
		return false;
	rewrite_begin(state->table, &proposal.plan);
	return true;
}

static uint8 *
mark_of(const Sieve *sieve, const ItemPointerData *tid, uint8 *bit)
{
	BlockMarks *marks =
		spill_at(sieve->marks, ItemPointerGetBlockNumberNoCheck(tid));
	OffsetNumber offset = ItemPointerGetOffsetNumberNoCheck(tid);

	if (offset > MaxHeapTuplesPerPage)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot compact partition %s, which is not a heap",
					   sieve->source->name));
	*bit = 1 << offset % BITS_PER_BYTE;
	return &marks->bits[offset / BITS_PER_BYTE];
}

/* A record's live positives in a partition are the last that it has there. */
static bool
take_positive(const Sieve *sieve, Holdings *holdings, const TableRow *row)
{
	for (Holding *holding = holdings->each;
		 holding < holdings->each + holdings->count; holding++)
		if (holding->positives > 0 && holding->place > sieve->source->lower &&
			holding->place <= sieve->source->upper &&
			ids_are_equal(sieve->state->format, &holding->id, &row->id))
		{
			holding->positives--;
			return true;
		}
	return false;
}

static void
mark_live_rows(void *arg)
{
	Sieve *sieve = arg;
	SortedRows *rows = rows_sort(sieve->state->format, sieve->source, true);
	IdIndex *index = id_index_begin(sieve->state->journal, false);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "pg_reclaim row",
												 ALLOCSET_DEFAULT_SIZES);
	Holdings *holdings = NULL;
	int64 code = 0;
	const TableRow *row;

	MemoryContextSwitchTo(memory);
	for (; (row = rows_next(rows)) != NULL; MemoryContextReset(memory))
	{
		uint8 bit;

		if (holdings == NULL || row->id.code != code)
			holdings = id_index_find(index, code = row->id.code);
		if (row->op != OP_DELETE && take_positive(sieve, holdings, row))
		{
			uint8 *byte = mark_of(sieve, &row->tid, &bit);

			*byte |= bit;
		}
	}
	MemoryContextSwitchTo(caller);
	id_index_end(index);
	rows_end(rows);
}

static int64
live_positives(const Places *places, const Partition *partition)
{
	const Segment *segment =
		&places->segments[places_find(places, partition->upper)];

	return segment->positives - segment->cancelled;
}

static void
turn_to(Sieve *sieve, Oid relation)
{
	MemoryContext caller = MemoryContextSwitchTo(sieve->memory);

	if (sieve->marks)
		spill_destroy(sieve->marks);
	MemoryContextReset(sieve->memory);
	sieve->marks = spill_create(sizeof(BlockMarks));
	foreach_ptr(Partition, source, sieve->sources)
		if (source->relation == relation)
			sieve->source = source;
	if (live_positives(&sieve->places, sieve->source) > 0)
		call_as(sieve->state->journal->owner, mark_live_rows, sieve);
	MemoryContextSwitchTo(caller);
}

static bool
row_is_live(TupleTableSlot *row, void *arg)
{
	Sieve *sieve = arg;
	const uint8 *byte;
	uint8 bit;

	if (sieve->source == NULL || sieve->source->relation != row->tts_tableOid)
		turn_to(sieve, row->tts_tableOid);
	byte = mark_of(sieve, &row->tts_tid, &bit);
	sieve->kept += (*byte & bit) != 0;
	return (*byte & bit) != 0;
}

static int64
total_live(const Places *places, const List *sources)
{
	int64 total = 0;

	foreach_ptr(Partition, source, sources)
		total += live_positives(places, source);
	return total;
}

static void
copy_live_rows(const TableJournal *state, const List *sources)
{
	Sieve sieve = {state, sources,
				   places_read(state->journal,
							   &(QueryMode){.keep_plan = true}),
				   .memory = AllocSetContextCreate(CurrentMemoryContext,
												   "pg_reclaim sieve",
												   ALLOCSET_DEFAULT_SIZES)};

	rewrite_advance(state->rewrite, row_is_live, &sieve);
	if (sieve.marks)
		spill_destroy(sieve.marks);
	MemoryContextDelete(sieve.memory);
	if (sieve.kept != total_live(&sieve.places, sources))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the partitions of journal \"%s\" do not have the rows that were read in them",
					   state->journal->name),
				errhint("Have them read again, with journal_unseal()."));
}

/* The swap locks the whole table, so all that can come before it does. */
static void
swap(const TableJournal *state, const List *sources)
{
	const Dataset *journal = state->journal;
	Places places = places_read(journal, &(QueryMode){.keep_plan = true});
	int64 live = total_live(&places, sources);
	Segment output = {0, true, live, live,
					  .place = ((Partition *) llast(sources))->upper};
	int64 *inputs = palloc(sizeof(int64) * list_length(sources));
	int count = 0;
	QueryArg ids;

	foreach_ptr(Partition, source, sources)
		inputs[count++] = source->object;
	ids = q_bigints(inputs, count);
	lock_take(LOCK_JUDGE, journal->id, ExclusiveLock);
	plan_review_soon(journal);
	query("DELETE FROM reclaim.journal_segment WHERE id = ANY ($1)", ids);
	segments_queue_followers(journal, inputs, count);
	query("DELETE FROM reclaim.journal_negative WHERE target_id = ANY ($1)",
		  ids);
	query("DELETE FROM reclaim.journal_negative WHERE segment_id = ANY ($1)",
		  ids);

	output.id = rewrite_swap(state->rewrite);
	output.live_bytes =
		live == 0 ?
			0 :
			row_bigint(query_row("SELECT bytes FROM reclaim.object WHERE id = $1",
								 q_bigint(output.id)),
					   0);
	segment_insert_sealed(journal, &output);
}

/* A pin or a suspension that came meanwhile ends the rewrite. */
static bool
may_go_on(const TableJournal *state, const List *sources)
{
	const Gate *gate = gate_read(state->journal->store);

	foreach_ptr(Partition, source, sources)
		if (!source->is_live || must_stay(state->journal, gate, source))
			return false;
	return !state->is_stale && gate->suspensions == NIL;
}

const Hold *
table_compaction_advance(const TableJournal *state)
{
	RewritePhase phase = rewrite_phase(state->rewrite);
	const Hold *reader =
		phase == REWRITE_READY ? rewrite_wait_hold(state->rewrite) : NULL;
	List *sources = NIL;

	foreach_ptr(Partition, partition, state->table->partitions)
		if (partition->rewrite == state->rewrite)
			sources = lappend(sources, partition);

	if (phase == REWRITE_ABANDONED || !may_go_on(state, sources))
		return rewrite_abandon(state->rewrite);
	if (phase == REWRITE_COPY)
		copy_live_rows(state, sources);
	else if (phase != REWRITE_READY)
		rewrite_advance(state->rewrite, NULL, NULL);
	else if (reader == NULL)
		swap(state, sources);
	return reader;
}
