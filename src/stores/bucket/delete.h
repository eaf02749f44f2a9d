/*
 * delete.h
 *		Sending deletes to a bucket's service, many to a request.
 */
#ifndef RECLAIM_STORES_BUCKET_DELETE_H
#define RECLAIM_STORES_BUCKET_DELETE_H

#include "common/bucket/request.h"
#include "model/removal.h"
#include "stores/bucket/store.h"

/* A key, or one version of it */
typedef struct DeleteTarget
{
	const char *key;	 /* with the prefix */
	const char *version; /* may be NULL */
	int64 bytes;

	Outcome outcome;
	const char *reason; /* for a setback */
	bool is_refused;	/* with a setback: no attempt can have deleted it */
} DeleteTarget;

/* The "arg" of a request that deletes several */
typedef struct DeleteGroup
{
	DeleteTarget **targets; /* sorted by delete_target_compare() */
	int count;
} DeleteGroup;

/*
 * Set the outcomes of these DeleteTargets, which either all have a version or
 * have none.  Returns a request that failed if the trouble is the service's;
 * some targets are then left untried.  "meanwhile" may be NULL.
 */
extern const BucketRequest *bucket_delete(const Store *store, Bucket *bucket,
										  const List *targets,
										  void (*meanwhile)(void *),
										  void *arg);

/* For the kinds: the request for one target, and what its reply means */
extern BucketRequest *delete_request(const BucketKind *kind, Bucket *bucket,
									 const DeleteTarget *target);
extern void delete_read_reply(const BucketKind *kind,
							  const BucketRequest *request,
							  DeleteTarget *target);

/* Of two pointers to pointers */
extern int delete_target_compare(const void *a, const void *b);

static inline bool
delete_target_is_gone(const DeleteTarget *target)
{
	return target->outcome != OUTCOME_UNTRIED &&
		   target->outcome != OUTCOME_SETBACK;
}

#endif
