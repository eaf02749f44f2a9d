/*
 * inventory.h
 *		The objects at a location.
 *
 * Their keys are kept in a temporary file.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_SCAN_INVENTORY_H
#define RECLAIM_BIN_PG_RECLAIM_SCAN_INVENTORY_H

#include "bin/pg_reclaim/location.h"
#include "common/bucket/listing.h"
#include "common/search/store_index.h"

typedef struct Inventory
{
	const Location *location;
	time_t listed_at;
	uint32 count;
	StoreIndex *index;
	char *shared; /* the folder that all objects are in, or "" */

	/* The rest is private. */
	FILE *file;
	int root;
	int64 spellings;
	struct SymbolicLink *links;
	uint32 nlinks;
} Inventory;

extern Inventory *inventory_take(const Location *location);

/* Report the objects that are not named, and are in no folder that is. */
extern void inventory_list_unnamed(const Inventory *inventory,
								   BucketObjectFunction report, void *arg);

/* Is there such an object now?  It may be newer than the listing. */
extern bool inventory_has_gained(const Inventory *inventory, const char *key);

#endif
