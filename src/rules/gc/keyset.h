/*
 * keyset.h
 *		A set of keys, with what is known about each.
 */
#ifndef RECLAIM_RULES_GC_KEYSET_H
#define RECLAIM_RULES_GC_KEYSET_H

#include "base/query.h"
#include "compat/foreach.h"

typedef enum Fence
{
	FENCE_NONE,
	FENCE_CONDEMNED,
	FENCE_DELETING,
	FENCE_DELETED,
} Fence;

typedef struct Key
{
	char *text;
	int64 bytes;
	TimestampTz modified;
	int64 count; /* of references, where they are counted */

	/* Why a trace has it.  With none of these, it only links to others. */
	bool is_subject; /* a verdict is wanted */
	bool is_parent;	 /* of a derived object */
	bool was_queued;
	const char *reason; /* how it came to be queued */

	/* What the trace found */
	bool was_probed;	/* for roots */
	bool was_looked_up; /* among the fences */
	bool is_rooted;		/* a row, alias or session names it */
	bool links_out;
	Fence fence;
	int64 object;	  /* if it is fenced */
	List *dependents; /* the Keys that live as long as it does */
	struct Key *parent;
	bool has_originals; /* they have been looked for */
	List *originals; /* the Keys that it may derive from by derived_prefix */
	struct Key *origin; /* the start of the chain that holds it, or NULL */
	struct Key *held_by;
	List *references;
} Key;

typedef struct KeySet
{
	List *keys; /* in the order in which they were added */
	struct keymap_hash *map;
	MemoryContext memory;
} KeySet;

typedef void (*KeyFunction)(const char *key, void *arg);

extern KeySet *keyset_create(void);
extern Key *keyset_add(KeySet *set, const char *text);
extern Key *keyset_find(const KeySet *set, const char *text);

/* Add the first column of each row. */
extern KeySet *keyset_add_rows(KeySet *set, const Rows *rows);

/* keyset_add() as a KeyFunction */
extern void keyset_collect(const char *key, void *set);

/* A list of Keys as a text[] */
extern QueryArg q_keys(const List *keys);

#endif
