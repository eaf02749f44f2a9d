/*
 * reference_query.h
 *		Who refers to these keys, in this database and on the nodes?
 *
 * The judge, the sweep, explain and the purge all ask here, and need not know
 * whether the collection has nodes.
 */
#ifndef RECLAIM_RULES_GC_REFERENCE_QUERY_H
#define RECLAIM_RULES_GC_REFERENCE_QUERY_H

#include "model/dataset.h"
#include "rules/gc/keyset.h"
#include "rules/gc/reference.h"

typedef struct ReferenceQuery
{
	const Dataset *collection;
	bool yields;		  /* fail rather than keep DDL waiting */
	bool ignores_expired; /* sessions that the next pass will end */
	bool has_scanned;	  /* set when a whole table had to be read */
} ReferenceQuery;

/* Returns References to a list of Keys.  Leaves no tracked table locked. */
extern List *reference_query(ReferenceQuery *ref_query, Question question,
							 const List *keys);

/* The same for this database alone: a node's answer to its coordinator */
extern List *reference_query_local(ReferenceQuery *ref_query,
								   Question question, const List *keys);

#endif
