/*
 * source.h
 *		The tracked columns and expressions, and the triggers on their tables.
 */
#ifndef RECLAIM_RULES_GC_TRACK_SOURCE_H
#define RECLAIM_RULES_GC_TRACK_SOURCE_H

#include "base/schema.h"
#include "model/dataset.h"
#include "rules/gc/track/expression.h"

typedef struct Source
{
	int32 id;
	int32 collection;
	Oid table; /* invalid once it is dropped */
	char *expression;
	char *dropped; /* the name of its table or column, if that went */
	TimestampTz dropped_at;
	char *urls; /* the literal of an array of bases, or NULL */
	bool is_prefix;
	bool allows_deleted;
	bool gave_many;	  /* when it was tracked, it was JSON or an array */
	bool is_matched;  /* gc_track_matching() tracked it */
	bool was_renamed; /* its table has had another name since */
} Source;

/* The Sources for the rest of a query, which reads reclaim.gc_source s */
#define sources_query(rest, ...) \
	sources_from_rows( \
		schema_version() == SCHEMA_OLDER ? \
			query("SELECT" FIRST_SOURCE_COLUMNS \
				  ", NULL, NULL, NULL, NULL, NULL, NULL " rest, \
				  __VA_ARGS__) : \
			query("SELECT" FIRST_SOURCE_COLUMNS LATER_SOURCE_COLUMNS rest, \
				  __VA_ARGS__))
#define FIRST_SOURCE_COLUMNS \
	" s.id, s.collection_id, s.tbl, s.expression, s.dropped, s.dropped_at"
#define LATER_SOURCE_COLUMNS \
	", s.urls::text, s.prefix, s.on_deleted = 'allow', s.gave_many, s.is_matched," \
	" cardinality(s.names) > 1 "

/* SQL: the name of a table as table_name() gives it */
#define SQL_TABLE_NAME(oid) \
	" (pg_identify_object('pg_class'::regclass, " oid ", 0)).identity "

extern List *sources_from_rows(const Rows *rows);
extern List *sources_of(const Dataset *collection);
extern Source *source_get(int32 id);

/* What gives its keys in its table, or in one under it, which is locked */
extern Expression *source_expression(const Source *source, Oid table,
									 Oid owner);

/* "file of table public.photos" */
extern char *source_name(const Source *source);

/* The call that tracks the same in this table */
extern char *source_statement(const Source *source, const char *table);

/* The working sources, of any collection, that cover this table's rows */
extern List *sources_above(Oid table);

/* With its schema, quoted */
extern char *table_name(Oid table);

/* Give this table, and those under it, the triggers that they lack. */
extern void source_watch(const Source *source, Oid table);

/* Is the present DDL that of source_watch()? */
extern bool source_is_being_watched(void);

/* What is wrong with its triggers, or NULL.  Takes no lock. */
extern Hold *source_trigger_problem(const Source *source);

/* Drop the source and its triggers. */
extern void source_remove(const Source *source);

/* Call after changing a row of reclaim.gc_source. */
extern void sources_invalidate(void);

/* Counts the changes to tables, functions and sources that we have heard of. */
extern uint64 catalog_version(void);

/*
 * problem.c
 */

/* Why the source's references cannot be trusted, or NULL.  Waits for no lock. */
extern Hold *source_problem(const Source *source);

/* The same, if the reason is an incomplete restore */
extern Hold *source_restore_problem(const Source *source);

/* Has a change of a column's type, or a dropped function, broken it? */
extern Hold *source_expression_problem(const Source *source);

/* Has a table that is not tracked taken a former name of the source's? */
extern Hold *source_successor(const Source *source);

/* Tell the user whose DDL has just caused this problem, if it is not NULL. */
extern void problem_announce(int32 collection, const Hold *problem);

/* The problems of all its sources */
extern List *collection_problems(const Dataset *collection);

/* Report the first of those, at this level.  Returns true if there is none. */
extern bool collection_check(const Dataset *collection, int level);

#endif
