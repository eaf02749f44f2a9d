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

typedef struct LiveRowFilter
{
	const TableJournal *state;
	const List *sources;
	Places places;
	const Partition *source; /* the one that is being copied */
	SpillArray *marks;		 /* its live rows */
	MemoryContext memory;
	int64 kept;
} LiveRowFilter;

/* Where the planner has got to in the table's partitions */
typedef struct PlannerCursor
{
	const TableJournal *state;
	const Gate *gate;
	int next;
} PlannerCursor;

typedef struct Proposal
{
	const PartitionedTable *table;
	RewritePlan plan;
} Proposal;

/* Is the partition subpartitioned, pinned or flawed? */
static bool
must_stay(const Dataset *journal, const Gate *gate, const Partition *partition)
{
	return !partition->is_plain || gate_pins(gate, partition->key) != NIL ||
		   query_row("SELECT FROM reclaim.journal_flaw WHERE journal_id = $1 AND segment_id = $2",
					 q_int(journal->id), q_bigint(partition->object));
}

/* Tell the planner where in a run this segment's partition may stand. */
static CompactionAdmission
admit(int64 segment, void *arg)
{
	PlannerCursor *cursor = arg;

	for (int skipped = 0; cursor->next < cursor->state->nread; skipped++)
	{
		const Partition *partition =
			list_nth(cursor->state->table->partitions, cursor->next++);

		if (partition->object != segment)
			continue;
		if (must_stay(cursor->state->journal, cursor->gate, partition))
			break;
		return skipped > 0 ? ADMIT_FIRST : ADMIT_ANYWHERE;
	}
	return ADMIT_NOWHERE;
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
	PlannerCursor cursor = {state, gate_read(journal->store)};
	Plan plan = {journal,
				 force,
				 REWRITE_MAX_SOURCES,
				 .replays_garbage = true,
				 .admit = admit,
				 .arg = &cursor};
	Proposal proposal = {state->table, {.is_filtered = true}};

	if (cursor.gate->suspensions != NIL && force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot compact journal \"%s\"", journal->name),
				errdetail("Store \"%s\" is suspended.", journal->store->name),
				errhint("See reclaim.status."));
	if (cursor.gate->suspensions != NIL ||
		!(force ? plan_find(&plan) : plan_review(&plan)))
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

/* The byte and the bit that say whether this row is live */
static uint8 *
mark_of(const LiveRowFilter *filter, const ItemPointerData *tid, uint8 *bit)
{
	BlockMarks *marks =
		spill_at(filter->marks, ItemPointerGetBlockNumberNoCheck(tid));
	OffsetNumber offset = ItemPointerGetOffsetNumberNoCheck(tid);

	if (offset > MaxHeapTuplesPerPage)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot compact partition %s, which is not a heap",
					   filter->source->name));
	*bit = 1 << offset % BITS_PER_BYTE;
	return &marks->bits[offset / BITS_PER_BYTE];
}

/* A record's live positives in a partition are the last that it has there. */
static bool
take_positive(const LiveRowFilter *filter, Holdings *holdings,
			  const TableRow *row)
{
	for (Holding *holding = holdings->each;
		 holding < holdings->each + holdings->count; holding++)
		if (holding->positives > 0 && holding->place > filter->source->lower &&
			holding->place <= filter->source->upper &&
			ids_are_equal(filter->state->format, &holding->id, &row->id))
		{
			holding->positives--;
			return true;
		}
	return false;
}

/* Set the bit of each live row of the partition that is being copied. */
static void
mark_live_rows(void *arg)
{
	LiveRowFilter *filter = arg;
	SortedRows *rows = rows_sort(filter->state->format, filter->source, true);
	IdIndex *index = id_index_begin(filter->state->journal, false);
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
		if (row->op != OP_DELETE && take_positive(filter, holdings, row))
		{
			uint8 *byte = mark_of(filter, &row->tid, &bit);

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

/* The copy has reached another partition: find its live rows. */
static void
start_source(LiveRowFilter *filter, Oid relation)
{
	MemoryContext caller = MemoryContextSwitchTo(filter->memory);

	if (filter->marks)
		spill_destroy(filter->marks);
	MemoryContextReset(filter->memory);
	filter->marks = spill_create(sizeof(BlockMarks));
	foreach_ptr(Partition, source, filter->sources)
		if (source->relation == relation)
			filter->source = source;
	if (live_positives(&filter->places, filter->source) > 0)
		call_as(filter->state->journal->owner, mark_live_rows, filter);
	MemoryContextSwitchTo(caller);
}

static bool
row_is_live(TupleTableSlot *row, void *arg)
{
	LiveRowFilter *filter = arg;
	const uint8 *byte;
	uint8 bit;

	if (filter->source == NULL ||
		filter->source->relation != row->tts_tableOid)
		start_source(filter, row->tts_tableOid);
	byte = mark_of(filter, &row->tts_tid, &bit);
	filter->kept += (*byte & bit) != 0;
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
	LiveRowFilter filter = {state, sources, places_read(state->journal, NULL),
							.memory =
								AllocSetContextCreate(CurrentMemoryContext,
													  "pg_reclaim filter",
													  ALLOCSET_DEFAULT_SIZES)};

	rewrite_advance(state->rewrite, row_is_live, &filter);
	if (filter.marks)
		spill_destroy(filter.marks);
	MemoryContextDelete(filter.memory);
	if (filter.kept != total_live(&filter.places, sources))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the partitions of journal \"%s\" do not have the rows that were read in them",
					   state->journal->name),
				errhint("Have them read again, with journal_unseal()."));
}

/*
 * Put the new partition in the sources' place.  That locks the whole table, so
 * our own records are changed first.
 */
static void
swap(const TableJournal *state, const List *sources)
{
	const Dataset *journal = state->journal;
	Places places = places_read(journal, NULL);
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

/* A pin, a suspension or a changed setting ends the rewrite. */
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
