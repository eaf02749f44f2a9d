/*
 * inventory.h
 *		The objects at a location.
 *
 * Their keys are kept in a temporary file.  In memory there are the matchers'
 * hashes, and a bit for each.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_SCAN_INVENTORY_H
#define RECLAIM_BIN_PG_RECLAIM_SCAN_INVENTORY_H

#include "bin/pg_reclaim/location.h"
#include "common/bucket/listing.h"
#include "common/search/matcher.h"

/* The objects, or the folders that they are in.  Ids count from 0. */
typedef struct Names
{
	Matcher *matcher;
	uint32 count;
	uint8 *is_named; /* a bit for each */
} Names;

typedef struct Inventory
{
	const Location *location;
	time_t listed_at;
	Names objects;
	Names folders; /* without their last slash */
	bool has_uuids;
	char *shared; /* the folder that all objects are in, or "" */

	/* The rest is private. */
	FILE *file;
	int root;
	int64 spellings;
} Inventory;

extern Inventory *inventory_take(const Location *location);

/* Report the objects that are not named, and are in no folder that is. */
extern void inventory_list_unnamed(const Inventory *inventory,
								   BucketObjectFunction report, void *arg);

/* Is there such an object now?  It may be newer than the listing. */
extern bool inventory_has_gained(const Inventory *inventory, const char *key);

#define bits_create(count) ((uint8 *) pg_malloc0((count) / 8 + 1))
#define bit_set(bits, n) ((bits)[(n) / 8] |= 1 << (n) % 8)
#define bit_is_set(bits, n) (((bits)[(n) / 8] & 1 << (n) % 8) != 0)

#endif
