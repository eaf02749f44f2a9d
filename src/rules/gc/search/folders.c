/*
 * folders.c
 *		The folders above the keys that a search is for.
 */
#include "postgres.h"

#include "common/search/store_index.h"
#include "rules/gc/search/folders.h"

void
folders_init(WantedFolders *folders, size_t max_bytes)
{
	names_init(&folders->names, 0, max_bytes);
	folders->parent = palloc0(sizeof(uint32));
	folders->count = 1;
}

/* The rest is room for one more key's. */
bool
folders_are_full(const WantedFolders *folders)
{
	return folders->names.count >= folders->names.max_slots / 2;
}

/* The folder that the first "length" bytes of the key name */
static uint32
find_or_add(WantedFolders *folders, const char *key, size_t length)
{
	char *path = pnstrdup(key, length);
	const Spelling *known = names_find(&folders->names, path);
	uint32 id = known ? known->id : folders_add(folders, path);

	if (known == NULL)
	{
		folders->parent =
			array_with_room(folders->parent, folders->count, sizeof(uint32));
		folders->parent[folders->count] = id;
		id = folders->count++;
		(void) names_add(&folders->names, path, id, true);
	}
	pfree(path);
	return id;
}

uint32
folders_add(WantedFolders *folders, const char *key)
{
	const char *slash = strrchr(key, '/');

	return slash ? find_or_add(folders, key, slash - key) : 0;
}

/*
 * Without its last slash, a folder's name must be more than a word or a date.
 * It must have a slash in any case.
 */
static void
read_field(const WantedFolders *folders, Mention *mention, size_t start,
		   size_t end, MentionFunction report, void *arg)
{
	bool has_last_slash = mention->text[end - 1] == '/';
	size_t length = end - start - has_last_slash;
	char name[MAX_SPELLING_BYTES + 1];
	const Spelling *folder;

	if (length > folders->names.longest || !folders->names.has_length[length])
		return;
	memcpy(name, mention->text + start, length);
	name[length] = '\0';
	folder = names_find(&folders->names, name);
	if (folder == NULL || (folder->is_weak && !has_last_slash))
		return;
	mention->id = folder->id;
	mention->start = start;
	mention->end = start + length;
	report(mention, arg);
}

static inline bool
ends_element(char byte)
{
	return byte == '"' || byte == ',' || byte == '{' || byte == '}';
}

void
folders_read(const WantedFolders *folders, const char *value, size_t length,
			 MentionFunction report, void *arg)
{
	Mention mention = {0, value, length, value, length, .is_exact = true};
	const char *slash;

	if (folders->count == 1 || length == 0)
		return;
	if (value[0] != '{' && value[0] != '[')
	{
		if (length <= folders->names.longest + 1 && memchr(value, '/', length))
			read_field(folders, &mention, 0, length, report, arg);
		return;
	}
	for (size_t end = 0;
		 (slash = memchr(value + end, '/', length - end)) != NULL;)
	{
		size_t start = end = slash - value;

		while (start > 0 && !ends_element(value[start - 1]))
			start--;
		while (end < length && !ends_element(value[end]))
			end++;
		read_field(folders, &mention, start, end, report, arg);
	}
}
