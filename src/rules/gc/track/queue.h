/*
 * queue.h
 *		What the judge is to look at: keys, and folders whose keys are wanted.
 */
#ifndef RECLAIM_RULES_GC_TRACK_QUEUE_H
#define RECLAIM_RULES_GC_TRACK_QUEUE_H

#include "model/dataset.h"
#include "rules/gc/keyset.h"

/* Who let go of a key, and when.  All zero: not known. */
typedef struct Loss
{
	int32 by; /* a source's id, or one of these */
	TimestampTz at;
} Loss;

#define LOST_BY_PARTITION (-1)
#define LOST_BY_ORIGINAL (-2) /* the object that it derives from */

/*
 * A folder is queued as one of these bytes and its prefix.  No key looks like
 * that, because none ends in a slash.
 */
#define FOLDER_OF_ROW '\001'  /* a row gained or lost it */
#define FOLDER_DERIVED '\002' /* the key that it derives from is going */

/* SQL: is the "key" of a row of reclaim.gc_queue a folder? */
#define IS_FOLDER_ENTRY \
	" (key > E'\\001' AND key < E'\\003' AND key LIKE '%/') "

extern char *folder_entry(char kind, const char *prefix);

/* What stands in the queue for a source's value, or NULL if it is not valid */
extern const char *queue_entry(const Dataset *collection, const char *value,
							   bool is_prefix);

extern void queue_append(const Dataset *collection, const char *entry,
						 Loss loss);

/* Have the judge look at these Keys.  What is not valid is left out. */
extern void queue_add(const Dataset *collection, const List *keys);
extern void queue_add_lost(const Dataset *collection, const List *keys,
						   Loss loss);

/* Queue the condemned keys under the prefix, for the judge to save.  False:
 * none. */
extern bool queue_condemned_under(const Dataset *collection,
								  const char *prefix);

/*
 * Those of the Keys that are in the queue.  The second form takes them out of
 * it, and sets each one's "reason".
 */
extern KeySet *queue_find(const Dataset *collection, const List *keys);
extern KeySet *queue_take(const Dataset *collection, const List *keys);

#endif
