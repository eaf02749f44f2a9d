/*
 * listing.h
 *		Any number of keys in bytewise order, in bounded memory.
 *
 * What does not fit in a few megabytes goes to a temporary file, so a Listing
 * lives within one transaction.  Fill it first, then read it once.
 */
#ifndef RECLAIM_MODEL_LISTING_H
#define RECLAIM_MODEL_LISTING_H

#include "model/kind.h"

typedef struct Listing Listing;

extern Listing *listing_begin(void);
extern void listing_add(Listing *listing, const Listed *entry);
extern int64 listing_count(const Listing *listing);
extern void listing_end(Listing *listing);

/*
 * All that is in a store whose kind can list.  Names that could not be keys
 * are left out; if "strays" is given they go there, escaped into valid text.
 */
extern Listing *listing_of_store(const Store *store, Listing *strays);

/*
 * The same, from a user's table with the columns key (text, or bytea for any
 * name), bytes and modified.  It is read with the user's rights.
 */
extern Listing *listing_of_table(const Store *store, Oid table,
								 Listing *strays);

/* Each key comes once.  The entry is valid until the next call. */
extern const Listed *listing_next(Listing *listing);

/* Skip ahead to this key; NULL if it is not there.  Ask in ascending order. */
extern const Listed *listing_find(Listing *listing, const char *key);

/*
 * Read a listing against a scan of (key text, bytes bigint, must_exist bool)
 * that is in the order of key COLLATE "C", and may repeat a key.  Entries that
 * the scan lacks are added to "unknown".  Keys that must exist and are not
 * listed are added to "absent", unless that is NULL.  Closes the scan.
 */
extern void listing_compare(Listing *listing, QueryScan *known,
							Listing *unknown, Listing *absent);

#endif
