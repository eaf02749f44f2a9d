/*
 * bucket.c
 *		The packed form of the index of live records.
 *
 * One byte of version, then for each share: a byte for the slot, and the
 * segment, the positives and the bytes as varints.  A varint has seven bits to
 * a byte, lowest first, and the top bit set on all but its last byte.  The
 * segment is given as its difference from the one before, zigzag-coded.
 */
#include "postgres.h"

#include "fmgr.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "journal/bucket.h"

#define BUCKET_VERSION 1
#define MAX_SHARE_BYTES (1 + 3 * 10)

static void
damaged(void)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg(
				"a row of reclaim.journal_bucket is damaged, or of an unknown version"));
}

void
bucket_read_begin(BucketReader *reader, const bytea *packed)
{
	*reader = (BucketReader){0};
	if (packed == NULL)
		return;
	reader->next = (const uint8 *) VARDATA_ANY(packed);
	reader->end = reader->next + VARSIZE_ANY_EXHDR(packed);
	if (reader->next == reader->end || *reader->next++ != BUCKET_VERSION)
		damaged();
}

static inline uint64
read_varint(BucketReader *reader)
{
	uint64 value = 0;

	for (int shift = 0; shift < 64 && reader->next < reader->end; shift += 7)
	{
		uint8 byte = *reader->next++;

		value |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return value;
	}
	damaged();
	return 0;
}

const Share *
bucket_read(BucketReader *reader)
{
	Share *share = &reader->share;
	int slot;
	uint64 zigzag;

	if (reader->next == reader->end)
		return NULL;
	slot = *reader->next++;
	if (slot < share->slot || slot >= BUCKET_IDS)
		damaged();
	share->slot = slot;
	zigzag = read_varint(reader);
	share->segment =
		(int64) ((uint64) share->segment + ((zigzag >> 1) ^ -(zigzag & 1)));
	share->positives = (int64) read_varint(reader);
	share->bytes = (int64) read_varint(reader);
	if (share->segment <= 0 || share->positives <= 0 || share->bytes < 0)
		damaged();
	return share;
}

void
bucket_write_begin(BucketWriter *writer)
{
	if (writer->packed.data == NULL)
		initStringInfo(&writer->packed);
	writer->packed.len = VARHDRSZ;
	writer->packed.data[writer->packed.len++] = BUCKET_VERSION;
	writer->segment = 0;
	writer->count = 0;
}

static inline char *
write_varint(char *out, uint64 value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (char) (value | 0x80);
	*out++ = (char) value;
	return out;
}

void
bucket_write(BucketWriter *writer, const Share *share)
{
	StringInfo packed = &writer->packed;
	int64 difference = share->segment - writer->segment;
	char *out;

	if (packed->len + MAX_SHARE_BYTES >= packed->maxlen)
		enlargeStringInfo(packed, MAX_SHARE_BYTES);
	out = packed->data + packed->len;
	*out++ = (char) share->slot;
	out = write_varint(out, difference < 0 ? ~((uint64) difference << 1) :
											 (uint64) difference << 1);
	out = write_varint(out, (uint64) share->positives);
	out = write_varint(out, (uint64) share->bytes);
	packed->len = (int) (out - packed->data);
	writer->segment = share->segment;
	writer->count++;
}

/* NULL if the bucket is empty */
bytea *
bucket_write_end(BucketWriter *writer)
{
	SET_VARSIZE(writer->packed.data, writer->packed.len);
	return writer->count > 0 ? (bytea *) writer->packed.data : NULL;
}
