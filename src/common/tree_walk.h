/*
 * tree_walk.h
 *		Listing the files under a root folder, in memory that grows only with
 *		the depth.  Plain C, with errors as in tree.h.
 */
#ifndef RECLAIM_COMMON_TREE_WALK_H
#define RECLAIM_COMMON_TREE_WALK_H

#include <dirent.h>

#define WALK_MAX_DEPTH 64
#define WALK_MAX_PATH 4096

typedef struct TreeWalk
{
	bool wants_sizes;
	bool wants_links; /* symbolic links are found too */

	/* If asked for: the folders that we may not write, and the first of them */
	bool checks_folders;
	int64 unwritable;
	char first_unwritable[WALK_MAX_PATH];

	/* The file just found, or the place of the error */
	char path[WALK_MAX_PATH];
	bool is_marker; /* of a nested store, whose files are left out */
	bool is_link;
	int64 bytes;
	time_t modified;

	int depth;
	DIR *folders[WALK_MAX_DEPTH];
	size_t lengths[WALK_MAX_DEPTH];
} TreeWalk;

/*
 * "walk" starts out zeroed.  "folder" is empty, or a path with its last slash;
 * if it is not there, or is behind a symbolic link, it has no files.
 */
extern int tree_walk_begin(TreeWalk *walk, int root, const char *folder);

/*
 * Look at one entry.  Sets *found if it is a regular file other than the
 * root's marker.  The walk is over when its depth is 0.
 */
extern int tree_walk_step(TreeWalk *walk, bool *found);

/*
 * If the link that was just found leads to something under "root", a path with
 * no link in it, write that file's key, or that folder's with its last slash.
 * "target" has room for PATH_MAX bytes.
 */
extern bool tree_walk_resolve(const TreeWalk *walk, const char *root,
							  char *target);
extern void tree_walk_end(TreeWalk *walk);

#endif
