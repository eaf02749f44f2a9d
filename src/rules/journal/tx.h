/*
 * tx.h
 *		Journal transactions: records that count only at their commit.
 */
#ifndef RECLAIM_RULES_JOURNAL_TX_H
#define RECLAIM_RULES_JOURNAL_TX_H

#include "rules/journal/records.h"

/* What a writer reports in one call */
typedef struct RecordReport
{
	Record *records;
	int count;
	NullableDatum *txs; /* each record's; may be NULL if none has one */
} RecordReport;

/*
 * Put aside the records of unfinished transactions, and return those that take
 * effect now.  Adds the transactions' own positives and negatives to "growth".
 */
extern RecordReport transactions_resolve(const Dataset *journal,
										 int64 open_segment,
										 const RecordReport *report,
										 Growth *growth);

#endif
