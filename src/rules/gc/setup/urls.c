/*
 * urls.c
 *		reclaim.url_keys(), which a source with "urls" calls and an index
 *serves.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "base/args.h"
#include "common/url_keys.h"
#include "rules/gc/setup/urls.h"
#include "rules/gc/track/expression.h"

PG_FUNCTION_INFO_V1(gc_url_keys);

#define MAX_BASES 32

/* What one call site keeps from row to row */
typedef struct UrlFinder
{
	KeyType type;
	Datum array; /* of the bases */
	int nbases;
	UrlBase bases[MAX_BASES];
	MemoryContext memory; /* of those */
	KeySet *keys;		  /* of the present value */
} UrlFinder;

static void
parse_bases(UrlFinder *finder, FunctionCallInfo fcinfo, int n)
{
	ArrayArg urls = arg_array(fcinfo, n, "urls");

	if (urls.count == 0 || urls.count > MAX_BASES)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("urls must have between 1 and %d bases", MAX_BASES));
	for (int i = 0; i < urls.count; i++)
	{
		const char *base = TextDatumGetCString(urls.values[i]);
		const char *problem = url_base_parse(base, &finder->bases[i]);

		if (problem)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid base \"%s\" in urls", base),
					errdetail("%s", problem),
					errhint(
						"Give what comes before the key, as in '{https://cdn.example/media/,/media/}'."));
	}
	finder->nbases = urls.count;
}

char *
arg_urls(FunctionCallInfo fcinfo, int n)
{
	UrlFinder finder;

	if (PG_ARGISNULL(n))
		return NULL;
	parse_bases(&finder, fcinfo, n);
	return OidOutputFunctionCall(F_ARRAY_OUT, PG_GETARG_DATUM(n));
}

static UrlFinder *
finder_for(FunctionCallInfo fcinfo)
{
	UrlFinder *finder = fcinfo->flinfo->fn_extra;
	Datum array = PointerGetDatum(PG_GETARG_ARRAYTYPE_P(1));
	MemoryContext caller;

	if (finder == NULL)
	{
		Oid declared = get_fn_expr_argtype(fcinfo->flinfo, 0);
		KeyType type = url_type_of(declared);

		if (!OidIsValid(type.element))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("type %s cannot hold URLs",
						   format_type_be(declared)));
		finder =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(UrlFinder));
		finder->type = type;
		finder->memory =
			AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "pg_reclaim bases",
								  ALLOCSET_SMALL_SIZES);
		fcinfo->flinfo->fn_extra = finder;
	}
	if (finder->nbases > 0 && datumIsEqual(finder->array, array, false, -1))
		return finder;

	finder->nbases = 0;
	MemoryContextReset(finder->memory);
	caller = MemoryContextSwitchTo(finder->memory);
	finder->array = datumCopy(array, false, -1);
	parse_bases(finder, fcinfo, 1);
	MemoryContextSwitchTo(caller);
	return finder;
}

static void
add_if_text(const char *key, void *keys)
{
	if (pg_verifymbstr(key, (int) strlen(key), true))
		keyset_add(keys, key);
}

static void
search_text(const char *text, void *arg)
{
	UrlFinder *finder = arg;

	url_keys_find(text, finder->bases, finder->nbases, add_if_text,
				  finder->keys);
}

Datum
gc_url_keys(PG_FUNCTION_ARGS)
{
	UrlFinder *finder = finder_for(fcinfo);

	finder->keys = keyset_create();
	value_keys(finder->type, PG_GETARG_DATUM(0), search_text, finder);
	return q_keys(finder->keys->keys).value;
}
