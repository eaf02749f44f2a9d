/*
 * store_index.c
 *		A store's objects and folders, ready to be matched against values.
 */
#include "common/portable.h"

#include "common/search/store_index.h"

#define MAX_FOLDER_PATHS 100000

/* It doubles at each power of two. */
void *
array_with_room(void *array, uint32 count, size_t element_bytes)
{
	if (count == 0)
		return palloc(element_bytes);
	return count & (count - 1) ? array :
								 repalloc(array, element_bytes * count * 2);
}

static uint32
add_folder(StoreIndex *index, const char *path, uint32 parent)
{
	uint32 id = index->folders.count++;

	index->folder = array_with_room(index->folder, id, sizeof(IndexedFolder));
	index->folder[id] =
		(IndexedFolder){id < MAX_FOLDER_PATHS ? psprintf("%s/", path) : NULL,
						parent};
	return id;
}

StoreIndex *
store_index_create(int64 expected, size_t object_bytes, size_t folder_bytes)
{
	StoreIndex *index = palloc0(sizeof(StoreIndex));

	index->objects.matcher = matcher_create(expected, object_bytes);
	index->folders.matcher = matcher_create(expected / 64, folder_bytes);
	(void) add_folder(index, "", 0);
	return index;
}

static bool
is_uuid(const char *name)
{
	return strlen(name) == 36 && name[8] == '-' &&
		   strspn(name, "0123456789abcdef-") == 36;
}

/* Without room for a folder, its parent stands for it. */
static uint32
find_or_add_folders(StoreIndex *index, char *path)
{
	Matcher *matcher = index->folders.matcher;
	uint32 id = 0;

	for (char *slash = path; (slash = strchr(slash, '/')) != NULL;
		 *slash++ = '/')
	{
		const Spelling *known;

		*slash = '\0';
		if ((known = names_find(&matcher->names, path)) != NULL)
			id = known->id;
		else if (!matcher_is_full(matcher))
		{
			id = add_folder(index, path, id);
			matcher_add_key(matcher, path, id, true);
			index->has_uuids |= is_uuid(path);
		}
	}
	return id;
}

/* A listing has runs of keys in one folder. */
static uint32
folder_of_key(StoreIndex *index, const char *key)
{
	const char *slash = strrchr(key, '/');
	size_t length =
		slash ? Min((size_t) (slash + 1 - key), sizeof(index->last_path) - 1) :
				0;

	if (length != index->last_length ||
		memcmp(key, index->last_path, length) != 0)
	{
		strlcpy(index->last_path, key, length + 1);
		index->last_length = length;
		index->last_folder = find_or_add_folders(index, index->last_path);
	}
	return index->last_folder;
}

void
store_index_add(StoreIndex *index, const char *key, int64 bytes,
				bool is_matched)
{
	uint32 folder = folder_of_key(index, key);
	uint32 id = index->objects.count;

	index->folder[folder].objects++;
	index->folder[folder].bytes += Min(Max(bytes, 0), INT64CONST(1) << 43);
	if (!is_matched)
		return;
	index->folder[folder].matched++;
	index->folder_of = array_with_room(index->folder_of, id, sizeof(uint32));
	index->folder_of[id] = folder;
	matcher_add_key(index->objects.matcher, key, index->objects.count++, true);
	index->has_uuids |= is_uuid(key);
}

void
store_index_finish(StoreIndex *index)
{
	index->objects.is_named = bits_create(index->objects.count);
	index->folders.is_named = bits_create(index->folders.count);
}

void
store_index_count_named(StoreIndex *index)
{
	for (uint32 id = 0; id < index->objects.count; id++)
		index->folder[index->folder_of[id]].named +=
			bit_is_set(index->objects.is_named, id);
	for (uint32 id = index->folders.count - 1; id > 0; id--)
	{
		const IndexedFolder *folder = &index->folder[id];
		IndexedFolder *parent = &index->folder[folder->parent];

		parent->matched += folder->matched;
		parent->named += folder->named;
		parent->objects += folder->objects;
		parent->bytes += Min(folder->bytes, PG_INT64_MAX - parent->bytes);
	}
}

/* What is in a named folder is named too. */
void
store_index_name_contents(StoreIndex *index)
{
	uint8 *is_named = index->folders.is_named;

	for (uint32 id = 1; id < index->folders.count; id++)
		if (bit_is_set(is_named, index->folder[id].parent))
			bit_set(is_named, id);
	for (uint32 id = 0; id < index->objects.count; id++)
		if (bit_is_set(is_named, index->folder_of[id]))
			bit_set(index->objects.is_named, id);
}
