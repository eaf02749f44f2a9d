/*
 * key_cache.h
 *		Shared memory for the keys that credential programs give.
 */
#ifndef RECLAIM_STORES_BUCKET_KEY_CACHE_H
#define RECLAIM_STORES_BUCKET_KEY_CACHE_H

/* While the library is preloaded */
extern void key_cache_request_memory(void);

#endif
