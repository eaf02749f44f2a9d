/*
 * schema.h
 *		Finding the extension's own schema in the current database.
 *
 * The schema's version may differ from the library's, as between a package's
 * upgrade and ALTER EXTENSION UPDATE.  Then nothing is condemned or marked,
 * and the set-up cannot be changed.  But triggers, the application's calls and
 * the views go on: their code must ask before it uses a newer table or column.
 */
#ifndef RECLAIM_BASE_SCHEMA_H
#define RECLAIM_BASE_SCHEMA_H

#include "base/hold.h"

#define EXTENSION_NAME "pg_reclaim"

typedef enum SchemaVersion
{
	SCHEMA_CURRENT,
	SCHEMA_OLDER,	/* a release that we have an update script for */
	SCHEMA_UNKNOWN, /* probably a later one */
} SchemaVersion;

extern bool schema_is_installed(void);

/* For event triggers: is it there, and not being made by a script or
 * pg_upgrade? */
extern bool schema_is_ready(void);

/* The others raise an error if it is not installed. */
extern Oid schema_owner(void);
extern Oid schema_relation(const char *name);

extern SchemaVersion schema_version(void);
extern bool schema_is_current(void);

/* The Hold on every object while the version is not current, or NULL */
extern Hold *schema_hold(void);

/* Returns true if it is current.  If not, reports that at this level. */
extern bool schema_check_current(int level);

#endif
