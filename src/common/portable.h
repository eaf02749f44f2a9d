/*
 * portable.h
 *		Errors and waiting, for code that runs in the server and in programs.
 *
 * Include this first, in place of postgres.h.  In a program, ereport(ERROR)
 * prints the message and exits, so there is never anything to catch.  Programs
 * have palloc() and StringInfo, but no memory contexts and no Lists.
 */
#ifndef RECLAIM_COMMON_PORTABLE_H
#define RECLAIM_COMMON_PORTABLE_H

/* The longest wait between io_wait_begin() and io_wait_end() */
#define IO_WAIT_MS 100

#ifndef FRONTEND

#include "postgres.h"

#include "utils/memutils.h"

/* Show a wait in pg_stat_activity.  Its end checks for interrupts. */
extern void io_wait_begin(void);
extern void io_wait_end(void);

/* In the memory context of an earlier allocation.  NULL: out of memory. */
#define palloc_beside(other, size) \
	MemoryContextAllocExtended(GetMemoryChunkContext(other), size, \
							   MCXT_ALLOC_NO_OOM)

#else

#include "postgres_fe.h"

#include "common/logging.h"
#include "utils/errcodes.h"

#define MAKE_SQLSTATE(...) 0
#define ereport(level, ...) (__VA_ARGS__, exit(1))
#define errcode(sqlstate) ((void) (sqlstate))
#define errmsg pg_log_error
#define errdetail pg_log_error_detail
#define errhint pg_log_error_hint
#define elog(level, ...) pg_fatal(__VA_ARGS__)
#define PG_TRY()
#define PG_FINALLY()
#define PG_END_TRY()

#define io_wait_begin()
#define io_wait_end()
#define palloc_beside(other, size) palloc_extended(size, MCXT_ALLOC_NO_OOM)

#endif

#endif
