/*
 * conflict.h
 *		Replicated rows that a trigger of ours would have refused.
 */
#ifndef RECLAIM_MODEL_REPLICATION_CONFLICT_H
#define RECLAIM_MODEL_REPLICATION_CONFLICT_H

/*
 * If this process applies replicated changes, report the row and return true:
 * the caller lets it in.  "subject" is a store, or a dataset without one.
 * "problem" completes "a replicated row ...", and "key" may be NULL.
 */
extern bool conflict_accept(int32 subject, Oid table, const char *problem,
							const char *key);

#endif
