/*
 * spill.h
 *		An array of any length in bounded memory.
 *
 * Elements start out as zeroes.  What does not fit in half of
 * maintenance_work_mem goes to a temporary file, which belongs to the current
 * transaction.
 */
#ifndef RECLAIM_BASE_SPILL_H
#define RECLAIM_BASE_SPILL_H

typedef struct SpillArray SpillArray;

extern SpillArray *spill_create(Size element_size);

/* The element's address, to read or write, valid until the next call */
extern void *spill_at(SpillArray *array, int64 index);

extern void spill_destroy(SpillArray *array);

#endif
