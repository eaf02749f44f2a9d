/*
 * ddl.h
 *		Rows that come under a source without its trigger firing.
 */
#ifndef RECLAIM_RULES_GC_TRACK_DDL_H
#define RECLAIM_RULES_GC_TRACK_DDL_H

#include "rules/gc/track/source.h"

/* Void the fences, and report at "level" the rows that name a deleting key. */
extern void rows_arrived(const Dataset *collection, const Source *source,
						 Oid table, int level);

#endif
