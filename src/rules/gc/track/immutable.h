/*
 * immutable.h
 *		Refusing an expression that is not immutable, with a way to write it.
 */
#ifndef RECLAIM_RULES_GC_TRACK_IMMUTABLE_H
#define RECLAIM_RULES_GC_TRACK_IMMUTABLE_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"

extern void refuse_mutable(Relation table, const char *text, Node *written,
						   Expr *planned);

#endif
