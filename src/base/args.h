/*
 * args.h
 *		Reading the arguments of SQL functions, and returning sets.
 *
 * Our functions are not STRICT: a NULL that makes no sense is an error, never
 * a call that silently does nothing.  "what" is the argument's SQL name.
 */
#ifndef RECLAIM_BASE_ARGS_H
#define RECLAIM_BASE_ARGS_H

#include "fmgr.h"
#include "utils/tuplestore.h"

#include "base/query.h"

typedef struct ArrayArg
{
	int count; /* -1: the array is NULL */
	Datum *values;
	bool *nulls;
} ArrayArg;

extern Datum arg_datum(FunctionCallInfo fcinfo, int n, const char *what);
extern bool arg_bool(FunctionCallInfo fcinfo, int n, const char *what);
extern int32 arg_int(FunctionCallInfo fcinfo, int n, const char *what);
extern int64 arg_bigint(FunctionCallInfo fcinfo, int n, const char *what);
extern char *arg_text(FunctionCallInfo fcinfo, int n, const char *what);
extern char *arg_text_or_null(FunctionCallInfo fcinfo, int n);

/* Text that is neither empty nor over MAX_NAME_BYTES */
extern char *arg_name(FunctionCallInfo fcinfo, int n, const char *what);
extern void check_name(const char *name, const char *what);

extern void check_not_negative(int64 value, const char *what);

/* An argument, NULL or not, to pass on to a query */
extern QueryArg arg_for_query(FunctionCallInfo fcinfo, int n, Oid type);

/*
 * An array of one dimension and at most MAX_BATCH elements.  The first form
 * refuses a NULL array and NULL elements.
 */
extern ArrayArg arg_array(FunctionCallInfo fcinfo, int n, const char *what);
extern ArrayArg arg_array_or_null(FunctionCallInfo fcinfo, int n,
								  const char *what);
extern void check_same_length(const ArrayArg *array, const char *what,
							  const ArrayArg *other, const char *other_what);

/* A set-returning function's result: output_row(out, q_text(a), q_int(b)) */
typedef struct Output
{
	Tuplestorestate *rows;
	TupleDesc layout;
} Output;

#define output_row(output, ...) output_put(output, QUERY_ARGS(__VA_ARGS__))

extern Output *output_begin(FunctionCallInfo fcinfo);
extern void output_put(Output *output, const QueryArg *columns);

#endif
