/*
 * foreach.h
 *		Looping over a List of pointers, on every version of PostgreSQL.
 */
#ifndef RECLAIM_COMPAT_FOREACH_H
#define RECLAIM_COMPAT_FOREACH_H

#include "nodes/pg_list.h"

#if PG_VERSION_NUM < 170000

#define foreach_value(type, var, list, get) \
	for (type var = 0, *var##_once = (void *) 1; var##_once; \
		 var##_once = NULL) \
		for (ForEachState var##__state = {(list), 0}; \
			 var##__state.i < list_length(var##__state.l) && \
			 (var = get(var##__state.l, var##__state.i), true); \
			 var##__state.i++)

#define foreach_ptr(type, var, list) foreach_value(type *, var, list, list_nth)
#define foreach_int(var, list) foreach_value(int, var, list, list_nth_int)
#define foreach_oid(var, list) foreach_value(Oid, var, list, list_nth_oid)

#endif

#endif
