/*
 * pass_state.h
 *		What a pass has been asked to do, and how it is going.
 */
#ifndef RECLAIM_MODEL_PASS_STATE_H
#define RECLAIM_MODEL_PASS_STATE_H

#include "datatype/timestamp.h"

typedef struct Pass
{
	/* What to do */
	int32 only_store; /* 0: all that the user may use */
	bool apply_rules;
	bool is_call; /* a user is waiting: try each failure once, back-off or not */
	bool only_chores; /* see StoreKind.find_chores */
	TimestampTz started;

	/* Purge only these objects of the store: with no grace, and all versions */
	bool only_erases;
	const int64 *erased;
	int nerased;

	/* Only in a database's own worker: see pass_hand_over() */
	bool (*start_helper)(struct Pass *pass, int32 store);

	MemoryContext memory; /* lasts as long as the round */

	/* How the last round went.  Rules and stores may set these. */
	bool progress;		   /* something changed */
	bool waiting;		   /* something is held only by other transactions */
	bool again;			   /* our own work has left more to do at once */
	TimestampTz chores_at; /* when there will be chores again, or 0 */

	/* Totals of all rounds */
	int64 objects;
	int64 bytes;
	int64 failures;
} Pass;

/*
 * Between steps: run "function" for a store or a dataset.  An error is
 * recorded against it and goes no further.  Returns true if there was none.
 */
extern bool pass_attempt(Pass *pass, int32 subject, void (*function)(void *),
						 void *arg);

/*
 * Before work on a store that may take minutes.  Returns true if another
 * process does it, so that the database's worker can go on with the rest.
 */
extern bool pass_hand_over(Pass *pass, int32 store);

#endif
