/*
 * unexplained.h
 *		The folders in which gc_discover() found nothing that a row names.
 */
#ifndef RECLAIM_RULES_GC_SETUP_UNEXPLAINED_H
#define RECLAIM_RULES_GC_SETUP_UNEXPLAINED_H

#include "common/search/store_index.h"

/* "is_whole": every row was read. */
extern void warn_of_unexplained(const StoreIndex *index, bool is_whole);

#endif
