/*
 * catalog.h
 *		A wal's regions and their families.
 */
#ifndef RECLAIM_RULES_WAL_CATALOG_H
#define RECLAIM_RULES_WAL_CATALOG_H

#include "model/dataset.h"
#include "rules/wal/decide.h"

/*
 * To fold an edit is to add it to the totals in wal_family and wal_mark, and
 * to delete its row.  So many are folded in one statement, and in one step.
 */
#define FOLD_BATCH 100000
#define FOLD_STEP 1000

#define REGION_KEY(wal, name) \
	METATABLE_KEY(Int32GetDatum((wal)->id), CStringGetTextDatum(name))

typedef struct WalRegion
{
	const Dataset *wal;
	int64 id;
	const char *name;
	List *families;
	TimestampTz flush_started; /* 0: no flush is running */
	bool flushes_all;
} WalRegion;

/* Returns its id.  Adding waits for another transaction that is adding it. */
extern int64 wal_region_ensure(const Dataset *wal, const char *name);

/* 0 if it is unknown */
extern int64 wal_region_find(const Dataset *wal, const char *name);

/* "snapshot" may be NULL, for the latest.  An unknown id has no name. */
extern WalRegion *wal_region_read(const Dataset *wal, int64 id,
								  Snapshot snapshot);

/* These refuse an unknown name.  Only a locked region may be saved. */
extern WalRegion *wal_region_named(const Dataset *wal, const char *name);
extern WalRegion *wal_region_lock(const Dataset *wal, const char *name);
extern void wal_region_save(const WalRegion *region);

/* NULL if there is none, unless it is to be added */
extern Family *wal_region_family(WalRegion *region, const char *name,
								 bool add);

/*
 * A SELECT list over some rows "e" of reclaim.wal_edit: their places and their
 * regions, or NULLs if there is no row.  Find the rows before locking their
 * regions, because the search is slow while an old snapshot is open.
 */
#define EDITS_FOUND " array_agg(e.ctid), array_agg(DISTINCT e.region_id) "
enum
{
	FOUND_EDITS,
	FOUND_REGIONS,
	FOUND_NCOLUMNS,
};

/* Fold those of them whose region nobody has locked.  Returns how many. */
extern int64 edits_try_fold(const Dataset *wal, const Row *edits);

/* Tell the next pass that a region or a retention has moved; 0: a setting. */
extern void change_note(const Dataset *wal, int64 holder);

#endif
