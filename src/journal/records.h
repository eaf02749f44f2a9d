/*
 * records.h
 *		Turning a writer's records into positives and negatives.
 */
#ifndef RECLAIM_JOURNAL_RECORDS_H
#define RECLAIM_JOURNAL_RECORDS_H

#include "core/dataset.h"

typedef enum Op
{
	OP_ADD,
	OP_UPDATE,
	OP_DELETE,
	OP_PUT, /* a delete, if the record is live, and an add */
} Op;

typedef struct Record
{
	int64 id;
	int32 bytes;
	int32 position; /* in the caller's batch */
	Op op;
} Record;

/* Append records to the open segment.  Reorders the array. */
extern void records_append(const Dataset *journal, const char *key,
						   int64 segment, Record *records, int count);

#endif
