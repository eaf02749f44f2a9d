/*
 * failure.c
 *		What went wrong with a whole store or dataset, and when to try again.
 */
#include "postgres.h"

#include "base/query.h"
#include "compat/foreach.h"
#include "model/failure.h"

char *
failure_text(const ErrorData *error)
{
	return error->detail ? psprintf("%s: %s", error->message, error->detail) :
						   error->message;
}

bool
failure_is_lock(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
		   error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;
}

/*
 * A purge may meet a dataset's error in every pass.  That must not put off the
 * dataset's own next try.
 */
void
failure_record(int32 subject, const ErrorData *error)
{
	/* clang-format off */
	query("INSERT INTO reclaim.failure AS f"
		  " SELECT $1, $2, $3, $4, 1, clock_timestamp(), clock_timestamp()," RETRY_AT("1")
		  " WHERE EXISTS (SELECT FROM reclaim.store WHERE id = $1)"
		  "  OR EXISTS (SELECT FROM reclaim.dataset WHERE id = $1)"
		  " ON CONFLICT (subject) DO UPDATE"
		  " SET hold = $2, message = $3, hint = $4, tried_at = clock_timestamp(),"
		  "  attempts = f.attempts + (f.retry_at <= clock_timestamp())::int,"
		  "  retry_at = CASE WHEN f.retry_at > clock_timestamp() THEN f.retry_at"
		  "   ELSE " RETRY_AT("f.attempts + 1") " END",
		  q_int(subject), q_text(failure_is_lock(error) ? "lock" : "error"),
		  q_text(failure_text(error)), q_text(error->hint));
	/* clang-format on */
}

void
failure_clear(int32 subject)
{
	query("DELETE FROM reclaim.failure WHERE subject IN (SELECT subject"
		  " FROM reclaim.failure WHERE subject = $1 FOR UPDATE SKIP LOCKED)",
		  q_int(subject));
}

bool
problems_record(int32 subject, const List *messages)
{
	char **texts = palloc(sizeof(char *) * list_length(messages));
	int count = 0;

	foreach_ptr(char, message, messages)
		texts[count++] = message;
	return query("WITH solved AS (DELETE FROM reclaim.problem"
				 "  WHERE subject = $1 AND message <> ALL ($2))"
				 " INSERT INTO reclaim.problem SELECT $1, message, clock_timestamp()"
				 " FROM unnest($2) message WHERE message NOT IN"
				 "  (SELECT p.message FROM reclaim.problem p WHERE subject = $1)",
				 q_int(subject), q_texts(texts, count))
			   ->processed > 0;
}

void
failure_warn(const char *noun, const char *name, const ErrorData *error)
{
	ereport(WARNING, errcode(error->sqlerrcode),
			errmsg("pg_reclaim could not work on %s \"%s\": %s", noun, name,
				   error->message),
			error->detail ? errdetail_internal("%s", error->detail) : 0,
			error->hint ? errhint("%s", error->hint) : 0);
}

Hold *
failure_hold(int32 subject, const char *name)
{
	const Row *row = query_row("SELECT hold, since, message, hint"
							   " FROM reclaim.failure WHERE subject = $1",
							   q_int(subject));
	Hold *hold;

	if (row == NULL)
		return NULL;
	hold = palloc(sizeof(Hold));
	*hold = (Hold){row_text(row, 0), name, row_time(row, 1), row_text(row, 2),
				   row_text(row, 3)};
	return hold;
}
