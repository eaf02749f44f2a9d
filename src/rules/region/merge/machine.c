/*
 * machine.c
 *		The state machine of a merge.
 *
 * Each move commits together with its entry in the journal, so the journal is
 * exactly what there is to undo.  A move calls its hook before it locks
 * anything that users may wait for.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/schema.h"
#include "model/failure.h"
#include "model/identity/binding.h"
#include "rules/region/merge/hook.h"
#include "rules/region/merge/machine.h"
#include "rules/region/merge/operations.h"
#include "runtime/wake.h"

static const char *
name_at(const List *regions, int n)
{
	return ((const Region *) list_nth(regions, n))->name;
}

static void
check_count(const List *regions, const MergeRequest *request, int limit)
{
	int count = list_length(regions);

	if (count == 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot merge region \"%s\" with itself",
					   name_at(regions, 0)));
	if (count > 2 && !request->is_range)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("regions \"%s\" and \"%s\" are not adjacent",
					   name_at(regions, 0), name_at(regions, count - 1)),
				errdetail("Region \"%s\" lies between them.",
						  name_at(regions, 1)),
				errhint("To merge them all, use region_merge_range()."));
	if (count > limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot merge more than %d regions at once", limit),
				errhint("Merge a shorter range."));
}

static void
check_region(const List *regions, int n, const MergeRequest *request)
{
	const Region *region = list_nth(regions, n);

	if (n > 0 && region->follows_gap && !request->is_forcible)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("regions \"%s\" and \"%s\" are not adjacent",
					   name_at(regions, n - 1), region->name),
				errdetail("There is a gap between them."),
				errhint(
					"With forcible => true, the gap becomes part of the merged region."));
	if (region->merge != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("region \"%s\" is already merging", region->name),
				errdetail("It is part of merge %lld.",
						  (long long) region->merge),
				errhint("Wait for that merge, or roll it back."));
	if (region->references > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("region \"%s\" still holds references", region->name),
				errdetail("It reads through to %lld of its parents' files.",
						  (long long) region->references),
				errhint(
					"Compact it, and report that with region_compacted()."));
}

int64
merge_request(const Dataset *keyspace, const MergeRequest *request)
{
	const MergeOperations *operations = merge_operations(keyspace);
	Merge merge = {.keyspace = keyspace,
				   .merged = request->merged,
				   .is_manual = request->is_manual};
	const List *regions;

	PreventCommandIfReadOnly("merging regions");
	(void) schema_check_current(ERROR);
	(void) binding_report_copy(keyspace, ERROR);
	keyspace_lock_layout(keyspace);
	regions = operations->span(keyspace, request->one, request->other);
	check_count(regions, request, operations->max_regions);

	merge.nregions = list_length(regions);
	merge.region_ids = region_ids(regions);
	for (int i = 0; i < merge.nregions; i++)
		check_region(regions, i, request);
	merge.id = merge_next_id();
	operations->prepare(&merge);
	keyspace_check_name_is_free(keyspace, merge.merged);
	merge_insert(&merge, regions);
	merge_park(merge.id);
	wake_at_commit();
	return merge.id;
}

char *
merge_obstacle(const Merge *merge)
{
	return merge_operations(merge->keyspace)->obstacle(merge);
}

static char *
take_step(Merge *merge)
{
	MergeStep step = merge->step + 1;
	char *obstacle = merge_obstacle(merge);

	Assert(step <= PONR);
	if (obstacle)
		return obstacle;
	if (step == SET_MERGING)
		hook_ask(merge, "pre_merge");
	if (step == PONR)
	{
		hook_ask(merge, "pre_merge_commit");
		/* Settle the race with a rollback before users have to wait for us. */
		merge_lock(merge);
	}

	if (merge_operations(merge->keyspace)->take(merge, step))
		merge_journal(merge, step);
	else
		merge_save(merge, STAGE_FORWARD);
	return NULL;
}

static void
finish(Merge *merge, MergeStage outcome)
{
	const MergeOperations *operations = merge_operations(merge->keyspace);

	if (operations->release)
		operations->release(merge);
	merge_unpark(merge->id);
	merge_save(merge, outcome);
}

static void
roll_forward(Merge *merge)
{
	hook_tell(merge, "post_merge_commit");
	finish(merge, STAGE_MERGED);
	hook_tell(merge, "post_merge");
}

/* The step after the newest may have been begun, though never journalled. */
static void
begin_rollback(Merge *merge)
{
	hook_tell(merge, "pre_rollback");
	(void) merge_operations(merge->keyspace)->undo(merge, merge->step + 1);
	merge_save(merge, STAGE_UNDOING);
}

static char *
undo_step(Merge *merge)
{
	char *obstacle =
		merge_operations(merge->keyspace)->undo(merge, merge->step);

	if (obstacle == NULL)
		merge_journal_undo(merge);
	return obstacle;
}

static void
end_rollback(Merge *merge)
{
	finish(merge, STAGE_ROLLED_BACK);
	hook_tell(merge, "post_rollback");
}

char *
merge_move(Merge *merge)
{
	switch (merge->stage)
	{
		case STAGE_FORWARD:
			return take_step(merge);
		case STAGE_COMMITTED:
			roll_forward(merge);
			break;
		case STAGE_FAILED:
			begin_rollback(merge);
			break;
		case STAGE_UNDOING:
			if (merge->step != NO_STEP)
				return undo_step(merge);
			end_rollback(merge);
			break;
		case STAGE_MERGED:
		case STAGE_ROLLED_BACK:
			break;
	}
	return NULL;
}

char *
merge_handle_error(const Merge *merge, ErrorData *error)
{
	if (failure_is_lock(error))
		return psprintf("a lock (%s)", failure_text(error));
	if (merge->stage != STAGE_FORWARD)
		ReThrowError(error);
	merge_fail(merge->id, error->sqlerrcode, failure_text(error));
	return NULL;
}
