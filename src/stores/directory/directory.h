/*
 * directory.h
 *		The directory store: files under a folder of the server.
 */
#ifndef RECLAIM_STORES_DIRECTORY_DIRECTORY_H
#define RECLAIM_STORES_DIRECTORY_DIRECTORY_H

#include "model/kind.h"

extern const StoreKind directory_kind;

/* directory_root.c: where a store may be */
extern void directory_locate(Store *store);
extern bool directory_overlaps(const Store *store, const Store *other);
extern void directory_check(const Store *store);
extern void directory_check_nesting(const Store *store);

/* directory.c: its I/O, for any folder */
extern char *folder_read_marker(const char *path, bool must_read);
extern void folder_write_marker(const char *path, const char *text);
extern void folder_list_markers(const char *path, ListFunction report,
								void *arg);

/* names.c */
extern void directory_list_names(const Store *store, NameFunction report,
								 void *arg);

#endif
