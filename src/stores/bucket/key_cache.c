/*
 * key_cache.c
 *		Shared memory for the keys that credential programs give.
 *
 * Such a program can take longer to start than a writer may wait, so a session
 * uses the keys that the worker or another session got.  They never reach the
 * disk.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "common/s3/credential_process.h"
#include "stores/bucket/key_cache.h"

#define NAME "pg_reclaim keys"

/* NULL unless the library is preloaded */
static KeyCache *cache = NULL;
static LWLock *lock = NULL;

static shmem_request_hook_type next_request_hook = NULL;
static shmem_startup_hook_type next_startup_hook = NULL;

static void
request_cache(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(KeyCache));
	RequestNamedLWLockTranche(NAME, 1);
}

static void
attach_cache(void)
{
	bool found;

	if (next_startup_hook)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	cache = ShmemInitStruct(NAME, sizeof(KeyCache), &found);
	if (!found)
		memset(cache, 0, sizeof(KeyCache));
	lock = &GetNamedLWLockTranche(NAME)->lock;
	LWLockRelease(AddinShmemInitLock);
}

void
key_cache_request_memory(void)
{
	Assert(process_shared_preload_libraries_in_progress);
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_cache;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_cache;
}

KeyCache *
shared_key_cache_lock(void)
{
	if (cache)
		LWLockAcquire(lock, LW_EXCLUSIVE);
	return cache;
}

void
shared_key_cache_unlock(void)
{
	LWLockRelease(lock);
}
