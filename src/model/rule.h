/*
 * rule.h
 *		A dataset, and what the core asks of its rule.
 *
 * Only "judge" and "forget" are required.  A callback runs in a transaction
 * unless it takes a Pass; then it runs between steps, and may run its own.
 */
#ifndef RECLAIM_MODEL_RULE_H
#define RECLAIM_MODEL_RULE_H

#include "model/judgement.h"
#include "model/listing.h"
#include "model/pass_state.h"
#include "model/removal.h"
#include "model/store.h"

typedef struct Dataset
{
	int32 id;
	char *name;
	const struct Rule *rule;
	Store *store; /* may be NULL */
	Oid owner;	  /* the store's, if it has one */
	Settings settings;
} Dataset;

/* A finding of reclaim_verify(); the key may be NULL, and bytes -1. */
typedef void (*ProblemFunction)(const char *key, const char *problem,
								int64 bytes, void *arg);

typedef struct Rule
{
	const char *name;
	const char *noun; /* what its datasets are called: "journal", "topic" */
	const Setting *settings;
	int contents; /* the Content that it can judge */

	/*
	 * Every key in the store is its dataset's, listed in reclaim.objects or
	 * not, so the store can have no other dataset.
	 */
	bool owns_store;

	/*
	 * It merges partitions, and lets no row go.  So its dataset can share a
	 * table with one whose rule has "merged", and the objects are that one's.
	 */
	bool only_merges;

	/*
	 * The ids of the datasets in which a pass may find something to do.  This
	 * is what makes an idle pass cheap.  Without it, a pass visits them all.
	 */
	List *(*due)(void);

	/* Whatever it does in the background before it judges */
	void (*work)(const Dataset *dataset, Pass *pass);

	/*
	 * The part of that on which the application depends, such as advancing
	 * an id horizon.  On the tables of an older release, a pass calls only
	 * this.
	 */
	void (*keep_writable)(const Dataset *dataset, Pass *pass);

	/* Deliver a verdict on each live object in the judgement's scope. */
	void (*judge)(const Dataset *dataset, Judgement *judgement);

	/*
	 * The purge calls these four for each batch, with the dataset's Removals.
	 * The first three may set "spared".
	 *
	 * examine:   before the mark, holding no lock; may be slow.
	 * confirm:   in the step that marks, with the objects' rows locked FOR
	 *            UPDATE; only for the condemned; must be quick.
	 * release:   after the mark is durable and before the bytes go.
	 * removed:   in the step that moves them to the history.  Returns true if
	 *            their going may have made more garbage.
	 */
	void (*examine)(const Dataset *dataset, List *removals, Pass *pass);
	void (*confirm)(const Dataset *dataset, List *removals);
	void (*release)(const Dataset *dataset, List *removals, Pass *pass);
	bool (*removed)(const Dataset *dataset, List *removals);

	/*
	 * When a batch is full: the keys of other objects without which some of
	 * these cannot go, as in a cycle.  Those that are due join the batch.
	 */
	List *(*companions)(const Dataset *dataset, List *removals);

	/* Only if it owns its store: the Holds that suspend it.  Must be quick. */
	List *(*suspensions)(const Dataset *dataset);

	/* The Holds for which it would spare an object that is no longer live */
	List *(*explain_removal)(const Dataset *dataset, const Removal *removal);

	/* Report the broken invariants of its own tables. */
	void (*verify)(const Dataset *dataset, ProblemFunction report, void *arg);

	/*
	 * Only if it owns its store: read the store's listing, and add the entries
	 * that nothing accounts for to "orphans", and the keys that must exist and
	 * are not listed to "missing".  It sees the latest data, and writes
	 * nothing.  It need not guard against races, because reclaim_verify()
	 * reports only what two calls find.  Without this, reclaim.object is taken
	 * to be complete.
	 */
	void (*compare)(const Dataset *dataset, Listing *listing, Listing *orphans,
					Listing *missing);

	/* With "compare": what names each of these keys, or NULL, in their order */
	List *(*holders)(const Dataset *dataset, const List *keys);

	/* These objects, a bigint[], are partitions that "object" now replaces. */
	void (*merged)(const Dataset *dataset, QueryArg sources, int64 object);

	/* The longest time that a merge nobody asked for may join, or -1 for any */
	int64 (*longest_merge)(const Dataset *dataset);

	/* A setting was changed.  May still refuse, by raising an error. */
	void (*altered)(const Dataset *dataset, const char *setting);

	/* This is a copy that was just adopted: stored xids mean nothing here. */
	void (*adopted)(const Dataset *dataset);

	/* Delete all that it keeps about the dataset. */
	void (*forget)(const Dataset *dataset);

	/*
	 * Called for every rule: this partition is sealed, and its rows are about
	 * to vanish without a trigger firing.  It is still attached and not
	 * locked.
	 */
	void (*partition_leaving)(Oid partition);
} Rule;

/* Ends with NULL */
extern const Rule *const rules[];

#endif
