/*
 * counts.h
 *		Segments whose writer keeps its own counts.
 */
#ifndef RECLAIM_RULES_JOURNAL_COUNTS_H
#define RECLAIM_RULES_JOURNAL_COUNTS_H

#include "model/dataset.h"

/* Add a finished segment.  "negatives" maps keys to numbers. */
extern void counts_report(const Dataset *journal, const char *key,
						  int64 positives, Jsonb *negatives, int64 bytes);

#endif
