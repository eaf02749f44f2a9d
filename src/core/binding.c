/*
 * binding.c
 *		Telling the original from a copy.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/xlog.h"
#include "miscadmin.h"

#include "core/binding.h"
#include "core/kind.h"

/* CREATE EXTENSION draws the id, and pg_dump leaves it out. */
char *
binding_installation(void)
{
	const Row *row = query_row("SELECT id::text FROM reclaim.installation");

	return psprintf("%s in database %u", row ? row_text(row, 0) : "none",
					MyDatabaseId);
}

/*
 * A base backup that is simply started keeps the system identifier and the
 * timeline, but it has another directory.
 */
char *
binding_site(void)
{
	struct stat directory;

	if (stat(DataDir, &directory) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not stat the data directory: %m"));
	return psprintf("system " UINT64_FORMAT
					" timeline %u database %u inode " UINT64_FORMAT " at %s",
					GetSystemIdentifier(), GetWALInsertionTimeLine(),
					MyDatabaseId, (uint64) directory.st_ino, DataDir);
}

static const char *
mismatch(const Store *store)
{
	if (strcmp(store->installation, binding_installation()) != 0)
		return "the metadata is a restored or copied one";
	if (store->kind->is_outside && !RecoveryInProgress() &&
		strcmp(store->site, binding_site()) != 0)
		return "the server is a clone, or was promoted or upgraded";
	return NULL;
}

Hold *
binding_hold(const Store *store)
{
	const char *why = mismatch(store);
	Hold *hold;

	if (why == NULL)
		return NULL;
	hold = palloc(sizeof(Hold));
	*hold =
		(Hold){.kind = "suspended",
			   .holder = "copy",
			   .detail = why,
			   .hint =
				   "If this database is to delete from now on, call reclaim_store_adopt()."};
	return hold;
}
