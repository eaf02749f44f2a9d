/*
 * bucket.h
 *		The packed form of the index of live records.
 *
 * A bucket is one row that covers BUCKET_IDS neighbouring record ids.  It says
 * which segments hold the positives of each live record.
 *
 * A record that was added far from the others of its batch is a "single"
 * instead: a row of reclaim.journal_single, with its own id and slot 0.  In a
 * bucket it would cost an update, and a lookup past the row's older versions.
 * No record is in both places.
 */
#ifndef RECLAIM_RULES_JOURNAL_BUCKET_H
#define RECLAIM_RULES_JOURNAL_BUCKET_H

#include "lib/stringinfo.h"

#include "base/schema.h"

/* Enough to pack ascending ids well; few enough to rewrite for one random id */
#define BUCKET_BITS 5
#define BUCKET_IDS (1 << BUCKET_BITS)

/* The positives of one record in one segment */
typedef struct Share
{
	int slot; /* the low bits of the record's id */
	int64 segment;
	int64 positives;
	int64 bytes;
} Share;

/* Shares come in the order of their slots. */
typedef struct BucketReader
{
	const uint8 *next;
	const uint8 *end;
	Share share;
} BucketReader;

typedef struct BucketWriter
{
	StringInfoData packed;
	int64 segment;
	int count;
} BucketWriter;

static inline int64
bucket_of(int64 record)
{
	return (int64) ((uint64) record & ~(uint64) (BUCKET_IDS - 1));
}

static inline int
slot_of(int64 record)
{
	return (int) ((uint64) record & (BUCKET_IDS - 1));
}

/* Version 0.1.0 has no table for them. */
static inline bool
singles_exist(void)
{
	return schema_version() != SCHEMA_OLDER;
}

/* "packed" may be NULL.  A share is valid until the next is read. */
extern void bucket_read_begin(BucketReader *reader, const bytea *packed);
extern const Share *bucket_read(BucketReader *reader);

/* "writer" starts out zeroed, and may be used again. */
extern void bucket_write_begin(BucketWriter *writer);
extern void bucket_write(BucketWriter *writer, const Share *share);
extern bytea *bucket_write_end(BucketWriter *writer);

#endif
