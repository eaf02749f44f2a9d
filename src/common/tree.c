/*
 * tree.c
 *		Files under a root folder, reached without ever leaving it.
 *
 * A key is followed one part at a time from open directories, so a symbolic
 * link is never crossed, even one that appears while we work.
 */
#include "c.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/marker_format.h"
#include "common/path_key.h"
#include "common/tree.h"

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

#define USECS(time) \
	((time).tv_sec * INT64CONST(1000000) + (time).tv_nsec / 1000)

/*
 * If the first unlinks take this long each, the disk is waiting, and can do
 * many at once.  Otherwise they wait for their folder's lock, and a second
 * thread can only do what needs none: the stat, and freeing the inode.
 */
#define TRIAL_UNLINKS 64
#define SLOW_UNLINK_US 50
#define SLOW_DISK_THREADS 8
#define FAST_DISK_THREADS 2

/* Work on files that share a folder */
typedef void (*RunFunction)(const TreeBatch *batch, TreeFile **files,
							int count);

/* The folder that a key is in, or the deepest one on the way that exists */
typedef struct Folder
{
	int fd;
	bool is_parent;
} Folder;

const char *
tree_strerror(int error)
{
	switch (error)
	{
		case TREE_BAD_KEY:
			return "the key is not a path inside the store";
		case TREE_SYMLINK:
			return "the key leads through, or to, a symbolic link";
		case TREE_NESTED_STORE:
			return "the key leads into a folder that has a marker of its own";
		case TREE_NOT_A_FILE:
			return "it is not a regular file";
		case TREE_FOLDER:
			return "it is a folder";
		case TREE_REWRITTEN:
			return "it has been written again";
		default:
			return strerror(error);
	}
}

int
tree_open(const char *path, int *root)
{
	*root = open(path, OPEN_FOLDER);
	return *root < 0 ? errno : 0;
}

int
tree_read_marker(int root, char *text)
{
	/* O_NONBLOCK: a FIFO in its place must not hang us. */
	int fd = openat(root, MARKER_NAME,
					O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	ssize_t length;
	int error;

	if (fd < 0)
		return errno;
	length = read(fd, text, MARKER_MAX_BYTES - 1);
	error = length < 0 ? errno : 0;
	text[Max(length, 0)] = '\0';
	close(fd);
	return error;
}

static int
write_draft(int root, const char *text)
{
	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	int fd = openat(root, MARKER_DRAFT_NAME, flags, 0644);
	int error = 0;

	if (fd < 0 && errno == EEXIST && unlinkat(root, MARKER_DRAFT_NAME, 0) == 0)
		fd = openat(root, MARKER_DRAFT_NAME, flags, 0644);
	if (fd < 0)
		return errno;

	/* The server's umask would hide it from an agent, and from backups. */
	(void) fchmod(fd, 0644);
	errno = 0;
	if (write(fd, text, strlen(text)) != (ssize_t) strlen(text) ||
		fsync(fd) != 0)
		error = errno ? errno : ENOSPC;
	close(fd);
	return error;
}

/* Like PostgreSQL, accept that some systems cannot sync a folder. */
static int
sync_folder(int fd)
{
	return fsync(fd) == 0 || errno == EINVAL || errno == EBADF ? 0 : errno;
}

int
tree_write_marker(int root, const char *text)
{
	int error;

	if (text == NULL)
		error =
			unlinkat(root, MARKER_NAME, 0) == 0 || errno == ENOENT ? 0 : errno;
	else if ((error = write_draft(root, text)) != 0)
		(void) unlinkat(root, MARKER_DRAFT_NAME, 0);
	else if (renameat(root, MARKER_DRAFT_NAME, root, MARKER_NAME) != 0)
		error = errno;
	return error ? error : sync_folder(root);
}

static size_t
folder_length(const char *key)
{
	const char *slash = strrchr(key, '/');

	return slash ? (size_t) (slash - key) + 1 : 0;
}

/* Returns ENOENT if there is no folder of that name. */
static int
descend(Folder *folder, const char *name)
{
	struct stat status;
	int child = openat(folder->fd, name, OPEN_FOLDER);

	if (child < 0 && (errno == ENOTDIR || errno == ELOOP || errno == EMLINK))
	{
		if (fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			return errno;
		if (S_ISDIR(status.st_mode))
			return EAGAIN;
		return S_ISLNK(status.st_mode) ? TREE_SYMLINK : ENOENT;
	}
	if (child < 0)
		return errno;
	close(folder->fd);
	folder->fd = child;
	return fstatat(child, MARKER_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0 ?
			   TREE_NESTED_STORE :
			   0;
}

/* On success the caller closes folder->fd. */
static int
open_folder(int root, const char *key, Folder *folder)
{
	const char *slash;
	int error = 0;

	folder->is_parent = false;
	folder->fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
	if (folder->fd < 0)
		return errno;

	for (; error == 0 && (slash = strchr(key, '/')) != NULL; key = slash + 1)
	{
		char name[MAX_PART_BYTES + 1];

		strlcpy(name, key, Min((size_t) (slash - key) + 1, sizeof(name)));
		error = descend(folder, name);
	}
	folder->is_parent = error == 0;
	if (error == 0 || error == ENOENT)
		return 0;
	close(folder->fd);
	return error;
}

/*
 * When the bytes were put there.  A copy may keep an old mtime, but is born
 * anew.  The ctime alone would not do: a nightly chmod or hard-link backup
 * would keep garbage for ever.
 */
static int64
time_written(int folder, const char *name, const struct stat *status)
{
	int64 written = Min(USECS(status->st_mtim), USECS(status->st_ctim));
#ifdef STATX_BTIME
	struct statx extended;

	if (status->st_ctime - status->st_mtime > 1 &&
		statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &extended) ==
			0 &&
		(extended.stx_mask & STATX_BTIME))
		return Max(written, USECS(extended.stx_btime));
#endif
	return written;
}

static void
look_at(const Folder *folder, TreeFile *file)
{
	const char *name = file->key + folder_length(file->key);
	struct stat status;

	file->error = 0;
	if (!folder->is_parent)
		return;
	if (fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
		file->error = errno == ENOENT ? 0 : errno;
	else if (S_ISDIR(status.st_mode))
		file->error = TREE_FOLDER;
	else if (!S_ISREG(status.st_mode))
		file->error = S_ISLNK(status.st_mode) ? TREE_SYMLINK : TREE_NOT_A_FILE;
	else
	{
		file->existed = file->is_intact = true;
		file->bytes = status.st_size;
		file->written = time_written(folder->fd, name, &status);
	}
}

int
tree_read(int root, const char *key, char *bytes, size_t room, size_t *length)
{
	Folder folder;
	int error =
		path_key_problem(key) ? TREE_BAD_KEY : open_folder(root, key, &folder);
	ssize_t got;
	int fd;

	if (error)
		return error;
	errno = ENOENT;
	fd = folder.is_parent ?
			 openat(folder.fd, key + folder_length(key),
					O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) :
			 -1;
	error = fd < 0 ? errno : 0;
	close(folder.fd);
	if (error)
		return error;

	*length = 0;
	while ((got = read(fd, bytes + *length, room - *length)) > 0)
		*length += got;
	error = got < 0 ? errno : 0;
	close(fd);
	return error;
}

/* Bad keys go last, and each folder's files come together. */
static int
compare_files(const void *a, const void *b)
{
	const TreeFile *left = *(TreeFile *const *) a;
	const TreeFile *right = *(TreeFile *const *) b;
	size_t left_length = folder_length(left->key);
	size_t right_length = folder_length(right->key);

	if (left->error != right->error)
		return left->error == TREE_BAD_KEY ? 1 : -1;
	if (left_length != right_length)
		return left_length < right_length ? -1 : 1;
	return strcmp(left->key, right->key);
}

/* How many files, from the first, share its folder */
static int
run_length(TreeFile *const *files, int count)
{
	size_t length = folder_length(files[0]->key);
	int run = 1;

	while (run < count && folder_length(files[run]->key) == length &&
		   memcmp(files[run]->key, files[0]->key, length) == 0)
		run++;
	return run;
}

static void
look_at_run(const TreeBatch *batch, TreeFile **files, int count)
{
	Folder folder;
	int error = open_folder(batch->root, files[0]->key, &folder);
	int refusal = 0;

	if (error == 0 && faccessat(folder.fd, ".", W_OK, AT_EACCESS) != 0)
		refusal = errno;
	for (int i = 0; i < count && batch->heartbeat(batch->arg); i++)
	{
		files[i]->error = error;
		if (error == 0)
			look_at(&folder, files[i]);
		if (files[i]->existed)
			files[i]->error = refusal;
	}
	if (error == 0)
		close(folder.fd);
}

/* After other errors, such as EIO, a file server may still carry the call out.
 */
static bool
is_refusal(int error)
{
	return error == EACCES || error == EPERM || error == EROFS ||
		   error == EBUSY;
}

static void
unlink_file(const Folder *folder, TreeFile *file)
{
	look_at(folder, file);
	if (!file->existed)
		return;
	if (file->written_by != 0 && file->written > file->written_by)
		file->error = TREE_REWRITTEN;
	else if (unlinkat(folder->fd, file->key + folder_length(file->key), 0) ==
			 0)
		file->is_intact = false;
	else
	{
		file->is_intact = is_refusal(errno);
		file->existed = errno != ENOENT;
		file->error = file->existed ? errno : 0;
	}
}

static void
unlink_run(const TreeBatch *batch, TreeFile **files, int count)
{
	Folder folder;
	int error = open_folder(batch->root, files[0]->key, &folder);

	for (int i = 0; i < count && batch->heartbeat(batch->arg); i++)
		if ((files[i]->error = error) == 0)
			unlink_file(&folder, files[i]);
	if (error == 0)
		close(folder.fd);
}

/* Even a missing file needs this: an earlier attempt may have died unsynced. */
static void
sync_run(const TreeBatch *batch, TreeFile **files, int count)
{
	Folder folder;
	int error = batch->heartbeat(batch->arg) ?
					open_folder(batch->root, files[0]->key, &folder) :
					ECANCELED;

	if (error == 0)
	{
		error = sync_folder(folder.fd);
		close(folder.fd);
	}
	for (int i = 0; i < count; i++)
		if (files[i]->error == 0)
			files[i]->error = error;
}

/* Returns false if it is still there.  An earlier attempt may have removed it.
 */
static bool
remove_folder(int root, const char *path)
{
	Folder parent;
	bool is_gone;

	if (open_folder(root, path, &parent) != 0)
		return false;
	is_gone =
		!parent.is_parent ||
		unlinkat(parent.fd, path + folder_length(path), AT_REMOVEDIR) == 0 ||
		errno == ENOENT;
	close(parent.fd);
	return is_gone;
}

/* Only an empty folder can be removed, so this needs no check of its own. */
static void
prune_run(const TreeBatch *batch, TreeFile **files, int count)
{
	char path[PATH_MAX];
	char *slash;

	strlcpy(path, files[0]->key, sizeof(path));
	while (files[0]->error == 0 && (slash = strrchr(path, '/')) != NULL &&
		   batch->heartbeat(batch->arg))
	{
		*slash = '\0';
		if (!remove_folder(batch->root, path))
			break;
	}
}

/* Returns how many files, from the first, have good keys. */
static int
sort_by_folder(const TreeBatch *batch)
{
	int good = 0;

	for (int i = 0; i < batch->count; i++)
	{
		TreeFile *file = batch->files[i];

		file->error = path_key_problem(file->key) ? TREE_BAD_KEY : ECANCELED;
		good += file->error != TREE_BAD_KEY;
	}
	qsort(batch->files, batch->count, sizeof(TreeFile *), compare_files);
	return good;
}

static void
for_each_run(const TreeBatch *batch, int count, RunFunction function)
{
	for (int i = 0, run; i < count; i += run)
	{
		run = run_length(batch->files + i, count - i);
		function(batch, batch->files + i, run);
	}
}

void
tree_look(const TreeBatch *batch)
{
	for_each_run(batch, sort_by_folder(batch), look_at_run);
}

static void *
unlink_all(void *arg)
{
	const TreeBatch *batch = arg;

	for_each_run(batch, batch->count, unlink_run);
	return NULL;
}

static TreeBatch
part_of(const TreeBatch *batch, int first, int end)
{
	TreeBatch part = *batch;

	part.files += first;
	part.count = end - first;
	return part;
}

/* A part for which no thread starts is done by this one. */
static void
unlink_in_threads(const TreeBatch *batch, int count)
{
	TreeBatch parts[SLOW_DISK_THREADS];
	pthread_t threads[SLOW_DISK_THREADS];
	bool has_thread[SLOW_DISK_THREADS];

	for (int i = 0; i < count; i++)
	{
		parts[i] = part_of(batch, batch->count * i / count,
						   batch->count * (i + 1) / count);
		has_thread[i] =
			pthread_create(&threads[i], NULL, unlink_all, &parts[i]) == 0;
	}
	for (int i = 0; i < count; i++)
		if (has_thread[i])
			pthread_join(threads[i], NULL);
		else
			unlink_all(&parts[i]);
}

static int64
clock_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return USECS(now);
}

static void
unlink_files(const TreeBatch *batch, int count)
{
	TreeBatch trial = part_of(batch, 0, Min(count, TRIAL_UNLINKS));
	TreeBatch rest = part_of(batch, trial.count, count);
	int64 start = clock_us();

	unlink_all(&trial);
	if (!batch->may_use_threads || rest.count < TRIAL_UNLINKS)
		unlink_all(&rest);
	else if (clock_us() - start >= TRIAL_UNLINKS * SLOW_UNLINK_US)
		unlink_in_threads(&rest, SLOW_DISK_THREADS);
	else
		unlink_in_threads(&rest, FAST_DISK_THREADS);
}

/* Syncing after all the unlinks lets the first sync do the work of the rest. */
void
tree_remove(const TreeBatch *batch)
{
	int good = sort_by_folder(batch);

	unlink_files(batch, good);
	for_each_run(batch, good, sync_run);
	if (batch->prunes_folders)
		for_each_run(batch, good, prune_run);
}
