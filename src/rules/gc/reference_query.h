/*
 * reference_query.h
 *		The questions that a collection's nodes answer about a batch of keys.
 */
#ifndef RECLAIM_RULES_GC_REFERENCE_QUERY_H
#define RECLAIM_RULES_GC_REFERENCE_QUERY_H

#include "model/dataset.h"
#include "rules/gc/keyset.h"

typedef enum Question
{
	ASK_ROOTED,		/* which of them a row, alias or session names */
	ASK_REFERENCES, /* all that names each, links too, described and counted */
	ASK_LINKS_INTO, /* the links to them; the holder is the source */
	ASK_DESCENDANTS,
	ASK_ANCESTORS,
	ASK_ALL_LINKS, /* whatever the keys */
} Question;

typedef struct Reference
{
	const char *key;
	const char *kind; /* row, alias, session or link */
	const char *holder;
	const char *detail;
	int64 count;
	TimestampTz since;
	const char *node; /* NULL: this one */
} Reference;

typedef struct ReferenceQuery
{
	const Dataset *collection;
	bool yields;		  /* see Lookup */
	bool ignores_expired; /* sessions that the next pass will end */
	bool has_scanned;	  /* set when a whole table had to be read */
} ReferenceQuery;

/* Returns Answers, about a list of Keys.  Leaves no tracked table locked. */
extern List *reference_query(ReferenceQuery *ref_query, Question question,
							 const List *keys);

/* The same of this node alone */
extern List *reference_query_local(ReferenceQuery *ref_query,
								   Question question, const List *keys);

extern List *add_answer(List *answers, Reference answer);

/* From rows of (key, kind, holder, detail, since) */
extern List *answers_from(const Rows *rows);

/* Run it in a subtransaction and roll that back, which lets go of its locks. */
extern void run_and_unlock(void (*function)(void *), void *arg);

#endif
