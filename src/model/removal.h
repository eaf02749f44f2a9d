/*
 * removal.h
 *		A condemned or deleting object, on its way through the purge.
 */
#ifndef RECLAIM_MODEL_REMOVAL_H
#define RECLAIM_MODEL_REMOVAL_H

#include "base/hold.h"
#include "base/metatable/metatable.h"
#include "model/object_state.h"

typedef enum Outcome
{
	OUTCOME_UNTRIED,
	OUTCOME_DELETED,
	OUTCOME_MISSING,	 /* it was gone already */
	OUTCOME_HIDDEN,		 /* out of sight, but its space is not freed */
	OUTCOME_SETBACK,	 /* it is still there, and will be tried again */
	OUTCOME_REWRITTEN,	 /* it has new bytes, and its grace starts again */
	OUTCOME_HANDED_OVER, /* someone else deletes it, and will tell us */
} Outcome;

typedef struct Removal
{
	int64 object;
	int32 dataset;
	char *key;
	int64 bytes; /* a store that learns the real size corrects this */
	bool is_deleting;
	TimestampTz condemned_at;
	FullTransactionId condemned_xid;
	int64 *outlives; /* its prerequisites that are still there */
	int noutlives;
	ItemPointerData place; /* where its row was last seen */

	/* See purge/look.h.  Bytes written after "written_by", unless 0, stay. */
	bool was_looked_at;
	bool is_absent;
	TimestampTz written_by;

	int wave;		/* it may go once all lower waves of its batch have */
	bool spared;	/* set by a rule: leave it out of this batch */
	void *note;		/* the rule's own, from one of its callbacks to the next */
	bool is_erased; /* it has no grace, and its old versions go too */
	Outcome outcome;
	Hold setback;	/* of kind "error" or "lock"; the hint is not kept */
	bool is_intact; /* with a setback: no attempt has deleted it, or yet can */
} Removal;

/* What removal_from_row() expects first in a SELECT from reclaim.object o */
#define REMOVAL_COLUMNS REMOVAL_COLUMNS_WITH("true")
#define REMOVAL_COLUMNS_WITH(prerequisite_counts) \
	" o.id, o.dataset_id, o.key, o.bytes, o.state =" SQL_DELETING "," \
	" o.condemned_at, o.condemned_xid," \
	" CASE WHEN o.outlives IS NOT NULL THEN ARRAY(" \
	"  SELECT e.id FROM reclaim.object e WHERE e.id = ANY (o.outlives)" \
	"   AND " prerequisite_counts ") END, o.ctid "
#define REMOVAL_NCOLUMNS 9

extern Removal *removal_from_row(const Row *row);

/* Its row now, in reclaim.object opened with its primary key; or NULL */
extern Row *removal_find(Metatable *objects, const Removal *removal);

extern void removal_fail(Removal *removal, const char *reason);

/* Of a list of Removals */
extern int64 *removal_ids(const List *removals);
extern List *removal_datasets(const List *removals);
extern List *removals_of_dataset(const List *removals, int32 dataset);

static inline bool
removal_is_done(const Removal *removal)
{
	return removal->outcome == OUTCOME_DELETED ||
		   removal->outcome == OUTCOME_MISSING ||
		   removal->outcome == OUTCOME_HIDDEN;
}

static inline int64
removal_freed_bytes(const Removal *removal)
{
	return removal->outcome == OUTCOME_DELETED ? removal->bytes : 0;
}

/* For totals of sizes that users may have made up: they stop at the top. */
static inline int64
add_bytes(int64 total, int64 bytes)
{
	return total > PG_INT64_MAX - bytes ? PG_INT64_MAX : total + bytes;
}

#endif
