/*
 * matcher.c
 *		Which of these keys does a value mention?
 *
 * A name can end wherever the next byte is no letter or digit.  At each such
 * place a filter is asked about the bytes before it, and only if it agrees do
 * we walk back and look for names that start at a boundary.
 */
#include "common/portable.h"

#include "common/string.h"

#include "common/search/matcher.h"
#include "common/search/unescape.h"

/* A URL in a URL, in HTML, in JSON */
#define MAX_LAYERS 4

#define BLOCK_BYTES 1024
#define PAUSE_BYTES 65536
#define MAX_HITS 4096
#define MAX_OBJECT_FILTER_BYTES (64 * 1024 * 1024)

/* Of a value, this much is read to learn whether it names an object. */
#define NAMING_BYTES 4096

/* A name that was found, before it is known whether it is part of another */
typedef struct Hit
{
	size_t start;
	size_t end;
	Spelling spelling;
	bool is_exact;
} Hit;

/* One reading of a value, with some layers of escapes undone */
typedef struct Reading
{
	Matcher *matcher;
	Mention mention;
	bool is_last;
	bool is_one_name; /* all of it is exactly an object's name */
	int nhits;
	MentionFunction report;
	void *arg;
} Reading;

/* 1 for a byte that is no ASCII letter or digit */
static uint8 is_break[256];
static bool separates_fields[256];

static inline bool
is_word(char byte)
{
	return !is_break[(unsigned char) byte];
}

/* Between two words, these make one name of them. */
static inline bool
is_joiner(char byte)
{
	return byte == '.' || byte == '-' || byte == '_';
}

static inline bool
starts_name(const char *text, size_t at)
{
	return at == 0 ||
		   !(is_word(text[at - 1]) ||
			 (is_joiner(text[at - 1]) && at > 1 && is_word(text[at - 2])));
}

static inline bool
ends_name(const char *text, size_t length, size_t at)
{
	return at + 1 >= length || !is_joiner(text[at]) || !is_word(text[at + 1]);
}

static inline bool
is_field_separator(char byte)
{
	return separates_fields[(unsigned char) byte];
}

/* A field may have a path before it, and spaces around it. */
static bool
starts_field(const char *text, size_t at)
{
	if (at > 0 && name_fold(text[at - 1]) == '/')
		return true;
	while (at > 0 && text[at - 1] == ' ')
		at--;
	return at == 0 || is_field_separator(text[at - 1]);
}

static bool
ends_field(const char *text, size_t length, size_t at)
{
	if (at == 0 || text[at - 1] == ' ')
		return at == length;
	at += at < length && text[at] == '/';
	while (at < length && text[at] == ' ')
		at++;
	return at == length || is_field_separator(text[at]);
}

Matcher *
matcher_create(int64 expected, size_t max_bytes)
{
	Matcher *matcher = palloc0(sizeof(Matcher));

	for (int c = 0; c < 256; c++)
		is_break[c] = !((c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') ||
						(c >= 'A' && c <= 'Z'));
	for (int c = 0; c < 256; c++)
		separates_fields[c] = strchr("\"',;:{}[]()<>|?#&=\t\r\n", c) != NULL;
	names_init(&matcher->names, expected, max_bytes / 4 * 3);
	matcher->object_words =
		(uint32) (Min(max_bytes / 16, MAX_OBJECT_FILTER_BYTES) /
					  sizeof(uint64) +
				  1);
	matcher->hits = palloc(sizeof(Hit) * MAX_HITS);
	return matcher;
}

bool
matcher_is_full(const Matcher *matcher)
{
	return matcher->names.count >= matcher->names.max_slots / 8 * 5;
}

/* The word of the filter of objects that has a hash's bits */
static uint64 *
object_word(const Matcher *matcher, uint64 hash)
{
	return &matcher->objects[(uint32) (hash >> 42 ^ hash >> 8) %
							 matcher->object_words];
}

static void
remember_object(Matcher *matcher, const char *name)
{
	uint64 hash = name_hash(name, strlen(name));

	if (matcher->objects == NULL)
		matcher->objects = palloc0(sizeof(uint64) * matcher->object_words);
	*object_word(matcher, hash) |= tail_bits(hash);
}

static bool
may_be_object(const Matcher *matcher, uint64 hash, size_t length)
{
	if (length <= MAX_SPELLING_BYTES && matcher->names.has_length[length])
		foreach_slot(slot, &matcher->names, hash)
			if (slot->hash == hash && slot->exists)
				return true;
	return matcher->objects &&
		   (*object_word(matcher, hash) & tail_bits(hash)) == tail_bits(hash);
}

void
matcher_add_key(Matcher *matcher, const char *key, uint32 id, bool exists)
{
	if (!names_add(&matcher->names, key, id, exists))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many names to search for"),
				errhint("Raise maintenance_work_mem."));
}

static void
set_flag(const Mention *mention, void *flag)
{
	*(bool *) flag = true;
}

/*
 * A name is kept only if it would pass for a mention.  Without room for it,
 * it does pass for one, which is safe.
 */
void
matcher_note_object(Matcher *matcher, const char *name)
{
	NameSet *names = &matcher->names;
	Spelling *known = names_find(names, name);
	bool has_key_in_it = false;

	remember_object(matcher, name);
	if (known)
		known->exists = true;
	else
		matcher_read(matcher, name, strlen(name), set_flag, &has_key_in_it);
	if ((has_key_in_it || (known && !pg_is_ascii(name))) &&
		names->count < names->max_slots / 4 * 3)
		(void) names_add(names, name, NO_KEY, true);
}

/* Is "other" an object that the text names more fully or more exactly? */
static bool
is_better(const Hit *other, const Hit *hit)
{
	if (!other->spelling.exists || other->start > hit->start ||
		other->end < hit->end)
		return false;
	return other->end - other->start > hit->end - hit->start ||
		   (other->is_exact && !hit->is_exact);
}

/* The hits are in the order of their ends. */
static bool
has_better(const Reading *reading, int n)
{
	const Hit *hits = reading->matcher->hits;
	size_t reach = hits[n].start + reading->matcher->names.longest;
	int i = n;

	while (i > 0 && hits[i - 1].end == hits[n].end)
		i--;
	for (; i < reading->nhits && hits[i].end <= reach; i++)
		if (is_better(&hits[i], &hits[n]))
			return true;
	return false;
}

/*
 * The next reading will find a name again, and see better what is around it,
 * unless unescape() changes it: as it does "\table.png" or "50%ab.png".
 */
static bool
may_not_survive(const char *text, const Hit *hit)
{
	if (hit->start > 0 &&
		(text[hit->start - 1] == '%' || text[hit->start - 1] == '\\'))
		return true;
	for (size_t i = hit->start; i < hit->end; i++)
		if (strchr("%&\\'\"", text[i]))
			return true;
	return false;
}

/* Report and drop the first "count" hits. */
static void
report_hits(Reading *reading, int count)
{
	Hit *hits = reading->matcher->hits;
	Mention *mention = &reading->mention;

	for (int i = 0; i < count; i++)
	{
		const Hit *hit = &hits[i];

		reading->is_one_name |= hit->is_exact && hit->spelling.exists &&
								hit->end - hit->start == mention->length;
		if (hit->spelling.id == NO_KEY || has_better(reading, i) ||
			!(reading->is_last || may_not_survive(mention->text, hit)))
			continue;
		mention->id = hit->spelling.id;
		mention->start = hit->start;
		mention->end = hit->end;
		mention->is_exact = hit->is_exact;
		mention->is_weak = hit->spelling.is_weak;
		reading->report(mention, reading->arg);
	}
	reading->nhits -= count;
	memmove(hits, hits + count, sizeof(Hit) * reading->nhits);
}

/* Collect the names, weak or not, of up to "longest" bytes that end here. */
static void
walk_back(Reading *reading, size_t end, size_t longest, bool weak)
{
	const NameSet *names = &reading->matcher->names;
	const char *text = reading->mention.text;
	uint64 hash = NAME_HASH_START;

	for (size_t length = 1; length <= Min(longest, end); length++)
	{
		size_t start = end - length;

		hash = name_hash_step(hash, text[start]);
		if (!names->has_length[length] || !starts_name(text, start) ||
			(weak && !starts_field(text, start)))
			continue;
		foreach_slot(slot, names, hash)
		{
			if (slot->hash != hash || slot->is_weak != weak)
				continue;
			if (reading->nhits == MAX_HITS)
				report_hits(reading, MAX_HITS / 2);
			reading->matcher->hits[reading->nhits++] =
				(Hit){start, end, *slot,
					  slot->is_own &&
						  slot->check == name_check(text + start, length)};
		}
	}
}

static void
try_strong_end(Reading *reading, const NameSet *names, const char *text,
			   size_t length, size_t end)
{
	size_t longest = 0;

	if (end >= 8 && names_may_end(names, text + end, 8))
		longest = names->longest;
	else if (names->has_short && names_may_end(names, text + end, 4))
		longest = 7;
	if (longest > 0 && ends_name(text, length, end))
		walk_back(reading, end, longest, false);
}

/* Look for the names that end at a place where the next byte is a break. */
static pg_attribute_always_inline void
try_end(Reading *reading, const NameSet *names, const char *text,
		size_t length, size_t end)
{
	if (end >= 4 && unlikely(names_have_ending(names, text + end)))
		try_strong_end(reading, names, text, length, end);
	if (names->longest_weak > 0 && end > 0 &&
		names->ends_weak[name_fold(text[end - 1])] &&
		ends_field(text, length, end))
		walk_back(reading, end, names->longest_weak, true);
}

/* The breaks are listed first, with no branch that depends on the text. */
static void
read_text(Reading *reading)
{
	Matcher *matcher = reading->matcher;
	const char *text = reading->mention.text;
	size_t length = reading->mention.length;
	uint16 breaks[BLOCK_BYTES];

	for (size_t block = 0; block < length; block += BLOCK_BYTES)
	{
		const unsigned char *bytes = (const unsigned char *) text + block;
		size_t size = Min(length - block, BLOCK_BYTES);
		size_t count = 0;

#pragma GCC unroll 8
		for (size_t i = 0; i < size; i++)
		{
			breaks[count] = (uint16) i;
			count += is_break[bytes[i]];
		}
		for (size_t i = 0; i < count; i++)
			try_end(reading, &matcher->names, text, length, block + breaks[i]);
		if ((matcher->unpaused += size) >= PAUSE_BYTES && matcher->pause)
		{
			matcher->unpaused = 0;
			matcher->pause(matcher->pause_arg);
		}
	}
	try_end(reading, &matcher->names, text, length, length);
	if (reading->nhits > 0)
		report_hits(reading, reading->nhits);
}

void
matcher_read(Matcher *matcher, const char *value, size_t length,
			 MentionFunction report, void *arg)
{
	Reading reading = {matcher,
					   {0, value, length, value, length},
					   .report = report,
					   .arg = arg};
	char *current = NULL;

	for (int layer = 0; !reading.is_last && !reading.is_one_name; layer++)
	{
		char *next = layer < MAX_LAYERS ?
						 unescape(reading.mention.text, &length) :
						 NULL;

		reading.is_last = next == NULL;
		read_text(&reading);
		if (current)
			pfree(current);
		reading.mention.text = current = next;
		reading.mention.length = length;
	}
	if (current)
		pfree(current);
}

bool
matcher_names_object(const Matcher *matcher, const char *value, size_t length)
{
	for (size_t end = 1; end <= Min(length, NAMING_BYTES); end++)
	{
		uint64 hash = NAME_HASH_START;
		size_t start = end;

		if ((end < length && is_word(value[end])) ||
			!ends_field(value, length, end))
			continue;
		while (start > 0 && !is_field_separator(value[start - 1]))
		{
			hash = name_hash_step(hash, value[--start]);
			if (starts_field(value, start) &&
				may_be_object(matcher, hash, end - start))
				return true;
		}
	}
	return false;
}
