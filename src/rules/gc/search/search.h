/*
 * search.h
 *		The search for mentions of a collection's condemned keys.
 *
 * A key may be marked only if the last search is finished and recent, began
 * after the key's condemnation had committed, and found no mention of it.  One
 * search serves all keys.  It runs in turns, and keeps its place in
 * reclaim.gc_search, so that any process can go on with it.
 */
#ifndef RECLAIM_RULES_GC_SEARCH_SEARCH_H
#define RECLAIM_RULES_GC_SEARCH_SEARCH_H

#include "model/dataset.h"
#include "rules/gc/keyset.h"

/* The ids of the collections in which a search may be due */
extern List *searches_due(void);

/* Between steps: take a turn, if a search is due or under way. */
extern void search_if_due(const Dataset *collection, Pass *pass);

/*
 * The keys of the condemned ones among these Removals that may not be marked.
 * The first form runs between steps, and takes a turn if they wait for one. It
 * raises the error that stops the search.
 */
extern KeySet *search_for_removals(const Dataset *collection,
								   const List *removals, Pass *pass);
extern KeySet *search_vetoes(const Dataset *collection, const List *removals,
							 const Pass *pass);

extern bool search_is_on(const Dataset *collection);

/* Why the search keeps a condemned key */
extern List *search_holds(const Dataset *collection, const Removal *removal);

/* A new collection's search stays on by default, even if the grace goes. */
extern void search_set_up(const Dataset *collection);

/* What was searched so far no longer counts. */
extern void search_invalidate(const Dataset *collection);

/* For reclaim_alter() and reclaim_forget() */
extern void search_check_rate(const char *value);
extern void search_altered(const Dataset *collection, const char *setting);
extern void search_forget(const Dataset *collection);

#endif
