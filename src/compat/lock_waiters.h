/*
 * lock_waiters.h
 *		Is somebody waiting for a table or an index that we have locked?
 */
#ifndef RECLAIM_COMPAT_LOCK_WAITERS_H
#define RECLAIM_COMPAT_LOCK_WAITERS_H

/*
 * Returns the process id of a backend that waits for one of this backend's
 * locks on a relation, or 0.  It is cheap enough to call for every row: it
 * looks once in 10 ms, and returns 0 in between.
 */
extern int lock_waiter(void);

#endif
