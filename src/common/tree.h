/*
 * tree.h
 *		Files under a root folder, reached without ever leaving it.
 *
 * This is plain C, for the server's I/O thread and the agent alike: it raises
 * no error and keeps no global state.  "root" is an open directory.  A
 * function that returns int returns 0, an errno value, or one of these:
 */
#ifndef RECLAIM_COMMON_TREE_H
#define RECLAIM_COMMON_TREE_H

#define TREE_BAD_KEY (-1)
#define TREE_SYMLINK (-2)
#define TREE_NESTED_STORE (-3)
#define TREE_NOT_A_FILE (-4)

/* Only the main thread may call this. */
extern const char *tree_strerror(int error);

/* Called before each system call that may block; false means stop. */
typedef bool (*TreeHeartbeat)(void *arg);

typedef struct TreeFile
{
	const char *key;
	int error;	  /* ECANCELED: not tried */
	bool existed; /* if there is no error: before we came */
	int64 bytes;
} TreeFile;

extern int tree_open(const char *path, int *root);

/* "text" has room for MARKER_MAX_BYTES.  Writing NULL removes the marker. */
extern int tree_read_marker(int root, char *text);
extern int tree_write_marker(int root, const char *text);

extern void tree_stat(int root, TreeFile *file);

/*
 * Remove files, and reorder the array.  One that ends without an error is
 * durably gone, whether or not it existed.
 */
extern void tree_remove(int root, TreeFile **files, int count,
						TreeHeartbeat heartbeat, void *arg);

#endif
