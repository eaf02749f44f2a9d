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
#define TREE_FOLDER (-5)
#define TREE_REWRITTEN (-6)

/* Only the main thread may call this. */
extern const char *tree_strerror(int error);

/* Called before each system call that may block; false means stop. */
typedef bool (*TreeHeartbeat)(void *arg);

/* Times are in microseconds since 1970. */
typedef struct TreeFile
{
	const char *key;
	int64 written_by; /* unless 0, a file that was written later is not removed
					   */

	int error;		/* ECANCELED: not tried */
	bool existed;	/* a regular file was there when we came */
	bool is_intact; /* and we did not unlink it */
	int64 bytes;
	int64 written;
} TreeFile;

typedef struct TreeBatch
{
	int root;
	TreeFile **files; /* these are reordered */
	int count;
	TreeHeartbeat heartbeat;
	void *arg;
	bool may_use_threads; /* "heartbeat" can be called from several */
	bool prunes_folders;  /* remove those that are left empty */
} TreeBatch;

extern int tree_open(const char *path, int *root);

/* "text" has room for MARKER_MAX_BYTES.  Writing NULL removes the marker. */
extern int tree_read_marker(int root, char *text);
extern int tree_write_marker(int root, const char *text);

/* Read up to "room" bytes from the start of a file. */
extern int tree_read(int root, const char *key, char *bytes, size_t room,
					 size_t *length);

/* A file that exists has an error if its folder forbids removing it. */
extern void tree_look(const TreeBatch *batch);

/* A file that ends without an error is durably gone, if it ever existed. */
extern void tree_remove(const TreeBatch *batch);

#endif
