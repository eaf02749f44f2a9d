/*
 * step.h
 *		The step driver: commits, and catching errors.
 *
 * Long work is ordinary code that runs outside any transaction, and calls
 * step_run() for each thing it has to read or write.  The same code then
 * serves the worker and CALL.  Between steps it holds no snapshot and no
 * transaction's locks, so that is where it talks to a store or waits.
 */
#ifndef RECLAIM_RUNTIME_STEP_H
#define RECLAIM_RUNTIME_STEP_H

#include "fmgr.h"

#include "runtime/wait.h"

/* A step that users may be waiting for should end within this time. */
#define STEP_BUDGET_MS 30

/* After this long on one store or dataset, a worker turns to the others. */
#define STEP_TURN_MS 2000

/* How long a CALL waits for other transactions, or for a standby */
#define STEP_PATIENCE_MS 3000

typedef void (*StepFunction)(void *arg);

/* Run "body" as the body of a procedure. */
extern void step_run_procedure(FunctionCallInfo fcinfo, const char *name,
							   StepFunction body, void *arg);

/*
 * Run "function" in a READ COMMITTED transaction of its own, in the caller's
 * memory context.  It waits only briefly for any lock.  On an error the
 * transaction is rolled back before the error goes on.
 *
 * The commit is not flushed, so that no lock is held while we wait for a disk
 * or a standby.  Call step_make_durable() before acting on it in the outside
 * world.
 */
extern void step_run(StepFunction function, void *arg);

/*
 * Flush every step so far, and wait for the synchronous standbys to hold them.
 * Raises an error if they do not answer in time.
 */
extern void step_make_durable(void);

/*
 * Wait as long for them to hold what anyone has flushed so far, and say
 * whether they do.
 */
extern bool standbys_catch_up(void);

/*
 * Return the error that "function" raised, or NULL.  A user's cancellation is
 * not caught.  step_attempt() is for use between steps, and
 * attempt_in_subtransaction() inside any transaction.
 */
extern ErrorData *step_attempt(StepFunction function, void *arg);
extern ErrorData *attempt_in_subtransaction(StepFunction function, void *arg);

/* The one of those two that fits, for code that runs in both places */
extern ErrorData *attempt_anywhere(StepFunction function, void *arg);

/* Run it in a subtransaction and roll that back, which releases its locks. */
extern void run_and_roll_back(StepFunction function, void *arg);

/* step_attempt() that catches a cancellation too, which the caller rethrows */
extern ErrorData *step_catch(StepFunction function, void *arg);

/* step_attempt() of a single step_run() */
extern ErrorData *step_try(StepFunction function, void *arg);

/*
 * Between steps: a worker reloads its settings, and learns whether background
 * work is still enabled.  A CALL always goes on.
 */
extern bool step_may_go_on(void);

#endif
