/*
 * catalog.h
 *		The regions of a keyspace of files, and their files.
 */
#ifndef RECLAIM_RULES_REGION_CATALOG_H
#define RECLAIM_RULES_REGION_CATALOG_H

#include "base/args.h"
#include "model/rule.h"
#include "rules/region/keyspace.h"

/* Of a start or end key, which is indexed */
#define MAX_BOUND_BYTES 1024

/* In one merge */
#define MAX_FILE_REGIONS 1000

/* A NULL key is unbounded. */
static inline QueryArg
q_bound(const bytea *key)
{
	return key ? q_datum(BYTEAOID, PointerGetDatum(key)) : q_null(BYTEAOID);
}

extern void region_insert(const Dataset *keyspace, const char *name,
						  const bytea *start_key, const bytea *end_key);

/* The id of a region that takes files, and will until the transaction ends */
extern int64 region_for_files(const Dataset *keyspace, const char *name);

/* Save a file that was replaced, and return its object; or 0. */
extern int64 region_file_rescue(const Dataset *keyspace, const char *key,
								int64 bytes);

/* "object" is such a one, or 0 for a new file. */
extern void region_file_add(const Dataset *keyspace, int64 region,
							const char *family, const char *key, int64 bytes,
							int64 object);
extern void region_files_replace(const Dataset *keyspace, int64 region,
								 const char *family, const ArrayArg *keys);

/* For file_merge_operations */
extern List *file_regions(const Dataset *keyspace);
extern List *file_regions_span(const Dataset *keyspace, const char *one,
							   const char *other);
extern void file_regions_forget(const Dataset *keyspace);

/* In judge.c */
extern void region_files_judge(const Dataset *keyspace, Judgement *judgement);
extern void region_files_verify(const Dataset *keyspace,
								ProblemFunction report, void *arg);

#endif
