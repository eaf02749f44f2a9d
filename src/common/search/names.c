/*
 * names.c
 *		A set of names that a text can be searched for, in bounded memory.
 */
#include "common/portable.h"

#include "common/hashfn.h"
#include "common/string.h"
#include "common/unicode_norm.h"
#include "mb/pg_wchar.h"

#include "common/search/names.h"

#define MIN_SLOTS 1024
#define MAX_SLOTS (1 << 25)

/* The filter has from 2^11 to 2^22 words, and a word for every two names. */
#define MIN_TAIL_BITS 11
#define MAX_TAIL_BITS 22

/* The name, its UTF-8 form, and two normal forms in three encodings each */
#define MAX_SPELLINGS 8

void
names_init(NameSet *set, int64 expected, size_t max_bytes)
{
	int bits = MIN_TAIL_BITS;

	/* While it grows, the table of half the size is there too. */
	set->max_slots = set->nslots = MIN_SLOTS;
	while (set->max_slots < MAX_SLOTS &&
		   set->max_slots * sizeof(Spelling) * 3 <= max_bytes)
		set->max_slots *= 2;
	while (set->nslots < set->max_slots && set->nslots / 4 * 3 < expected)
		set->nslots *= 2;
	set->slots = palloc0(sizeof(Spelling) * set->nslots);

	while (bits < MAX_TAIL_BITS &&
		   (INT64CONST(2) << bits) < Min(expected, set->max_slots / 2))
		bits++;
	set->tails = palloc0(sizeof(uint64) << bits);
	set->tail_shift = 64 - bits;
}

uint64
name_hash(const char *name, size_t length)
{
	uint64 hash = NAME_HASH_START;

	while (length > 0)
		hash = name_hash_step(hash, name[--length]);
	return hash;
}

uint32
name_check(const char *name, size_t length)
{
	return hash_bytes((const unsigned char *) name, (int) length) >>
		   (32 - CHECK_BITS);
}

/* Not weak are "a.png", "k3j9x2m1" and "annualreport"; "logo" and "1.5" are. */
bool
name_is_weak(const char *name)
{
	size_t length = strlen(name);
	size_t digits = 0;
	bool has_letter = false;
	bool has_parts = false;

	for (const char *c = name; *c; c++)
	{
		digits += *c >= '0' && *c <= '9';
		has_letter |=
			IS_HIGHBIT_SET(*c) || ((*c | 0x20) >= 'a' && (*c | 0x20) <= 'z');
		has_parts |= *c == '.' || *c == '/';
	}
	if (digits == length)
		return true;
	return length < (!has_letter ? 12 : has_parts ? 4 : digits > 0 ? 8 : 12);
}

static void
place(NameSet *set, const Spelling *spelling)
{
	uint32 i = (uint32) (spelling->hash >> 32);

	while (set->slots[i & (set->nslots - 1)].hash != 0)
		i++;
	set->slots[i & (set->nslots - 1)] = *spelling;
}

static void
grow(NameSet *set)
{
	Spelling *old = set->slots;
	uint32 count = set->nslots;

	set->slots = palloc0(sizeof(Spelling) * count * 2);
	set->nslots = count * 2;
	for (uint32 i = 0; i < count; i++)
		if (old[i].hash != 0)
			place(set, &old[i]);
	pfree(old);
}

/* Add a tail, in each way of writing its slashes and spaces from "from" on. */
static void
add_tail(NameSet *set, char *tail, size_t count, size_t from)
{
	uint64 hash = tail_hash(tail + count, count);
	uint32 ending = ending_bit(tail + count);

	set->endings[ending / 64] |= UINT64CONST(1) << ending % 64;
	set->tails[hash >> set->tail_shift] |= tail_bits(hash);
	for (size_t i = from; i < count; i++)
	{
		char plain = tail[i];

		if (plain != '/' && plain != ' ')
			continue;
		tail[i] = plain == '/' ? '\\' : '+';
		add_tail(set, tail, count, i + 1);
		tail[i] = plain;
	}
}

static bool
add_spelling(NameSet *set, const char *text, Spelling spelling)
{
	size_t length = strlen(text);
	size_t count = length < 8 ? 4 : 8;
	char tail[8];

	if (length == 0 || length > MAX_SPELLING_BYTES)
		return true;
	if (set->count >= set->nslots / 4 * 3 && set->nslots < set->max_slots)
		grow(set);
	if (set->count >= set->nslots / 8 * 7)
		return false;

	spelling.hash = name_hash(text, length);
	spelling.check = name_check(text, length);
	spelling.is_weak |= length < 4;
	place(set, &spelling);
	set->count++;
	set->has_length[length] = true;
	set->longest = Max(set->longest, length);
	if (spelling.is_weak)
	{
		set->longest_weak = Max(set->longest_weak, length);
		set->ends_weak[name_fold(text[length - 1])] = true;
		return true;
	}
	for (size_t i = 0; i < count; i++)
		tail[i] = (char) name_fold(text[length - count + i]);
	add_tail(set, tail, count, 0);
	set->has_short |= count < 8;
	return true;
}

/* Add a text to the spellings, unless it is NULL or among them.  Takes it. */
static void
collect(char **spellings, int *count, char *text)
{
	for (int i = 0; text && i < *count; i++)
		if (strcmp(spellings[i], text) == 0)
		{
			pfree(text);
			return;
		}
	Assert(text == NULL || *count < MAX_SPELLINGS);
	if (text)
		spellings[(*count)++] = text;
}

/* Collect a normal form: in UTF-8, in Latin-1 and in the values' encoding. */
static void
collect_form(const NameSet *set, char **spellings, int *count,
			 UnicodeNormalizationForm form, const pg_wchar *codes)
{
	pg_wchar *normal = unicode_normalize(form, codes);
	size_t length = 0;
	bool is_latin1 = true;
	unsigned char *next;
	char *utf8;
	char *latin1;

	if (normal == NULL)
		elog(ERROR, "out of memory");
	while (normal[length] != 0)
		length++;
	utf8 = palloc0(length * 4 + 1);
	next = (unsigned char *) utf8;
	latin1 = palloc0(length + 1);
	for (size_t i = 0; i < length; i++)
	{
		next += pg_utf_mblen(unicode_to_utf8(normal[i], next));
		is_latin1 &= normal[i] <= 0xFF;
		latin1[i] = (char) normal[i];
	}
	if (set->recode)
		collect(spellings, count, set->recode(utf8, false, set->recode_arg));
	collect(spellings, count, utf8);
	if (is_latin1)
		collect(spellings, count, latin1);
	else
		pfree(latin1);
	pfree(normal);
}

/* A name's bytes are UTF-8, or else in the values' encoding, or else Latin-1. */
static pg_wchar *
code_points(const NameSet *set, const char *name)
{
	int length = (int) strlen(name);
	bool is_utf8 = pg_encoding_verifymbstr(PG_UTF8, name, length) == length;
	char *recoded = !is_utf8 && set->recode ?
						set->recode(name, true, set->recode_arg) :
						NULL;
	const unsigned char *at =
		(const unsigned char *) (recoded ? recoded : name);
	pg_wchar *codes = palloc0(sizeof(pg_wchar) * (strlen((char *) at) + 1));

	is_utf8 |= recoded != NULL;
	for (int i = 0; *at; at += is_utf8 ? pg_utf_mblen(at) : 1)
		codes[i++] = is_utf8 ? utf8_to_unicode(at) : *at;
	if (recoded)
		pfree(recoded);
	return codes;
}

bool
names_add(NameSet *set, const char *name, uint32 id, bool exists)
{
	Spelling spelling = {.id = id,
						 .is_own = true,
						 .is_weak = name_is_weak(name),
						 .exists = exists};
	bool fits = add_spelling(set, name, spelling);
	char *spellings[MAX_SPELLINGS] = {unconstify(char *, name)};
	int count = 1;
	pg_wchar *codes;

	if (pg_is_ascii(name))
		return fits;
	codes = code_points(set, name);
	collect_form(set, spellings, &count, UNICODE_NFC, codes);
	collect_form(set, spellings, &count, UNICODE_NFD, codes);
	pfree(codes);
	spelling.is_own = false;
	for (int i = 1; i < count; i++)
	{
		fits &= add_spelling(set, spellings[i], spelling);
		pfree(spellings[i]);
	}
	return fits;
}

Spelling *
names_find(const NameSet *set, const char *name)
{
	size_t length = strlen(name);
	uint64 hash = name_hash(name, length);

	foreach_slot(slot, set, hash)
		if (slot->hash == hash && slot->is_own &&
			slot->check == name_check(name, length))
			return slot;
	return NULL;
}
