/*
 * headroom.h
 *		How far a table's partitions reach beyond its writers.
 */
#ifndef RECLAIM_PARTITION_PREMAKE_HEADROOM_H
#define RECLAIM_PARTITION_PREMAKE_HEADROOM_H

#include "partition/key_scan.h"
#include "partition/width.h"

typedef struct Headroom
{
	PartitionedTable *table; /* with its position, and without partitions */
	int64 position;			 /* as a key */
	int count;				 /* of all partitions */
	Oid default_partition;

	/*
	 * The partitions that follow each other, with no gap, from the current one
	 * on.  There may be none.
	 */
	int ahead;		  /* how many of them begin after the position */
	int64 next_start; /* the bound at which "ahead" falls, or BOUND_MAX */
	Oid model;		  /* the last of them, or else the nearest partition */

	/* The keys after those that no partition takes.  BOUND_MAX: none. */
	KeyRange gap;
	Width width;

	/* Left before a row finds no partition, in widths; may be infinite */
	double partitions;
} Headroom;

/*
 * Its cost does not grow with the partitions that lie behind.  Returns NULL if
 * the table is locked, and keeps no lock.
 */
extern Headroom *headroom_measure(const Store *store);

/* Are there fewer partitions ahead than "premake" asks for? */
extern bool headroom_is_short(const Headroom *headroom);

/*
 * Look in DEFAULT for rows that belong in the gap, and are not far beyond the
 * others.  The caller may set the scan's other inputs.
 */
extern void headroom_find_overflow(const Headroom *headroom, KeyScan *scan);

/* Of DEFAULT's blocks, how many a routine look reads */
#define OVERFLOW_LOOK_BLOCKS 1000

#endif
