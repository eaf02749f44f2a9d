/*
 * arguments.h
 *		Reading the arguments that the wal's SQL functions share.
 */
#ifndef RECLAIM_RULES_WAL_ARGUMENTS_H
#define RECLAIM_RULES_WAL_ARGUMENTS_H

#include "base/args.h"
#include "model/dataset.h"

/* The first argument, which must not be an archive */
extern Dataset *arg_wal_with_regions(FunctionCallInfo fcinfo);

extern int64 arg_seq(FunctionCallInfo fcinfo, int n, const char *what);
extern int64 checked_seq(int64 seq, const char *what);

/* A list of names that is not empty */
extern List *arg_families(FunctionCallInfo fcinfo, int n);
extern void check_family_count(int count);

/* The rows (name text, id bigint) of a JSON object; an id may be NULL. */
extern const Rows *arg_seqs(FunctionCallInfo fcinfo, int n);

#endif
