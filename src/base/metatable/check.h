/*
 * check.h
 *		Opening a table of ours that C code will read or write without SQL.
 */
#ifndef RECLAIM_BASE_METATABLE_CHECK_H
#define RECLAIM_BASE_METATABLE_CHECK_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

#include "base/metatable/columns.h"

/*
 * Raises an error unless the table is as columns.h says, with the indexes that
 * we look rows up by.  The answer is cached.
 *
 * In another version of the extension, the table may lack the last columns, or
 * have more that can be NULL.  "ncolumns", if given, is set to our number.
 */
extern Relation metatable_open_checked(const char *name, LOCKMODE mode,
									   int *ncolumns);

/* The same check, for one who will open only an index */
extern void table_check(const char *name);

extern void metatable_check_all(void);

/* Do we look rows up by the index of this name? */
extern bool metatable_check_needs_index(const char *name);

#endif
