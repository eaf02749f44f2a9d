/*
 * expression.h
 *		A column or an expression that gives keys.
 */
#ifndef RECLAIM_RULES_GC_TRACK_EXPRESSION_H
#define RECLAIM_RULES_GC_TRACK_EXPRESSION_H

#include "nodes/primnodes.h"

#include "rules/gc/keyset.h"

/* What its values are, with domains seen through */
typedef struct KeyType
{
	Oid element;
	bool is_array;
} KeyType;

typedef struct Expression
{
	Node *tree;	   /* as it was written */
	Expr *planned; /* as it is run */
	KeyType type;
	List *attnums; /* of the columns that it reads */
	bool is_safe;  /* it runs no user's code, and cannot fail */
} Expression;

/*
 * The caller has locked the table.  The first form takes what a user wrote, as
 * that user, and the second what expression_text() gave.  Both refuse all but
 * an immutable expression of a suitable type.
 */
extern Expression *expression_from_user(Oid table, const char *text);
extern Expression *expression_load(Oid table, const char *text, Oid owner);

/* Its canonical text, which means the same under any search_path */
extern char *expression_text(const Expression *expression, Oid table);

/* The names of the columns that it reads, as a text[] */
extern QueryArg expression_columns(const Expression *expression, Oid table);

/* Report each key in a value that is not NULL. */
extern void value_keys(KeyType type, Datum value, KeyFunction report,
					   void *arg);

/* Could a value of this type give this key? */
extern bool type_can_give(KeyType type, const char *key);

#endif
