/*
 * tx.h
 *		Journal transactions: records that count only at their commit.
 */
#ifndef RECLAIM_JOURNAL_TX_H
#define RECLAIM_JOURNAL_TX_H

#include "journal/records.h"

/* What a writer reports in one call */
typedef struct Report
{
	Record *records;
	int count;
	NullableDatum *txs; /* each record's; may be NULL if none has one */
} Report;

/*
 * Put aside the records of unfinished transactions, and return those that take
 * effect now.  Adds the transactions' own positives and negatives to "growth".
 */
extern Report transactions_resolve(const Dataset *journal, int64 open_segment,
								   const Report *report, Growth *growth);

#endif
