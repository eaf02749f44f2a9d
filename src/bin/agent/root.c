/*
 * root.c
 *		The agent's folder: its marker and its lock.
 *
 * Agents hold a shared flock on the root from each claim to its confirmation.
 * Whoever gets it exclusively knows that no agent on this machine is deleting,
 * not even a paused one.  Only then is the marker written, or a claim revoked.
 */
#include "postgres_fe.h"

#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "common/logging.h"

#include "bin/agent/agent.h"
#include "common/tree.h"
#include "common/tree_walk.h"

/* Every data directory has one. */
#define CLUSTER_FILE "PG_VERSION"

typedef struct Root
{
	int fd;
	bool has_marker;
	Marker found;
	Marker ours;
	MarkerMatch match;
} Root;

static bool
open_folder(const Agent *agent, Root *root)
{
	int error = tree_open(agent->options.root, &root->fd);

	if (error)
		pg_log_error("could not open folder \"%s\": %s", agent->options.root,
					 tree_strerror(error));
	return error == 0;
}

static bool
lock(const Agent *agent, const Root *root, int mode)
{
	if (flock(root->fd, mode) == 0)
		return true;
	if (errno != EWOULDBLOCK)
		pg_log_error("could not lock folder \"%s\": %m", agent->options.root);
	return false;
}

/* Read under a lock, so that no other agent can write a newer counter. */
static bool
read_markers(Agent *agent, Root *root)
{
	char text[MARKER_MAX_BYTES];
	int error = tree_read_marker(root->fd, text);
	PGresult *result;
	bool is_known;

	if (error && error != ENOENT)
	{
		pg_log_error("could not read \"%s/" MARKER_NAME "\": %s",
					 agent->options.root, tree_strerror(error));
		return false;
	}
	root->has_marker = !error && marker_parse(text, &root->found);

	result = server_query(agent, "SELECT reclaim.agent_marker($1)",
						  PARAMETERS(agent->options.store));
	is_known = result && marker_parse(PQgetvalue(result, 0, 0), &root->ours);
	if (result && !is_known)
		pg_log_error("the server's pg_reclaim has another format of marker");
	PQclear(result);
	root->match = is_known && root->has_marker ?
					  marker_match(&root->found, &root->ours) :
					  MARKER_FOREIGN;
	return is_known;
}

static bool
check_marker(const Agent *agent, const Root *root)
{
	const char *path = agent->options.root;

	if (root->match == MARKER_OURS || root->match == MARKER_FORMER)
		return true;
	if (!root->has_marker)
	{
		pg_log_error("\"%s\" has no marker", path);
		pg_log_error_hint(
			"Check that the right volume is mounted there. If it is, run once with --init.");
	}
	else if (root->match == MARKER_FOREIGN)
	{
		pg_log_error("\"%s\" belongs to another store", path);
		pg_log_error_hint(
			"If that store is gone for good, remove \"" MARKER_NAME
			"\" from the folder.");
	}
	else
	{
		pg_log_error(root->match == MARKER_TAKEN ?
						 "a copy of the database has adopted the store in \"%s\"" :
						 "the marker in \"%s\" is ahead of the database",
					 path);
		pg_log_error_hint(
			"If this database is to delete from now on, call reclaim_store_adopt() with force.");
	}
	return false;
}

/* The counter may be behind the server's, but must be durable there. */
static bool
write_marker(const Agent *agent, const Root *root, int64 counter)
{
	Marker marker = root->ours;
	char text[MARKER_MAX_BYTES];
	int error;

	marker.counter = counter;
	marker.written = time(NULL);
	marker_format(text, &marker);
	error = tree_write_marker(root->fd, text);
	if (error)
		pg_log_warning("could not write \"%s/" MARKER_NAME "\": %s",
					   agent->options.root, tree_strerror(error));
	return error == 0;
}

/* Waits for the former owner's agents to finish their batch, their last. */
static bool
take_over(Agent *agent, Root *root)
{
	if (!lock(agent, root, LOCK_EX) || !read_markers(agent, root) ||
		!check_marker(agent, root))
		return false;
	if (root->match == MARKER_OURS)
		return true;
	pg_log_info("taking \"%s\" over from the store's former owner",
				agent->options.root);
	return write_marker(agent, root, root->ours.since);
}

int
root_open(Agent *agent, Marker *ours)
{
	Root root;

	if (!open_folder(agent, &root))
		return -1;
	while (lock(agent, &root, LOCK_SH) && read_markers(agent, &root) &&
		   check_marker(agent, &root))
	{
		if (root.match == MARKER_OURS || agent->options.dry_run ||
			agent->options.verify)
		{
			*ours = root.ours;
			return root.fd;
		}
		if (!take_over(agent, &root))
			break;
	}
	close(root.fd);
	return -1;
}

static bool
tidy_locked(Agent *agent, Root *root, bool *revoked)
{
	PGresult *result;

	if (!read_markers(agent, root))
		return false;

	/* The lock rules out other agents only if this is the store's folder. */
	if (root->match != MARKER_OURS)
		return true;

	/* Deleting is what frees a full volume, so this is allowed to fail. */
	if (marker_match(&root->found, &agent->durable) == MARKER_OURS &&
		root->found.counter < agent->durable.counter)
	{
		write_marker(agent, root, agent->durable.counter);
		agent->durable = (Marker){{0}};
	}

	result = server_query(agent,
						  "SELECT @.reclaim_revoke(claim) FROM reclaim.claims"
						  " WHERE store = $1 AND claimant = $2",
						  PARAMETERS(agent->options.store, agent->claimant));
	*revoked = PQntuples(result) > 0;
	if (*revoked)
		pg_log_info("claims taken back from agents that stopped: %d",
					PQntuples(result));
	PQclear(result);
	return result != NULL;
}

bool
root_tidy(Agent *agent, bool *revoked)
{
	Root root;
	bool succeeded;

	*revoked = false;
	if (!open_folder(agent, &root))
		return false;
	succeeded = !lock(agent, &root, LOCK_EX | LOCK_NB) ||
				tidy_locked(agent, &root, revoked);
	close(root.fd);
	return succeeded;
}

static bool
is_apart(const Agent *agent, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	if (strcmp(name, MARKER_NAME) != 0 && strcmp(name, CLUSTER_FILE) != 0)
		return true;
	pg_log_error("\"%s\" overlaps %s", agent->options.root,
				 strcmp(name, MARKER_NAME) == 0 ?
					 "another store" :
					 "a PostgreSQL data directory");
	pg_log_error_detail("There is a file \"%s\".", path);
	return false;
}

static bool
nothing_is_above(const Agent *agent)
{
	const char *const names[] = {MARKER_NAME, CLUSTER_FILE};
	char folder[PATH_MAX];
	char path[PATH_MAX + sizeof(MARKER_NAME)];

	strlcpy(folder, agent->options.root, sizeof(folder));
	while (strcmp(folder, "/") != 0)
	{
		get_parent_directory(folder);
		for (size_t i = 0; i < lengthof(names); i++)
		{
			snprintf(path, sizeof(path), "%s/%s", folder, names[i]);
			if (access(path, F_OK) == 0 && !is_apart(agent, path))
				return false;
		}
	}
	return true;
}

/* What we cannot enter, we cannot delete from either. */
static bool
nothing_is_below(const Agent *agent, const Root *root)
{
	TreeWalk walk = {0};
	int error = tree_walk_begin(&walk, root->fd, "");
	bool is_clear = true;

	while (error == 0 && is_clear && walk.depth > 0)
	{
		bool found;

		error = tree_walk_step(&walk, &found);
		if (error == EACCES || error == ENAMETOOLONG)
			error = 0;
		is_clear = !found || is_apart(agent, walk.path);
	}
	if (error)
		pg_log_error("could not list \"%s/%s\": %s", agent->options.root,
					 walk.path, tree_strerror(error));
	tree_walk_end(&walk);
	return is_clear && error == 0;
}

/* Never done unasked: an empty mount point would pass for the store. */
bool
root_init(Agent *agent)
{
	Root root;
	bool succeeded;

	if (!open_folder(agent, &root))
		return false;
	succeeded = lock(agent, &root, LOCK_EX) && read_markers(agent, &root);
	if (succeeded && root.has_marker)
		succeeded = take_over(agent, &root);
	else if (succeeded)
		succeeded = nothing_is_above(agent) &&
					nothing_is_below(agent, &root) &&
					write_marker(agent, &root, root.ours.since);
	close(root.fd);
	if (succeeded)
		pg_log_info("\"%s\" is the root of store \"%s\"", agent->options.root,
					agent->options.store);
	return succeeded;
}
