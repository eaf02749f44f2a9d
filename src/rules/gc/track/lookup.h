/*
 * lookup.h
 *		Looking for references in the tracked tables.
 */
#ifndef RECLAIM_RULES_GC_TRACK_LOOKUP_H
#define RECLAIM_RULES_GC_TRACK_LOOKUP_H

#include "rules/gc/track/expression.h"
#include "rules/gc/track/source.h"

typedef struct Lookup
{
	const Dataset *collection;
	List *sources;
	uint64 catalog_version; /* when they were read */
	Snapshot snapshot;

	/* Raise a lock error rather than keep DDL waiting. */
	bool yields;

	/* Raise one too for a table that was rewritten after the snapshot. */
	bool is_exact;

	/* Set when a whole table had to be read */
	bool has_scanned;
} Lookup;

/*
 * Takes the snapshot.  Each table is locked only while it is read, because
 * there may be more than the lock table has room for.  Raises an error if the
 * collection is suspended.
 */
extern Lookup *lookup_begin(const Dataset *collection, bool yields);
extern void lookup_end(Lookup *lookup);

/*
 * Report which of the wanted keys "table" names: the source's table, or one
 * under it.  Each comes at least once, and if "every_row", once for each
 * reference.  A prefix names all the keys under it.  With wanted NULL, every
 * value is reported, a valid key or prefix or not.
 */
extern void lookup_find(Lookup *lookup, const Source *source, Oid table,
						const KeySet *wanted, bool every_row,
						KeyFunction report, void *arg);

/*
 * The same for a table that nothing else can be changing, in the latest
 * snapshot, whether the collection is suspended or not.
 */
extern void table_find_keys(const Dataset *collection, const Source *source,
							Oid table, const KeySet *wanted,
							KeyFunction report, void *arg);

/* Raises an error unless the collection's owner may read all of the source. */
extern void source_check_readable(const Source *source, Oid owner);

/* For the rest of this statement, tell the client now and then that we live. */
extern void lookups_send_heartbeats(void);
extern void lookup_heartbeat(void);

/* Does an index serve a search for keys, in each table under this one? */
extern bool source_is_indexed(const Source *source, Oid table, Oid owner);

#endif
