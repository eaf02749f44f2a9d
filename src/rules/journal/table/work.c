/*
 * work.c
 *		Sealing, reading and compacting a table journal, a step at a time.
 *
 * Each step takes LOCK_JOURNAL and sees for itself how things stand, so any
 * process can go on where another has stopped or crashed.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "model/dataset.h"
#include "model/failure.h"
#include "partition/rewrite/rewrite.h"
#include "rules/journal/journal.h"
#include "rules/journal/table/table_journal.h"
#include "runtime/step.h"

/* Small partitions are read several to a step. */
#define READ_STEP_MS 200

#define POLL_MS 20

typedef enum Task
{
	TASK_SYNC,
	TASK_READ,
	TASK_PLAN,
	TASK_REWRITE,
	TASK_WAIT,
	TASK_NONE,
} Task;

typedef struct TableWork
{
	int32 journal;
	bool force; /* compact whether it is due or not */
	Task next;
	const char *obstacle; /* if it has to wait */
	int64 rewrite;		  /* the one that it last worked on */
	bool has_compacted;
} TableWork;

static Task
wait_for(TableWork *work, const Hold *hold)
{
	work->obstacle = hold ?
						 psprintf("%s: %s", hold->holder,
								  hold->detail ? hold->detail : hold->kind) :
						 "another process that is working on it";
	return TASK_WAIT;
}

/* Partitions are read in their order, so one that cannot be stops the rest. */
static Partition *
readable(const TableJournal *state, int position)
{
	Partition *partition = position < list_length(state->table->partitions) ?
							   list_nth(state->table->partitions, position) :
							   NULL;

	return partition && partition->object != 0 && partition->is_live &&
				   !partition->is_detaching &&
				   (partition->is_finished || partition->seal == SEAL_ALL) ?
			   partition :
			   NULL;
}

static bool
can_read(const TableJournal *state)
{
	const Partition *partition = readable(state, state->nread);

	return partition && partition->seal == SEAL_ALL && !state->is_stale &&
		   state->rewrite == 0;
}

/*
 * Seal the finished partitions.  Writers wait for the commit, so keep it
 * brief.
 */
static Task
seal_some(TableWork *work, const TableJournal *state)
{
	TimestampTz start = GetCurrentTimestamp();
	Partition *partition;

	for (int i = state->nread; (partition = readable(state, i)) != NULL; i++)
	{
		const Hold *hold;

		if (i > state->nread &&
			(partition_seal_hold(partition) ||
			 TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
										STEP_BUDGET_MS)))
			break;
		hold = partition_seal(state->table, partition, SEAL_ALL);
		if (hold)
			return i > state->nread ? TASK_READ : wait_for(work, hold);
	}
	return TASK_READ;
}

/* Decide what comes next, and start again if what was read no longer holds. */
static Task
sync_partitions(TableWork *work, const TableJournal *state)
{
	if (state->rewrite != 0)
		return TASK_REWRITE;
	if (!state->is_stale)
		return readable(state, state->nread) ? seal_some(work, state) :
											   TASK_PLAN;
	if (!lock_try(LOCK_JUDGE, work->journal, ExclusiveLock))
		return wait_for(work, NULL);
	table_journal_reset(state);
	return TASK_SYNC;
}

static Task
read_some(TableJournal *state)
{
	TimestampTz start = GetCurrentTimestamp();

	while (can_read(state) &&
		   !TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   READ_STEP_MS))
		table_journal_read(state);
	return TASK_SYNC;
}

static Task
start_compaction(TableWork *work, const TableJournal *state)
{
	if (state->is_stale || state->rewrite != 0)
		return TASK_SYNC;
	return table_compaction_begin(state, work->force) ? TASK_REWRITE :
														TASK_NONE;
}

static Task
go_on_compacting(TableWork *work, const TableJournal *state)
{
	const Hold *hold;

	work->rewrite = state->rewrite;
	if (state->rewrite == 0)
		return TASK_SYNC;
	hold = table_compaction_advance(state);
	work->has_compacted = true;
	return hold ? wait_for(work, hold) : TASK_REWRITE;
}

/*
 * Do one task, and return the next.  Only TASK_SYNC syncs the partitions,
 * because that may take a lock which users wait for.
 */
static Task
do_task(TableWork *work)
{
	const Dataset *journal = dataset_get(work->journal);
	TableJournal *state;

	if (journal == NULL)
		return TASK_NONE;
	if (!lock_try(LOCK_JOURNAL, journal->id, ExclusiveLock))
		return wait_for(work, NULL);
	state = table_journal_load(journal, work->next == TASK_SYNC ?
											partitions_sync(journal) :
											partitions_read(journal->store));
	if (work->next == TASK_SYNC)
		return sync_partitions(work, state);
	if (work->next == TASK_READ)
		return read_some(state);
	return work->next == TASK_PLAN ? start_compaction(work, state) :
									 go_on_compacting(work, state);
}

static void
task_step(void *arg)
{
	TableWork *work = arg;

	work->next = do_task(work);
}

static void
abandon_step(void *arg)
{
	rewrite_abandon(((TableWork *) arg)->rewrite);
}

/* What the step leaves in "memory" lasts until the next. */
static void
take_step(TableWork *work, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	ErrorData *error;

	MemoryContextReset(memory);
	work->rewrite = 0;
	error = step_try(task_step, work);
	if (error && failure_is_lock(error))
	{
		work->obstacle = failure_text(error);
		work->next = TASK_WAIT;
	}
	else if (error)
	{
		if (work->rewrite != 0)
			step_try(abandon_step, work);
		ReThrowError(error);
	}
	MemoryContextSwitchTo(caller);
}

static MemoryContext
step_memory(void)
{
	return AllocSetContextCreate(CurrentMemoryContext,
								 "pg_reclaim journal step",
								 ALLOCSET_DEFAULT_SIZES);
}

void
table_journal_work(const Dataset *journal, Pass *pass)
{
	TableWork work = {journal->id};
	MemoryContext memory = step_memory();
	TimestampTz start = GetCurrentTimestamp();

	partitions_work(journal, pass);
	do
		take_step(&work, memory);
	while (work.next < TASK_WAIT && step_may_go_on() &&
		   !TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   STEP_TURN_MS));
	pass->again |= work.next < TASK_WAIT;
	pass->waiting |= work.next == TASK_WAIT;
	MemoryContextDelete(memory);
}

void
table_journal_compact(void *arg)
{
	const Dataset *journal = arg;
	TableWork work = {journal->id, .force = true};
	MemoryContext memory = step_memory();
	TimestampTz moved = GetCurrentTimestamp();

	while (work.next != TASK_NONE)
	{
		Task task = work.next;

		take_step(&work, memory);
		if (work.next != TASK_WAIT)
			moved = GetCurrentTimestamp();
		else if (TimestampDifferenceExceeds(moved, GetCurrentTimestamp(),
											STEP_PATIENCE_MS))
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("could not finish compacting journal \"%s\"",
						   journal->name),
					errdetail("It has to wait for %s.", work.obstacle),
					errhint(
						"Call it again later. A pass also finishes what has been begun."));
		else
		{
			wait_sleep(POLL_MS, WAIT_FOR_LOCK);
			work.next = task;
		}
	}
	if (!work.has_compacted)
		ereport(NOTICE,
				errmsg("journal \"%s\" has no partitions that are worth compacting now",
					   journal->name));
}

void
table_journal_catch_up(const Dataset *journal)
{
	TableWork work = {journal->id};

	while (work.next <= TASK_READ)
		task_step(&work);
}
