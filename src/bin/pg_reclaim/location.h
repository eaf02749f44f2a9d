/*
 * location.h
 *		The folder or bucket that a command line names.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_LOCATION_H
#define RECLAIM_BIN_PG_RECLAIM_LOCATION_H

#include "bin/pg_reclaim/options.h"
#include "common/bucket/bucket.h"

typedef struct Location
{
	const char *kind; /* of store */
	const char *text; /* as a store would have it */
	Bucket *bucket;	  /* NULL: it is a folder */
} Location;

/* Exits if it is malformed, or is a folder that does not exist. */
extern Location location_parse(const Arguments *arguments);

/* Could a store here delete an object of this name? */
extern bool location_allows_key(const Location *location, const char *key);

#endif
