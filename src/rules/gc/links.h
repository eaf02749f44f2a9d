/*
 * links.h
 *		The links between objects that this database has.
 */
#ifndef RECLAIM_RULES_GC_LINKS_H
#define RECLAIM_RULES_GC_LINKS_H

#include "model/dataset.h"
#include "rules/gc/keyset.h"
#include "rules/gc/reference.h"

/* Answer a question about links, as a list of References. */
extern List *links_find(const Dataset *collection, Question question,
						const List *keys);

/* Drop the links from and to these deleted Keys.  True if one held another. */
extern bool links_remove(const Dataset *collection, const List *gone);

#endif
