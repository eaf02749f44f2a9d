/*
 * batch.c
 *		One claim: take it, delete its files, confirm it.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "common/logging.h"
#include "lib/stringinfo.h"

#include "bin/agent/agent.h"
#include "common/tree.h"

/* A batch is always finished, so that its claim can be confirmed. */
static bool
keep_going(void *arg)
{
	return true;
}

static void
append_quoted(StringInfo array, const char *text)
{
	appendStringInfoChar(array, '"');
	for (; *text; text++)
	{
		if (*text == '"' || *text == '\\')
			appendStringInfoChar(array, '\\');
		appendStringInfoChar(array, *text);
	}
	appendStringInfoChar(array, '"');
}

/* Confirm files that all ended the same way. */
static bool
confirm(Agent *agent, const char *claim, const TreeFile *files, int count)
{
	StringInfoData keys;
	StringInfoData sizes;
	char reason[256];
	bool succeeded;

	initStringInfo(&keys);
	initStringInfo(&sizes);
	for (int i = 0; i < count; i++)
	{
		appendStringInfoChar(&keys, i ? ',' : '{');
		append_quoted(&keys, files[i].key);
		appendStringInfoChar(&sizes, i ? ',' : '{');
		if (files[i].existed)
			appendStringInfo(&sizes, "%lld", (long long) files[i].bytes);
		else
			appendStringInfoString(&sizes, "NULL");
	}
	appendStringInfoChar(&keys, '}');
	appendStringInfoChar(&sizes, '}');
	snprintf(reason, sizeof(reason), "could not remove the file: %s",
			 tree_strerror(files[0].error));

	succeeded =
		server_command(agent, "SELECT @.reclaim_confirm($1, $2, $3, $4)",
					   PARAMETERS(claim, keys.data,
								  files[0].error ? reason : NULL, sizes.data));
	pg_free(keys.data);
	pg_free(sizes.data);
	return succeeded;
}

static int
compare_errors(const void *a, const void *b)
{
	return ((const TreeFile *) a)->error - ((const TreeFile *) b)->error;
}

static bool
confirm_all(Agent *agent, const char *claim, TreeFile *files, int count)
{
	qsort(files, count, sizeof(TreeFile), compare_errors);
	for (int first = 0, end = 0; first < count; first = end)
	{
		while (end < count && files[end].error == files[first].error)
			end++;
		if (!confirm(agent, claim, files + first, end - first))
			return false;
	}
	return true;
}

static void
account_for(Agent *agent, const TreeFile *file)
{
	if (file->error)
	{
		agent->totals.failures++;
		pg_log_warning("%s remove \"%s\": %s",
					   agent->options.dry_run ? "would fail to" : "could not",
					   file->key, tree_strerror(file->error));
		return;
	}
	agent->totals.objects++;
	agent->totals.bytes += file->existed ? file->bytes : 0;
	if (agent->options.verbose || agent->options.dry_run)
	{
		progress_clear();
		puts(file->key);
	}
}

/* "claimed" has rows of (claim, key). */
static bool
delete_claimed(Agent *agent, int root, const PGresult *claimed)
{
	int count = PQntuples(claimed);
	TreeFile *files = pg_malloc0(sizeof(TreeFile) * count);
	TreeFile **order = pg_malloc(sizeof(TreeFile *) * count);
	bool succeeded;

	for (int i = 0; i < count; i++)
	{
		files[i].key = PQgetvalue(claimed, i, 1);
		order[i] = &files[i];
	}
	tree_remove(&(TreeBatch){root, order, count, keep_going, NULL,
							 agent->options.prune_folders});
	for (int i = 0; i < count; i++)
		account_for(agent, &files[i]);
	succeeded = confirm_all(agent, PQgetvalue(claimed, 0, 0), files, count);
	pg_free(order);
	pg_free(files);
	return succeeded;
}

bool
batch_delete(Agent *agent, bool *found)
{
	Marker ours;
	int root = root_open(agent, &ours);
	char batch[16];
	char lease[16];
	PGresult *claimed;
	bool succeeded;

	*found = false;
	if (root < 0)
		return false;
	snprintf(batch, sizeof(batch), "%d", agent->options.batch);
	snprintf(lease, sizeof(lease), "%d s", agent->options.lease);
	claimed =
		server_query(agent,
					 "SELECT claim, key FROM @.reclaim_claim($1, $2, $3, $4)",
					 PARAMETERS(agent->options.store, batch, lease,
								agent->claimant));
	succeeded = claimed != NULL;
	*found = PQntuples(claimed) > 0;
	if (*found)
	{
		/* The claim's commit has flushed all that we read before it. */
		agent->durable = ours;
		succeeded = delete_claimed(agent, root, claimed);
	}
	PQclear(claimed);
	close(root);
	return succeeded;
}

static void
preview_row(Agent *agent, const PGresult *rows, int row, void *root)
{
	TreeFile file = {PQgetvalue(rows, row, 0)};

	tree_look(
		&(TreeBatch){*(int *) root, &(TreeFile *){&file}, 1, keep_going});
	account_for(agent, &file);
}

bool
batch_preview(Agent *agent)
{
	Marker ours;
	int root = root_open(agent, &ours);
	bool succeeded;

	if (root < 0)
		return false;
	succeeded =
		server_scan(agent,
					"SELECT key FROM reclaim.handovers"
					" WHERE store = $1 AND state <> 'gone'"
					" ORDER BY condemned_at, key",
					PARAMETERS(agent->options.store), preview_row, &root);
	close(root);
	return succeeded;
}
