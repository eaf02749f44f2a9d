/*
 * site.c
 *		Which database of which data directory this is, as a text.
 *
 * A base backup that is simply started keeps the system identifier and the
 * timeline.  At a volume's root it can keep the path and the inode too.  But
 * its files are new, so a site includes the birth of PG_VERSION, which the
 * server never writes again.  Device numbers and file system ids are of no
 * use: they can change with each mount.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/syscache.h"

#include "model/identity/site.h"

#define BIRTH_BYTES 64

typedef struct Site
{
	unsigned long long system;
	TimeLineID timeline;
	Oid database;
	unsigned long long inode;
	char birth[BIRTH_BYTES]; /* empty if 0.1.0 wrote the site */
	const char *directory;
} Site;

/*
 * Where the file system keeps no time of birth, the time of the last write
 * stands in.  The change time would not do, because chown alters it.
 */
static bool
read_birth(const char *path, char *birth)
{
	struct stat status;
	long long seconds;
	unsigned nanoseconds = 0;
#ifdef STATX_BTIME
	struct statx extended;
#endif

	if (stat(path, &status) != 0)
		return false;
	seconds = status.st_mtime;
#ifdef STATX_BTIME
	if (statx(AT_FDCWD, path, 0, STATX_BTIME, &extended) == 0 &&
		(extended.stx_mask & STATX_BTIME) && extended.stx_btime.tv_sec != 0)
	{
		seconds = extended.stx_btime.tv_sec;
		nanoseconds = extended.stx_btime.tv_nsec;
	}
#endif
	snprintf(birth, BIRTH_BYTES, "%llu/%lld.%09u",
			 (unsigned long long) status.st_ino, seconds, nanoseconds);
	return true;
}

/* Fill in what the file system says of a data directory, or set errno. */
static bool
read_directory(const char *directory, Site *site)
{
	char path[MAXPGPATH];
	struct stat status;

	if (stat(directory, &status) != 0)
		return false;
	site->directory = directory;
	site->inode = status.st_ino;
	snprintf(path, sizeof(path), "%s/PG_VERSION", directory);
	return read_birth(path, site->birth);
}

static Site
this_site(void)
{
	Site site = {GetSystemIdentifier(), GetWALInsertionTimeLine(),
				 MyDatabaseId};

	if (!read_directory(DataDir, &site))
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not stat the data directory: %m"));
	return site;
}

char *
site_current(void)
{
	Site site = this_site();

	return psprintf("system %llu timeline %u database %u inode %llu birth %s at %s",
					site.system, site.timeline, site.database, site.inode,
					site.birth, site.directory);
}

static bool
parse_site(const char *text, Site *site)
{
	int length = 0;

	*site = (Site){0};
	if (sscanf(text,
			   "system %20llu timeline %10u database %10u inode %20llu%n",
			   &site->system, &site->timeline, &site->database, &site->inode,
			   &length) != 4)
		return false;
	text += length;
	if (sscanf(text, " birth %63s%n", site->birth, &length) == 1)
		text += length;
	if (strncmp(text, " at ", strlen(" at ")) != 0)
		return false;
	site->directory = text + strlen(" at ");
	return true;
}

static bool
same_directory(const Site *recorded, const Site *found)
{
	return strcmp(recorded->directory, found->directory) == 0 &&
		   recorded->inode == found->inode &&
		   (recorded->birth[0] == '\0' ||
			strcmp(recorded->birth, found->birth) == 0);
}

static bool
is_in_this_cluster(const Site *other)
{
	Site here = this_site();

	return other->system == here.system && other->timeline == here.timeline &&
		   same_directory(other, &here);
}

bool
site_is_here(const char *site)
{
	Site other;

	return parse_site(site, &other) && other.database == MyDatabaseId &&
		   is_in_this_cluster(&other);
}

bool
site_is_predecessor(const char *site)
{
	Site former;

	return parse_site(site, &former) &&
		   former.system == GetSystemIdentifier() &&
		   former.database == MyDatabaseId &&
		   former.timeline < GetWALInsertionTimeLine();
}

Liveness
site_liveness(const char *site)
{
	Site other;
	Site found;
	struct stat status;

	if (!parse_site(site, &other) ||
		!read_directory(other.directory, &found) ||
		!same_directory(&other, &found))
		return SITE_UNKNOWN;
	if (strcmp(other.directory, DataDir) != 0)
	{
		if (stat(psprintf("%s/postmaster.pid", other.directory), &status) == 0)
			return SITE_RUNNING;
		return errno == ENOENT ? SITE_STOPPED : SITE_UNKNOWN;
	}

	if (!is_in_this_cluster(&other) || other.database == MyDatabaseId)
		return SITE_UNKNOWN;
	if (SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(other.database)))
		return SITE_RUNNING;

	/* Without a birth, it may live on in the server that we are a copy of. */
	return other.birth[0] ? SITE_DROPPED : SITE_UNKNOWN;
}
