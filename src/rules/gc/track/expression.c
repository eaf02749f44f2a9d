/*
 * expression.c
 *		A column or an expression that gives keys.
 */
#include "postgres.h"

#include <limits.h>

#include "access/relation.h"
#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/uuid.h"

#include "base/schema.h"
#include "compat/generated_columns.h"
#include "rules/gc/track/expression.h"
#include "rules/gc/track/immutable.h"

#define MAX_EXPRESSION_BYTES 4096

/* One call to be made as another role */
typedef struct ExpressionCall
{
	Oid table;
	char *text;
	Expression *expression;
	const char *urls;
} ExpressionCall;

/* Parse the text, and refuse anything but a single expression. */
static Node *
parse_raw(const char *text)
{
	const RawStmt *raw;
	const SelectStmt *select;
	const ResTarget *target;

	if (strlen(text) > MAX_EXPRESSION_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("an expression may have at most %d bytes",
					   MAX_EXPRESSION_BYTES));
	raw = linitial(raw_parser(text, RAW_PARSE_PLPGSQL_EXPR));
	select = castNode(SelectStmt, raw->stmt);
	target = select->targetList ? linitial(select->targetList) : NULL;
	if (list_length(select->targetList) != 1 || target->name ||
		select->distinctClause || select->fromClause || select->whereClause ||
		select->groupClause || select->havingClause || select->windowClause ||
		select->sortClause || select->limitCount || select->limitOffset ||
		select->lockingClause)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("\"%s\" is not a column or a single expression", text));
	return target->val;
}

void
expression_check_syntax(const char *text)
{
	(void) parse_raw(text);
}

/* A position in an error is one in the expression, not in the user's query. */
static void
point_at_expression(void *text)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
}

static Node *
analyze(Relation table, const char *text)
{
	ErrorContextCallback context = {error_context_stack, point_at_expression,
									unconstify(char *, text)};
	ParseState *parser = make_parsestate(NULL);
	Node *tree;

	error_context_stack = &context;
	parser->p_sourcetext = text;
	addNSItemToQuery(parser,
					 addRangeTableEntryForRelation(parser, table,
												   AccessShareLock, NULL,
												   false, true),
					 false, true, true);
	tree = transformExpr(parser, parse_raw(text), EXPR_KIND_INDEX_EXPRESSION);
	assign_expr_collations(parser, tree);
	free_parsestate(parser);
	error_context_stack = context.previous;
	return tree;
}

static KeyType
seen_through_domains(Oid declared)
{
	Oid base = getBaseType(declared);
	Oid element = get_element_type(base);

	return (KeyType){OidIsValid(element) ? getBaseType(element) : base,
					 OidIsValid(element)};
}

KeyType
key_type_of(Oid declared)
{
	KeyType type = seen_through_domains(declared);

	switch (type.element)
	{
		case TEXTOID:
		case VARCHAROID:
		case UUIDOID:
		case OIDOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case JSONBOID:
			return type;
		default:
			return (KeyType){InvalidOid};
	}
}

KeyType
url_type_of(Oid declared)
{
	KeyType type = seen_through_domains(declared);

	switch (type.element)
	{
		case TEXTOID:
		case VARCHAROID:
		case JSONOID:
		case XMLOID:
			return (KeyType){TEXTOID, type.is_array};
		case JSONBOID:
			return (KeyType){JSONBOID, type.is_array, .with_members = true};
		default:
			return (KeyType){InvalidOid};
	}
}

/* The SQL that gives the keys in values of this type, which must be able to */
static char *
sql_for_keys(const char *text, Oid declared, const char *urls)
{
	KeyType type = seen_through_domains(declared);

	if (urls && !OidIsValid(url_type_of(declared).element))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("type %s cannot hold URLs", format_type_be(declared)),
				errhint(
					"Use text, varchar, json, jsonb or xml, or an array of one. A cast will do."));
	if (urls)
		return psprintf("reclaim.url_keys(%s, %s)", text,
						quote_literal_cstr(urls));
	if (type.element == JSONOID)
		return psprintf("(%s)::pg_catalog.jsonb%s", text,
						type.is_array ? "[]" : "");
	if (!OidIsValid(key_type_of(declared).element))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("type %s cannot give keys", format_type_be(declared)),
				errhint(
					"Use text, varchar, uuid, oid, an integer type, json or jsonb, or an array of one. A cast will do."));
	return pstrdup(text);
}

/* The functions listed here cannot fail on any value. */
static bool
is_unsafe_function(Oid function, void *context)
{
	switch (function)
	{
		case F_JSONB_OBJECT_FIELD:
		case F_JSONB_OBJECT_FIELD_TEXT:
		case F_JSONB_ARRAY_ELEMENT:
		case F_JSONB_ARRAY_ELEMENT_TEXT:
		case F_JSONB_EXTRACT_PATH:
		case F_JSONB_EXTRACT_PATH_TEXT:
		case F_JSONB_EXISTS:
		case F_TEXTEQ:
		case F_TEXTNE:
		case F_TEXTCAT:
		case F_TEXTIN:
		case F_UUID_OUT:
		case F_INT4OUT:
		case F_INT8OUT:
			return false;
		default:
			return true;
	}
}

/* Could it fail, or run a user's code? */
static bool
is_unsafe(Node *node, void *context)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_List:
		case T_Var:
		case T_Const:
		case T_RelabelType:
		case T_CoalesceExpr:
		case T_CaseExpr:
		case T_CaseWhen:
		case T_BoolExpr:
		case T_NullTest:
		case T_OpExpr:
		case T_FuncExpr:
		case T_CoerceViaIO:
			return check_functions_in_node(node, is_unsafe_function, NULL) ||
				   expression_tree_walker(node, is_unsafe, NULL);
		default:
			return true;
	}
}

/* The attribute numbers, in ascending order */
static List *
columns_read(Node *tree)
{
	Bitmapset *columns = NULL;
	List *attnums = NIL;

	pull_varattnos(tree, 1, &columns);
	for (int i = bms_next_member(columns, -1); i >= 0;
		 i = bms_next_member(columns, i))
		attnums = lappend_int(attnums, i + FirstLowInvalidHeapAttributeNumber);
	return attnums;
}

static Expression *
compile(Oid relation, const char *text, const char *urls)
{
	Relation table = relation_open(relation, NoLock);
	Expression *expression = palloc(sizeof(Expression));
	Node *written = expression->tree = analyze(table, text);
	const List *named = columns_read(written);
	Node *tree;

	if (named == NIL || linitial_int(named) <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("expression \"%s\" must read ordinary columns", text));
	expression->sql = sql_for_keys(text, exprType(written), urls);
	tree = strcmp(expression->sql, text) == 0 ?
			   written :
			   analyze(table, expression->sql);
	tree = expand_virtual_columns(tree, table);

	expression->type = key_type_of(exprType(tree));
	expression->planned = expression_planner((Expr *) copyObject(tree));
	if (contain_mutable_functions((Node *) expression->planned))
		refuse_mutable(table, text, written, expression->planned);
	relation_close(table, NoLock);
	expression->attnums = columns_read(tree);

	/* url_keys() cannot fail on bases that gc_track() has accepted. */
	tree = (Node *) expression->planned;
	if (urls && IsA(tree, FuncExpr))
		tree = linitial(((FuncExpr *) tree)->args);
	expression->is_safe = !is_unsafe(tree, NULL);
	return expression;
}

static void
load(void *arg)
{
	ExpressionCall *call = arg;

	call->expression = compile(call->table, call->text, call->urls);
}

Expression *
expression_with_urls(Oid table, const char *text, const char *urls, Oid owner)
{
	ExpressionCall call = {table, unconstify(char *, text), .urls = urls};

	if (OidIsValid(owner))
		call_as(owner, load, &call);
	else if (strlen(text) < NAMEDATALEN && get_attnum(table, text) > 0)
		return compile(table, quote_identifier(text), urls);
	else
		load(&call);
	return call.expression;
}

Expression *
expression_from_user(Oid table, const char *text)
{
	return expression_with_urls(table, text, NULL, InvalidOid);
}

Expression *
expression_load(Oid table, const char *text, Oid owner)
{
	Assert(OidIsValid(owner));
	return expression_with_urls(table, text, NULL, owner);
}

static void
deparse(void *arg)
{
	ExpressionCall *call = arg;

	/* call_as() restores the setting. */
	set_config_option("quote_all_identifiers", "off", PGC_USERSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	call->text = deparse_expression(call->expression->tree,
									deparse_context_for("t", call->table),
									false, false);
}

char *
expression_text(const Expression *expression, Oid table)
{
	ExpressionCall call = {table, NULL, unconstify(Expression *, expression)};

	call_as(schema_owner(), deparse, &call);
	return call.text;
}

QueryArg
expression_columns(const Expression *expression, Oid table)
{
	KeySet *names = keyset_create();

	foreach_int(attnum, columns_read(expression->tree))
		keyset_add(names, get_attname(table, (AttrNumber) attnum, false));
	return q_keys(names->keys);
}

/* Every string and number in it is a key, at any depth. */
static void
jsonb_keys(KeyType type, Jsonb *document, KeyFunction report, void *arg)
{
	JsonbIterator *iterator = JsonbIteratorInit(&document->root);
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		if (token != WJB_ELEM && token != WJB_VALUE &&
			!(token == WJB_KEY && type.with_members))
			continue;
		if (value.type == jbvString && value.val.string.len > 0)
			report(pnstrdup(value.val.string.val, value.val.string.len), arg);
		else if (value.type == jbvNumeric)
			report(numeric_normalize(value.val.numeric), arg);
	}
}

static void
scalar_keys(KeyType key_type, Datum value, KeyFunction report, void *arg)
{
	Oid type = key_type.element;
	char digits[MAXINT8LEN + 1];
	const char *key = digits;

	if (type == JSONBOID)
	{
		jsonb_keys(key_type, DatumGetJsonbP(value), report, arg);
		return;
	}
	if (type == UUIDOID)
		key = DatumGetCString(DirectFunctionCall1(uuid_out, value));
	else if (type == TEXTOID || type == VARCHAROID)
		key = TextDatumGetCString(value);
	else
		pg_lltoa(type == INT8OID ? DatumGetInt64(value) :
				 type == INT4OID ? DatumGetInt32(value) :
				 type == INT2OID ? DatumGetInt16(value) :
								   (int64) DatumGetObjectId(value),
				 digits);

	/* OID 0 is how an application says "no large object". */
	if ((key[0] != '\0' || key_type.with_empty) &&
		!(type == OIDOID && key[0] == '0'))
		report(key, arg);
}

void
value_keys(KeyType type, Datum value, KeyFunction report, void *arg)
{
	ArrayIterator elements;
	bool isnull;

	if (!type.is_array)
	{
		scalar_keys(type, value, report, arg);
		return;
	}
	elements = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
	while (array_iterate(elements, &value, &isnull))
		if (!isnull)
			scalar_keys(type, value, report, arg);
}

/* Is the key such an integer, written as PostgreSQL prints it? */
static bool
is_integer_between(const char *key, int64 least, int64 most)
{
	char digits[MAXINT8LEN + 1];
	int64 value = strtoll(key, NULL, 10);

	pg_lltoa(value, digits);
	return strcmp(digits, key) == 0 && value >= least && value <= most;
}

static bool
is_uuid(const char *key)
{
	static const char pattern[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

	if (strlen(key) != strlen(pattern))
		return false;
	for (int i = 0; pattern[i]; i++)
		if (!strchr(pattern[i] == '-' ? "-" : "0123456789abcdef", key[i]))
			return false;
	return true;
}

bool
type_can_give(KeyType type, const char *key)
{
	switch (type.element)
	{
		case UUIDOID:
			return is_uuid(key);
		case OIDOID:
			return is_integer_between(key, 1, OID_MAX);
		case INT2OID:
			return is_integer_between(key, PG_INT16_MIN, PG_INT16_MAX);
		case INT4OID:
			return is_integer_between(key, PG_INT32_MIN, PG_INT32_MAX);
		case INT8OID:
			return is_integer_between(key, PG_INT64_MIN, PG_INT64_MAX);
		default:
			return true;
	}
}
