/*
 * tools.c
 *		Refusing an archive that a backup tool keeps a catalog of.
 *
 * Such a tool would go on offering backups whose WAL we have deleted.  These
 * are the layouts, in which L stands for 16 hexadecimal digits.
 *
 *	barman			SERVER/identity.json, SERVER/base/ID/backup.info,
 *					SERVER/wals/[SERVER-]xlog.db, SERVER/wals/L/SEGMENT,
 *					SERVER/incoming/SEGMENT, SERVER/streaming/SEGMENT
 *	barman-cloud	SERVER/base/ID/backup.info, SERVER/wals/L/SEGMENT
 *	pgBackRest		archive/STANZA/archive.info,
 *					archive/STANZA/VERSION-ID/L/SEGMENT-CHECKSUM
 *	WAL-G			wal_005/SEGMENT, basebackups_005/
 */
#include "postgres.h"

#include <fnmatch.h>

#include "base/server_settings.h"
#include "rules/wal/archive/tools.h"
#include "runtime/step.h"

#define HEX4 "[0-9A-F][0-9A-F][0-9A-F][0-9A-F]"

typedef struct ToolSign
{
	const char *tool;
	const char *name;
	int levels_up; /* the folder in which to look for it */
} ToolSign;

typedef struct SignLook
{
	Store folder;
	Look look;
} SignLook;

/* Patterns for the whole path of a file in the store, or of the store */
static const ToolSign signs_inside[] = {
	{"barman", "*/xlog.db"},
	{"barman", "*-xlog.db"},
	{"barman", "*/wals/" HEX4 HEX4 HEX4 HEX4 "/*"},
	{"pgBackRest", "*/archive.info"},
	{"pgBackRest", "*/archive.info.copy"},
	{"WAL-G", "*/wal_005/*"},
	{"WAL-G", "*/basebackups_005/*"},
};

static const ToolSign signs_around[] = {
	{"barman", "xlog.db", 0},		   {"pgBackRest", "archive.info", 0},
	{"barman", "xlog.db", 1},		   {"barman", "wals/xlog.db", 1},
	{"barman", "identity.json", 1},	   {"pgBackRest", "archive.info", 1},
	{"pgBackRest", "archive.info", 2},
};

static void
refuse(const Store *store, const char *tool, const char *sign)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("store \"%s\" overlaps an archive that %s manages",
				   store->name, tool),
			errdetail("This shows in %s, and %s would not know what we delete.",
					  sign, tool),
			errhint("Use the retention settings of %s, or archive to a folder of its own.",
					tool));
}

void
tools_check_key(const Store *store, const char *key)
{
	const char *location = store->location;
	char *path =
		psprintf("%s%s%s", location,
				 location[strlen(location) - 1] == '/' ? "" : "/", key);

	for (int i = 0; i < (int) lengthof(signs_inside); i++)
		if (fnmatch(signs_inside[i].name, path, 0) == 0)
			refuse(store, signs_inside[i].tool,
				   *key ? "the names of its files" : "its location");
	pfree(path);
}

/* A location some folders up, spelled as the store's is; NULL at the top */
static char *
location_above(const Store *store, int levels)
{
	const char *location = store->location;
	const char *scheme = strstr(location, "://");
	int top = scheme ? (int) (scheme - location) + 3 : 0;
	int length = (int) strlen(location);
	bool ends_in_slash = location[length - 1] == '/';

	length -= ends_in_slash;
	for (; levels > 0; levels--)
		do
			length--;
		while (length > top && location[length] != '/');
	return length > top ? pnstrdup(location, length + ends_in_slash) : NULL;
}

static void
look_for_sign(void *arg)
{
	SignLook *sign = arg;

	sign->folder.kind->look(&sign->folder, &sign->look, 1,
							reclaim_io_timeout_ms);
}

/* Our rights may end at the store's root, so an error counts as "not there". */
void
tools_check_store(const Store *store)
{
	tools_check_key(store, "");
	for (int i = 0; i < (int) lengthof(signs_around); i++)
	{
		const ToolSign *each = &signs_around[i];
		SignLook sign = {*store, {each->name}};

		sign.folder.location = location_above(store, each->levels_up);
		if (sign.folder.location && !attempt_anywhere(look_for_sign, &sign) &&
			sign.look.presence == PRESENCE_OBJECT)
			refuse(store, each->tool,
				   psprintf("the file \"%s\" of \"%s\"", each->name,
							sign.folder.location));
	}
}
