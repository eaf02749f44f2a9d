/*
 * io_thread.c
 *		File system calls that cannot hang the backend.
 *
 * When we give up on a job, its thread is told to stop and keeps the job's
 * memory.  Until it has ended, this process starts no other job on that root.
 */
#include "postgres.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/server_settings.h"
#include "common/tree.h"
#include "runtime/step.h"
#include "stores/directory/io_thread.h"

/* A healthy thread that is told to stop does so within this time. */
#define STOP_WAIT_MS 100

static List *abandoned = NIL;

void *
io_job_create(Size size, const char *path, void (*run)(IoJob *, int))
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_reclaim I/O",
							  ALLOCSET_DEFAULT_SIZES);
	IoJob *job = MemoryContextAllocZero(memory, size);

	job->run = run;
	job->timeout_ms = reclaim_io_timeout_ms;
	job->memory = memory;
	job->path = MemoryContextStrdup(memory, path);
	pg_atomic_init_u32(&job->heartbeats, 0);
	pg_atomic_init_u32(&job->must_stop, 0);
	return job;
}

bool
io_job_heartbeat(void *arg)
{
	IoJob *job = arg;

	pg_atomic_fetch_add_u32(&job->heartbeats, 1);
	return pg_atomic_read_u32(&job->must_stop) == 0;
}

/* Closing the pipe is the thread's last act, and tells the backend so. */
static void *
thread_main(void *arg)
{
	IoJob *job = arg;
	int done = job->done_pipe[1];
	int root;

	job->error = tree_open(job->path, &root);
	if (job->error == 0)
	{
		job->run(job, root);
		close(root);
	}
	pg_memory_barrier();
	close(done);
	return NULL;
}

static void
start_thread(IoJob *job)
{
	sigset_t all;
	sigset_t before;
	pthread_t thread;
	int error;

	if (pipe(job->done_pipe) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not create a pipe: %m"));
	(void) fcntl(job->done_pipe[0], F_SETFD, FD_CLOEXEC);
	(void) fcntl(job->done_pipe[1], F_SETFD, FD_CLOEXEC);

	/* The thread inherits this mask, so signals stay with the backend. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, NULL, thread_main, job);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error != 0)
	{
		close(job->done_pipe[0]);
		close(job->done_pipe[1]);
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("could not start a thread: %s", strerror(error)));
	}
	pthread_detach(thread);
}

static bool
has_ended(const IoJob *job, int wait_ms)
{
	struct pollfd pipe_end = {.fd = job->done_pipe[0], .events = POLLIN};
	bool ended = poll(&pipe_end, 1, wait_ms) > 0;

	pg_memory_barrier();
	return ended;
}

static void
check_root_is_not_stuck(const char *path)
{
	for (int i = list_length(abandoned) - 1; i >= 0; i--)
	{
		IoJob *job = list_nth(abandoned, i);

		if (has_ended(job, 0))
		{
			abandoned = list_delete_nth_cell(abandoned, i);
			close(job->done_pipe[0]);
			MemoryContextDelete(job->memory);
		}
		else if (strcmp(job->path, path) == 0)
			ereport(ERROR, errcode(ERRCODE_IO_ERROR),
					errmsg("\"%s\" is not responding", path),
					errdetail(
						"An earlier call to the file system has still not returned."),
					errhint("Check the volume, or its server."));
	}
}

static void
wait_for(IoJob *job)
{
	uint32 heartbeats = 0;
	TimestampTz last_progress = GetCurrentTimestamp();

	while (!has_ended(job, 0))
	{
		uint32 seen = pg_atomic_read_u32(&job->heartbeats);

		if (seen != heartbeats)
			last_progress = GetCurrentTimestamp();
		else if (TimestampDifferenceExceeds(last_progress,
											GetCurrentTimestamp(),
											job->timeout_ms))
			ereport(ERROR, errcode(ERRCODE_IO_ERROR),
					errmsg("\"%s\" is not responding", job->path),
					errdetail(
						"A call to the file system has taken longer than pg_reclaim.io_timeout."),
					errhint("Check the volume, or its server."));
		heartbeats = seen;

		(void) WaitLatchOrSocket(MyLatch,
								 WL_LATCH_SET | WL_SOCKET_READABLE |
									 WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
								 job->done_pipe[0],
								 Min(WAIT_POLL_MS, job->timeout_ms / 8 + 1),
								 wait_event_for(WAIT_FOR_STORE));
		ResetLatch(MyLatch);
		wait_check_interrupts();
	}
}

/* Also called when the backend exits, before it lets go of its locks. */
static void
abandon(int code, Datum arg)
{
	IoJob *job = (IoJob *) DatumGetPointer(arg);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	pg_atomic_write_u32(&job->must_stop, 1);
	MemoryContextSetParent(job->memory, TopMemoryContext);
	abandoned = lappend(abandoned, job);
	MemoryContextSwitchTo(caller);
	(void) has_ended(job, STOP_WAIT_MS);
}

void
io_job_run_while(IoJob *job, void (*meanwhile)(void *), void *arg)
{
	check_root_is_not_stuck(job->path);
	start_thread(job);
	PG_ENSURE_ERROR_CLEANUP(abandon, PointerGetDatum(job));
	{
		if (meanwhile)
			meanwhile(arg);
		wait_for(job);
	}
	PG_END_ENSURE_ERROR_CLEANUP(abandon, PointerGetDatum(job));
	close(job->done_pipe[0]);
}

void
io_job_run(IoJob *job)
{
	io_job_run_while(job, NULL, NULL);
}
