/*
 * io_thread.h
 *		File system calls that cannot hang the backend.
 *
 * No signal ends a call into a dead mount, so such calls run on a thread while
 * the backend waits in the usual, interruptible way.
 */
#ifndef RECLAIM_STORES_DIRECTORY_IO_THREAD_H
#define RECLAIM_STORES_DIRECTORY_IO_THREAD_H

#include "port/atomics.h"

typedef struct IoJob
{
	/*
	 * Runs on the thread, with "root" open.  It must use nothing of
	 * PostgreSQL's, and no memory outside the job's own context.
	 */
	void (*run)(struct IoJob *job, int root);
	int error;		/* as in tree.h; from opening the root, or set by "run" */
	int timeout_ms; /* pg_reclaim.io_timeout, unless the caller changes it */

	/* All that the thread touches lives here, and may outlive the caller. */
	MemoryContext memory;

	/* The rest is private. */
	char *path;
	int done_pipe[2];
	pg_atomic_uint32 heartbeats;
	pg_atomic_uint32 must_stop;
} IoJob;

/* A zeroed struct of "size" bytes that begins with an IoJob */
extern void *io_job_create(Size size, const char *path,
						   void (*run)(IoJob *job, int root));

/*
 * Raises an error if the job makes no progress for its timeout.
 * After any error, the caller must not touch the job again.
 */
extern void io_job_run(IoJob *job);

/* The same, and the backend calls "meanwhile" before it starts to wait. */
extern void io_job_run_while(IoJob *job, void (*meanwhile)(void *), void *arg);

/* For the thread, as a TreeHeartbeat */
extern bool io_job_heartbeat(void *job);

#endif
