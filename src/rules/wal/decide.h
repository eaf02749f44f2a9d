/*
 * decide.h
 *		How flushes move a family's ids, and what those ids hold.
 */
#ifndef RECLAIM_RULES_WAL_DECIDE_H
#define RECLAIM_RULES_WAL_DECIDE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* As a lowest id, "none" is above every id; as a highest, below. */
#define NO_LOWEST PG_INT64_MAX
#define NO_HIGHEST (-1)

/* Leaves room for "the id after it" */
#define MAX_SEQ (PG_INT64_MAX - 2)

/* The family under which entries that are not in memory are filed */
#define NOT_IN_MEMORY ""

typedef struct Family
{
	const char *name;
	int64 lowest;	/* of those that are unflushed and not being flushed */
	int64 flushing; /* the lowest that is being flushed */
	int64 highest;
	int64 flushing_through; /* the highest that is being flushed */
	bool in_flush;			/* it was named when the running flush started */
	bool closed;
} Family;

/* A family's ids in one segment */
typedef struct Mark
{
	int64 region;
	const char *family;
	int64 lowest;
	int64 highest;
	TimestampTz since;
} Mark;

/* A range of ids that someone needs, both ends included */
typedef struct Retention
{
	int64 id;
	const char *holder;
	int64 from;
	int64 to; /* PG_INT64_MAX: no end */
	TimestampTz since;
	const char *detail;
	const char *hint;
} Retention;

extern void family_start_flush(Family *family, int64 below);
extern void family_complete_flush(Family *family, int64 max_flushed,
								  bool whole_region);
extern void family_abort_flush(Family *family);
extern void family_flushed(Family *family, int64 through);
extern void family_close(Family *family);

extern int64 family_floor(const Family *family);
extern bool family_has_unflushed(const Family *family);

/* Of a region's Families */
extern int64 floor_for(const List *families, const char *name);
extern bool family_bears_on(const Family *family, const char *name);

extern bool retention_holds(const Retention *retention, int64 lowest,
							int64 highest);

#endif
