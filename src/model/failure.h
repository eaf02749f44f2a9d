/*
 * failure.h
 *		What went wrong with a whole store or dataset, and when to try again.
 *
 * A "subject" is the id of either: they come from one sequence.
 */
#ifndef RECLAIM_MODEL_FAILURE_H
#define RECLAIM_MODEL_FAILURE_H

#include "base/hold.h"

/* SQL for the time of the next try, after "attempts" failures in a row */
#define RETRY_AT(attempts) \
	"clock_timestamp() + least(" \
	" interval '500 ms' * 2 ^ least(" attempts ", 20)," \
	" current_setting('pg_reclaim.max_retry_delay')::interval)"

extern void failure_record(int32 subject, const ErrorData *error);
extern void failure_clear(int32 subject);
extern void failure_warn(const char *noun, const char *name,
						 const ErrorData *error);

/*
 * Replace the subject's problems with these messages.  A problem counts as a
 * failure in reclaim.status, but delays no work.  Writes only what has
 * changed, and returns true if one is new.
 */
extern bool problems_record(int32 subject, const List *messages);

/* The standing failure as a Hold of kind "error" or "lock", or NULL */
extern Hold *failure_hold(int32 subject, const char *name);

/* An error's message and detail on one line */
extern char *failure_text(const ErrorData *error);

/* Was it only that a lock could not be had in time? */
extern bool failure_is_lock(const ErrorData *error);

#endif
