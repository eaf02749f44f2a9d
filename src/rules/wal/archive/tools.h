/*
 * tools.h
 *		Refusing an archive that a backup tool keeps a catalog of.
 */
#ifndef RECLAIM_RULES_WAL_ARCHIVE_TOOLS_H
#define RECLAIM_RULES_WAL_ARCHIVE_TOOLS_H

#include "model/dataset.h"

/* By the store's location, and the files around it */
extern void tools_check_store(const Store *store);

/* By a key that is in the store, and whose name we do not know */
extern void tools_check_key(const Store *store, const char *key);

#endif
