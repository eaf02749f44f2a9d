/*
 * folders.h
 *		The folders above the keys that a search is for.
 *
 * A value that is a folder's path and nothing else mentions all in the folder.
 * Inside a longer text, a path is more likely a link to a page.
 */
#ifndef RECLAIM_RULES_GC_SEARCH_FOLDERS_H
#define RECLAIM_RULES_GC_SEARCH_FOLDERS_H

#include "common/search/matcher.h"

/* Folder 0 is the root.  A folder's number is above its parent's. */
typedef struct WantedFolders
{
	NameSet names; /* without their last slash */
	uint32 *parent;
	uint32 count;
} WantedFolders;

extern void folders_init(WantedFolders *folders, size_t max_bytes);

/* Ask before adding a key's. */
extern bool folders_are_full(const WantedFolders *folders);

/* Add those above a key, and return the number of the one that it is in. */
extern uint32 folders_add(WantedFolders *folders, const char *key);

/* Report the one that the value is, or those that its elements or strings are.
 */
extern void folders_read(const WantedFolders *folders, const char *value,
						 size_t length, MentionFunction report, void *arg);

#endif
