/*
 * expand.h
 *		Turning the folders in the queue into the keys under them.
 */
#ifndef RECLAIM_RULES_GC_FOLDER_EXPAND_H
#define RECLAIM_RULES_GC_FOLDER_EXPAND_H

#include "model/dataset.h"

/* Between steps, or with no pass in the caller's transaction.  True if any
 * was. */
extern bool folders_expand(const Dataset *collection, Pass *pass);

/* For a dry run: deliver the garbage in the queued folders, or in this one. */
extern void folders_preview(const Dataset *collection, Judgement *judgement);
extern void folder_preview(const Dataset *collection, const char *prefix,
						   Judgement *judgement);

#endif
