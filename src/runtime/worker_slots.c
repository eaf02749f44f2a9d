/*
 * roster.c
 *		Who is working on what, in shared memory.
 *
 * Where the library is not preloaded, the roster comes out of the slack that
 * PostgreSQL leaves for small allocations, so it must stay a few kB.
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

#include "core/roster.h"

/* The workers' seats come first.  A procedure that finds none works unseen. */
#define NSEATS (ROSTER_MAX_WORKERS + 16)

/* A notice that does not fit is dropped: the launcher's timer covers for it. */
#define MAX_NOTICES 64

typedef struct Roster
{
	slock_t mutex;
	Latch *launcher;
	bool crowded;
	int nnotices;
	Notice notices[MAX_NOTICES];
	Seat seats[NSEATS];
} Roster;

static Roster *attached = NULL;
static Seat *my_seat = NULL;
static bool preloaded = false;
static shmem_request_hook_type next_request_hook = NULL;

static void
request_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(Roster));
}

void
roster_reserve(void)
{
	preloaded = true;
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
}

bool
roster_is_preloaded(void)
{
	return preloaded;
}

static Roster *
lock_roster(void)
{
	if (attached == NULL)
	{
		bool found;

		LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
		attached = ShmemInitStruct("pg_reclaim", sizeof(Roster), &found);
		if (!found)
		{
			memset(attached, 0, sizeof(Roster));
			SpinLockInit(&attached->mutex);
		}
		LWLockRelease(AddinShmemInitLock);
	}
	SpinLockAcquire(&attached->mutex);
	return attached;
}

static void
unlock_roster(void)
{
	SpinLockRelease(&attached->mutex);
}

static Seat *
worker_of(Roster *roster, Oid database)
{
	for (int i = 0; i < ROSTER_MAX_WORKERS; i++)
		if (roster->seats[i].pid && roster->seats[i].database == database)
			return &roster->seats[i];
	return NULL;
}

/* A commit may have woken a worker that was already on its way out. */
static void
leave_at_exit(int code, Datum arg)
{
	if (roster_leave_unless_woken())
		return;
	roster_leave();
	roster_tell_launcher((Notice){MyDatabaseId, true});
}

/* Fails if no seat is free, or the database has its worker already. */
bool
roster_join(bool is_worker)
{
	static bool will_leave = false;
	Seat seat = {.pid = MyProcPid,
				 .database = MyDatabaseId,
				 .is_worker = is_worker,
				 .latch = MyLatch,
				 .started = GetCurrentTimestamp(),
				 .activity = "starting"};
	int end = is_worker ? ROSTER_MAX_WORKERS : NSEATS;
	Roster *roster;

	if (!will_leave)
		on_shmem_exit(leave_at_exit, 0);
	will_leave = true;

	roster = lock_roster();
	if (is_worker && worker_of(roster, MyDatabaseId))
		end = 0;
	for (int i = is_worker ? 0 : ROSTER_MAX_WORKERS; i < end && !my_seat; i++)
		if (roster->seats[i].pid == 0)
		{
			my_seat = &roster->seats[i];
			*my_seat = seat;
		}
	unlock_roster();
	return my_seat != NULL;
}

static bool
leave(bool even_if_woken)
{
	if (my_seat == NULL)
		return true;
	lock_roster();
	if (even_if_woken || !my_seat->woken)
	{
		my_seat->pid = 0;
		my_seat = NULL;
	}
	unlock_roster();
	return my_seat == NULL;
}

void
roster_leave(void)
{
	leave(true);
}

/* Deciding and leaving are one act, so that no wake-up falls between them. */
bool
roster_leave_unless_woken(void)
{
	return leave(false);
}

/* Copies of the seats that are taken */
List *
roster_seats(void)
{
	Seat *copies = palloc(sizeof(Seat) * NSEATS);
	List *taken = NIL;

	memcpy(copies, lock_roster()->seats, sizeof(Seat) * NSEATS);
	unlock_roster();
	for (int i = 0; i < NSEATS; i++)
		if (copies[i].pid)
			taken = lappend(taken, &copies[i]);
	return taken;
}

/* NULL means idle. */
void
roster_report(const char *activity, int32 store, int32 dataset)
{
	if (my_seat == NULL)
		return;
	lock_roster();
	strlcpy(my_seat->activity, activity ? activity : "idle",
			sizeof(my_seat->activity));
	my_seat->store = store;
	my_seat->dataset = dataset;
	my_seat->done = my_seat->total = 0;
	unlock_roster();
	if (my_seat->is_worker)
		pgstat_report_activity(activity ? STATE_RUNNING : STATE_IDLE,
							   activity);
}

void
roster_progress(int64 done, int64 total)
{
	if (my_seat == NULL)
		return;
	lock_roster();
	my_seat->done = done;
	my_seat->total = total;
	unlock_roster();
}

void
roster_pass_done(void)
{
	TimestampTz now = GetCurrentTimestamp();

	if (my_seat == NULL)
		return;
	lock_roster();
	my_seat->last_pass = now;
	unlock_roster();
}

/* Returns false if the database has no worker. */
bool
roster_wake_worker(Oid database)
{
	Seat *seat = worker_of(lock_roster(), database);
	Latch *latch = seat && !seat->woken ? seat->latch : NULL;

	if (seat)
		seat->woken = true;
	unlock_roster();
	if (latch)
		SetLatch(latch);
	return seat != NULL;
}

bool
roster_take_wakeup(void)
{
	bool woken;

	lock_roster();
	woken = my_seat->woken;
	my_seat->woken = false;
	unlock_roster();
	return woken;
}

static void
resign_at_exit(int code, Datum arg)
{
	lock_roster()->launcher = NULL;
	unlock_roster();
}

void
roster_become_launcher(void)
{
	on_shmem_exit(resign_at_exit, 0);
	lock_roster()->launcher = MyLatch;
	unlock_roster();
}

void
roster_tell_launcher(Notice notice)
{
	Roster *roster = lock_roster();
	Latch *launcher = roster->launcher;

	if (roster->nnotices < MAX_NOTICES)
		roster->notices[roster->nnotices++] = notice;
	unlock_roster();
	if (launcher)
		SetLatch(launcher);
}

List *
roster_take_notices(void)
{
	Notice *copies = palloc(sizeof(Notice) * MAX_NOTICES);
	Roster *roster = lock_roster();
	int count = roster->nnotices;
	List *notices = NIL;

	memcpy(copies, roster->notices, sizeof(Notice) * count);
	roster->nnotices = 0;
	unlock_roster();
	for (int i = 0; i < count; i++)
		notices = lappend(notices, &copies[i]);
	return notices;
}

void
roster_set_crowded(bool crowded)
{
	lock_roster()->crowded = crowded;
	unlock_roster();
}

bool
roster_is_crowded(void)
{
	bool crowded = lock_roster()->crowded;

	unlock_roster();
	return crowded;
}
