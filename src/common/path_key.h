/*
 * path_key.h
 *		Keys that are paths under a store's root.
 */
#ifndef RECLAIM_COMMON_PATH_KEY_H
#define RECLAIM_COMMON_PATH_KEY_H

#define MAX_PART_BYTES 255

/* Why the key could lead out of the store or to its marker, or NULL */
extern const char *path_key_problem(const char *key);

/* The same without MAX_PART_BYTES, which only file systems impose */
extern const char *path_key_problem_of_any_length(const char *key);

#endif
