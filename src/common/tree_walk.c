/*
 * tree_walk.c
 *		Listing the files under a root folder.
 */
#include "c.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/marker_format.h"
#include "common/tree_walk.h"

static int
push(TreeWalk *walk, int parent, const char *name)
{
	int fd;

	if (walk->depth == WALK_MAX_DEPTH)
		return ENAMETOOLONG;
	fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return errno;
	walk->folders[walk->depth] = fdopendir(fd);
	if (walk->folders[walk->depth] == NULL)
	{
		int error = errno;

		close(fd);
		return error;
	}
	walk->lengths[walk->depth++] = strlen(walk->path);
	return 0;
}

static int
enter(TreeWalk *walk, int parent, const char *name, bool *found)
{
	struct stat status;
	int error;

	strlcat(walk->path, "/", WALK_MAX_PATH);
	error = push(walk, parent, name);

	/* The root of a file system has a lost+found that only root can read. */
	if (error == ENOENT ||
		(error == EACCES && strcmp(name, "lost+found") == 0))
		return 0;
	if (walk->checks_folders &&
		faccessat(parent, name, R_OK | W_OK | X_OK, AT_EACCESS) != 0 &&
		walk->unwritable++ == 0)
		strlcpy(walk->first_unwritable, walk->path, WALK_MAX_PATH);
	if (error == 0 && fstatat(dirfd(walk->folders[walk->depth - 1]),
							  MARKER_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0)
	{
		closedir(walk->folders[--walk->depth]);
		strlcat(walk->path, MARKER_NAME, WALK_MAX_PATH);
		*found = walk->is_marker = true;
	}
	return error;
}

/* Each folder on the way takes its parent's place. */
int
tree_walk_begin(TreeWalk *walk, int root, const char *folder)
{
	int error = push(walk, root, ".");

	for (const char *slash; error == 0 && walk->depth > 0 &&
							(slash = strchr(folder, '/')) != NULL;
		 folder = slash + 1)
	{
		char name[WALK_MAX_PATH];
		bool is_store;

		strlcpy(name, folder,
				Min((size_t) (slash - folder) + 1, sizeof(name)));
		strlcat(walk->path, name, WALK_MAX_PATH);
		error = enter(walk, dirfd(walk->folders[0]), name, &is_store);
		closedir(walk->folders[0]);
		walk->folders[0] = walk->folders[1];
		walk->lengths[0] = walk->lengths[1];
		walk->depth--;
	}
	return error == ENOTDIR || error == ELOOP ? 0 : error;
}

int
tree_walk_step(TreeWalk *walk, bool *found)
{
	DIR *folder = walk->folders[walk->depth - 1];
	const struct dirent *entry;
	const char *name;
	struct stat status;

	*found = walk->is_marker = walk->is_link = false;
	walk->bytes = walk->modified = 0;
	walk->path[walk->lengths[walk->depth - 1]] = '\0';
	errno = 0;
	entry = readdir(folder);
	if (entry == NULL)
		return errno								  ? errno :
			   closedir(walk->folders[--walk->depth]) ? errno :
														0;

	name = entry->d_name;
	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
		strcmp(name, MARKER_NAME) == 0 || strcmp(name, MARKER_DRAFT_NAME) == 0)
		return 0;
	if (strlcat(walk->path, name, WALK_MAX_PATH) + sizeof("/" MARKER_NAME) >
		WALK_MAX_PATH)
		return ENAMETOOLONG;
	if (entry->d_type == DT_REG && !walk->wants_sizes)
	{
		*found = true;
		return 0;
	}

	if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
		return errno == ENOENT ? 0 : errno;
	if (S_ISDIR(status.st_mode))
		return enter(walk, dirfd(folder), name, found);
	walk->is_link = S_ISLNK(status.st_mode);
	*found = S_ISREG(status.st_mode) || (walk->is_link && walk->wants_links);
	walk->bytes = status.st_size;
	walk->modified = status.st_mtime;
	return 0;
}

bool
tree_walk_resolve(const TreeWalk *walk, const char *root, char *target)
{
	char path[PATH_MAX + WALK_MAX_PATH];
	char real[PATH_MAX];
	size_t length = strlen(root);
	struct stat status;

	strlcpy(path, root, sizeof(path));
	strlcat(path, "/", sizeof(path));
	strlcat(path, walk->path, sizeof(path));
	if (realpath(path, real) == NULL || stat(real, &status) != 0 ||
		strncmp(real, root, length) != 0 || real[length] != '/')
		return false;
	strlcpy(target, real + length + 1, PATH_MAX);
	if (S_ISDIR(status.st_mode))
		strlcat(target, "/", PATH_MAX);
	return true;
}

void
tree_walk_end(TreeWalk *walk)
{
	while (walk->depth > 0)
		closedir(walk->folders[--walk->depth]);
}
