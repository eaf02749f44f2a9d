/*
 * directory.c
 *		The directory store: files under a folder of the server.
 *
 * Each operation is a job for the I/O thread.  The functions whose names end in
 * "_job" run there.
 */
#include "postgres.h"

#include <sys/file.h>

#include "utils/memutils.h"

#include "common/marker_format.h"
#include "common/path_key.h"
#include "common/tree.h"
#include "common/tree_walk.h"
#include "compat/foreach.h"
#include "model/identity/marker.h"
#include "model/removal.h"
#include "stores/directory/directory.h"
#include "stores/directory/io_thread.h"

#define LIST_BATCH 2048
#define LIST_BATCH_BYTES (128 * 1024)

/* From a TreeFile's times to PostgreSQL's */
#define EPOCH_SHIFT time_t_to_timestamptz(0)

static const Setting settings[] = {
	{"prune_folders", SETTING_BOOL, "false"},
	{NULL},
};

typedef struct MarkerJob
{
	IoJob job;
	bool remove;
	char text[MARKER_MAX_BYTES];
} MarkerJob;

typedef struct FilesJob
{
	IoJob job;
	TreeFile *files; /* in the caller's order */
	TreeBatch batch;

	/* For removing */
	const char *marker;
	bool is_not_ours;
} FilesJob;

typedef struct ReadJob
{
	IoJob job;
	const char *key;
	size_t length;
	char bytes[STORE_READ_BYTES];
} ReadJob;

typedef struct ListJob
{
	IoJob job;
	MemoryContextCallback on_free;
	const char *folder;
	bool markers_only;
	bool begun;
	TreeWalk walk;
	int count;
	Listed entries[LIST_BATCH];
	char keys[LIST_BATCH_BYTES];
} ListJob;

static void
fail(int error, const char *action, const char *path, const char *key)
{
	errno = error > 0 ? error : EINVAL;
	ereport(ERROR, errcode_for_file_access(),
			errmsg("could not %s \"%s/%s\": %s", action, path, key,
				   tree_strerror(error)));
}

static void
read_marker_job(IoJob *job, int root)
{
	job->error = tree_read_marker(root, ((MarkerJob *) job)->text);
}

char *
folder_read_marker(const char *path, bool must_read)
{
	MarkerJob *marker =
		io_job_create(sizeof(MarkerJob), path, read_marker_job);
	char *text;

	io_job_run(&marker->job);
	if (must_read && marker->job.error && marker->job.error != ENOENT)
		fail(marker->job.error, "read", path, MARKER_NAME);
	text = marker->job.error ? NULL : pstrdup(marker->text);
	MemoryContextDelete(marker->job.memory);
	return text;
}

static void
write_marker_job(IoJob *job, int root)
{
	const MarkerJob *marker = (MarkerJob *) job;

	job->error = tree_write_marker(root, marker->remove ? NULL : marker->text);
}

void
folder_write_marker(const char *path, const char *text)
{
	MarkerJob *marker =
		io_job_create(sizeof(MarkerJob), path, write_marker_job);

	marker->remove = text == NULL;
	strlcpy(marker->text, text ? text : "", MARKER_MAX_BYTES);
	io_job_run(&marker->job);
	if (marker->job.error)
		fail(marker->job.error, text ? "write" : "remove", path, MARKER_NAME);
	MemoryContextDelete(marker->job.memory);
}

static char *
read_marker(const Store *store)
{
	return folder_read_marker(store->location, true);
}

static void
write_marker(const Store *store, const char *text)
{
	folder_write_marker(store->location, text);
}

static FilesJob *
files_job_create(const Store *store, int count, void (*run)(IoJob *, int))
{
	FilesJob *job = io_job_create(sizeof(FilesJob), store->location, run);

	job->files =
		MemoryContextAllocZero(job->job.memory, sizeof(TreeFile) * count);
	job->batch =
		(TreeBatch){.files = MemoryContextAlloc(job->job.memory,
												sizeof(TreeFile *) * count),
					.heartbeat = io_job_heartbeat,
					.arg = job};
	return job;
}

static TreeFile *
files_job_add(FilesJob *job, const char *key)
{
	TreeFile *file = &job->files[job->batch.count];

	file->key = MemoryContextStrdup(job->job.memory, key);
	job->batch.files[job->batch.count++] = file;
	return file;
}

static char *
removal_problem(const TreeFile *file)
{
	return psprintf("could not remove the file: %s",
					tree_strerror(file->error));
}

static void
look_job(IoJob *job, int root)
{
	TreeBatch *batch = &((FilesJob *) job)->batch;

	batch->root = root;
	tree_look(batch);
}

static Presence
presence_of(const TreeFile *file)
{
	if (file->existed)
		return PRESENCE_OBJECT;
	if (file->error == 0)
		return PRESENCE_ABSENT;
	if (file->error == TREE_FOLDER)
		return PRESENCE_FOLDER;
	return file->error < 0 ? PRESENCE_OTHER : PRESENCE_UNKNOWN;
}

static void
look_at_files(const Store *store, Look *looks, int count, int timeout_ms)
{
	FilesJob *job = files_job_create(store, count, look_job);

	for (int i = 0; i < count; i++)
		(void) files_job_add(job, looks[i].key);
	job->job.timeout_ms = timeout_ms;
	io_job_run(&job->job);
	if (job->job.error)
		fail(job->job.error, "open", store->location, "");
	for (int i = 0; i < count; i++)
	{
		const TreeFile *file = &job->files[i];

		looks[i] = (Look){looks[i].key, presence_of(file), file->bytes,
						  file->existed ? file->written + EPOCH_SHIFT : 0,
						  file->error ? removal_problem(file) : NULL};
	}
	MemoryContextDelete(job->job.memory);
}

static void
read_job(IoJob *job, int root)
{
	ReadJob *file = (ReadJob *) job;

	job->error = tree_read(root, file->key, file->bytes, STORE_READ_BYTES,
						   &file->length);
}

static char *
read_file(const Store *store, const char *key, size_t *length)
{
	ReadJob *file = io_job_create(sizeof(ReadJob), store->location, read_job);
	char *bytes;

	file->key = MemoryContextStrdup(file->job.memory, key);
	io_job_run(&file->job);
	if (file->job.error)
		fail(file->job.error, "read", store->location, key);
	*length = file->length;
	bytes = memcpy(palloc(*length), file->bytes, *length);
	MemoryContextDelete(file->job.memory);
	return bytes;
}

/* Fill the next batch of entries. */
static void
list_job(IoJob *job, int root)
{
	ListJob *list = (ListJob *) job;
	TreeWalk *walk = &list->walk;
	size_t used = 0;

	if (!list->begun)
		job->error = tree_walk_begin(walk, root, list->folder);
	list->begun = true;
	list->count = 0;
	while (job->error == 0 && walk->depth > 0 && list->count < LIST_BATCH &&
		   used + WALK_MAX_PATH <= LIST_BATCH_BYTES && io_job_heartbeat(job))
	{
		bool found;

		job->error = tree_walk_step(walk, &found);
		if (list->markers_only &&
			(job->error == EACCES || job->error == ENAMETOOLONG))
			job->error = 0;
		if (!found || walk->is_marker != list->markers_only)
			continue;
		list->entries[list->count++] =
			(Listed){list->keys + used, walk->bytes, walk->modified};
		used += strlcpy(list->keys + used, walk->path, WALK_MAX_PATH) + 1;
	}
}

static void
end_walk(void *walk)
{
	tree_walk_end(walk);
}

/*
 * Report the files under a folder.  Or else report the markers of stores
 * nested in it, and warn of the folders that the server may not write.
 */
static void
walk_folder(const char *path, const char *folder, bool markers_only,
			ListFunction report, void *arg)
{
	ListJob *list = io_job_create(sizeof(ListJob), path, list_job);

	list->folder = MemoryContextStrdup(list->job.memory, folder);
	list->markers_only = markers_only;
	list->walk.wants_sizes = !markers_only;
	list->walk.checks_folders = markers_only;
	list->on_free = (MemoryContextCallback){end_walk, &list->walk};
	MemoryContextRegisterResetCallback(list->job.memory, &list->on_free);
	do
	{
		io_job_run(&list->job);
		if (list->job.error)
			fail(list->job.error, "list", path, list->walk.path);
		for (int i = 0; i < list->count; i++)
		{
			Listed *entry = &list->entries[i];

			entry->modified = time_t_to_timestamptz(entry->modified);
			report(entry, arg);
		}
	} while (list->walk.depth > 0);
	if (list->walk.unwritable > 0)
		ereport(WARNING, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg_plural("the server may not delete files in %lld folder of the store",
							  "the server may not delete files in %lld folders of the store",
							  list->walk.unwritable,
							  (long long) list->walk.unwritable),
				errdetail("The first is \"%s\".", list->walk.first_unwritable),
				errhint(
					"Let the server's user read and write them, or use an external store, whose agent runs as any user."));
	MemoryContextDelete(list->job.memory);
}

void
folder_list_markers(const char *path, ListFunction report, void *arg)
{
	walk_folder(path, "", true, report, arg);
}

static void
list_files(const Store *store, const char *folder, ListFunction report,
		   void *arg)
{
	walk_folder(store->location, folder, false, report, arg);
}

/*
 * The marker is read through the very directory that we unlink from, so a
 * mount that was swapped a moment ago cannot make every file look missing.
 *
 * A thread that we gave up on may still be inside an unlink.  Its flock keeps
 * any other purge from finishing that key, and so keeps the key from reuse.
 */
static void
remove_job(IoJob *job, int root)
{
	FilesJob *removal = (FilesJob *) job;
	char marker[MARKER_MAX_BYTES];

	removal->batch.root = root;
	if (flock(root, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		job->error = EWOULDBLOCK;
	else if (tree_read_marker(root, marker) != 0 ||
			 !marker_has_same_owner(marker, removal->marker))
		removal->is_not_ours = true;
	else
		tree_remove(&removal->batch);
}

static void
set_outcome(Removal *removal, const TreeFile *file)
{
	removal->is_intact = file->is_intact;
	if (file->error == TREE_REWRITTEN)
		removal->outcome = OUTCOME_REWRITTEN;
	else if (file->error)
		removal_fail(removal, removal_problem(file));
	else if (file->existed)
	{
		removal->outcome = OUTCOME_DELETED;
		removal->bytes = file->bytes;
	}
	else
		removal->outcome = OUTCOME_MISSING;
}

static void
remove_files_while(const Store *store, List *removals,
				   void (*meanwhile)(void *), void *arg)
{
	FilesJob *job = files_job_create(store, list_length(removals), remove_job);

	job->marker = MemoryContextStrdup(job->job.memory, marker_text(store));
	job->batch.may_use_threads = true;
	job->batch.prunes_folders =
		setting_bool(&store->settings, "prune_folders");
	foreach_ptr(Removal, removal, removals)
		files_job_add(job, removal->key)->written_by =
			removal->written_by ? removal->written_by - EPOCH_SHIFT : 0;

	io_job_run_while(&job->job, meanwhile, arg);
	if (job->job.error == EWOULDBLOCK)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("another process has locked \"%s\"", store->location),
				errdetail(
					"An earlier purge may still be waiting for the file system."));
	if (job->job.error)
		fail(job->job.error, "open", store->location, "");
	if (job->is_not_ours)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the marker in \"%s\" changed during the purge",
					   store->location));

	for (int i = 0; i < job->batch.count; i++)
		set_outcome(list_nth(removals, i), &job->files[i]);
	MemoryContextDelete(job->job.memory);
}

static void
remove_files(const Store *store, List *removals)
{
	remove_files_while(store, removals, NULL, NULL);
}

const StoreKind directory_kind = {
	.name = "directory",
	.content = CONTENT_FILES,
	.settings = settings,
	.is_outside = true,
	.uses_server_rights = true,
	.locate = directory_locate,
	.overlaps = directory_overlaps,
	.check = directory_check,
	.created = directory_check_nesting,
	.key_problem = path_key_problem,
	.read_marker = read_marker,
	.write_marker = write_marker,
	.look = look_at_files,
	.read = read_file,
	.list = list_files,
	.list_names = directory_list_names,
	.remove = remove_files,
	.remove_while = remove_files_while,
};
