/*
 * fence.h
 *		The writers' side of the protocol.
 */
#ifndef RECLAIM_RULES_GC_TRACK_FENCE_H
#define RECLAIM_RULES_GC_TRACK_FENCE_H

#include "model/dataset.h"
#include "rules/gc/keyset.h"
#include "rules/gc/track/queue.h"
#include "rules/gc/track/source.h"
#include "rules/gc/track/valid_key.h"

/* One statement's changes to a collection's references */
typedef struct Writer Writer;

/* What a Writer needs to know of a source.  All zero: it writes to no table. */
typedef struct WriterRules
{
	int32 source;
	Oid table; /* a replicated row is reported, not refused */
	bool is_prefix;
	bool allows_deleted;
} WriterRules;

static inline WriterRules
writer_rules(const Source *source, Oid table)
{
	return (WriterRules){source->id, table, source->is_prefix,
						 source->allows_deleted};
}

extern Writer *writer_begin_on(const Dataset *collection, WriterRules rules);

#define writer_begin(collection) writer_begin_on(collection, (WriterRules){0})

/*
 * These are KeyFunctions on a Writer, and ignore what cannot be a key. Gaining
 * rescues a condemned key, and refuses one that is deleting or deleted.
 * Claiming is the same, but lets a deleted key be used again.
 */
extern void writer_gain(const char *key, void *writer);
extern void writer_claim(const char *key, void *writer);
extern void writer_lose(const char *key, void *writer);

/* Set each Key's fence and object. */
extern void fences_read(const Dataset *collection, const List *keys);

/*
 * References may be appearing unseen, so nothing that was verified before this
 * transaction ends may be marked.
 */
extern void fences_void(const Dataset *collection);

/* A step of its own, before verifying: forget that they were voided. */
extern void fences_renew(const Dataset *collection);

/* In the step that marks: has nothing voided them since, and nothing will? */
extern bool fences_stand(const Dataset *collection);

/*
 * The keys that a writer would refuse or rescue, and some more; or NULL if
 * there are over "limit".
 */
extern KeySet *keys_fenced_or_deleted(const Dataset *collection, int limit);

/* Those that are marked as deleting, here or on the coordinator */
extern KeySet *keys_being_deleted(const Dataset *collection);

#endif
