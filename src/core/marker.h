/*
 * marker.h
 *		The file that says whose a store is.
 *
 * All of these do nothing for a kind of store that has no marker.
 */
#ifndef RECLAIM_MARKER_H
#define RECLAIM_MARKER_H

#include "core/store.h"

/* What the store's marker must say */
extern char *marker_text(const Store *store);

/* Raises an error unless it says so. */
extern void marker_check(const Store *store);

/* Write a new store's marker, unless the place is taken. */
extern void marker_claim(const Store *store);

/* Remove a forgotten store's marker, if the transaction gets to commit. */
extern void marker_release_at_commit(const Store *store);

/* Was this left by a store of this database that no longer exists? */
extern bool marker_is_stale(const char *text);

#endif
