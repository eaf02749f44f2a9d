/*
 * ids.h
 *		Sorted arrays of ids.
 */
#ifndef RECLAIM_BASE_IDS_H
#define RECLAIM_BASE_IDS_H

static inline int
ids_compare(const void *a, const void *b)
{
	int64 left = *(const int64 *) a;
	int64 right = *(const int64 *) b;

	return (left > right) - (left < right);
}

static inline void
ids_sort(int64 *ids, size_t count)
{
	qsort(ids, count, sizeof(int64), ids_compare);
}

static inline bool
ids_contain(const int64 *sorted, size_t count, int64 id)
{
	return bsearch(&id, sorted, count, sizeof(int64), ids_compare) != NULL;
}

#endif
