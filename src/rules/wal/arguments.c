/*
 * arguments.c
 *		Reading the arguments that the wal's SQL functions share.
 */
#include "postgres.h"

#include "rules/wal/arguments.h"
#include "rules/wal/decide.h"
#include "rules/wal/regions.h"

#define MAX_FAMILIES 1000

Dataset *
arg_wal_with_regions(FunctionCallInfo fcinfo)
{
	return wal_open_with_regions(arg_text(fcinfo, 0, "wal"));
}

int64
checked_seq(int64 seq, const char *what)
{
	check_not_negative(seq, what);
	if (seq > MAX_SEQ)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("\"%s\" must not be above %lld", what,
					   (long long) MAX_SEQ));
	return seq;
}

int64
arg_seq(FunctionCallInfo fcinfo, int n, const char *what)
{
	return checked_seq(arg_bigint(fcinfo, n, what), what);
}

void
check_family_count(int count)
{
	if (count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the list of families must not be empty"),
				errhint("Name at least one family."));
	if (count > MAX_FAMILIES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the list of families is too long"),
				errdetail("It has %d, and may have %d.", count, MAX_FAMILIES));
}

List *
arg_families(FunctionCallInfo fcinfo, int n)
{
	ArrayArg array = arg_array(fcinfo, n, "families");
	List *names = NIL;

	check_family_count(array.count);
	for (int i = 0; i < array.count; i++)
	{
		names = lappend(names, TextDatumGetCString(array.values[i]));
		check_name(llast(names), "families");
	}
	return names;
}

const Rows *
arg_seqs(FunctionCallInfo fcinfo, int n)
{
	Jsonb *seqs = DatumGetJsonbP(arg_datum(fcinfo, n, "seqs"));
	const Rows *rows;

	if (!JB_ROOT_IS_OBJECT(seqs))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"seqs\" must be a JSON object"),
				errhint("Map each name to an id, as in {\"a\": 42}."));
	rows =
		query("SELECT key, CASE WHEN ok THEN value::bigint END, ok OR value = 'null'"
			  " FROM jsonb_each($1), LATERAL (SELECT CASE jsonb_typeof(value)"
			  "  WHEN 'number' THEN value::numeric BETWEEN 0 AND $2"
			  "   AND value::numeric = trunc(value::numeric) END) v (ok)"
			  " ORDER BY key COLLATE \"C\"",
			  q_datum(JSONBOID, JsonbPGetDatum(seqs)), q_bigint(MAX_SEQ));
	foreach_row(row, rows)
	{
		check_name(row_text(row, 0), "seqs");
		if (!row_bool(row, 2))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid id for \"%s\" in argument \"seqs\"",
						   row_text(row, 0)),
					errdetail("An id is a whole number that is not negative, and at most %lld.",
							  (long long) MAX_SEQ));
	}
	return rows;
}
