/*
 * names.c
 *		Listing a directory store's names, with where its symbolic links lead.
 */
#include "postgres.h"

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

/* Fill the next batch.  What the server may not read, it cannot delete either.
 */
static void
names_job(IoJob *job, int root)
{
	NamesJob *names = (NamesJob *) job;
	TreeWalk *walk = &names->walk;

	if (names->root[0] == '\0')
		job->error = realpath(names->location, names->root) ?
						 tree_walk_begin(walk, root, "") :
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
			(void) tree_walk_resolve(walk, names->root, target);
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
