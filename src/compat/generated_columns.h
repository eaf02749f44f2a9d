/*
 * generated_columns.h
 *		Generated columns, on every version of PostgreSQL.
 */
#ifndef RECLAIM_COMPAT_GENERATED_COLUMNS_H
#define RECLAIM_COMPAT_GENERATED_COLUMNS_H

#include "nodes/parsenodes.h"
#include "rewrite/rewriteHandler.h"

/* From 18, a column can be virtual: rows lack it, and readers compute it. */
static inline Node *
expand_virtual_columns(Node *expression, Relation table)
{
#if PG_VERSION_NUM >= 180000
	return expand_generated_columns_in_expr(copyObject(expression), table, 1);
#else
	return expression;
#endif
}

/* From 17, ALTER COLUMN ... SET EXPRESSION rewrites a column's values. */
static inline bool
is_set_expression(const AlterTableCmd *command)
{
#if PG_VERSION_NUM >= 170000
	return command->subtype == AT_SetExpression;
#else
	return false;
#endif
}

#endif
