/*
 * args.c
 *		Reading the arguments of SQL functions, and returning sets.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "base/args.h"
#include "base/server_settings.h"

#define MAX_OUTPUT_COLUMNS 24

Datum
arg_datum(FunctionCallInfo fcinfo, int n, const char *what)
{
	if (PG_ARGISNULL(n))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", what));
	return PG_GETARG_DATUM(n);
}

bool
arg_bool(FunctionCallInfo fcinfo, int n, const char *what)
{
	return DatumGetBool(arg_datum(fcinfo, n, what));
}

int32
arg_int(FunctionCallInfo fcinfo, int n, const char *what)
{
	return DatumGetInt32(arg_datum(fcinfo, n, what));
}

int64
arg_bigint(FunctionCallInfo fcinfo, int n, const char *what)
{
	return DatumGetInt64(arg_datum(fcinfo, n, what));
}

char *
arg_text(FunctionCallInfo fcinfo, int n, const char *what)
{
	return TextDatumGetCString(arg_datum(fcinfo, n, what));
}

char *
arg_text_or_null(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(n));
}

void
check_name(const char *name, const char *what)
{
	if (name[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"%s\" must not be empty", what));
	if (strlen(name) > MAX_NAME_BYTES)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("argument \"%s\" is too long", what),
				errdetail("It has %zu bytes, and a name may have %d.",
						  strlen(name), MAX_NAME_BYTES));
}

char *
arg_name(FunctionCallInfo fcinfo, int n, const char *what)
{
	char *name = arg_text(fcinfo, n, what);

	check_name(name, what);
	return name;
}

void
check_not_negative(int64 value, const char *what)
{
	if (value < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" must not be negative", what),
				errdetail("It is %lld.", (long long) value));
}

QueryArg
arg_for_query(FunctionCallInfo fcinfo, int n, Oid type)
{
	return PG_ARGISNULL(n) ? q_null(type) : q_datum(type, PG_GETARG_DATUM(n));
}

ArrayArg
arg_array_or_null(FunctionCallInfo fcinfo, int n, const char *what)
{
	ArrayArg result = {.count = -1};
	ArrayType *array;
	int16 length;
	bool by_value;
	char alignment;

	if (PG_ARGISNULL(n))
		return result;
	array = PG_GETARG_ARRAYTYPE_P(n);
	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"%s\" must have one dimension", what));
	if (ARR_NDIM(array) == 1 && ARR_DIMS(array)[0] > MAX_BATCH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("argument \"%s\" has too many elements", what),
				errdetail("It has %d, and a batch may have %d.",
						  ARR_DIMS(array)[0], MAX_BATCH),
				errhint("Split the batch."));

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment,
					  &result.values, &result.nulls, &result.count);
	return result;
}

ArrayArg
arg_array(FunctionCallInfo fcinfo, int n, const char *what)
{
	ArrayArg array;

	arg_datum(fcinfo, n, what);
	array = arg_array_or_null(fcinfo, n, what);
	for (int i = 0; i < array.count; i++)
		if (array.nulls[i])
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("element %d of argument \"%s\" must not be null",
						   i + 1, what));
	return array;
}

/* A NULL array goes with any other. */
void
check_same_length(const ArrayArg *array, const char *what,
				  const ArrayArg *other, const char *other_what)
{
	if (array->count >= 0 && other->count >= 0 && array->count != other->count)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("arguments \"%s\" and \"%s\" must have the same length",
					   what, other_what),
				errdetail("They have %d and %d elements.", array->count,
						  other->count));
}

Output *
output_begin(FunctionCallInfo fcinfo)
{
	const ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	Output *output = palloc(sizeof(Output));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	output->rows = set->setResult;
	output->layout = set->setDesc;
	return output;
}

void
output_put(Output *output, const QueryArg *columns)
{
	Datum values[MAX_OUTPUT_COLUMNS] = {0};
	bool nulls[MAX_OUTPUT_COLUMNS] = {0};

	for (int i = 0; i < output->layout->natts; i++)
	{
		if (i == MAX_OUTPUT_COLUMNS ||
			columns[i].type != TupleDescAttr(output->layout, i)->atttypid)
			elog(ERROR, "result column %d does not match its declaration",
				 i + 1);
		values[i] = columns[i].value;
		nulls[i] = columns[i].isnull;
	}
	tuplestore_putvalues(output->rows, output->layout, values, nulls);
}
