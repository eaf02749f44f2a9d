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
	bool with_empty;   /* the empty string is reported too */
	bool with_members; /* and so are the names of JSON's members */
} KeyType;

typedef struct Expression
{
	Node *tree;	   /* as it was written */
	Expr *planned; /* as it is run */
	char *sql;	   /* likewise */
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

/*
 * The same, for the keys in its URLs.  "urls" is the literal of an array of
 * bases, or NULL.  Without an owner, the text is a user's.
 */
extern Expression *expression_with_urls(Oid table, const char *text,
										const char *urls, Oid owner);

/* Refuse text that could be an expression on no table. */
extern void expression_check_syntax(const char *text);

/* Its canonical text, which means the same under any search_path */
extern char *expression_text(const Expression *expression, Oid table);

/* The names of the columns that it reads, as a text[] */
extern QueryArg expression_columns(const Expression *expression, Oid table);

/* Its element is invalid if a value of this type cannot give keys. */
extern KeyType key_type_of(Oid type);

/* The same for a type whose values may hold URLs */
extern KeyType url_type_of(Oid type);

static inline bool
type_gives_many(KeyType type)
{
	return type.is_array || type.element == JSONBOID;
}

/* Report each key in a value that is not NULL. */
extern void value_keys(KeyType type, Datum value, KeyFunction report,
					   void *arg);

/* Could a value of this type give this key? */
extern bool type_can_give(KeyType type, const char *key);

#endif
