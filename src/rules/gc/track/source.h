/*
 * source.h
 *		The tracked columns and expressions, and the triggers on their tables.
 */
#ifndef RECLAIM_RULES_GC_TRACK_SOURCE_H
#define RECLAIM_RULES_GC_TRACK_SOURCE_H

#include "base/hold.h"
#include "model/dataset.h"

typedef struct Source
{
	int32 id;
	int32 collection;
	Oid table; /* invalid once it is dropped */
	char *expression;
	char *dropped; /* the name of its table or column, if that went */
	TimestampTz dropped_at;
} Source;

/* What sources_from_rows() expects of reclaim.gc_source s */
#define SOURCE_COLUMNS \
	" s.id, s.collection_id, s.tbl, s.expression, s.dropped, s.dropped_at "

extern List *sources_from_rows(const Rows *rows);
extern List *sources_of(const Dataset *collection);
extern Source *source_get(int32 id);

/* The working sources, of any collection, that cover this table's rows */
extern List *sources_above(Oid table);

/* With its schema, quoted */
extern char *table_name(Oid table);

/* Give this table, and those under it, the triggers that they lack. */
extern void source_watch(const Source *source, Oid table);

/* Drop the source and its triggers. */
extern void source_remove(const Source *source);

/* Call after changing a row of reclaim.gc_source. */
extern void sources_invalidate(void);

/* Why the source's references cannot be trusted, or NULL.  Takes no lock. */
extern Hold *source_problem(const Source *source);

/* The same, if the reason is an incomplete restore */
extern Hold *source_restore_problem(const Source *source);

/* The problems of all its sources */
extern List *collection_problems(const Dataset *collection);

/* Report the first of those, at this level.  Returns true if there is none. */
extern bool collection_check(const Dataset *collection, int level);

#endif
