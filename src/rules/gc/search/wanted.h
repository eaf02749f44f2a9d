/*
 * wanted.h
 *		The keys that a search is for, with what the store has beside them.
 */
#ifndef RECLAIM_RULES_GC_SEARCH_WANTED_H
#define RECLAIM_RULES_GC_SEARCH_WANTED_H

#include "common/search/matcher.h"
#include "model/dataset.h"
#include "rules/gc/search/folders.h"
#include "runtime/step.h"

/* In a Mention's id: the name is that of a symbolic link to the key. */
#define THROUGH_LINK (1U << 30)

/* Keys are numbered from 0.  All of it fits in maintenance_work_mem. */
typedef struct Wanted
{
	MemoryContext memory;
	Matcher *matcher;
	int64 *tags; /* the caller's, by number */
	WantedFolders folders;
	uint32 *folder_of; /* by number */
	uint32 count;
	uint32 room;
	bool has_uuids;
	bool has_integers; /* they are large objects */
	bool keys_exist;   /* nothing lists them, so they are taken to */
} Wanted;

/*
 * Run "function" as a step, or else in a subtransaction that is rolled back.
 * Either way, it leaves no table locked.
 */
extern void run_briefly(bool in_steps, StepFunction function, void *arg);

/* Its memory is a child of the current context. */
extern Wanted *wanted_begin(const Store *store, int64 expected, bool in_steps);
extern bool wanted_is_full(const Wanted *wanted);
extern void wanted_add(Wanted *wanted, const char *key, int64 tag);

/* After the last key: learn which other objects and links the store has. */
extern void wanted_complete(Wanted *wanted, const Dataset *collection,
							bool in_steps);

#endif
