/*
 * counts.h
 *		Segments whose writer keeps its own counts.
 */
#ifndef RECLAIM_JOURNAL_COUNTS_H
#define RECLAIM_JOURNAL_COUNTS_H

#include "core/dataset.h"

/* Add a finished segment.  "negatives" maps keys to numbers. */
extern void counts_report(const Dataset *journal, const char *key,
						  int64 positives, Jsonb *negatives, int64 bytes);

#endif
