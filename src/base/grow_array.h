/*
 * room.h
 *		Arrays that grow.
 */
#ifndef RECLAIM_JOURNAL_ROOM_H
#define RECLAIM_JOURNAL_ROOM_H

/*
 * The array, which starts out NULL, with room for one element more than "used"
 */
static inline void *
with_room(void *array, int used, int *room, Size element_size)
{
	if (likely(used < *room))
		return array;
	*room = Max(*room * 2, 8);
	return array ? repalloc_huge(array, element_size * *room) :
				   palloc(element_size * *room);
}

#endif
