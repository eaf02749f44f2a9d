/*
 * arrival.h
 *		Rows that come under a source without its trigger firing.
 */
#ifndef RECLAIM_RULES_GC_TRACK_ARRIVAL_H
#define RECLAIM_RULES_GC_TRACK_ARRIVAL_H

#include "rules/gc/track/source.h"

/* Void the fences, and treat the table's rows as if they were being inserted. */
extern void rows_arrived(const Dataset *collection, const Source *source,
						 Oid table);

/* Void the fences, and warn of the rows that name a deleting key. */
extern void source_arrived(const Dataset *collection, const Source *source);

/* For the judge: queue the condemned keys that the new sources name. */
extern void new_sources_settle(const Dataset *collection, bool yields);

#endif
