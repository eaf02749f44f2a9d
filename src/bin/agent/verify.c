/*
 * verify.c
 *		--verify: reclaim_verify() on a listing of the agent's folder.
 *
 * The server cannot list the folder again to rule out races with writers and
 * other agents, so we do: only what two rounds find is reported.
 */
#include "postgres_fe.h"

#include <sys/file.h>
#include <unistd.h>

#include "common/logging.h"
#include "lib/stringinfo.h"

#include "bin/agent/agent.h"
#include "common/tree.h"
#include "common/tree_walk.h"

#define FILES_PER_INSERT 2000

/* What was modified since the start, or too shortly before, is no orphan. */
#define FINDINGS \
	"SELECT problem, bytes, key FROM @.reclaim_verify($1," \
	" (SELECT clock_timestamp() - since FROM pg_temp.start), 'pg_temp.listing')"

/* Three lists with commas between */
typedef struct Files
{
	StringInfoData names;
	StringInfoData sizes;
	StringInfoData times;
	int count;
} Files;

/* In hexadecimal, because a file's name need not be valid text */
static void
add_file(Files *files, const TreeWalk *walk)
{
	const char *comma = files->count++ > 0 ? "," : "";

	appendStringInfoString(&files->names, comma);
	for (const char *c = walk->path; *c; c++)
		appendStringInfo(&files->names, "%02x", (unsigned char) *c);
	appendStringInfo(&files->sizes, "%s%lld", comma, (long long) walk->bytes);
	appendStringInfo(&files->times, "%s%lld", comma,
					 (long long) walk->modified);
}

static bool
send_files(Agent *agent, Files *files)
{
	bool succeeded =
		server_command(agent,
					   "INSERT INTO pg_temp.listing"
					   " SELECT decode(name, 'hex'), size::bigint, to_timestamp(time::bigint)"
					   " FROM unnest(string_to_array($1, ','), string_to_array($2, ','),"
					   "  string_to_array($3, ',')) file (name, size, time)",
					   PARAMETERS(files->names.data, files->sizes.data,
								  files->times.data));

	resetStringInfo(&files->names);
	resetStringInfo(&files->sizes);
	resetStringInfo(&files->times);
	files->count = 0;
	return succeeded;
}

static bool
send_listing(Agent *agent, int root)
{
	TreeWalk walk = {.wants_sizes = true};
	Files files = {0};
	int error = tree_walk_begin(&walk, root, "");
	bool succeeded =
		server_command(agent, "TRUNCATE pg_temp.listing", NULL, 0);

	initStringInfo(&files.names);
	initStringInfo(&files.sizes);
	initStringInfo(&files.times);
	while (succeeded && error == 0 && walk.depth > 0)
	{
		bool found;

		error = tree_walk_step(&walk, &found);
		if (found && !walk.is_marker)
			add_file(&files, &walk);
		if (files.count == FILES_PER_INSERT || walk.depth == 0)
			succeeded = send_files(agent, &files);
	}
	if (error)
		pg_log_error("could not list \"%s/%s\": %s", agent->options.root,
					 walk.path, tree_strerror(error));
	tree_walk_end(&walk);
	pg_free(files.names.data);
	pg_free(files.sizes.data);
	pg_free(files.times.data);
	return succeeded && error == 0;
}

static bool
create_tables(Agent *agent)
{
	char min_age[16];

	snprintf(min_age, sizeof(min_age), "%d s", agent->options.min_age);
	return server_command(agent,
						  "CREATE TEMP TABLE listing (key bytea, bytes bigint, modified timestamptz)",
						  NULL, 0) &&
		   server_command(agent,
						  "CREATE TEMP TABLE start AS SELECT now() - $1::interval AS since",
						  PARAMETERS(min_age));
}

static void
print_finding(Agent *agent, const PGresult *rows, int row, void *count)
{
	printf("%s\t%s\t%s\n", PQgetvalue(rows, row, 0), PQgetvalue(rows, row, 1),
		   PQgetvalue(rows, row, 2));
	++*(int64 *) count;
}

bool
verify_root(Agent *agent)
{
	const char *store = agent->options.store;
	Marker ours;
	int root = root_open(agent, &ours);
	int64 problems = 0;
	bool succeeded;

	if (root < 0)
		return false;

	/* We delete nothing, so other agents need not wait for us. */
	(void) flock(root, LOCK_UN);
	succeeded =
		create_tables(agent) && send_listing(agent, root) &&
		server_command(agent, "CREATE TEMP TABLE first AS " FINDINGS,
					   PARAMETERS(store)) &&
		send_listing(agent, root) &&
		server_scan(agent,
					"TABLE pg_temp.first INTERSECT " FINDINGS " ORDER BY 1, 3",
					PARAMETERS(store), print_finding, &problems);
	close(root);
	fflush(stdout);
	if (succeeded)
		pg_log_info("problems: %lld", (long long) problems);
	return succeeded && problems == 0;
}
