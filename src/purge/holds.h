/*
 * holds.h
 *		Every hold on every object: the rule's and the core's together.
 */
#ifndef RECLAIM_PURGE_HOLDS_H
#define RECLAIM_PURGE_HOLDS_H

#include "model/dataset.h"
#include "model/judgement.h"

/* The verdict has at least one hold.  "is_garbage": the rule has let it go. */
typedef void (*HoldFunction)(const Verdict *verdict, bool is_garbage,
							 void *arg);

/*
 * "key" may be NULL, for all objects.  Unless "most" is 0, only so many live
 * objects of a dataset are reported, and as many others, in no order.
 */
extern void holds_of_dataset(const Dataset *dataset, const char *key,
							 int64 most, HoldFunction report, void *arg);
extern void holds_of_store(const Store *store, const char *key, int64 most,
						   HoldFunction report, void *arg);

/* A size in words, as pg_size_pretty() gives it */
extern char *pretty_bytes(int64 bytes);

#endif
