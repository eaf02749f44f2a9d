/*
 * keyset.c
 *		A set of keys, with what is known about each.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "rules/gc/keyset.h"

typedef struct Slot
{
	const char *text;
	Key *key;
	uint32 hash;
	char status;
} Slot;

#define SH_PREFIX keymap
#define SH_ELEMENT_TYPE Slot
#define SH_KEY_TYPE const char *
#define SH_KEY text
#define SH_HASH_KEY(map, text) \
	hash_bytes((const unsigned char *) (text), (int) strlen(text))
#define SH_EQUAL(map, a, b) (strcmp(a, b) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(map, slot) ((slot)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "compat/simplehash.h"

KeySet *
keyset_create(void)
{
	KeySet *set = palloc0(sizeof(KeySet));

	set->memory = CurrentMemoryContext;
	set->map = keymap_create(set->memory, 4, NULL);
	return set;
}

Key *
keyset_add(KeySet *set, const char *text)
{
	bool found;
	Slot *slot = keymap_insert(set->map, text, &found);

	if (!found)
	{
		MemoryContext caller = MemoryContextSwitchTo(set->memory);

		slot->key = palloc0(sizeof(Key));
		slot->text = slot->key->text = pstrdup(text);
		set->keys = lappend(set->keys, slot->key);
		MemoryContextSwitchTo(caller);
	}
	return slot->key;
}

Key *
keyset_find(const KeySet *set, const char *text)
{
	const Slot *slot = keymap_lookup(set->map, text);

	return slot ? slot->key : NULL;
}

KeySet *
keyset_add_rows(KeySet *set, const Rows *rows)
{
	foreach_row(row, rows)
		keyset_add(set, row_text(row, 0));
	return set;
}

void
keyset_collect(const char *key, void *set)
{
	keyset_add(set, key);
}

QueryArg
q_keys(const List *keys)
{
	char **texts = palloc(sizeof(char *) * list_length(keys));
	int count = 0;

	foreach_ptr(Key, key, keys)
		texts[count++] = key->text;
	return q_texts(texts, count);
}
