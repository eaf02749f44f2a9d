/*
 * worker_slots.c
 *		Who is working on what, in shared memory.
 *
 * Where the library is not preloaded, the slots come out of the 100 kB that
 * PostgreSQL adds for small allocations, so they must stay a few kB.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/backend_status.h"
#include "utils/timestamp.h"

#include "runtime/wait.h"
#include "runtime/worker_slots.h"

/*
 * The workers' slots come first.  A procedure that gets none runs, but is not
 * shown.
 */
#define NSLOTS (MAX_RECLAIM_WORKERS + 16)

/*
 * A notice that does not fit is dropped: the launcher also visits on a timer.
 */
#define MAX_NOTICES 64

typedef struct WorkerSlots
{
	slock_t mutex;
	Latch *launcher;
	bool crowded;
	int nnotices;
	Notice notices[MAX_NOTICES];
	WorkerSlot slots[NSLOTS];
} WorkerSlots;

static WorkerSlots *attached = NULL;
static WorkerSlot *my_slot = NULL;
static bool preloaded = false;
static shmem_request_hook_type next_request_hook = NULL;

static void
request_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(WorkerSlots));
}

void
worker_slots_reserve(void)
{
	preloaded = true;
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
}

bool
worker_slots_is_preloaded(void)
{
	return preloaded;
}

static WorkerSlots *
lock_slots(void)
{
	if (attached == NULL)
	{
		bool found;

		LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
		attached = ShmemInitStruct("pg_reclaim", sizeof(WorkerSlots), &found);
		if (!found)
		{
			memset(attached, 0, sizeof(WorkerSlots));
			SpinLockInit(&attached->mutex);
		}
		LWLockRelease(AddinShmemInitLock);
	}
	SpinLockAcquire(&attached->mutex);
	return attached;
}

static void
unlock_slots(void)
{
	SpinLockRelease(&attached->mutex);
}

static WorkerSlot *
worker_of(WorkerSlots *shared, Oid database)
{
	for (int i = 0; i < MAX_RECLAIM_WORKERS; i++)
		if (shared->slots[i].pid && shared->slots[i].database == database)
			return &shared->slots[i];
	return NULL;
}

/* A commit may have woken a worker that was already on its way out. */
static void
leave_at_exit(int code, Datum arg)
{
	if (worker_slot_leave_unless_woken())
		return;
	worker_slot_leave();
	worker_slots_tell_launcher((Notice){MyDatabaseId, true});
}

/* Fails if no slot is free, or the database has its worker already. */
bool
worker_slot_join(bool is_worker)
{
	static bool will_leave = false;
	WorkerSlot slot = {.pid = MyProcPid,
					   .database = MyDatabaseId,
					   .is_worker = is_worker,
					   .is_helper = !is_worker && am_reclaim_worker,
					   .latch = MyLatch,
					   .started = GetCurrentTimestamp(),
					   .activity = "starting"};
	int end = is_worker ? MAX_RECLAIM_WORKERS : NSLOTS;
	WorkerSlots *shared;

	if (!will_leave)
		on_shmem_exit(leave_at_exit, 0);
	will_leave = true;

	shared = lock_slots();
	if (is_worker && worker_of(shared, MyDatabaseId))
		end = 0;
	for (int i = is_worker ? 0 : MAX_RECLAIM_WORKERS; i < end && !my_slot; i++)
		if (shared->slots[i].pid == 0)
		{
			my_slot = &shared->slots[i];
			*my_slot = slot;
		}
	unlock_slots();
	return my_slot != NULL;
}

static bool
leave(bool even_if_woken)
{
	if (my_slot == NULL)
		return true;
	lock_slots();
	if (even_if_woken || !my_slot->woken)
	{
		my_slot->pid = 0;
		my_slot = NULL;
	}
	unlock_slots();
	return my_slot == NULL;
}

void
worker_slot_leave(void)
{
	leave(true);
}

/* Checks and leaves under one lock, so that no wake-up is lost. */
bool
worker_slot_leave_unless_woken(void)
{
	return leave(false);
}

/* Copies of the slots that are taken */
List *
worker_slots_list(void)
{
	WorkerSlot *copies = palloc(sizeof(WorkerSlot) * NSLOTS);
	List *taken = NIL;

	memcpy(copies, lock_slots()->slots, sizeof(WorkerSlot) * NSLOTS);
	unlock_slots();
	for (int i = 0; i < NSLOTS; i++)
		if (copies[i].pid)
			taken = lappend(taken, &copies[i]);
	return taken;
}

/* NULL means idle. */
void
worker_slot_report(const char *activity, int32 store, int32 dataset)
{
	if (my_slot == NULL)
		return;
	lock_slots();
	strlcpy(my_slot->activity, activity ? activity : "idle",
			sizeof(my_slot->activity));
	my_slot->store = store;
	my_slot->dataset = dataset;
	my_slot->done = my_slot->total = 0;
	unlock_slots();
	if (my_slot->is_worker)
		pgstat_report_activity(activity ? STATE_RUNNING : STATE_IDLE,
							   activity);
}

void
worker_slot_progress(int64 done, int64 total)
{
	if (my_slot == NULL)
		return;
	lock_slots();
	my_slot->done = done;
	my_slot->total = total;
	unlock_slots();
}

void
worker_slot_pass_done(void)
{
	TimestampTz now = GetCurrentTimestamp();

	if (my_slot == NULL)
		return;
	lock_slots();
	my_slot->last_pass = now;
	unlock_slots();
}

/* Returns false if the database has no worker. */
bool
worker_slots_wake_worker(Oid database)
{
	WorkerSlot *slot = worker_of(lock_slots(), database);
	Latch *latch = slot && !slot->woken ? slot->latch : NULL;

	if (slot)
		slot->woken = true;
	unlock_slots();
	if (latch)
		SetLatch(latch);
	return slot != NULL;
}

bool
worker_slot_take_wakeup(void)
{
	bool woken;

	lock_slots();
	woken = my_slot->woken;
	my_slot->woken = false;
	unlock_slots();
	return woken;
}

static void
resign_at_exit(int code, Datum arg)
{
	lock_slots()->launcher = NULL;
	unlock_slots();
}

void
worker_slots_become_launcher(void)
{
	on_shmem_exit(resign_at_exit, 0);
	lock_slots()->launcher = MyLatch;
	unlock_slots();
}

void
worker_slots_tell_launcher(Notice notice)
{
	WorkerSlots *shared = lock_slots();
	Latch *launcher = shared->launcher;

	if (shared->nnotices < MAX_NOTICES)
		shared->notices[shared->nnotices++] = notice;
	unlock_slots();
	if (launcher)
		SetLatch(launcher);
}

List *
worker_slots_take_notices(void)
{
	Notice *copies = palloc(sizeof(Notice) * MAX_NOTICES);
	WorkerSlots *shared = lock_slots();
	int count = shared->nnotices;
	List *notices = NIL;

	memcpy(copies, shared->notices, sizeof(Notice) * count);
	shared->nnotices = 0;
	unlock_slots();
	for (int i = 0; i < count; i++)
		notices = lappend(notices, &copies[i]);
	return notices;
}

void
worker_slots_set_crowded(bool crowded)
{
	lock_slots()->crowded = crowded;
	unlock_slots();
}

bool
worker_slots_is_crowded(void)
{
	bool crowded = lock_slots()->crowded;

	unlock_slots();
	return crowded;
}
