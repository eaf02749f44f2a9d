/*
 * dump.h
 *		Rows that exist only in dumps, and tell a restore what it should have.
 *
 * sql/finish.sql has pg_dump call the function reclaim.TABLE_rows(), where
 * there is one, in place of reading reclaim.TABLE.
 */
#ifndef RECLAIM_MODEL_IDENTITY_DUMP_H
#define RECLAIM_MODEL_IDENTITY_DUMP_H

#include "base/query.h"

/*
 * Start such a function: check that the user may read the table, and return
 * the mode in which queries see what the dump sees.
 */
extern QueryMode dump_begin(const char *table);

/* Does the dump see a row in it?  True if it is locked or cannot be read. */
extern bool dump_sees_rows(const QueryMode *mode, Oid table);

/* Has no row been written to this ordinary table?  False if it is locked. */
extern bool relation_is_blank(Oid table);

/* Refuse to adopt a copy that was restored without some table of ours. */
extern void dump_check_restored(void);

#endif
