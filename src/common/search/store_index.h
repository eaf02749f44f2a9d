/*
 * store_index.h
 *		A store's objects and folders, ready to be matched against values.
 *
 * Of an object it keeps a hash, its folder's number, and a bit.
 */
#ifndef RECLAIM_COMMON_SEARCH_STORE_INDEX_H
#define RECLAIM_COMMON_SEARCH_STORE_INDEX_H

#include "common/search/matcher.h"

/* The objects, or the folders without their last slash.  Ids count from 0. */
typedef struct NameGroup
{
	Matcher *matcher;
	uint32 count;
	uint8 *is_named; /* a bit for each, after store_index_finish() */
} NameGroup;

/* The totals include the folders below, after store_index_count_named(). */
typedef struct IndexedFolder
{
	char *path; /* with its last slash; NULL in all but the first 100,000 */
	uint32 parent;
	uint32 matched; /* objects in the matcher */
	uint32 named;	/* of those */
	int64 objects;
	int64 bytes;
} IndexedFolder;

/* Folder 0 is the root.  A folder's number is above its parent's. */
typedef struct StoreIndex
{
	NameGroup objects;
	NameGroup folders;
	IndexedFolder *folder;
	uint32 *folder_of; /* by object */
	bool has_uuids;

	/* The rest is private. */
	uint32 last_folder;
	size_t last_length;
	char last_path[MAX_SPELLING_BYTES];
} StoreIndex;

extern StoreIndex *store_index_create(int64 expected, size_t object_bytes,
									  size_t folder_bytes);

/* An object that is not "matched" only counts towards its folders. */
extern void store_index_add(StoreIndex *index, const char *key, int64 bytes,
							bool is_matched);
extern void store_index_finish(StoreIndex *index);

/* Call each once, in this order, when the "is_named" bits are set. */
extern void store_index_count_named(StoreIndex *index);
extern void store_index_name_contents(StoreIndex *index);

#define bits_create(count) ((uint8 *) palloc0((count) / 8 + 1))
#define bit_set(bits, n) ((bits)[(n) / 8] |= 1 << (n) % 8)
#define bit_is_set(bits, n) (((bits)[(n) / 8] & 1 << (n) % 8) != 0)

/* An array that has "count" elements, with room for one more */
extern void *array_with_room(void *array, uint32 count, size_t element_bytes);

#endif
