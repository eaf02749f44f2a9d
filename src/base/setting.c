/*
 * setting.c
 *		The settings of a store or a dataset.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "tcop/tcopprot.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "base/args.h"
#include "base/setting.h"

#define MAX_VALUE_BYTES 4096
#define MAX_YEARS 1000

Settings
settings_make(const Setting *common, const Setting *declared)
{
	Datum empty = DirectFunctionCall1(jsonb_in, CStringGetDatum("{}"));

	return (Settings){common, declared, DatumGetJsonbP(empty)};
}

Settings
settings_copy(const Settings *settings)
{
	Settings copy = *settings;

	copy.values = DatumGetJsonbPCopy(JsonbPGetDatum(settings->values));
	return copy;
}

static const Setting *
find_in(const Setting *table, const char *name)
{
	for (; table && table->name; table++)
		if (strcmp(table->name, name) == 0)
			return table;
	return NULL;
}

const Setting *
settings_find(const Settings *settings, const char *name)
{
	const Setting *found = find_in(settings->declared, name);

	return found ? found : find_in(settings->common, name);
}

char *
settings_names(const Settings *settings)
{
	const Setting *tables[] = {settings->common, settings->declared};
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < (int) lengthof(tables); i++)
		for (const Setting *each = tables[i]; each && each->name; each++)
			appendStringInfo(&names, "%s%s", names.len ? ", " : "",
							 each->name);
	return names.len ? names.data : "none";
}

/* Months and years have the lengths that extract(epoch FROM ...) gives them. */
int64
interval_usecs(const Interval *interval, const char *what)
{
	int years = interval->month / MONTHS_PER_YEAR;
	double days = years * DAYS_PER_YEAR +
				  (interval->month % MONTHS_PER_YEAR) * DAYS_PER_MONTH +
				  (double) interval->day;
	double usecs = days * USECS_PER_DAY + (double) interval->time;

	if (usecs < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" must not be negative", what));
	if (usecs > MAX_YEARS * DAYS_PER_YEAR * USECS_PER_DAY)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" must not be over %d years", what, MAX_YEARS));
	return (int64) usecs;
}

static Interval *
parse_interval(const char *value)
{
	return DatumGetIntervalP(
		DirectFunctionCall3(interval_in, CStringGetDatum(value),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

static void
warn_of_seconds(const char *what, int64 usecs)
{
	double seconds = (double) usecs / USECS_PER_SEC;

	ereport(WARNING, errcode(ERRCODE_WARNING),
			errmsg("\"%s\" is only %.15g seconds", what, seconds),
			errdetail("A number without a unit means seconds."),
			errhint("If you meant days, write '%.15g days'.", seconds));
}

Interval *
interval_from_text(const char *value, const char *what)
{
	Interval *interval = parse_interval(value);
	int64 usecs = interval_usecs(interval, what);

	if (usecs > 0 && value[strspn(value, " +.0123456789")] == '\0')
		warn_of_seconds(what, usecs);
	return interval;
}

/* Does the user's statement have this number with a unit of seconds? */
static bool
is_written_as_seconds(int64 seconds)
{
	const char *number = psprintf(INT64_FORMAT, seconds);

	for (const char *at = debug_query_string ? debug_query_string : "";
		 (at = strstr(at, number)) != NULL;)
	{
		at += strlen(number);
		if (pg_ascii_tolower(at[strspn(at, " ")]) == 's')
			return true;
	}
	return false;
}

/*
 * By now '7' and '7 seconds' are the same value.  Suspect whole seconds that
 * could be a number of days, unless they make whole minutes or have their unit.
 */
Interval *
arg_interval(FunctionCallInfo fcinfo, int n, const char *what)
{
	Interval *interval = DatumGetIntervalP(arg_datum(fcinfo, n, what));
	int64 usecs = interval_usecs(interval, what);

	if (usecs % USECS_PER_SEC == 0 && usecs % USECS_PER_MINUTE != 0 &&
		usecs <= 366 * USECS_PER_SEC &&
		!is_written_as_seconds(usecs / USECS_PER_SEC))
		warn_of_seconds(what, usecs);
	return interval;
}

static int64
parse_count(const char *value)
{
	return DatumGetInt64(DirectFunctionCall1(int8in, CStringGetDatum(value)));
}

static double
parse_fraction(const char *value)
{
	return DatumGetFloat8(
		DirectFunctionCall1(float8in, CStringGetDatum(value)));
}

/* The value as it is stored, so that SQL can cast it too */
static const char *
canonical(const Setting *setting, const char *value)
{
	int64 count;
	double fraction;

	switch (setting->type)
	{
		case SETTING_BOOL:
			return DatumGetBool(
					   DirectFunctionCall1(boolin, CStringGetDatum(value))) ?
					   "true" :
					   "false";
		case SETTING_COUNT:
		case SETTING_BYTES:
			count = setting->type == SETTING_COUNT ?
						parse_count(value) :
						DatumGetInt64(
							DirectFunctionCall1(pg_size_bytes,
												CStringGetTextDatum(value)));
			check_not_negative(count, setting->name);
			return psprintf(INT64_FORMAT, count);
		case SETTING_FRACTION:
			fraction = parse_fraction(value);
			if (!(fraction >= 0 && fraction <= 1))
				ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("\"%s\" must be between 0 and 1",
							   setting->name));
			break;
		case SETTING_INTERVAL:
			interval_from_text(value, setting->name);
			break;
		case SETTING_TEXT:
			break;
	}
	return value;
}

static void
name_the_setting(void *name)
{
	errcontext("setting \"%s\"", (const char *) name);
}

void
settings_set(Settings *settings, const char *name, const char *value)
{
	const Setting *setting = settings_find(settings, name);
	ErrorContextCallback context = {error_context_stack, name_the_setting,
									unconstify(char *, name)};

	if (setting == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown option \"%.100s\"", name),
				errhint("The options are: %s.", settings_names(settings)));
	if (value && strlen(value) > MAX_VALUE_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the value of \"%s\" is over %d bytes", name,
					   MAX_VALUE_BYTES));
	if (value)
	{
		error_context_stack = &context;
		value = canonical(setting, value);
		if (setting->check)
			setting->check(value);
		error_context_stack = context.previous;
	}
	settings->values = DatumGetJsonbP(
		query_row("SELECT jsonb_strip_nulls($1 || jsonb_build_object($2, $3))",
				  q_settings(settings), q_text(name), q_text(value))
			->values[0]);
}

void
settings_set_all(Settings *settings, Jsonb *options)
{
	if (!JB_ROOT_IS_OBJECT(options))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options must be a JSON object"),
				errhint("The options are: %s.", settings_names(settings)));
	foreach_row(row, query("SELECT key, value FROM jsonb_each_text($1)",
						   q_datum(JSONBOID, JsonbPGetDatum(options))))
		settings_set(settings, row_text(row, 0), row_text(row, 1));
}

/* Take a setting from an argument of the given type, unless that is NULL. */
void
settings_set_from_arg(Settings *settings, const char *name,
					  FunctionCallInfo fcinfo, int n, Oid type)
{
	Oid output;
	bool is_varlena;

	if (PG_ARGISNULL(n))
		return;
	if (type == INTERVALOID)
		arg_interval(fcinfo, n, name);
	getTypeOutputInfo(type, &output, &is_varlena);
	settings_set(settings, name,
				 OidOutputFunctionCall(output, PG_GETARG_DATUM(n)));
}

const char *
setting_text(const Settings *settings, const char *name)
{
	const Setting *setting = settings_find(settings, name);
	JsonbValue value;

	if (setting == NULL)
		elog(ERROR, "setting \"%s\" is not declared", name);
	if (getKeyJsonValueFromContainer(&settings->values->root, name,
									 (int) strlen(name), &value) &&
		value.type == jbvString)
		return pnstrdup(value.val.string.val, value.val.string.len);
	return setting->fallback;
}

bool
setting_bool(const Settings *settings, const char *name)
{
	const char *value = setting_text(settings, name);

	return value && strcmp(value, "true") == 0;
}

int64
setting_count(const Settings *settings, const char *name)
{
	const char *value = setting_text(settings, name);

	return value ? parse_count(value) : -1;
}

double
setting_fraction(const Settings *settings, const char *name)
{
	const char *value = setting_text(settings, name);

	return value ? parse_fraction(value) : -1;
}

int64
setting_usecs(const Settings *settings, const char *name)
{
	const char *value = setting_text(settings, name);

	return value ? interval_usecs(parse_interval(value), name) : -1;
}
