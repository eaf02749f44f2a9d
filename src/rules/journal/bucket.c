/*
 * bucket.c
 *		The packed form of the index of live records.
 *
 * One byte of version, then for each share: a byte for the slot, and the
 * segment, the positives and the bytes as varints.  The segment is given as
 * its difference from the one before.
 */
#include "postgres.h"

#include "access/htup_details.h" /* the varlena macros, on every version */

#include "rules/journal/bucket.h"
#include "rules/journal/varint.h"

#define BUCKET_VERSION 1
#define MAX_SHARE_BYTES (1 + 3 * MAX_VARINT_BYTES)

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
	uint64 value;

	if (!varint_read(&reader->next, reader->end, &value))
		damaged();
	return value;
}

const Share *
bucket_read(BucketReader *reader)
{
	Share *share = &reader->share;
	int slot;

	if (reader->next == reader->end)
		return NULL;
	slot = *reader->next++;
	if (slot < share->slot || slot >= BUCKET_IDS)
		damaged();
	share->slot = slot;
	share->segment = zigzag_add(share->segment, read_varint(reader));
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

void
bucket_write(BucketWriter *writer, const Share *share)
{
	StringInfo packed = &writer->packed;
	char *out;

	Assert(share->positives > 0);
	if (packed->len + MAX_SHARE_BYTES >= packed->maxlen)
		enlargeStringInfo(packed, MAX_SHARE_BYTES);
	out = packed->data + packed->len;
	*out++ = (char) share->slot;
	out = varint_write(out, zigzag_between(writer->segment, share->segment));
	out = varint_write(out, (uint64) share->positives);
	out = varint_write(out, (uint64) share->bytes);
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
