/*
 * faults.c
 *		A library for LD_PRELOAD that logs, fails or hangs file system calls.
 *
 * It acts on paths under $PG_RECLAIM_SCRATCH, and leaves the server's own
 * files alone.  $PG_RECLAIM_FAULTS is a folder with two files.  Each call
 * appends "CALL PATH" to "log", and obeys the first line "CALL ACTION PATH" of
 * "rules" that names it, and its path or a folder above.  ReclaimTest::Faults
 * lists the calls and the actions.
 *
 * It calls the kernel directly, so it does not matter what else is preloaded.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_RULES_BYTES 8192
#define MAX_ACTION_BYTES 32

static bool
is_under(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return strncmp(path, folder, length) == 0 &&
		   (path[length] == '\0' || path[length] == '/');
}

/* Returns false if the path is none of our business. */
static bool
find_path(int fd, const char *name, char *path)
{
	const char *scratch = getenv("PG_RECLAIM_SCRATCH");
	char link[64];
	ssize_t length;

	if (name && name[0] == '/')
		snprintf(path, PATH_MAX, "%s", name);
	else
	{
		snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
		if (fd < 0 || (length = readlink(link, path, PATH_MAX - 1)) < 0)
			return false;
		snprintf(path + length, PATH_MAX - length, "%s%s", name ? "/" : "",
				 name ? name : "");
	}
	return scratch && is_under(path, scratch);
}

static int
open_control(const char *name, int flags)
{
	const char *folder = getenv("PG_RECLAIM_FAULTS");
	char path[PATH_MAX];

	if (folder == NULL)
		return -1;
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return (int) syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0644);
}

static void
log_call(const char *call, const char *path)
{
	char line[PATH_MAX + 32];
	int fd = open_control("log", O_WRONLY | O_CREAT | O_APPEND);

	if (fd < 0)
		return;
	syscall(SYS_write, fd, line,
			snprintf(line, sizeof(line), "%s %s\n", call, path));
	close(fd);
}

/* Leaves "action" empty if no rule applies. */
static void
find_action(const char *call, const char *path, char *action)
{
	char rules[MAX_RULES_BYTES] = "";
	char *rest = rules;
	const char *line;
	int fd = open_control("rules", O_RDONLY);

	if (fd >= 0)
	{
		syscall(SYS_read, fd, rules, sizeof(rules) - 1);
		close(fd);
	}
	while ((line = strsep(&rest, "\n")) != NULL)
	{
		char its_call[MAX_ACTION_BYTES];
		int folder;

		if (sscanf(line, "%31s %31s %n", its_call, action, &folder) == 2 &&
			strcmp(its_call, call) == 0 && is_under(path, line + folder))
			return;
	}
	action[0] = '\0';
}

/* Give the file a second name in "kept", with "%" for each slash of its path. */
static void
keep(const char *path)
{
	char name[PATH_MAX];
	int folder = open_control("kept", O_RDONLY | O_DIRECTORY);

	snprintf(name, sizeof(name), "%s", path);
	for (char *slash = name; (slash = strchr(slash, '/')) != NULL;)
		*slash = '%';
	syscall(SYS_unlinkat, folder, name, 0);
	syscall(SYS_linkat, AT_FDCWD, path, folder, name, 0);
	close(folder);
}

/* Returns false, and sets errno, if the call is to fail. */
static bool
before(const char *call, int fd, const char *name, char *action)
{
	char path[PATH_MAX];
	int saved_errno = errno;

	action[0] = '\0';
	if (find_path(fd, name, path))
	{
		log_call(call, path);
		while (find_action(call, path, action), strcmp(action, "hang") == 0)
			usleep(10000);
	}
	if (strncmp(action, "keep", 4) == 0)
		keep(path);
	if (strcmp(action, "kill_before") == 0)
		kill(getpid(), SIGKILL);
	errno = atoi(action) ? atoi(action) : saved_errno;
	return atoi(action) == 0;
}

static long
after(const char *action, long result)
{
	if (strcmp(action, "kill_after") == 0)
		kill(getpid(), SIGKILL);
	while (strcmp(action, "keep_and_hang") == 0)
		pause();
	return result;
}

#define INTERCEPT(call, fd, name, ...) \
	char action[MAX_ACTION_BYTES]; \
	return before(call, fd, name, action) ? \
			   after(action, syscall(__VA_ARGS__)) : \
			   -1

int
unlinkat(int fd, const char *name, int flags)
{
	INTERCEPT("unlink", fd, name, SYS_unlinkat, fd, name, flags);
}

/* The log has the old name, and what is kept is the file that it replaces. */
int
renameat(int fd, const char *name, int to_fd, const char *to_name)
{
	char action[MAX_ACTION_BYTES];
	char replaced[PATH_MAX];

	if (!before("rename", fd, name, action))
		return -1;
	if (strncmp(action, "keep", 4) == 0 && find_path(to_fd, to_name, replaced))
		keep(replaced);
	return after(action, syscall(SYS_renameat2, fd, name, to_fd, to_name, 0));
}

static int
sync_file(int fd)
{
	INTERCEPT("sync", fd, NULL, SYS_fsync, fd);
}

int
fsync(int fd)
{
	char path[PATH_MAX];
	char action[MAX_ACTION_BYTES] = "";
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) &&
		find_path(fd, NULL, path))
		find_action("sync_folder", path, action);
	if (atoi(action) == 0)
		return sync_file(fd);
	errno = atoi(action);
	return -1;
}

/* With $PG_RECLAIM_REMOUNTED set, every volume has another device number. */
int
stat(const char *name, struct stat *status)
{
	int result = (int) syscall(SYS_newfstatat, AT_FDCWD, name, status, 0);

	if (result == 0 && getenv("PG_RECLAIM_REMOUNTED"))
		status->st_dev++;
	return result;
}

int
statx(int fd, const char *name, int flags, unsigned mask, struct statx *status)
{
	int result = (int) syscall(SYS_statx, fd, name, flags, mask, status);

	if (result == 0 && getenv("PG_RECLAIM_REMOUNTED"))
		status->stx_dev_minor++;
	return result;
}

ssize_t
write(int fd, const void *bytes, size_t count)
{
	INTERCEPT("write", fd, NULL, SYS_write, fd, bytes, count);
}

/* The call "extend" is a write past the end of any file, outside the scratch
 * folder too. */
static bool
may_write_at(int fd, off_t offset)
{
	char path[PATH_MAX] = "";
	char action[MAX_ACTION_BYTES];
	struct stat status;

	if (fstat(fd, &status) != 0 || offset < status.st_size)
		return true;
	(void) find_path(fd, NULL, path);
	find_action("extend", path, action);
	if (atoi(action) == 0)
		return true;
	log_call("extend", path);
	errno = atoi(action);
	return false;
}

/* PostgreSQL grows a table with these, so a tablespace can be made full. */
ssize_t
pwrite(int fd, const void *bytes, size_t count, off_t offset)
{
	if (!may_write_at(fd, offset))
		return -1;
	INTERCEPT("write", fd, NULL, SYS_pwrite64, fd, bytes, count, offset);
}

ssize_t
pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	if (!may_write_at(fd, offset))
		return -1;
	INTERCEPT("write", fd, NULL, SYS_pwritev, fd, parts, count, offset, 0L);
}

static int
open_file(int fd, const char *name, int flags, mode_t mode)
{
	INTERCEPT(flags & O_CREAT ? "create" : "open", fd, name, SYS_openat, fd,
			  name, flags, mode);
}

#define OPEN_WITH_MODE(fd) \
	va_list args; \
	mode_t mode; \
	va_start(args, flags); \
	mode = flags & O_CREAT ? va_arg(args, mode_t) : 0; \
	va_end(args); \
	return open_file(fd, name, flags, mode)

int
open(const char *name, int flags, ...)
{
	OPEN_WITH_MODE(AT_FDCWD);
}

int
openat(int fd, const char *name, int flags, ...)
{
	OPEN_WITH_MODE(fd);
}

int open64(const char *, int, ...) __attribute__((alias("open")));
int openat64(int, const char *, int, ...) __attribute__((alias("openat")));
