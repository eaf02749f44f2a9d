/*
 * manual.c
 *		Moving a merge along in the user's own transaction.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "model/identity/binding.h"
#include "rules/region/merge/driver.h"
#include "rules/region/merge/hook.h"
#include "rules/region/merge/machine.h"
#include "rules/region/merge/operations.h"
#include "runtime/step.h"
#include "runtime/wake.h"

typedef struct Move
{
	Merge *merge;
	char *obstacle;
} Move;

static void
make_move(void *arg)
{
	Move *move = arg;
	MergeStep before = move->merge->step;

	move->obstacle = merge_move(move->merge);
	if (move->obstacle == NULL && move->merge->stage == STAGE_FORWARD &&
		move->merge->step == before)
		move->obstacle = merge_obstacle(move->merge);
}

/*
 * Returns false if it has to wait.  An error is caught, or it would undo the
 * record that the merge has failed.
 */
static bool
move_once(int64 id)
{
	Move move = {merge_open(id)};
	ErrorData *error = attempt_in_subtransaction(make_move, &move);

	if (error)
		move.obstacle = merge_handle_error(merge_open(id), error);
	if (move.obstacle)
		merge_note_wait(merge_open(id), move.obstacle);
	return move.obstacle == NULL;
}

/* As far as it goes without a commit; returns the merge as it is then. */
static Merge *
roll_back(int64 id)
{
	bool can_move = true;

	while (can_move && !merge_is_finished(merge_open(id)))
		can_move = move_once(id);
	return merge_open(id);
}

static void
check_may_move(int64 id, const char *function)
{
	(void) merge_open(id);
	PreventCommandIfReadOnly(function);
	hook_forbid(function);
	wake_at_commit();
}

const char *
merge_step_by_hand(int64 id)
{
	const Merge *merge;
	const MergeOperations *operations;
	MergeStep before;

	check_may_move(id, "region_merge_step()");
	if (merge_open(id)->is_manual)
		lock_take(LOCK_MERGE_STEP, id, ExclusiveLock);
	else if (!lock_try(LOCK_MERGE_STEP, id, ExclusiveLock))
		return "WAITING"; /* its driver may be in a long copy */
	merge = merge_open(id);
	(void) binding_report_copy(merge->keyspace, ERROR);
	before = merge->step;
	operations = merge_operations(merge->keyspace);
	if (merge->stage == STAGE_FORWARD && operations->check_transaction)
		operations->check_transaction(merge);
	if (merge->stage == STAGE_FORWARD || merge->stage == STAGE_COMMITTED)
	{
		(void) move_once(id);
		merge = merge_open(id);
	}
	if (merge->stage == STAGE_FAILED || merge->stage == STAGE_UNDOING)
		merge = roll_back(id);

	if (merge->stage == STAGE_ROLLED_BACK)
	{
		ereport(WARNING, errcode(merge->sqlerrcode),
				errmsg("merge %lld was rolled back: %s", (long long) id,
					   merge->error));
		return "ROLLED_BACK";
	}
	if (merge->stage == STAGE_MERGED)
		return "MERGED";
	return merge->step > before ? merge_step_name(merge->step) : "WAITING";
}

/* The row's lock decides between this and the point of no return. */
void
merge_roll_back_by_hand(int64 id)
{
	const Merge *merge;

	check_may_move(id, "region_merge_rollback()");
	merge_fail(id, ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			   "region_merge_rollback() was called");
	merge = merge_open(id);
	if (merge->step == PONR)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("merge %lld is past its point of no return",
					   (long long) id),
				errdetail("Region \"%s\" has taken its parents' place.",
						  merge->merged));

	if (lock_try_for(LOCK_MERGE_STEP, id, ExclusiveLock, STEP_BUDGET_MS))
		merge = roll_back(id);
	if (!merge_is_finished(merge))
		ereport(NOTICE,
				errmsg("the rollback of merge %lld is waiting for %s",
					   (long long) id,
					   merge->waiting_for ? merge->waiting_for :
											"a step to end"),
				errhint(
					"The worker finishes it, and so does CALL region_merge_wait()."));
}
