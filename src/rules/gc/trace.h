/*
 * trace.h
 *		Which of a batch of keys does something hold?
 *
 * A trace has subjects, and the keys around them that matter.  A subject is
 * held if it can be reached, through links and parent_key, from
 *
 * - a key that a row, an alias or a session names; or
 * - a source of a link that is no subject and is not condemned.
 *
 * So when the subjects are all that a lost key leads to, what is not held is
 * garbage, cycles included, and no other part of the graph is read.
 */
#ifndef RECLAIM_RULES_GC_TRACE_H
#define RECLAIM_RULES_GC_TRACE_H

#include "rules/gc/reference_query.h"

typedef struct Trace
{
	ReferenceQuery ref_query;
	KeySet *set;
} Trace;

extern Trace *trace_begin(const Dataset *collection, bool yields);
extern Key *trace_add(Trace *trace, const char *subject);
extern List *trace_subjects(const Trace *trace);

/*
 * Make subjects of what the present ones lead to.  Returns the new ones. Under
 * a key that is rooted and was never condemned, nothing has changed.
 */
extern List *trace_add_descendants(Trace *trace);

/* Set each subject's "parent" by parent_key, and theirs in turn. */
extern void trace_add_parent_keys(Trace *trace);

/* Make subjects of all that leads to them, so that only roots hold. */
extern void trace_add_ancestors(Trace *trace);

/* Set each key's fence, and the "origin" of those that are held. */
extern void trace_run(Trace *trace);

/* Take this key to be held too, and so all that depends on it. */
extern void trace_hold(Key *origin);

/* The collection's parent_key in its one form, or NULL; refuses a bad one. */
extern char *parent_key_from_user(const char *text);
extern char *parent_key_of(const Dataset *collection);

#endif
