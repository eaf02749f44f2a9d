/*
 * hook.c
 *		Calling a keyspace's hook.
 *
 * The hook is kept by name, because an OID would not survive a dump.  Whoever
 * can create a function of that name could then run code as the keyspace's
 * owner, so every call first checks whose function it is.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "compat/shims.h"
#include "model/failure.h"
#include "rules/region/merge/hook.h"
#include "runtime/step.h"

typedef struct HookCall
{
	const Merge *merge;
	const char *name;
} HookCall;

static bool in_hook = false;

/* The function's quoted name, or NULL if the keyspace has no hook */
static char *
find_hook(const Dataset *keyspace)
{
	const char *hook = setting_text(&keyspace->settings, "hook");
	const Row *row;

	if (hook == NULL)
		return NULL;
	row = result_first(
		query_as(keyspace->owner,
				 "SELECT format('%I.%I', n.nspname, p.proname), p.proowner,"
				 " p.prokind = 'f' AND p.proargtypes = $2::oidvector"
				 "  AND n.nspname !~ '^pg_'"
				 " FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace"
				 " WHERE p.oid = to_regprocedure($1)",
				 q_text(hook), q_text(psprintf("%u %u", TEXTOID, INT8OID))));
	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("hook %s of keyspace \"%s\" does not exist", hook,
					   keyspace->name),
				errhint(
					"Name it with its schema and arguments: public.my_hook(text, bigint)."));
	if (!row_bool(row, 2))
		ereport(ERROR, errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
				errmsg("%s cannot be a hook", hook),
				errdetail(
					"A hook is a function of (text, bigint), and is neither built in nor temporary."));
	if (!member_can_set_role(row_oid(row, 1), keyspace->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("hook %s may not run as the owner of keyspace \"%s\"",
					   hook, keyspace->name),
				errdetail("It belongs to role \"%s\", which would gain that owner's rights.",
						  GetUserNameFromId(row_oid(row, 1), false)),
				errhint("Give the function to the store's owner."));
	return row_text(row, 0);
}

void
hook_check(const Dataset *keyspace)
{
	if (setting_text(&keyspace->settings, "hook") &&
		!member_can_set_role(GetUserId(), keyspace->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to set the hook of keyspace \"%s\"",
					   keyspace->name),
				errdetail(
					"A hook runs as the owner, so you must be able to SET ROLE to it."));
	(void) find_hook(keyspace);
}

static void
call_hook(void *arg)
{
	const HookCall *event = arg;
	const Dataset *keyspace = event->merge->keyspace;
	const char *function = find_hook(keyspace);

	in_hook = true;
	PG_TRY();
	{
		query_as(keyspace->owner, psprintf("SELECT %s($1, $2)", function),
				 q_text(event->name), q_bigint(event->merge->id));
	}
	PG_FINALLY();
	{
		in_hook = false;
	}
	PG_END_TRY();
}

static ErrorData *
try_hook(const Merge *merge, const char *event)
{
	ErrorData *error;

	if (setting_text(&merge->keyspace->settings, "hook") == NULL)
		return NULL;
	error = attempt_in_subtransaction(call_hook, &(HookCall){merge, event});
	if (error)
		error->message = psprintf("hook %s: %s", event, error->message);
	return error;
}

void
hook_ask(const Merge *merge, const char *event)
{
	ErrorData *error = try_hook(merge, event);

	if (error)
		ReThrowError(error);
}

/* A lock or a cancellation is worth another try, but not for ever. */
void
hook_tell(const Merge *merge, const char *event)
{
	ErrorData *error = try_hook(merge, event);

	if (error == NULL)
		return;
	if (!merge->is_overdue && (failure_is_lock(error) ||
							   error->sqlerrcode == ERRCODE_QUERY_CANCELED))
		ReThrowError(error);
	ereport(WARNING, errcode(error->sqlerrcode),
			errmsg("merge %lld goes on in spite of %s", (long long) merge->id,
				   failure_text(error)));
	merge_note_error(merge, failure_text(error));
}

void
hook_forbid(const char *function)
{
	if (in_hook)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a hook cannot call %s", function),
				errhint("To veto a merge, raise an error."));
}
