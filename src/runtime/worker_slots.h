/*
 * roster.h
 *		Who is working on what, in shared memory.
 *
 * Workers and running procedures each take a seat.  A database has at most one
 * worker.
 */
#ifndef RECLAIM_ROSTER_H
#define RECLAIM_ROSTER_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#define ROSTER_MAX_WORKERS 32

typedef struct Seat
{
	int pid; /* 0: free */
	Oid database;
	bool is_worker;
	bool woken; /* a commit has left it work */
	struct Latch *latch;
	TimestampTz started;
	TimestampTz last_pass;
	char activity[48];
	int32 store;   /* or 0 */
	int32 dataset; /* or 0 */
	int64 done;
	int64 total; /* 0: unknown */
} Seat;

/* News for the launcher */
typedef struct Notice
{
	Oid database;
	bool has_work; /* false: it does not have the extension */
} Notice;

extern void roster_reserve(void);
extern bool roster_join(bool is_worker);
extern void roster_leave(void);
extern bool roster_leave_unless_woken(void);
extern List *roster_seats(void);

/* For reclaim.workers.  Without a seat these do nothing. */
extern void roster_report(const char *activity, int32 store, int32 dataset);
extern void roster_progress(int64 done, int64 total);
extern void roster_pass_done(void);

extern bool roster_wake_worker(Oid database);
extern bool roster_take_wakeup(void);

extern bool roster_is_preloaded(void);
extern void roster_become_launcher(void);
extern void roster_tell_launcher(Notice notice);
extern List *roster_take_notices(void);

/* Are databases waiting for a worker?  Then idle ones should exit. */
extern void roster_set_crowded(bool crowded);
extern bool roster_is_crowded(void);

#endif
