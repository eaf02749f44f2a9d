/*
 * unexplained.c
 *		The folders in which gc_discover() found nothing that a row names.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "compat/foreach.h"
#include "purge/holds.h"
#include "rules/gc/setup/unexplained.h"

#define MAX_WARNINGS 10

/* A sample that should have hit so many of a folder's objects, has. */
#define SURE_HITS 5

#define ADVICE \
	"A sweep would take them for garbage. If they are needed, track the expression that gives their keys or their folder, set parent_key or derived_prefix, or call gc_keep()."

/* What a folder has in it, at any depth */
#define HAS_NAMES 1
#define HAS_PREFIXES \
	2 /* right in it, so that its other folders are rows' too */

static uint8 *
find_explained(const StoreIndex *index)
{
	uint8 *has = palloc0(index->folders.count);

	for (uint32 id = index->folders.count; id-- > 0;)
	{
		const IndexedFolder *folder = &index->folder[id];
		bool is_prefix = bit_is_set(index->folders.is_named, id);

		has[id] |= folder->named > 0 || is_prefix ? HAS_NAMES : 0;
		has[folder->parent] |=
			(has[id] & HAS_NAMES) | (is_prefix ? HAS_PREFIXES : 0);
	}
	return has;
}

/* Is it below a prefix, or among the folders of rows? */
static bool
is_among_prefixes(const StoreIndex *index, const uint8 *has, uint32 id)
{
	uint32 parent = index->folder[id].parent;

	if (parent != 0 && (has[parent] & HAS_PREFIXES))
		return true;
	for (; parent != 0; parent = index->folder[parent].parent)
		if (bit_is_set(index->folders.is_named, parent))
			return true;
	return false;
}

static int
compare_sizes(const ListCell *a, const ListCell *b)
{
	const IndexedFolder *one = lfirst(a);
	const IndexedFolder *other = lfirst(b);

	return one->bytes != other->bytes ? (one->bytes < other->bytes ? 1 : -1) :
										strcmp(one->path, other->path);
}

/* The topmost ones, largest first */
static List *
unexplained_folders(const StoreIndex *index, const uint8 *has, bool is_whole)
{
	double hit_rate =
		(double) index->folder[0].named / Max(index->folder[0].matched, 1);
	List *folders = NIL;

	for (uint32 id = 1; id < index->folders.count; id++)
	{
		IndexedFolder *folder = &index->folder[id];
		bool is_sure = (is_whole && folder->matched == folder->objects) ||
					   folder->parent == 0 ||
					   folder->matched * hit_rate >= SURE_HITS;

		if (!has[id] && has[folder->parent] && is_sure && folder->path &&
			pg_verifymbstr(folder->path, (int) strlen(folder->path), true) &&
			!is_among_prefixes(index, has, id))
			folders = lappend(folders, folder);
	}
	list_sort(folders, compare_sizes);
	return folders;
}

static void
warn(const char *place, int64 objects, int64 bytes)
{
	ereport(WARNING,
			errmsg_plural("no row was found that names the %lld object (%s) in %s",
						  "no row was found that names any of the %lld objects (%s) in %s",
						  objects, (long long) objects, pretty_bytes(bytes),
						  place),
			errhint(ADVICE));
}

void
warn_of_unexplained(const StoreIndex *index, bool is_whole)
{
	const uint8 *has = find_explained(index);
	const List *folders = unexplained_folders(index, has, is_whole);
	IndexedFolder rest = {0};

	if (!has[0] && index->folder[0].objects > 0)
		warn("the store", index->folder[0].objects, index->folder[0].bytes);
	foreach_ptr(IndexedFolder, folder, folders)
		if (foreach_current_index(folder) < MAX_WARNINGS)
			warn(psprintf("folder \"%s\"", folder->path), folder->objects,
				 folder->bytes);
		else
		{
			rest.objects += folder->objects;
			rest.bytes += folder->bytes;
		}
	if (rest.objects > 0)
		warn(psprintf("%d smaller folders",
					  list_length(folders) - MAX_WARNINGS),
			 rest.objects, rest.bytes);
}
