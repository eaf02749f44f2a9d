/*
 * worker_slots.h
 *		Who is working on what, in shared memory.
 *
 * Workers and running procedures each take a slot.  A database has at most one
 * worker.
 */
#ifndef RECLAIM_RUNTIME_WORKER_SLOTS_H
#define RECLAIM_RUNTIME_WORKER_SLOTS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#define MAX_RECLAIM_WORKERS 32

typedef struct WorkerSlot
{
	int pid; /* 0: free */
	Oid database;
	bool is_worker;
	bool is_helper; /* a worker has handed it one store's long work */
	bool woken;		/* a commit has left it work */
	struct Latch *latch;
	TimestampTz started;
	TimestampTz last_pass;
	char activity[48];
	int32 store;   /* or 0 */
	int32 dataset; /* or 0 */
	int64 done;
	int64 total; /* 0: unknown */
} WorkerSlot;

/* A message to the launcher */
typedef struct Notice
{
	Oid database;
	bool has_work; /* false: it does not have the extension */
} Notice;

extern void worker_slots_reserve(void);
extern bool worker_slot_join(bool is_worker);
extern void worker_slot_leave(void);
extern bool worker_slot_leave_unless_woken(void);
extern List *worker_slots_list(void);

/* For reclaim.workers.  Without a slot these do nothing. */
extern void worker_slot_report(const char *activity, int32 store,
							   int32 dataset);
extern void worker_slot_progress(int64 done, int64 total);
extern void worker_slot_pass_done(void);

extern bool worker_slots_wake_worker(Oid database);
extern bool worker_slot_take_wakeup(void);

extern bool worker_slots_is_preloaded(void);
extern void worker_slots_become_launcher(void);
extern void worker_slots_tell_launcher(Notice notice);
extern List *worker_slots_take_notices(void);

/* Are databases waiting for a worker?  Then idle ones should exit. */
extern void worker_slots_set_crowded(bool crowded);
extern bool worker_slots_is_crowded(void);

#endif
