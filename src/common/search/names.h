/*
 * names.h
 *		A set of names that a text can be searched for, in bounded memory.
 *
 * Only hashes are kept, sixteen bytes for each spelling.  They run from a
 * name's end to its start, so that one walk back through a text tries every
 * name that ends at one place.  They ignore ASCII case, and take "\" for "/"
 * and "+" for a space.
 */
#ifndef RECLAIM_COMMON_SEARCH_NAMES_H
#define RECLAIM_COMMON_SEARCH_NAMES_H

/* Longer spellings are left out.  Decomposing can triple a key's length. */
#define MAX_SPELLING_BYTES 3072

/* The id of a name that is only there to be told from the keys */
#define NO_KEY PG_UINT32_MAX

#define CHECK_BITS 29
#define ENDING_BITS 16

typedef struct Spelling
{
	uint64 hash; /* 0: the slot is free */
	uint32 id;
	uint32 check : CHECK_BITS; /* a hash of its exact bytes */
	uint32 is_own : 1;		   /* it is the name itself, byte for byte */
	uint32 is_weak : 1;		   /* see name_is_weak() */
	uint32 exists : 1;		   /* the store has an object of this name */
} Spelling;

/* Returns the text in another encoding, or NULL if it has no such form. */
typedef char *(*Recoder)(const char *text, bool to_utf8, void *arg);

typedef struct NameSet
{
	Spelling *slots;
	uint32 nslots; /* a power of two */
	uint32 max_slots;
	uint32 count;

	/* A bit for each ending of four bytes.  Unlike the next, it stays in the
	 * CPU's cache. */
	uint64 endings[1 << (ENDING_BITS - 6)];

	/* A Bloom filter of the last eight bytes of the names, or the last four */
	uint64 *tails;
	int tail_shift;
	bool has_short; /* some name has under eight bytes */

	size_t longest;
	size_t longest_weak; /* 0: none is weak */
	bool has_length[MAX_SPELLING_BYTES + 1];
	bool ends_weak[256]; /* by a weak name's last byte, folded */

	/* Optional: between UTF-8 and the encoding of the values */
	Recoder recode;
	void *recode_arg;
} NameSet;

extern void names_init(NameSet *set, int64 expected, size_t max_bytes);

/*
 * Add a name, with its other Unicode forms and encodings.  Returns false if
 * there was no room for them all.
 */
extern bool names_add(NameSet *set, const char *name, uint32 id, bool exists);

/* The entry of exactly this name, or NULL */
extern Spelling *names_find(const NameSet *set, const char *name);

/* Could it be there by chance, as a word or a number can? */
extern bool name_is_weak(const char *name);

extern uint64 name_hash(const char *name, size_t length);
extern uint32 name_check(const char *name, size_t length);

static inline unsigned char
name_fold(unsigned char byte)
{
	return byte >= 'A' && byte <= 'Z' ? byte | 0x20 :
		   byte == '\\'				  ? '/' :
		   byte == '+'				  ? ' ' :
										byte;
}

#define NAME_HASH_START UINT64CONST(0x243F6A8885A308D3)
#define NAME_HASH_FACTOR UINT64CONST(0x9E3779B97F4A7C15)

/* The hash of a name that is one byte longer at its start */
static inline uint64
name_hash_step(uint64 hash, unsigned char byte)
{
	return (((hash << 23 | hash >> 41) ^ name_fold(byte)) * NAME_HASH_FACTOR) |
		   1;
}

/* Visit the slots in which a hash may be. */
#define foreach_slot(slot, set, wanted) \
	for (Spelling *slot = \
			 &(set)->slots[((wanted) >> 32) & ((set)->nslots - 1)]; \
		 slot->hash != 0; \
		 slot = \
			 &(set)->slots[(slot - (set)->slots + 1) & ((set)->nslots - 1)])

/* The hash of the "count" bytes before "end", whatever their case */
static inline uint64
tail_hash(const char *end, size_t count)
{
	uint64 tail = 0;

	memcpy(&tail, end - count, count);
	tail |= UINT64CONST(0x2020202020202020);
	return (tail ^ tail >> 29) * NAME_HASH_FACTOR;
}

static inline uint64
tail_bits(uint64 hash)
{
	return UINT64CONST(1) << (hash >> 30 & 63) | UINT64CONST(1)
													 << (hash >> 36 & 63);
}

static inline uint32
ending_bit(const char *end)
{
	return (uint32) (tail_hash(end, 4) >> (64 - ENDING_BITS));
}

static inline bool
names_have_ending(const NameSet *set, const char *end)
{
	uint32 bit = ending_bit(end);

	return (set->endings[bit / 64] >> bit % 64 & 1) != 0;
}

/* Might a name that is not weak end with these bytes? */
static inline bool
names_may_end(const NameSet *set, const char *end, size_t count)
{
	uint64 hash = tail_hash(end, count);
	uint64 bits = tail_bits(hash);

	return (set->tails[hash >> set->tail_shift] & bits) == bits;
}

#endif
