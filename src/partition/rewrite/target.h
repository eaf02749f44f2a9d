/*
 * target.h
 *		Writing single rows to a rewrite's new table.
 *
 * This goes past the executor, so no trigger fires, and no right, policy or
 * constraint is checked: each row has passed all that in its source.  The
 * table is a multiset, in which a row is known by its whole content.
 */
#ifndef RECLAIM_PARTITION_REWRITE_TARGET_H
#define RECLAIM_PARTITION_REWRITE_TARGET_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

typedef struct Target Target;

/*
 * For each column of "to", its number in "from"; NULL if the two tables do not
 * have the same columns.
 */
extern AttrNumber *map_columns(TupleDesc from, TupleDesc to);
extern void map_row(const AttrNumber *map, TupleTableSlot *from, int ncolumns,
					Datum *values, bool *nulls);

/* A row in the layout "to", the same to the byte however it was stored */
extern bytea *row_image(const AttrNumber *map, TupleTableSlot *row,
						TupleDesc to);

/* By name, because a dump cannot refer to an index from a table's data */
typedef struct TargetIndexes
{
	char *finder;	   /* a B-tree that leads to few rows for each key */
	Datum own_uniques; /* the text[] of reclaim.rewrite */
} TargetIndexes;

/* Returns NULL if somebody has dropped the index "finder". */
extern Target *target_open(Relation relation, const TargetIndexes *names);
extern void target_close(Target *target);

extern void target_insert(Target *target, const bytea *image);

/* Replace one such row, or with NULL delete it.  False: there is none. */
extern bool target_replace(Target *target, const bytea *image,
						   const bytea *successor);

#endif
