/*
 * columns.h
 *		The columns that can carry a key, as plain SQL that any server runs.
 */
#ifndef RECLAIM_COMMON_SEARCH_COLUMNS_H
#define RECLAIM_COMMON_SEARCH_COLUMNS_H

/* What a column holds, with domains seen through */
typedef enum ColumnKind
{
	COLUMN_TEXT = 't', /* text or varchar */
	COLUMN_CAST = 'c', /* needs a cast to be tracked: char(n), citext, xml */
	COLUMN_JSON = 'j',
	COLUMN_JSONB = 'b',
	COLUMN_UUID = 'u',
	COLUMN_INTEGER = 'i', /* oid too */
	COLUMN_OTHER = 'o',	  /* can only be read: an enum, an array of rows */
} ColumnKind;

/* A column, or a field of a composite one */
typedef struct SearchColumn
{
	Oid table;
	const char *from;		/* what to put after FROM; NULL: it has no rows */
	const char *root;		/* the table to track: for a partition, its root */
	const char *name;		/* the column's, unquoted */
	const char *expression; /* gives its value */
	ColumnKind kind;
	bool is_array;
	const char *fallback; /* the text of its default, or NULL */
	const char *problem;  /* why it cannot be read, or NULL */
	int64 pages;		  /* of the table, by the statistics */
} SearchColumn;

#define SEARCH_COLUMN_FIELDS 7

/*
 * A query for all such columns outside the system's schemas and ours, by table
 * OID.  It goes by the current user's rights, locks no table, and gives text.
 * Run it with a search_path of pg_catalog.
 *
 * "ignored" is NULL, or a query for the (table, column) pairs to leave out,
 * here and in the tables below.  A NULL column stands for all.
 */
extern char *search_columns_sql(bool with_uuids, bool with_integers,
								const char *ignored);

/* From a row of that query.  Keeps the pointers. */
extern SearchColumn search_column_from(char *const *fields);

/* The text as an SQL literal */
extern char *sql_literal(const char *text);

#endif
