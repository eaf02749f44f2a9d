/*
 * varint.h
 *		Small numbers in few bytes.
 *
 * A varint has seven bits to a byte, lowest first, and the top bit set on all
 * but its last byte.  A difference is zigzag-coded: 0, -1, 1, -2 and so on.
 */
#ifndef RECLAIM_RULES_JOURNAL_VARINT_H
#define RECLAIM_RULES_JOURNAL_VARINT_H

#define MAX_VARINT_BYTES 10

/* Returns false if it does not end in time. */
static inline bool
varint_read(const uint8 **next, const uint8 *end, uint64 *value)
{
	*value = 0;
	for (int shift = 0; shift < 64 && *next < end; shift += 7)
	{
		uint8 byte = *(*next)++;

		*value |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

static inline char *
varint_write(char *out, uint64 value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (char) (value | 0x80);
	*out++ = (char) value;
	return out;
}

static inline uint64
zigzag_between(int64 before, int64 after)
{
	uint64 difference = (uint64) after - (uint64) before;

	return (difference << 1) ^ -(difference >> 63);
}

static inline int64
zigzag_add(int64 before, uint64 zigzag)
{
	return (int64) ((uint64) before + ((zigzag >> 1) ^ -(zigzag & 1)));
}

#endif
