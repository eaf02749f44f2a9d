/*
 * records.h
 *		Turning a writer's records into positives and negatives.
 */
#ifndef RECLAIM_RULES_JOURNAL_RECORDS_H
#define RECLAIM_RULES_JOURNAL_RECORDS_H

#include "rules/journal/catalog.h"

/* The numbers are stored, in reclaim.journal_tx_part. */
typedef enum Op
{
	OP_ADD = 0,
	OP_UPDATE = 1,
	OP_DELETE = 2,
	OP_PUT = 3, /* a delete, if the record is live, and an add */

	/* These are about a transaction, and have no record id. */
	OP_PREPARE,
	OP_COMMIT,
	OP_ROLLBACK,
} Op;

extern const char *const op_names[OP_ROLLBACK + 1];

typedef struct Record
{
	int64 id;
	int64 segment; /* that holds it */
	int32 bytes;
	int32 position; /* in the order in which records take effect */
	Op op;
} Record;

/*
 * Let records take effect, and add their positives and negatives to the open
 * segment's growth.  Reorders the array.
 */
extern void records_apply(const Dataset *journal, int64 open_segment,
						  Record *records, int count, Growth *growth);

/* Give the shares in these segments, whose ids ascend, to another. */
extern void records_move(const Dataset *journal, const int64 *from, int count,
						 int64 to);

#endif
