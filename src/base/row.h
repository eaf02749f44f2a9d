/*
 * row.h
 *		A row read from a table, however it was read.
 *
 * Columns count from 0.  A NULL reads as 0, false or a null pointer.
 */
#ifndef RECLAIM_BASE_ROW_H
#define RECLAIM_BASE_ROW_H

#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/xid8.h"

typedef struct Row
{
	Datum *values;
	bool *nulls;
} Row;

static inline bool
row_is_null(const Row *row, int column)
{
	return row->nulls[column];
}

static inline bool
row_bool(const Row *row, int column)
{
	return !row->nulls[column] && DatumGetBool(row->values[column]);
}

static inline int32
row_int(const Row *row, int column)
{
	return row->nulls[column] ? 0 : DatumGetInt32(row->values[column]);
}

static inline int64
row_bigint(const Row *row, int column)
{
	return row->nulls[column] ? 0 : DatumGetInt64(row->values[column]);
}

static inline Oid
row_oid(const Row *row, int column)
{
	return (Oid) row_int(row, column);
}

static inline TimestampTz
row_time(const Row *row, int column)
{
	return row_bigint(row, column);
}

static inline FullTransactionId
row_xid(const Row *row, int column)
{
	return FullTransactionIdFromU64((uint64) row_bigint(row, column));
}

static inline char *
row_text(const Row *row, int column)
{
	return row->nulls[column] ? NULL :
								TextDatumGetCString(row->values[column]);
}

static inline void
row_set(Row *row, int column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

static inline void
row_add(Row *row, int column, int64 delta)
{
	row_set(row, column, Int64GetDatum(row_bigint(row, column) + delta));
}

/* A bigint[] without NULL elements */
extern int64 *row_bigints(const Row *row, int column, int *count);

#endif
