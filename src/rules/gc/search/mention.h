/*
 * mention.h
 *		The mentions that were found, and the holds that they are.
 */
#ifndef RECLAIM_RULES_GC_SEARCH_MENTION_H
#define RECLAIM_RULES_GC_SEARCH_MENTION_H

#include "rules/gc/search/finding.h"

/* Record a finding for these Keys, which have their sizes if it is a sweep's. */
extern void mentions_record(const Dataset *collection, const Finding *finding,
							const List *keys, bool by_sweep);

/* A sweep is about to look at every object that is not condemned. */
extern void mentions_forget_swept(const Dataset *collection);

/* These Keys are gone, or have a reference. */
extern void mentions_forget(const Dataset *collection, const List *keys);

/* Those of the Keys that are mentioned */
extern KeySet *mentions_find(const Dataset *collection, const List *keys);

/*
 * The Holds on a condemned key, or on one that a sweep left.  The second sets
 * *bytes.
 */
extern List *mention_holds(const Dataset *collection, const char *key);
extern List *swept_mention_holds(const Dataset *collection, const char *key,
								 int64 *bytes);

/* The statement to paste for a finding on this key */
extern const char *mention_hint(const Dataset *collection,
								const Finding *finding, const char *key);

#endif
