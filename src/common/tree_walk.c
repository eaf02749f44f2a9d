/*
 * tree_walk.c
 *		Listing the files under a root folder.
 */
#include "c.h"

#include <fcntl.h>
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

int
tree_walk_begin(TreeWalk *walk, int root)
{
	return push(walk, root, ".");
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

void
tree_walk_end(TreeWalk *walk)
{
	while (walk->depth > 0)
		closedir(walk->folders[--walk->depth]);
}
