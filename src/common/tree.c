/*
 * tree.c
 *		Files under a root folder, reached without ever leaving it.
 *
 * A key is followed one part at a time from open directories, so a symbolic
 * link is never crossed, even one that appears while we work.
 */
#include "c.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/marker_format.h"
#include "common/path_key.h"
#include "common/tree.h"

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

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

static void
look_at(const Folder *folder, TreeFile *file)
{
	struct stat status;

	file->error = 0;
	file->existed = false;
	if (!folder->is_parent)
		return;
	if (fstatat(folder->fd, file->key + folder_length(file->key), &status,
				AT_SYMLINK_NOFOLLOW) != 0)
		file->error = errno == ENOENT ? 0 : errno;
	else if (!S_ISREG(status.st_mode))
		file->error = S_ISLNK(status.st_mode) ? TREE_SYMLINK : TREE_NOT_A_FILE;
	else
	{
		file->existed = true;
		file->bytes = status.st_size;
	}
}

void
tree_stat(int root, TreeFile *file)
{
	Folder folder;

	file->existed = false;
	file->error = path_key_problem(file->key) ?
					  TREE_BAD_KEY :
					  open_folder(root, file->key, &folder);
	if (file->error)
		return;
	look_at(&folder, file);
	close(folder.fd);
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
unlink_run(int root, TreeFile **files, int count, TreeHeartbeat heartbeat,
		   void *arg)
{
	Folder folder;
	int error = open_folder(root, files[0]->key, &folder);

	for (int i = 0; i < count && heartbeat(arg); i++)
	{
		TreeFile *file = files[i];

		file->error = error;
		if (error == 0)
			look_at(&folder, file);
		if (file->error == 0 && file->existed &&
			unlinkat(folder.fd, file->key + folder_length(file->key), 0) != 0)
		{
			file->existed = false;
			file->error = errno == ENOENT ? 0 : errno;
		}
	}
	if (error == 0)
		close(folder.fd);
}

/* Even a missing file needs this: an earlier attempt may have died unsynced. */
static void
sync_run(int root, TreeFile **files, int count, TreeHeartbeat heartbeat,
		 void *arg)
{
	Folder folder;
	int error =
		heartbeat(arg) ? open_folder(root, files[0]->key, &folder) : ECANCELED;

	if (error == 0)
	{
		error = sync_folder(folder.fd);
		close(folder.fd);
	}
	for (int i = 0; i < count; i++)
		if (files[i]->error == 0)
			files[i]->error = error;
}

/* Syncing after all the unlinks lets the first sync do the work of the rest. */
void
tree_remove(int root, TreeFile **files, int count, TreeHeartbeat heartbeat,
			void *arg)
{
	int good = 0;

	for (int i = 0; i < count; i++)
	{
		files[i]->error =
			path_key_problem(files[i]->key) ? TREE_BAD_KEY : ECANCELED;
		good += files[i]->error != TREE_BAD_KEY;
	}
	qsort(files, count, sizeof(TreeFile *), compare_files);

	for (int i = 0, run; i < good; i += run)
	{
		run = run_length(files + i, good - i);
		unlink_run(root, files + i, run, heartbeat, arg);
	}
	for (int i = 0, run; i < good; i += run)
	{
		run = run_length(files + i, good - i);
		sync_run(root, files + i, run, heartbeat, arg);
	}
}
