/*
 * credential_process.h
 *		Keys from a program, as AWS's setting credential_process defines it.
 */
#ifndef RECLAIM_COMMON_S3_CREDENTIAL_PROCESS_H
#define RECLAIM_COMMON_S3_CREDENTIAL_PROCESS_H

#include <time.h>

#include "common/sha2.h"

#include "common/bucket/credentials.h"

/* What a program printed */
typedef struct CachedKeys
{
	char command_hash[PG_SHA256_DIGEST_STRING_LENGTH];
	time_t renew_at;
	char output[16 * 1024];
} CachedKeys;

/* All zeros at first */
typedef struct KeyCache
{
	CachedKeys entries[8];
} KeyCache;

#ifndef FRONTEND
/* The server's processes share a cache.  NULL: this one must have its own. */
extern KeyCache *shared_key_cache_lock(void);
extern void shared_key_cache_unlock(void);
#endif

/* Run the command if need be.  Errors call it by "name". */
extern Credentials credential_process_keys(const char *command,
										   const char *name, int timeout_ms);

/* Have the command run again when its keys are next needed. */
extern void credential_process_forget(const char *command);

#endif
