/*
 * inventory.c
 *		The objects at a location.
 */
#include "common/portable.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/string.h"

#include "bin/pg_reclaim/scan/inventory.h"
#include "bin/pg_reclaim/scan/progress.h"
#include "common/marker_format.h"
#include "common/tree.h"
#include "common/tree_walk.h"

/* What a matcher can hold.  A name that is not ASCII has several spellings. */
#define MAX_SPELLINGS 20000000
#define SPELLINGS_OF_NON_ASCII 4
#define BYTES_PER_SPELLING 128
#define MIN_MATCHER_BYTES (1024 * 1024)

#define OBJECTS_PER_PROGRESS 1000

/* So many of a bucket's missing objects are asked for again. */
#define MAX_SECOND_LOOKS 100

/* The file has only "length" bytes of the key. */
typedef struct ObjectRecord
{
	int64 bytes;
	int64 modified;
	size_t length;
	char key[WALK_MAX_PATH];
} ObjectRecord;

/* The target is as tree_walk_resolve() gives it. */
typedef struct SymbolicLink
{
	char *name;
	char *target;
} SymbolicLink;

static FILE *
create_temporary_file(void)
{
	const char *folder = getenv("TMPDIR");
	char *path =
		psprintf("%s/pg_reclaim.XXXXXX", folder && *folder ? folder : "/tmp");
	int fd = mkstemp(path);
	FILE *file = fd < 0 || unlink(path) != 0 ? NULL : fdopen(fd, "w+");

	if (file == NULL)
		pg_fatal("could not create temporary file \"%s\": %m", path);
	return file;
}

/* Shorten the shared folder to what this key has of it. */
static void
narrow_shared(Inventory *inventory, const char *key)
{
	size_t length = 0;

	if (inventory->shared == NULL)
		inventory->shared = pg_strdup(key);
	for (size_t i = 0; key[i] && key[i] == inventory->shared[i]; i++)
		if (key[i] == '/')
			length = i + 1;
	inventory->shared[length] = '\0';
}

/* Consoles make empty objects to stand for folders. */
static void
add_object(const BucketObject *object, void *arg)
{
	Inventory *inventory = arg;
	ObjectRecord record;

	record.bytes = object->bytes;
	record.modified = object->modified;
	record.length = strlen(object->key);
	if (record.length == 0 || record.length >= sizeof(record.key) ||
		object->key[record.length - 1] == '/' ||
		strcmp(object->key, MARKER_NAME) == 0)
		return;
	memcpy(record.key, object->key, record.length);
	if (fwrite(&record, offsetof(ObjectRecord, key) + record.length, 1,
			   inventory->file) != 1)
		pg_fatal("could not write a temporary file: %m");

	narrow_shared(inventory, object->key);
	inventory->spellings +=
		pg_is_ascii(object->key) ? 1 : SPELLINGS_OF_NON_ASCII;
	if (inventory->spellings > MAX_SPELLINGS)
	{
		pg_log_error("\"%s\" has too many objects for one scan",
					 inventory->location->text);
		pg_log_error_hint("Scan each of its folders by itself.");
		exit(EXIT_FAILURE);
	}
	if (inventory->count++ % OBJECTS_PER_PROGRESS == 0)
		progress_show("listing objects", inventory->count, 0);
}

static void
add_link(Inventory *inventory, const TreeWalk *walk)
{
	char target[PATH_MAX];

	if (!tree_walk_resolve(walk, inventory->location->text, target))
		return;
	inventory->links = array_with_room(inventory->links, inventory->nlinks,
									   sizeof(SymbolicLink));
	inventory->links[inventory->nlinks++] =
		(SymbolicLink){pg_strdup(walk->path), pg_strdup(target)};
	inventory->spellings++;
}

/* Sizes take a call for each file, so they are asked for only of orphans. */
static void
list_folder(Inventory *inventory)
{
	TreeWalk walk = {.wants_links = true};
	int error = tree_open(inventory->location->text, &inventory->root);

	if (error == 0)
		error = tree_walk_begin(&walk, inventory->root, "");
	while (error == 0 && walk.depth > 0)
	{
		bool found;

		error = tree_walk_step(&walk, &found);
		if (found && walk.is_link)
			add_link(inventory, &walk);
		else if (found && !walk.is_marker)
			add_object(&(BucketObject){walk.path}, inventory);
	}
	if (error)
		pg_fatal("could not list \"%s/%s\": %s", inventory->location->text,
				 walk.path, tree_strerror(error));
}

static void
rewind_file(const Inventory *inventory)
{
	if (fseeko(inventory->file, 0, SEEK_SET) != 0)
		pg_fatal("could not write a temporary file: %m");
}

static void
read_record(const Inventory *inventory, ObjectRecord *record)
{
	if (fread(record, offsetof(ObjectRecord, key), 1, inventory->file) != 1 ||
		fread(record->key, record->length, 1, inventory->file) != 1)
		pg_fatal("could not read a temporary file: %m");
	record->key[record->length] = '\0';
}

/* Add a link's name for the object that "target" names, if there is one. */
static void
add_alias(const Inventory *inventory, const char *name, const char *target)
{
	Matcher *matcher = inventory->index->objects.matcher;
	const Spelling *object = names_find(&matcher->names, target);

	if (object)
		matcher_add_key(matcher, name, object->id, true);
}

static void
add_aliases_in_folder(const Inventory *inventory, const SymbolicLink *link)
{
	size_t length = strlen(link->target);
	ObjectRecord record;

	rewind_file(inventory);
	for (uint32 id = 0; id < inventory->count; id++)
	{
		char *name;

		read_record(inventory, &record);
		if (strncmp(record.key, link->target, length) != 0)
			continue;
		name = psprintf("%s/%s", link->name, record.key + length);
		add_alias(inventory, name, record.key);
		pfree(name);
	}
}

static void
fill_index(Inventory *inventory)
{
	size_t room =
		inventory->spellings * BYTES_PER_SPELLING + MIN_MATCHER_BYTES;
	ObjectRecord record;

	inventory->index =
		store_index_create(inventory->spellings,
						   inventory->nlinks ? room * 4 : room, room * 2);
	rewind_file(inventory);
	for (uint32 id = 0; id < inventory->count; id++)
	{
		read_record(inventory, &record);
		store_index_add(inventory->index, record.key, 0, true);
	}
	for (const SymbolicLink *link = inventory->links;
		 link < inventory->links + inventory->nlinks; link++)
		if (pg_str_endswith(link->target, "/"))
			add_aliases_in_folder(inventory, link);
		else
			add_alias(inventory, link->name, link->target);
	store_index_finish(inventory->index);
}

Inventory *
inventory_take(const Location *location)
{
	Inventory *inventory = pg_malloc(sizeof(Inventory));

	*inventory =
		(Inventory){location, time(NULL), .file = create_temporary_file()};
	if (location->bucket)
	{
		BucketListing *listing = bucket_listing(location->bucket);

		while (bucket_list_page(listing, add_object, inventory))
			;
	}
	else
		list_folder(inventory);
	narrow_shared(inventory, inventory->shared ? inventory->shared : "");
	fill_index(inventory);
	return inventory;
}

/* Returns false if the file has gone since it was listed. */
static bool
read_size(const Inventory *inventory, ObjectRecord *record)
{
	struct stat status;

	if (fstatat(inventory->root, record->key, &status, AT_SYMLINK_NOFOLLOW) !=
		0)
	{
		if (errno != ENOENT)
			pg_fatal("could not look at \"%s/%s\": %m",
					 inventory->location->text, record->key);
		return false;
	}
	record->bytes = status.st_size;
	record->modified = status.st_mtime;
	return true;
}

void
inventory_list_unnamed(const Inventory *inventory, BucketObjectFunction report,
					   void *arg)
{
	ObjectRecord record;

	rewind_file(inventory);
	for (uint32 id = 0; id < inventory->count; id++)
	{
		read_record(inventory, &record);
		if (!bit_is_set(inventory->index->objects.is_named, id) &&
			(inventory->location->bucket || read_size(inventory, &record)))
			report(&(BucketObject){record.key, record.bytes, record.modified},
				   arg);
	}
}

/* Without the right to read, a bucket does not say. */
bool
inventory_has_gained(const Inventory *inventory, const char *key)
{
	static int looks = 0;
	Bucket *bucket = inventory->location->bucket;

	if (bucket == NULL)
		return faccessat(inventory->root, key, F_OK, 0) == 0;
	return looks++ < MAX_SECOND_LOOKS &&
		   bucket_send(bucket_request(bucket, "HEAD",
									  psprintf("%s%s", bucket->prefix, key)))
				   ->result == HTTP_SUCCEEDED;
}
