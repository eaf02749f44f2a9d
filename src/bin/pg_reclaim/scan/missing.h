/*
 * missing.h
 *		The objects that rows name, and that are not there.
 */
#ifndef RECLAIM_BIN_PG_RECLAIM_SCAN_MISSING_H
#define RECLAIM_BIN_PG_RECLAIM_SCAN_MISSING_H

#include "bin/pg_reclaim/scan/inventory.h"
#include "bin/pg_reclaim/scan/references.h"

typedef void (*MissingFunction)(const char *key, const FoundSource *source,
								void *arg);

/* Report each key once, and set each source's count. */
extern void missing_find(PGconn *connection, const Inventory *inventory,
						 Discovery *discovery, MissingFunction report,
						 void *arg);

#endif
