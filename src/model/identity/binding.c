/*
 * binding.c
 *		Telling the original from a copy.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "base/replication.h"
#include "base/server_settings.h"
#include "model/identity/binding.h"
#include "model/kind.h"
#include "model/rule.h"

#define MAX_SITE_FILE_BYTES 4096

#define IS_RESTORED "the metadata is a restored or copied one"

/* CREATE EXTENSION draws the id, and pg_dump leaves it out. */
char *
binding_installation(void)
{
	const Row *row = query_row("SELECT id::text FROM reclaim.installation");

	return psprintf("%s in database %u", row ? row_text(row, 0) : "none",
					MyDatabaseId);
}

/* Returns why the file cannot be used, or NULL. */
static const char *
read_site_file(StringInfo content)
{
	char path[PATH_MAX];
	char data[PATH_MAX];
	FILE *file;

	if (!is_absolute_path(reclaim_site_file))
		return "is not an absolute path";
	if (!realpath(reclaim_site_file, path) || !realpath(DataDir, data))
		return psprintf("cannot be read: %m");
	if (path_is_prefix_of_path(data, path))
		return "is inside the data directory, so every backup has it";
	if ((file = AllocateFile(path, PG_BINARY_R)) == NULL)
		return psprintf("cannot be read: %m");

	initStringInfo(content);
	enlargeStringInfo(content, MAX_SITE_FILE_BYTES + 1);
	content->len =
		(int) fread(content->data, 1, MAX_SITE_FILE_BYTES + 1, file);
	FreeFile(file);
	if (content->len > MAX_SITE_FILE_BYTES)
		return "has over " CppAsString2(MAX_SITE_FILE_BYTES) " bytes";
	while (content->len > 0 &&
		   isspace((unsigned char) content->data[content->len - 1]))
		content->len--;
	return content->len == 0 ? "is empty" : NULL;
}

/* Dumps carry the hash, and must not reveal what would pass for this site. */
char *
binding_site_key(void)
{
	StringInfoData content;

	if (reclaim_site_file[0] == '\0' || read_site_file(&content))
		return NULL;
	return row_text(query_row("SELECT encode(sha256($1), 'hex')",
							  q_datum(BYTEAOID,
									  PointerGetDatum(
										  cstring_to_text_with_len(content.data,
																   content
																	   .len)))),
					0);
}

static const char *
site_mismatch(const Store *store)
{
	const char *why = "the server is a clone, or was promoted or upgraded";
	StringInfoData content;
	const char *problem;

	if (reclaim_site_file[0] == '\0' || !site_is_predecessor(store->site))
		return why;
	problem = read_site_file(&content);
	if (problem == NULL &&
		!query_row("SELECT FROM reclaim.store WHERE id = $1 AND site_key = $2",
				   q_int(store->id), q_text(binding_site_key())))
		problem = "does not match the former primary's";
	return problem ?
			   psprintf("%s, and pg_reclaim.site_file %s", why, problem) :
			   "the server was promoted, and has not taken the store over yet";
}

static const char *
mismatch(const Store *store)
{
	if (strcmp(store->installation, binding_installation()) != 0)
		return IS_RESTORED;
	if (store->kind->is_outside && !RecoveryInProgress() &&
		!site_is_here(store->site))
		return site_mismatch(store);
	return NULL;
}

static Hold *
hold_if(const char *why)
{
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

Hold *
binding_hold(const Store *store)
{
	Hold *following = replication_hold();

	return following ? following : hold_if(mismatch(store));
}

Hold *
binding_dataset_hold(const Dataset *dataset)
{
	if (dataset->store)
		return binding_hold(dataset->store);
	if (replication_is_following())
		return replication_hold();
	if (query_row("SELECT FROM reclaim.dataset WHERE id = $1 AND installation = $2",
				  q_int(dataset->id), q_text(binding_installation())))
		return NULL;
	return hold_if(IS_RESTORED);
}

bool
binding_report_copy(const Dataset *dataset, int level)
{
	const Hold *copy = binding_dataset_hold(dataset);
	const Store *store = dataset->store;

	if (copy)
		ereport(level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s \"%s\" is suspended", dataset->rule->noun,
					   dataset->name),
				errdetail("In %s \"%s\", %s.",
						  store ? "store" : dataset->rule->noun,
						  store ? store->name : dataset->name, copy->detail),
				errhint("%s", copy->hint));
	return copy != NULL;
}
