/*
 * fence.h
 *		The writers' side of the protocol, and the queue that they write to.
 */
#ifndef RECLAIM_RULES_GC_TRACK_FENCE_H
#define RECLAIM_RULES_GC_TRACK_FENCE_H

#include "model/dataset.h"
#include "rules/gc/keyset.h"

/* One statement's changes to a collection's references */
typedef struct Writer Writer;

/* For a table's trigger.  A replicated row is reported, not refused. */
extern Writer *writer_begin_on(const Dataset *collection, Oid table);

#define writer_begin(collection) writer_begin_on(collection, InvalidOid)

/*
 * These are KeyFunctions on a Writer, and ignore what cannot be a key. Gaining
 * rescues a condemned key, and refuses one that is deleting or deleted.
 * Claiming is the same, but lets a deleted key be used again.
 */
extern void writer_gain(const char *key, void *writer);
extern void writer_claim(const char *key, void *writer);
extern void writer_lose(const char *key, void *writer);

extern bool is_valid_key(const Dataset *collection, const char *key);

/* A user's keys, which must all be valid */
extern char *arg_key(const Dataset *collection, FunctionCallInfo fcinfo, int n,
					 const char *what);
extern List *arg_keys(const Dataset *collection, FunctionCallInfo fcinfo,
					  int n, const char *what);

/* Have the judge look at these Keys. */
extern void queue_add(const Dataset *collection, const List *keys);

/* Those of the Keys that are in the queue; the second takes them out of it. */
extern KeySet *queue_find(const Dataset *collection, const List *keys);
extern KeySet *queue_take(const Dataset *collection, const List *keys);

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

/* Those that are marked as deleting, here or on the coordinator */
extern KeySet *keys_being_deleted(const Dataset *collection);

#endif
