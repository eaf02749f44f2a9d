/*
 * names.c
 *		Listing a directory store's names, with where its symbolic links lead.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "utils/memutils.h"

#include "common/tree.h"
#include "common/tree_walk.h"
#include "stores/directory/directory.h"
#include "stores/directory/io_thread.h"

#define NAMES_BATCH_BYTES (512 * 1024)

typedef struct NamesJob
{
	IoJob job;
	MemoryContextCallback on_free;
	const char *location;
	char root[PATH_MAX]; /* with no link in it; empty until we have begun */
	TreeWalk walk;

	/* Each name and then its target, which may be empty, each with a zero */
	size_t used;
	char names[NAMES_BATCH_BYTES];
} NamesJob;

/* Write the key or folder that the link leads to, if that is in the store. */
static void
resolve_link(const NamesJob *names, char *target)
{
	char path[PATH_MAX + WALK_MAX_PATH];
	char real[PATH_MAX];
	size_t length = strlen(names->root);
	struct stat status;

	strlcpy(path, names->root, sizeof(path));
	strlcat(path, "/", sizeof(path));
	strlcat(path, names->walk.path, sizeof(path));
	if (realpath(path, real) == NULL || stat(real, &status) != 0 ||
		strncmp(real, names->root, length) != 0 || real[length] != '/')
		return;
	strlcpy(target, real + length + 1, PATH_MAX);
	if (S_ISDIR(status.st_mode))
		strlcat(target, "/", PATH_MAX);
}

/* Fill the next batch.  What the server may not read, it cannot delete either.
 */
static void
names_job(IoJob *job, int root)
{
	NamesJob *names = (NamesJob *) job;
	TreeWalk *walk = &names->walk;

	if (names->root[0] == '\0')
		job->error = realpath(names->location, names->root) ?
						 tree_walk_begin(walk, root) :
						 errno;
	names->used = 0;
	while (job->error == 0 && walk->depth > 0 &&
		   names->used + WALK_MAX_PATH + PATH_MAX <= NAMES_BATCH_BYTES &&
		   io_job_heartbeat(job))
	{
		char *target;
		bool found;

		job->error = tree_walk_step(walk, &found);
		if (job->error == EACCES || job->error == ENAMETOOLONG)
			job->error = 0;
		if (!found || walk->is_marker)
			continue;
		names->used +=
			strlcpy(names->names + names->used, walk->path, WALK_MAX_PATH) + 1;
		target = names->names + names->used;
		target[0] = '\0';
		if (walk->is_link)
			resolve_link(names, target);
		names->used += strlen(target) + 1;
	}
}

static void
end_walk(void *walk)
{
	tree_walk_end(walk);
}

void
directory_list_names(const Store *store, NameFunction report, void *arg)
{
	NamesJob *names =
		io_job_create(sizeof(NamesJob), store->location, names_job);

	names->location = MemoryContextStrdup(names->job.memory, store->location);
	names->walk.wants_links = true;
	names->on_free = (MemoryContextCallback){end_walk, &names->walk};
	MemoryContextRegisterResetCallback(names->job.memory, &names->on_free);
	do
	{
		io_job_run(&names->job);
		if (names->job.error)
			ereport(ERROR, errcode(ERRCODE_IO_ERROR),
					errmsg("could not list \"%s/%s\": %s", store->location,
						   names->walk.path, tree_strerror(names->job.error)));
		for (const char *name = names->names;
			 name < names->names + names->used;)
		{
			const char *target = name + strlen(name) + 1;

			report(name, target[0] ? target : NULL, arg);
			name = target + strlen(target) + 1;
		}
	} while (names->walk.depth > 0);
	MemoryContextDelete(names->job.memory);
}
