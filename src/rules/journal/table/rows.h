/*
 * rows.h
 *		A partition's rows, id by id, in bounded memory.
 *
 * All of this must be called as the store's owner.
 */
#ifndef RECLAIM_RULES_JOURNAL_TABLE_ROWS_H
#define RECLAIM_RULES_JOURNAL_TABLE_ROWS_H

#include "storage/itemptr.h"

#include "rules/journal/table/format.h"

typedef struct TableRow
{
	bool has_id;
	RecordId id;
	Op op;					/* may be OP_UNKNOWN */
	const char *unknown_op; /* then what the row says, unless that is NULL */
	Datum key;
	ItemPointerData tid;
} TableRow;

typedef struct SortedRows SortedRows;

/*
 * The rows come in the order of their ids' codes, those without an id last.
 * Those of one code come in the order of replay, or in its reverse.  A row is
 * valid until the next is fetched.
 */
extern SortedRows *rows_sort(RowFormat *format, const Partition *partition,
							 bool newest_first);
extern const TableRow *rows_next(SortedRows *rows);
extern void rows_end(SortedRows *rows);

/*
 * Has the partition a row whose key is below this one, which is given as text?
 */
extern bool rows_exist_below(const RowFormat *format,
							 const Partition *partition, const char *key);

#endif
