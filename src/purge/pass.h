/*
 * pass.h
 *		One round of every rule and then the purge.
 */
#ifndef RECLAIM_PURGE_PASS_H
#define RECLAIM_PURGE_PASS_H

#include "model/pass_state.h"

/* Both run between steps.  The second goes on until nothing changes. */
extern void pass_run(Pass *pass);
extern void pass_settle(Pass *pass);

/*
 * Between steps, while a worker naps or is at something long: do the chores
 * that its last pass foresaw.  Returns the milliseconds until the next.
 */
extern long pass_do_due_chores(void);

#endif
