/*
 * root.c
 *		Where a directory store may be.
 *
 * Its root must overlap neither the server's own files nor any other store,
 * of this database or another.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "miscadmin.h"
#include "storage/fd.h"

#include "common/marker_format.h"
#include "model/identity/marker.h"
#include "stores/directory/directory.h"

/* The path with every symbolic link resolved, or NULL and errno */
static char *
resolve(const char *path)
{
	return realpath(path, palloc(PATH_MAX));
}

static bool
paths_overlap(const char *a, const char *b)
{
	return strcmp(a, "/") == 0 || strcmp(b, "/") == 0 ||
		   path_is_prefix_of_path(a, b) || path_is_prefix_of_path(b, a);
}

static void
check_apart(const Store *store, const char *path, const char *what)
{
	const char *resolved = resolve(path);

	if (resolved && paths_overlap(store->location, resolved))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the root of store \"%s\" overlaps %s", store->name,
					   what),
				errhint(
					"Choose a folder that is neither inside it nor above it."));
}

/* Asked again before each purge: a tablespace may have been created since. */
void
directory_check(const Store *store)
{
	DIR *tablespaces = AllocateDir("pg_tblspc");
	const struct dirent *entry;

	check_apart(store, DataDir, "the data directory");
	check_apart(store, "pg_wal", "the WAL directory");
	while ((entry = ReadDir(tablespaces, "pg_tblspc")) != NULL)
		if (entry->d_name[0] != '.')
			check_apart(store, psprintf("pg_tblspc/%s", entry->d_name),
						"a tablespace");
	FreeDir(tablespaces);
}

void
directory_locate(Store *store)
{
	const char *given = store->location;
	struct stat status;

	if (given == NULL || !is_absolute_path(given))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"the location of a directory store must be an absolute path"));
	store->location = resolve(given);
	if (store->location == NULL || stat(store->location, &status) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open directory \"%s\": %m", given),
				errhint(
					"It must exist on the server, and the server's user must be able to write to it."));
	if (!S_ISDIR(status.st_mode))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a directory", given));
	directory_check(store);
}

bool
directory_overlaps(const Store *store, const Store *other)
{
	return paths_overlap(store->location, other->location);
}

static void
check_no_store_at(const char *folder, const Store *store)
{
	const char *marker = folder_read_marker(folder, false);

	if (marker == NULL)
		return;
	if (!marker_is_stale(marker, store))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("store \"%s\" would overlap another store",
					   store->name),
				errdetail("There is a marker \"" MARKER_NAME "\" in \"%s\".",
						  folder),
				errhint(
					"Forget the store in the database that has it. If that database is gone for good, remove the marker."));
	folder_write_marker(folder, NULL);
}

static void
check_nested_marker(const Listed *marker, void *arg)
{
	const Store *store = arg;
	char *folder = psprintf("%s/%s", store->location, marker->key);

	get_parent_directory(folder);
	check_no_store_at(folder, store);
}

/* Only their markers tell of other databases' stores. */
void
directory_check_nesting(const Store *store)
{
	char *folder = pstrdup(store->location);

	while (strcmp(folder, "/") != 0)
	{
		get_parent_directory(folder);
		check_no_store_at(folder, store);
	}
	folder_list_markers(store->location, check_nested_marker,
						unconstify(Store *, store));
}
