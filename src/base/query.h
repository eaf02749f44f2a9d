/*
 * query.h
 *		The query layer: the one home of SPI, user switching and search_path.
 *
 *		Rows *found = query("SELECT id FROM reclaim.store WHERE name = $1",
 *							  q_text(name));
 *
 *		foreach_row(row, found)
 *			use(row_int(row, 0));
 *
 * Every call stands alone.  It runs in a security-restricted operation with a
 * search_path of pg_catalog, and it sees the latest committed data whatever
 * the caller's isolation level, so "lock, then read" is always sound.  The
 * result lives in the caller's memory context.
 */
#ifndef RECLAIM_BASE_QUERY_H
#define RECLAIM_BASE_QUERY_H

#include "catalog/pg_type.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "base/row.h"

typedef struct QueryArg
{
	Oid type;
	Datum value;
	bool isnull;
} QueryArg;

typedef struct QueryMode
{
	/*
	 * Run as this role, plan as usual, and fail where row security would hide
	 * rows.  If invalid, run as the extension's owner and plan for index
	 * lookups in nested loops, so that cost follows the rows touched even when
	 * the statistics are stale.
	 */
	Oid role;
	Snapshot snapshot; /* NULL: the latest */
	bool keep_plan;	   /* the SQL is a string literal */
	bool bulk;		   /* plan as usual: the query reads whole tables */
} QueryMode;

typedef struct Rows
{
	int nrows;
	Row *rows;
	uint64 processed; /* rows inserted, updated or deleted */
} Rows;

typedef struct QueryScan QueryScan;

#define QUERY_ARGS(...) ((const QueryArg[]){{0}, ##__VA_ARGS__, {0}} + 1)

/* A literal statement on our own tables */
#define query(sql, ...) \
	query_run(&(QueryMode){.keep_plan = true}, "" sql, QUERY_ARGS(__VA_ARGS__))

/* Its first row, or NULL */
#define query_row(...) result_first(query(__VA_ARGS__))

/* Any statement that touches users' tables or runs users' code */
#define query_as(owner, sql, ...) \
	query_run(&(QueryMode){.role = (owner)}, sql, QUERY_ARGS(__VA_ARGS__))

/* A literal SELECT on our own tables, to be read in bounded memory */
#define query_scan(sql, ...) \
	query_scan_open(&(QueryMode){.keep_plan = true}, "" sql, \
					QUERY_ARGS(__VA_ARGS__))

#define foreach_row(row, result) \
	for (const Rows *row##_in = (result); row##_in; row##_in = NULL) \
		for (const Row *row = row##_in->rows; \
			 row < row##_in->rows + row##_in->nrows; row++)

extern Rows *query_run(const QueryMode *mode, const char *sql,
					   const QueryArg *args);
extern const Row *result_first(const Rows *result);
extern List *result_ints(const Rows *result);

/* A scan reads one snapshot.  Its row is valid until the next is fetched. */
extern QueryScan *query_scan_open(const QueryMode *mode, const char *sql,
								  const QueryArg *args);
extern const Row *query_scan_next(QueryScan *scan);
extern void query_scan_close(QueryScan *scan);

/*
 * Pass each row of a SELECT to "function", until it returns false.  Nothing is
 * copied or detoasted, and the function runs with the query's rights.
 */
extern void query_each(const QueryMode *mode, const char *sql,
					   const QueryArg *args,
					   bool (*function)(const Row *row, void *arg), void *arg);

/* Call C code under the same restrictions as query_as(). */
extern void call_as(Oid owner, void (*function)(void *), void *arg);

/* For the step driver */
extern void query_enter_procedure(void);
extern void query_commit(void);
extern void query_leave_procedure(void);

static inline QueryArg
q_datum(Oid type, Datum value)
{
	return (QueryArg){type, value, false};
}

static inline QueryArg
q_null(Oid type)
{
	return (QueryArg){type, 0, true};
}

static inline QueryArg
q_bool(bool value)
{
	return q_datum(BOOLOID, BoolGetDatum(value));
}

static inline QueryArg
q_int(int32 value)
{
	return q_datum(INT4OID, Int32GetDatum(value));
}

static inline QueryArg
q_bigint(int64 value)
{
	return q_datum(INT8OID, Int64GetDatum(value));
}

static inline QueryArg
q_oid(Oid value)
{
	return q_datum(OIDOID, ObjectIdGetDatum(value));
}

static inline QueryArg
q_time(TimestampTz value)
{
	return q_datum(TIMESTAMPTZOID, TimestampTzGetDatum(value));
}

static inline QueryArg
q_xid(FullTransactionId value)
{
	return q_datum(XID8OID, FullTransactionIdGetDatum(value));
}

/* A null pointer is NULL. */
static inline QueryArg
q_text(const char *value)
{
	return value ? q_datum(TEXTOID, CStringGetTextDatum(value)) :
				   q_null(TEXTOID);
}

extern QueryArg q_bigints(const int64 *values, int count);
extern QueryArg q_texts(char *const *values, int count);

/* Set when the library is loaded.  It may refuse a query, by an error. */
extern void (*query_check_plan)(List *plan_sources);

#endif
