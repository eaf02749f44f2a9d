/*
 * driver.c
 *		Moving a merge along in steps of our own, and recovering it.
 *
 * A merge has one driver at a time, who holds LOCK_MERGE_DRIVER.  Before it
 * takes a step it commits the removal of the merge from reclaim.merge_parked,
 * and it parks the merge again when it has to wait.  So however a driver ends,
 * the next one can tell, and rolls the merge back.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "compat/foreach.h"
#include "rules/region/merge/driver.h"
#include "rules/region/merge/machine.h"
#include "runtime/step.h"
#include "runtime/worker_slots.h"

#define MIN_POLL_MS 5

typedef enum NextAction
{
	NEXT_MOVE,
	NEXT_WAIT,
	NEXT_LEAVE, /* it is finished, gone, or its caller's to step */
} NextAction;

typedef struct Drive
{
	int64 id;
	bool has_unparked;
	bool has_moved;
	bool must_pause;

	/* Of one move */
	Merge *merge;
	NextAction next;
	ErrorData *error;
	char *obstacle;
} Drive;

static void
give_up(const Drive *drive, const char *reason)
{
	merge_fail(drive->id, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, reason);
}

/* Let any driver take the merge up later, and wait. */
static void
park(Drive *drive)
{
	if (drive->has_unparked)
		merge_park(drive->id);
	drive->has_unparked = false;
	drive->next = NEXT_WAIT;
}

static void
wait_for(Drive *drive, const char *obstacle)
{
	const Merge *merge = drive->merge;

	if (merge->stage == STAGE_FORWARD && merge->is_overdue)
		give_up(drive, psprintf("it waited longer than merge_timeout for %s",
								obstacle));
	else
	{
		merge_note_wait(merge, obstacle);
		park(drive);
	}
}

/* Read the merge under the lock of its steps.  False if there is no move. */
static bool
lock_and_read(Drive *drive)
{
	bool is_ours = lock_try(LOCK_MERGE_STEP, drive->id, ExclusiveLock);

	drive->merge = merge_get(drive->id);
	drive->next = NEXT_MOVE;
	if (drive->merge == NULL || merge_is_finished(drive->merge))
		drive->next = NEXT_LEAVE;
	else if (!is_ours || drive->must_pause)
		park(drive);
	return drive->next == NEXT_MOVE;
}

/* While a merge is waiting for the same thing, this writes nothing. */
static void
choose_next_action(void *arg)
{
	Drive *drive = arg;
	const char *obstacle;

	if (!lock_and_read(drive) || drive->merge->stage != STAGE_FORWARD)
		return;
	if (drive->merge->is_manual)
	{
		if (drive->merge->is_overdue)
			give_up(drive, "it was abandoned for longer than merge_timeout");
		else
			drive->next = NEXT_LEAVE;
	}
	else if (!drive->has_unparked && !merge_is_parked(drive->id))
		give_up(drive, "it was interrupted");
	else if ((obstacle = merge_obstacle(drive->merge)) != NULL)
		wait_for(drive, obstacle);
	else if (!drive->has_unparked)
	{
		merge_unpark(drive->id);
		drive->has_unparked = true;
	}
}

static void
move(void *arg)
{
	Drive *drive = arg;

	if (lock_and_read(drive))
		drive->obstacle = merge_move(drive->merge);
}

/* After a move that failed or met an obstacle */
static void
recover(void *arg)
{
	Drive *drive = arg;
	const char *obstacle = drive->obstacle;

	if (!lock_and_read(drive))
		return;
	if (drive->error)
		obstacle = merge_handle_error(drive->merge, drive->error);
	if (obstacle)
		wait_for(drive, obstacle);
}

static void
report(const Merge *merge)
{
	worker_slot_report(merge->stage == STAGE_FORWARD ||
							   merge->stage == STAGE_COMMITTED ?
						   "merging regions" :
						   "rolling back a merge",
					   0, merge->keyspace->id);
}

static void
drive_once(Drive *drive)
{
	drive->obstacle = NULL;
	drive->must_pause = !step_may_go_on();
	drive->error = step_try(choose_next_action, drive);
	if (drive->error == NULL && drive->next == NEXT_MOVE)
	{
		report(drive->merge);
		/* The hooks may tell the world, which no crash must take back. */
		if (drive->merge->stage == STAGE_COMMITTED)
			step_make_durable();
		drive->error = step_try(move, drive);
		drive->has_moved |= !drive->error && !drive->obstacle;
	}
	if (drive->error || drive->obstacle)
		step_run(recover, drive);
}

/* Move it until it has to wait or to be left. */
static void
drive_until_stopped(void *arg)
{
	Drive *drive = arg;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim merge",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;

	drive->next = NEXT_WAIT;
	if (!lock_try_session(LOCK_MERGE_DRIVER, drive->id, ExclusiveLock))
	{
		MemoryContextDelete(memory);
		return;
	}
	caller = MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		do
		{
			MemoryContextReset(memory);
			drive_once(drive);
		} while (drive->next == NEXT_MOVE);
	}
	PG_FINALLY();
	{
		lock_release_session(LOCK_MERGE_DRIVER, drive->id, ExclusiveLock);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

typedef struct MergeList
{
	const Dataset *keyspace;
	List *merges;
} MergeList;

static void
list_merges(void *arg)
{
	MergeList *list = arg;

	list->merges = merges_unfinished(list->keyspace);
}

/* One that cannot be finished must not hold up the others. */
void
merges_drive(const Dataset *keyspace, Pass *pass)
{
	MergeList list = {keyspace};
	ErrorData *failure = NULL;

	step_run(list_merges, &list);
	foreach_ptr(Merge, merge, list.merges)
	{
		Drive drive = {merge->id};
		ErrorData *error;

		/* Copying partitions takes long. */
		if (keyspace_is_on_partitions(keyspace) && !merge->is_manual &&
			pass_hand_over(pass, keyspace->store->id))
			continue;
		error = step_attempt(drive_until_stopped, &drive);
		failure = failure ? failure : error;
		pass->progress |= drive.has_moved;
		pass->waiting |= drive.next == NEXT_WAIT;
	}
	if (failure)
		ReThrowError(failure);
}

static void
drive_to_the_end(void *arg)
{
	Drive *drive = arg;
	long poll_ms = MIN_POLL_MS;

	for (;;)
	{
		drive->has_moved = false;
		drive_until_stopped(drive);
		if (drive->next == NEXT_LEAVE)
			return;
		poll_ms =
			drive->has_moved ? MIN_POLL_MS : Min(poll_ms * 2, WAIT_POLL_MS);
		worker_slot_report("waiting for a merge", 0, 0);
		wait_sleep(poll_ms, WAIT_FOR_TRANSACTIONS);
	}
}

static void
note_cancellation(void *arg)
{
	const Drive *drive = arg;

	merge_fail(drive->id, ERRCODE_QUERY_CANCELED, "it was cancelled");
}

/* Do it now, because there may be no worker to do it later. */
static void
roll_back_cancelled(void *drive)
{
	step_run(note_cancellation, drive);
	drive_until_stopped(drive);
}

static void
check_outcome(void *arg)
{
	const Merge *merge = merge_open(((const Drive *) arg)->id);

	if (merge->stage == STAGE_ROLLED_BACK)
		ereport(ERROR, errcode(merge->sqlerrcode),
				errmsg("merge %lld was rolled back: %s", (long long) merge->id,
					   merge->error));
}

void
merge_wait(int64 id)
{
	Drive drive = {id};
	ErrorData *error = step_catch(drive_to_the_end, &drive);

	if (error && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		(void) step_attempt(roll_back_cancelled, &drive);
	if (error)
		ReThrowError(error);
	step_run(check_outcome, &drive);
}
