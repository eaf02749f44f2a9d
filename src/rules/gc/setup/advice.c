/*
 * advice.c
 *		What gc_track() tells a user about a new source.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "rules/gc/folder/prefix.h"
#include "rules/gc/setup/advice.h"
#include "rules/gc/track/fence.h"
#include "rules/gc/track/lookup.h"
#include "runtime/step.h"

/* Writers are waiting, so few */
#define SAMPLED_ROWS 20

#define SHOWN_VALUE_BYTES 80

typedef struct Advice
{
	const Dataset *collection;
	const Source *source;
	const Expression *expression;
	char *odd_value; /* the first that is not valid */
} Advice;

static void
advise_path(const Advice *advice)
{
	const char *column = advice->source->expression;

	ereport(NOTICE,
			errmsg("every string and number in %s counts as a key",
				   source_name(advice->source)),
			errdetail(
				"Each change to one is looked into, and no index can serve that."),
			errhint("Track the path to the keys instead, such as %s ->> 'file' or jsonb_path_query_array(%s, '$.files[*].key'). gc_discover() finds such paths.",
					column, column));
}

/* Say that no index serves the source, and which one would. */
static void
advise_index(const Advice *advice)
{
	const Expression *expression = advice->expression;
	const char *sql = expression->sql;

	ereport(NOTICE, errmsg("no index serves %s", source_name(advice->source)),
			errdetail("Each check for references will read the whole table."),
			expression->type.element == JSONBOID ?
				errhint(
					"Track an indexed expression that gives text or text[].") :
				errhint("CREATE INDEX ON %s %s(%s);",
						table_name(advice->source->table),
						expression->type.is_array ? "USING gin " : "",
						IsA(expression->tree, Var) || advice->source->urls ||
								sql[0] == '(' ?
							sql :
							psprintf("(%s)", sql)));
}

static void
note_if_odd(const char *value, void *arg)
{
	Advice *advice = arg;

	if (advice->odd_value == NULL && value[0] != '\0' &&
		!queue_entry(advice->collection, value, advice->source->is_prefix))
		advice->odd_value =
			pnstrdup(value, pg_mbcliplen(value, (int) strlen(value),
										 SHOWN_VALUE_BYTES));
}

static void
sample_values(void *arg)
{
	Advice *advice = arg;

	foreach_row(row, query_as(advice->collection->owner,
							  psprintf("SELECT (%s) FROM %s LIMIT %d",
									   advice->expression->sql,
									   table_name(advice->source->table),
									   SAMPLED_ROWS)))
		if (!row_is_null(row, 0))
			value_keys(advice->expression->type, row->values[0], note_if_odd,
					   advice);
}

/* The commonest mistake is to track a column whose values are not bare keys. */
static void
advise_on_values(Advice *advice)
{
	const ErrorData *error = attempt_in_subtransaction(sample_values, advice);
	const char *odd = advice->odd_value;

	if (error)
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("source %s fails on a row: %s",
					   source_name(advice->source), error->message));
	else if (odd && advice->source->is_prefix)
		warn_of_bad_prefix(advice->source->table, odd);
	else if (odd && !advice->source->urls &&
			 advice->expression->type.element != JSONBOID)
		ereport(WARNING, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" in %s cannot be a key, and holds nothing", odd,
					   source_name(advice->source)),
				is_folder(odd) && !strstr(odd, "//") ?
					errhint("For a folder, pass prefix => true.") :
					errhint(
						"For a URL or an absolute path, pass what comes before the key, as in urls => '{https://cdn.example/media/}'."));
}

void
advise_on_source(const Dataset *collection, const Source *source)
{
	Advice advice = {collection, source,
					 source_expression(source, source->table,
									   collection->owner)};

	if (advice.expression->type.element == JSONBOID &&
		IsA(advice.expression->tree, Var))
		advise_path(&advice);
	else if (!source_is_indexed(source, source->table, collection->owner))
		advise_index(&advice);
	advise_on_values(&advice);
}
