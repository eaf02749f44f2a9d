/*
 * index.h
 *		The index of a table journal's live records.
 *
 * It says where a record's positives are by a place, and not by an object.  So
 * a compaction leaves it as it is: the output covers its inputs' places.
 */
#ifndef RECLAIM_RULES_JOURNAL_TABLE_INDEX_H
#define RECLAIM_RULES_JOURNAL_TABLE_INDEX_H

#include "rules/journal/scan.h"
#include "rules/journal/table/format.h"

/* The positives of one record at one place */
typedef struct Holding
{
	RecordId id;
	int64 place;
	int64 positives; /* 0: it is to be removed */
} Holding;

/* Those of all the ids that have one code */
typedef struct Holdings
{
	Holding *each;
	int count;
	int capacity;
} Holdings;

typedef struct IdIndex IdIndex;

/*
 * Ask for codes in ascending order.  The holdings may be changed, and added
 * to, until the next code is asked for.
 */
extern IdIndex *id_index_begin(const Dataset *journal, bool write);
extern Holdings *id_index_find(IdIndex *index, int64 code);
extern Holding *id_index_add(IdIndex *index, const RecordId *id, int64 place);
extern void id_index_end(IdIndex *index);

/* A journal's live segments, in their order */
typedef struct Places
{
	Segment *segments;
	int count;
} Places;

/* "snapshot" may be NULL, for the latest. */
extern Places places_read(const Dataset *journal, Snapshot snapshot);

/* The position of the segment that covers a place; "count" if none does */
extern int places_find(const Places *places, int64 place);

/* Visit every holding, with the id of its segment, or 0 if that is not live. */
typedef void (*HoldingVisit)(SegmentScan *scan, const Holding *holding,
							 int64 segment);
extern void visit_holdings(SegmentScan *scan, HoldingVisit visit);

#endif
