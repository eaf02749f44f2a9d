/*
 * grow_array.h
 *		Arrays that grow.
 */
#ifndef RECLAIM_BASE_GROW_ARRAY_H
#define RECLAIM_BASE_GROW_ARRAY_H

/*
 * The array, which starts out NULL, with room for one element more than "used"
 */
static inline void *
grow_array(void *array, int used, int *capacity, Size element_size)
{
	if (likely(used < *capacity))
		return array;
	*capacity = Max(*capacity * 2, 8);
	return array ? repalloc_huge(array, element_size * *capacity) :
				   palloc(element_size * *capacity);
}

#endif
