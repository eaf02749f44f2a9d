/*
 * pass.h
 *		One round of every rule and then the purge.
 */
#ifndef RECLAIM_PASS_H
#define RECLAIM_PASS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef struct Pass
{
	/* What to do */
	int32 only_store; /* 0: all that the user may use */
	bool apply_rules;
	bool is_call; /* a user is waiting: try each failure once, back-off or not */
	TimestampTz started;

	MemoryContext memory; /* lasts as long as the round */

	/* How the last round went.  Rules and stores may set these. */
	bool progress; /* something changed */
	bool waiting;  /* something is held only by other transactions */
	bool again;	   /* our own work has left more to do at once */

	/* Totals of all rounds */
	int64 objects;
	int64 bytes;
	int64 failures;
} Pass;

/* Both run between steps.  The second goes on until nothing changes. */
extern void pass_run(Pass *pass);
extern void pass_settle(Pass *pass);

/* The ids of the user's datasets, of this rule, that may have work; or all. */
struct Rule;
extern List *datasets_due(const struct Rule *rule, int32 only_store, bool all);

/*
 * Between steps: run "function" for a store or a dataset.  An error is
 * recorded against it and goes no further.  Returns true if there was none.
 */
extern bool pass_attempt(Pass *pass, int32 subject, void (*function)(void *),
						 void *arg);

#endif
