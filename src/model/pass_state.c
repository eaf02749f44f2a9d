/*
 * pass_state.c
 *		Recording a failure in a pass, so that the pass can go on.
 */
#include "postgres.h"

#include "base/query.h"
#include "model/failure.h"
#include "model/pass_state.h"
#include "runtime/step.h"

typedef struct Failure
{
	int32 subject;
	const ErrorData *error;
} Failure;

static void
record_failure(void *arg)
{
	const Failure *failure = arg;
	const Row *row =
		query_row("SELECT 'store', name FROM reclaim.store WHERE id = $1"
				  " UNION ALL SELECT kind, name FROM reclaim.dataset WHERE id = $1",
				  q_int(failure->subject));

	if (row && !failure_is_lock(failure->error))
		failure_warn(row_text(row, 0), row_text(row, 1), failure->error);
	failure_record(failure->subject, failure->error);
}

bool
pass_attempt(Pass *pass, int32 subject, void (*function)(void *), void *arg)
{
	Failure failure = {subject, step_attempt(function, arg)};
	const ErrorData *unrecorded;

	if (failure.error == NULL)
		return true;
	if (failure_is_lock(failure.error))
		pass->waiting = true;
	else
		pass->failures++;

	unrecorded = step_try(record_failure, &failure);
	if (unrecorded && !failure_is_lock(failure.error))
		ereport(LOG,
				errmsg("pg_reclaim could not record the failure \"%s\": %s",
					   failure.error->message, unrecorded->message));
	return false;
}

bool
pass_hand_over(Pass *pass, int32 store)
{
	return pass->start_helper && pass->start_helper(pass, store);
}
