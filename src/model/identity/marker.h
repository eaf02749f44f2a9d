/*
 * marker.h
 *		The file that says whose a store is.
 *
 * Those that do I/O do nothing for a kind of store that has no marker.
 */
#ifndef RECLAIM_MODEL_IDENTITY_MARKER_H
#define RECLAIM_MODEL_IDENTITY_MARKER_H

#include "common/marker_format.h"
#include "model/store.h"

/* The store's marker as we would write it now; needs a transaction */
extern Marker *marker_current(const Store *store);

/* A text to give to marker_has_same_owner() */
extern char *marker_text(const Store *store);

/* Why the text, which may be NULL, is not that marker; or NULL if it is. */
extern const char *marker_problem(const char *text, const Marker *ours);

/* Raises an error unless the marker names this store and this owner. */
extern void marker_check(const Store *store);

/*
 * Between steps.  Both also check that the marker is not ahead of us.  The
 * second then tries to bring it up to date, so the counter must be durable.
 */
extern void marker_check_counter(const Store *store);
extern void marker_advance(const Store *store);

extern void marker_write(const Store *store, const Marker *marker);

/* Write a new store's marker, unless the place is taken and not forced. */
extern void marker_claim(const Store *store, bool force);

/*
 * If the transaction gets to commit, remove a forgotten store's marker, or
 * write an adopted one's.  "is_contested": the former owner may be purging.
 */
extern void marker_release_at_commit(const Store *store);
extern void marker_take_at_commit(const Store *store, bool is_contested);

/*
 * Was this left by a store that no longer exists, of this database or of a
 * dropped one of this cluster?  "claimant", unless NULL, will take its place.
 */
extern bool marker_is_stale(const char *text, const Store *claimant);

#endif
