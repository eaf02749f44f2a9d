/*
 * prefix.c
 *		Prefixes, which end in a slash and stand for all the keys under them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "rules/gc/folder/prefix.h"
#include "rules/gc/track/source.h"

#define SHOWN_PREFIX_BYTES 200

char *
folder_end(const char *prefix)
{
	char *end = pstrdup(prefix);

	Assert(is_folder(prefix));
	end[strlen(end) - 1]++;
	return end;
}

KeySet *
folders_above(const List *keys)
{
	KeySet *folders = keyset_create();

	foreach_ptr(Key, key, keys)
	{
		char *prefix = pstrdup(key->text);

		for (size_t end = strlen(prefix); end > 1; prefix[--end] = '\0')
			if (prefix[end - 1] == '/')
			{
				Key *folder = keyset_add(folders, prefix);

				folder->dependents = lappend(folder->dependents, key);
			}
		pfree(prefix);
	}
	return folders;
}

void
check_has_folders(const Dataset *collection, const char *what)
{
	const Store *store = collection->store;

	if (store &&
		(store->kind->list == NULL || store->kind->content != CONTENT_FILES))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("collection \"%s\" cannot have %s", collection->name,
					   what),
				errdetail("The server cannot list a folder of a store of kind \"%s\".",
						  store->kind->name));
}

void
warn_of_bad_prefix(Oid table, const char *prefix)
{
	ereport(WARNING, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"%.*s\" in table %s is not a valid prefix, and holds nothing",
				   pg_mbcliplen(prefix, (int) strlen(prefix),
								SHOWN_PREFIX_BYTES),
				   prefix, table_name(table)),
			errdetail(
				"A prefix is a path under the store's root that ends in \"/\"."),
			errhint(
				"To track a column that lacks the slash, add it in the source: folder || '/'."));
}
