/*
 * append.h
 *		Starting and sealing segments, and reporting edits.
 */
#ifndef RECLAIM_RULES_WAL_APPEND_H
#define RECLAIM_RULES_WAL_APPEND_H

#include "model/dataset.h"

/* One or more edits of a family */
typedef struct Edits
{
	const char *region;
	const char *family;
	int64 lowest;
	int64 highest;
} Edits;

extern void edits_append(const Dataset *wal, const char *segment,
						 const Edits *edits, int count);

/* Returns the id of the segment that it sealed, or 0.  "next" may be NULL. */
extern int64 wal_segment_roll(const Dataset *wal, const char *next);

/* Might another transaction still commit an edit to this sealed segment? */
extern bool wal_segment_is_in_flight(const Dataset *wal, int64 segment);

/* Call when this transaction changes whether something takes appends. */
extern void admissions_reset(void);

#endif
