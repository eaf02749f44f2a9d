/*
 * adopt.h
 *		Taking a store over: by hand in a copy, or by itself after a failover.
 */
#ifndef RECLAIM_PURGE_ADOPT_H
#define RECLAIM_PURGE_ADOPT_H

#include "nodes/pg_list.h"

/*
 * The ids of the user's stores that can follow this database to a new site, or
 * whose binding lacks the site's birth or what pg_reclaim.site_file says.
 * store_rebind() sees to that, between steps.
 */
extern List *stores_to_rebind(int32 only_store);
extern void store_rebind(int32 store);

#endif
