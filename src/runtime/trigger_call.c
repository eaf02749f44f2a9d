/*
 * trigger_call.c
 *		Calling a trigger on a schema whose version we may not know.
 */
#include "postgres.h"

#include "base/schema.h"
#include "runtime/step.h"
#include "runtime/trigger_call.h"

typedef struct TriggerCall
{
	void (*body)(FunctionCallInfo);
	FunctionCallInfo fcinfo;
} TriggerCall;

static void
call_body(void *arg)
{
	const TriggerCall *call = arg;

	call->body(call->fcinfo);
}

/*
 * Is it what a renamed column or a new kind of dataset would cause?  A refusal
 * that we mean, a deadlock or a full disk is not.
 */
static bool
is_misunderstanding(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION ||
		   category == ERRCODE_DATA_EXCEPTION ||
		   category == ERRCODE_INTERNAL_ERROR;
}

void
trigger_call(void (*body)(FunctionCallInfo), FunctionCallInfo fcinfo)
{
	static bool has_warned = false;
	ErrorData *error;
	const Hold *hold;

	if (schema_version() != SCHEMA_UNKNOWN)
	{
		body(fcinfo);
		return;
	}

	error = attempt_in_subtransaction(call_body, &(TriggerCall){body, fcinfo});
	if (error == NULL)
		return;
	if (!is_misunderstanding(error))
		ReThrowError(error);

	/* What the body kept for the statement may have been rolled back. */
	fcinfo->flinfo->fn_extra = NULL;
	if (!has_warned && (hold = schema_hold()) != NULL)
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("pg_reclaim cannot follow this session's changes: %s",
					   error->message),
				errdetail("The cause is that %s.", hold->detail),
				errhint("%s Afterwards, gc_sweep_orphans() finds what was left behind.",
						hold->hint));
	has_warned = true;
}
