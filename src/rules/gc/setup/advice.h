/*
 * advice.h
 *		What gc_track() tells a user about a new source.
 */
#ifndef RECLAIM_RULES_GC_SETUP_ADVICE_H
#define RECLAIM_RULES_GC_SETUP_ADVICE_H

#include "rules/gc/track/source.h"

/* The caller has locked its table.  Reads a few rows only. */
extern void advise_on_source(const Dataset *collection, const Source *source);

#endif
