/*
 * matcher.h
 *		Which of these keys does a value mention?
 *
 * A value mentions a key if it has the key in it, bounded on both sides, as it
 * stands or after unescape().  But a key is not mentioned by a part of another
 * object's name: if "old/a.png" exists, it does not mention "a.png".
 *
 * Values are bytes, and need not be valid in any encoding.  The time is linear
 * in their length, whatever the number of keys.
 *
 * First add the keys, then note every object of the store, and then read
 * values.  In the server, do the first two in the matcher's memory context.
 */
#ifndef RECLAIM_COMMON_SEARCH_MATCHER_H
#define RECLAIM_COMMON_SEARCH_MATCHER_H

#include "common/search/names.h"

typedef struct Mention
{
	uint32 id; /* the key's */

	/* The value, and the same with as many escapes undone as it took */
	const char *value;
	size_t value_length;
	const char *text;
	size_t length;

	size_t start; /* in "text" */
	size_t end;
	bool is_exact; /* those bytes are the key's: no other case or form */

	/*
	 * The key is short, or a number, and stands as a field of its own.  This
	 * counts only in a column whose values mostly name objects.
	 */
	bool is_weak;
} Mention;

typedef void (*MentionFunction)(const Mention *mention, void *arg);

typedef struct Matcher
{
	NameSet names;

	/* Optional: called after every 64 kB that are read */
	void (*pause)(void *arg);
	void *pause_arg;

	/* The rest is private. */
	size_t unpaused;
	uint64 *objects; /* a Bloom filter of those that were noted */
	uint32 object_words;
	struct Hit *hits;
} Matcher;

/* "expected" keys make for the best speed; any number works. */
extern Matcher *matcher_create(int64 expected, size_t max_bytes);

/*
 * Add a key, or another name for one.  Pass "exists" if it comes from a
 * listing of the store; then it need not be noted.
 */
extern void matcher_add_key(Matcher *matcher, const char *key, uint32 id,
							bool exists);

/* Ask before adding a key.  Some room is kept for other names. */
extern bool matcher_is_full(const Matcher *matcher);

/* The store has an object of this name. */
extern void matcher_note_object(Matcher *matcher, const char *name);

/* A key may be reported more than once. */
extern void matcher_read(Matcher *matcher, const char *value, size_t length,
						 MentionFunction report, void *arg);

/*
 * Is the value, or a field of it, an object's name or a path that ends in one?
 * Only a matcher with weak keys knows.
 */
extern bool matcher_names_object(const Matcher *matcher, const char *value,
								 size_t length);

static inline bool
matcher_has_weak_keys(const Matcher *matcher)
{
	return matcher->names.longest_weak > 0;
}

#endif
