/*
 * program.c
 *		Running a program for what it prints.
 *
 * popen() cannot end a program that hangs.  This one gets a process group, so
 * that whatever it has started can be ended with it.
 */
#include "common/portable.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/http/transfer.h"
#include "common/s3/program.h"

#define POLL_MS 10

extern char **environ;

/* The program that has not been waited for, or 0 */
static pid_t running = 0;

static void
end_program(void)
{
	if (running == 0)
		return;
	kill(-running, SIGKILL);
	while (waitpid(running, NULL, 0) < 0 && errno == EINTR)
		continue;
	running = 0;
}

/* Returns an errno, or 0.  The server blocks or ignores some signals. */
static int
start_program(const char *command, int output)
{
	static bool is_registered = false;
	char *arguments[] = {"sh", "-c", unconstify(char *, command), NULL};
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t signals;
	pid_t pid;
	int error;

	/* A session that is terminated exits without catching the error. */
	if (!is_registered)
		is_registered = atexit(end_program) == 0;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, DEVNULL, O_RDONLY,
									 0);
	posix_spawn_file_actions_addopen(&files, STDERR_FILENO, DEVNULL, O_WRONLY,
									 0);
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP |
											  POSIX_SPAWN_SETSIGMASK |
											  POSIX_SPAWN_SETSIGDEF);
	error =
		posix_spawn(&pid, "/bin/sh", &files, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	if (error == 0)
		running = pid;
	return error;
}

/*
 * Read until the program exits.  The pipe's end would not tell: the program
 * may leave an agent running that keeps it open.
 */
static const char *
read_output(int input, int timeout_ms, char *buffer, size_t size)
{
	int64 deadline_ms = http_clock_ms() + timeout_ms;
	size_t length = 0;
	int status = -1;

	for (;;)
	{
		ssize_t count;

		if (waitpid(running, &status, WNOHANG) != 0)
			running = 0;
		while (length < size &&
			   (count = read(input, buffer + length, size - length)) > 0)
			length += count;
		if (length == size)
			return psprintf("printed %zu bytes or more", size);
		if (running == 0)
			break;
		if (http_clock_ms() >= deadline_ms)
			return psprintf("did not finish within %d ms", timeout_ms);
		io_wait_begin();
		(void) poll(NULL, 0, POLL_MS);
		io_wait_end();
	}
	buffer[length] = '\0';
	return status == 0 ? NULL :
						 psprintf("failed: %s", wait_result_to_str(status));
}

const char *
program_run(const char *command, int timeout_ms, char *buffer, size_t size)
{
	const char *volatile problem = NULL;
	int ends[2];

	Assert(running == 0);
	if (pipe(ends) != 0)
		return psprintf("could not be started: %m");
	PG_TRY();
	{
		(void) fcntl(ends[0], F_SETFL, O_NONBLOCK);
		(void) fcntl(ends[0], F_SETFD, FD_CLOEXEC);
		errno = start_program(command, ends[1]);
		problem = errno != 0 ? psprintf("could not be started: %m") :
							   read_output(ends[0], timeout_ms, buffer, size);
	}
	PG_FINALLY();
	{
		end_program();
		close(ends[0]);
		close(ends[1]);
	}
	PG_END_TRY();
	return problem;
}
