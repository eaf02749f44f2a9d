/*
 * catalog.h
 *		A journal's segments, and the negatives between them.
 *
 * Writers of a journal take turns.  They never wait for a reclaimer: they
 * change only segments that are not spent, and it touches only those that are.
 */
#ifndef RECLAIM_RULES_JOURNAL_CATALOG_H
#define RECLAIM_RULES_JOURNAL_CATALOG_H

#include "model/dataset.h"

/* How a journal's writer reports.  The first report decides it. */
typedef enum Style
{
	STYLE_RECORDS,
	STYLE_COUNTS,
} Style;

typedef struct Segment
{
	int64 id; /* the object's */
	bool sealed;
	int64 records;
	int64 positives;
	int64 cancelled;
	int64 live_bytes; /* before the open segment's negatives */
	int64 place;
} Segment;

/* What one segment cancels in another, or in itself */
typedef struct Negatives
{
	int64 segment;
	int64 target;
	int64 count;
	int64 bytes;
	bool ends_tx; /* some of them cancel a transaction's extra positive */
} Negatives;

/* What a commit adds to a sealed segment that holds some of its records */
typedef struct Positives
{
	int64 segment;
	int64 count;
	int64 bytes;
} Positives;

/* What a write adds to the open segment, and by its commits to others */
typedef struct Growth
{
	int64 records;
	int64 positives;
	int64 live_bytes;
	int64 bytes;
	Negatives *negatives; /* at most one for each segment and target */
	int nnegatives;
	Positives *committed;
	int ncommitted;
} Growth;

extern void journal_register(const Dataset *journal);
extern void journal_forget(const Dataset *journal);

extern Style journal_style(const Dataset *journal);

/* Until the transaction ends.  All that follows needs this lock. */
extern void journal_lock(const Dataset *journal);

extern bool segment_find(const Dataset *journal, const char *key,
						 Segment *segment);
extern void segment_check_open(const Dataset *journal, const char *key,
							   const Segment *segment);

/* Seal the open segment, if there is one, and open a new one. */
extern Segment segment_start(const Dataset *journal, const char *key,
							 Style style);
extern void segment_grow(const Dataset *journal, const char *key,
						 int64 segment, const Growth *growth);
extern void journal_seal_open(const Dataset *journal);

/* For a segment that is complete when it is first heard of */
extern void segment_insert_sealed(const Dataset *journal,
								  const Segment *segment);

/* Note and apply negatives whose segments are sealed. */
extern void segments_cancel(const Dataset *journal, const Negatives *negatives,
							int count);

/* Where positives have no sizes, each is taken to have the average one. */
extern Negatives negatives_pro_rata(int64 segment, const Segment *target,
									int64 count);

/* Queue the spent segments that these held.  Returns the first one's place. */
extern int64 segments_queue_followers(const Dataset *journal,
									  const int64 *segments, int count);

/* The next number in the order of the journal's changes */
extern int64 journal_next_change(void);

extern void segments_removed(List *removals);
extern void segments_forget(const Dataset *journal);

#endif
