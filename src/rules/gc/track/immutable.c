/*
 * immutable.c
 *		Refusing an expression that is not immutable, with a way to write it.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "compat/foreach.h"
#include "rules/gc/track/immutable.h"

#define FOR_TIMES \
	"Build it from the parts of a date, as in extract(year FROM day)::text || '/' || lpad(extract(month FROM day)::text, 2, '0'). For a timestamptz, write (created AT TIME ZONE 'UTC') in place of day."
#define FOR_JOINS \
	"Join the parts with || and cast them to text, as in 'avatars/' || id::text || '.png'."
#define FOR_LISTS \
	"A source may give an array, so write ARRAY[a, b] or the array itself."

static const struct
{
	const char *function;
	const char *hint;
} hints[] = {
	{"to_char", FOR_TIMES " For a number, write lpad(id::text, 9, '0')."},
	{"extract", FOR_TIMES},
	{"date_part", FOR_TIMES},
	{"date_trunc", FOR_TIMES},
	{"date", FOR_TIMES},
	{"date_out", FOR_TIMES},
	{"timestamp_out", FOR_TIMES},
	{"timestamptz_out", FOR_TIMES},
	{"concat", FOR_JOINS},
	{"concat_ws", FOR_JOINS},
	{"format", FOR_JOINS},
	{"enum_out",
	 "Spell the labels out, as in CASE kind WHEN 'photo' THEN 'photo' END."},
	{"array_to_string", FOR_LISTS},
	{"array_out", FOR_LISTS},
	{"to_json", FOR_LISTS},
	{"to_jsonb", FOR_LISTS},
	{"jsonb_build_array", FOR_LISTS},
};

static bool
note_if_mutable(Oid function, void *found)
{
	if (func_volatile(function) == PROVOLATILE_IMMUTABLE)
		return false;
	*(Oid *) found = function;
	return true;
}

/* Find the innermost function that is not immutable. */
static bool
find_mutable(Node *node, void *found)
{
	return node && (expression_tree_walker(node, find_mutable, found) ||
					check_functions_in_node(node, note_if_mutable, found));
}

/* The text of a constant, or NULL */
static char *
constant_text(const Node *node)
{
	const Const *constant = (const Const *) node;

	if (!IsA(node, Const) || constant->constisnull)
		return NULL;
	return constant->consttype == UNKNOWNOID ?
			   DatumGetCString(constant->constvalue) :
		   constant->consttype == TEXTOID ?
			   TextDatumGetCString(constant->constvalue) :
			   NULL;
}

static void
append_part(StringInfo sql, const char *part)
{
	appendStringInfo(sql, "%s%s", sql->len > 0 ? " || " : "", part);
}

/* Append an argument as text.  Returns false if that would not be immutable. */
static bool
append_argument(StringInfo sql, Relation table, Node *argument)
{
	Oid output;
	bool is_varlena;
	const char *part;

	if (constant_text(argument))
	{
		append_part(sql, quote_literal_cstr(constant_text(argument)));
		return true;
	}
	getTypeOutputInfo(exprType(argument), &output, &is_varlena);
	part =
		deparse_expression(argument,
						   deparse_context_for("t", RelationGetRelid(table)),
						   false, false);
	if (exprType(argument) != TEXTOID)
		part = psprintf(IsA(argument, Var) ? "%s::text" : "(%s)::text", part);

	/* concat() and format() take NULL for the empty string. */
	if (!IsA(argument, Var) || !TupleDescAttr(RelationGetDescr(table),
											  ((Var *) argument)->varattno - 1)
									->attnotnull)
		part = psprintf("coalesce(%s, '')", part);
	append_part(sql, part);
	return func_volatile(output) == PROVOLATILE_IMMUTABLE &&
		   exprType(argument) != BOOLOID &&
		   !contain_mutable_functions(argument);
}

/* Append format() with ||.  Returns false if it has more than "%s". */
static bool
append_format(StringInfo sql, Relation table, const List *arguments)
{
	const char *rest = constant_text(linitial(arguments));

	for (int next = 1; rest && *rest;)
	{
		size_t length = strcspn(rest, "%");

		if (length > 0)
			append_part(sql, quote_literal_cstr(pnstrdup(rest, length)));
		else if (rest[1] != 's' || next == list_length(arguments) ||
				 !append_argument(sql, table, list_nth(arguments, next++)))
			return false;
		rest += length > 0 ? length : 2;
	}
	return rest != NULL;
}

/* A call of concat() or format(), written with ||; or NULL */
static char *
rewritten(Relation table, const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;
	StringInfoData sql;

	if (!IsA(node, FuncExpr) || call->funcvariadic)
		return NULL;
	initStringInfo(&sql);
	if (call->funcid == F_FORMAT_TEXT_ANY)
		return append_format(&sql, table, call->args) ? sql.data : NULL;
	if (call->funcid != F_CONCAT)
		return NULL;
	foreach_ptr(Node, argument, call->args)
		if (!append_argument(&sql, table, argument))
			return NULL;
	return sql.data;
}

static const char *
hint_for(Oid function)
{
	if (function >= FirstNormalObjectId)
		return psprintf("If its result depends only on its arguments: ALTER FUNCTION %s IMMUTABLE;",
						format_procedure(function));
	for (int i = 0; OidIsValid(function) && i < (int) lengthof(hints); i++)
		if (strcmp(get_func_name(function), hints[i].function) == 0)
			return hints[i].hint;
	return "Keep what changes in a column, as in CASE WHEN deleted_at IS NULL THEN file END.";
}

void
refuse_mutable(Relation table, const char *text, Node *written, Expr *planned)
{
	const char *rewrite = rewritten(table, written);
	Oid function = InvalidOid;

	(void) find_mutable((Node *) planned, &function);
	ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("expression \"%s\" is not immutable", text),
			OidIsValid(function) ?
				errdetail("A row must give the same keys whenever it is read, and %s() may not.",
						  get_func_name(function)) :
				errdetail(
					"A row must give the same keys whenever it is read."),
			rewrite ? errhint("Write it as: %s", rewrite) :
					  errhint("%s", hint_for(function)));
}
