/*
 * schema.h
 *		Finding the extension's own schema in the current database.
 */
#ifndef RECLAIM_SCHEMA_H
#define RECLAIM_SCHEMA_H

#define EXTENSION_NAME "pg_reclaim"

extern bool schema_is_installed(void);

/* False until ALTER EXTENSION UPDATE has made the tables this library's. */
extern bool schema_is_current(void);

/* These refuse a schema that another version of the library made. */
extern Oid schema_owner(void);
extern Oid schema_relation(const char *name);

#endif
