/*
 * kind.h
 *		A store, and what the core asks of its kind.
 *
 * Callbacks are optional unless they say otherwise, and report trouble with
 * ereport().
 */
#ifndef RECLAIM_MODEL_KIND_H
#define RECLAIM_MODEL_KIND_H

#include "base/hold.h"
#include "base/setting.h"
#include "model/pass_state.h"

typedef struct Store
{
	int32 id;
	char *name;
	const struct StoreKind *kind;
	char *location; /* may be NULL */
	Oid owner;
	int64 grace; /* microseconds */
	Settings settings;
	char *token; /* random; what its marker must say */
	char *installation;
	char *site;		   /* with the above, where it is bound: see binding.h */
	int64 since;	   /* the marker's counter when it was bound there */
	char *marker_site; /* the site, as the marker spells it */
	TimestampTz grace_from; /* no grace counts from before this */
} Store;

/* What a store's objects are.  A rule names those that it can judge. */
typedef enum Content
{
	CONTENT_FILES = 1 << 0,
	CONTENT_LARGE_OBJECTS = 1 << 1,
	CONTENT_PARTITIONS = 1 << 2,
} Content;

typedef struct Listed
{
	const char *key; /* need not be a valid key, or even valid text */
	int64 bytes;
	TimestampTz modified; /* 0: unknown */
} Listed;

typedef void (*ListFunction)(const Listed *entry, void *arg);

/*
 * For a symbolic link, "target" is the key that it leads to, or a folder's
 * path with its last slash.  Otherwise, or if that is outside the store, it is
 * NULL.
 */
typedef void (*NameFunction)(const char *name, const char *target, void *arg);

typedef enum Presence
{
	PRESENCE_UNKNOWN, /* the store would not say */
	PRESENCE_ABSENT,
	PRESENCE_OBJECT,
	PRESENCE_FOLDER,
	PRESENCE_OTHER,	   /* a link or a device */
	PRESENCE_VERSIONS, /* no object, but old versions that the purge removes */
} Presence;

/* What a store has under a key.  The caller sets the key, and zeroes the rest.
 */
typedef struct Look
{
	const char *key;
	Presence presence;
	int64 bytes;
	TimestampTz written; /* 0: unknown */
	const char *problem; /* why it is unknown, or could not be deleted */
	const struct Removal *removal; /* set by the caller, if it is the purge */
} Look;

#define STORE_READ_BYTES (64 * 1024)

typedef struct StoreKind
{
	const char *name;
	Content content;
	const Setting *settings;
	bool is_outside;		 /* of the database, so that copies share it */
	bool uses_server_rights; /* it acts with the server's files or keys */
	bool has_single_dataset;

	/*
	 * Someone else deletes its objects.  "remove" gets each batch whole, and
	 * the kind sees to it that an object goes only after those it outlives.
	 */
	bool hands_over;

	/*
	 * These run in a transaction.
	 */

	/* Required.  Check a new store's location, and put it in its one form. */
	void (*locate)(Store *store);

	/* Could a key of one name an object of the other, of the same kind? */
	bool (*overlaps)(const Store *store, const Store *other);

	/* Is it still safe to use?  Asked before each purge; must be quick. */
	void (*check)(const Store *store);

	/* The Holds that suspend it.  Must be quick. */
	List *(*suspensions)(const Store *store);

	/* Holds that say what is wrong with it now.  Each counts as a failure. */
	List *(*problems)(const Store *store);

	/* Its row was just written, changed, or is about to go. */
	void (*created)(const Store *store);
	void (*altered)(const Store *store, const char *setting);
	void (*forget)(const Store *store);

	/* The records of this dataset's objects are about to go.  May refuse. */
	void (*forget_dataset)(const Store *store, int32 dataset);

	/* Why this cannot be a key, as a sentence, or NULL.  Does no I/O. */
	const char *(*key_problem)(const char *key);

	/* The key of the object that a user means by this */
	char *(*resolve_key)(const Store *store, const char *key);

	/*
	 * Work on which the application depends, such as making partitions.  It
	 * comes first in a pass, also on the tables of an older release.  The first
	 * only reads, and its result goes to the second, which runs between steps.
	 */
	void *(*find_chores)(const Pass *pass);
	void (*do_chores)(void *chores, Pass *pass);

	/* Between steps, before these Removals are marked.  May set "spared". */
	void (*examine)(const Store *store, List *removals, Pass *pass);

	/*
	 * These do the store's I/O, and must be interruptible.  For an outside
	 * store they may be called with no transaction open.
	 */

	/* The marker's text, or NULL if there is none.  Writing NULL removes it. */
	char *(*read_marker)(const Store *store);
	void (*write_marker)(const Store *store, const char *text);

	/* Raises an error if the store makes no progress for "timeout_ms". */
	void (*look)(const Store *store, Look *looks, int count, int timeout_ms);

	/* A small object's bytes.  No more than STORE_READ_BYTES are read. */
	char *(*read)(const Store *store, const char *key, size_t *length);

	/*
	 * Report every object but the marker, in any order and in bounded memory.
	 * Never ends early without an error.  "folder" is empty, or for a store of
	 * files a prefix, to report only what is under it.
	 */
	void (*list)(const Store *store, const char *folder, ListFunction report,
				 void *arg);

	/* For a kind with symbolic links: those too, and nothing but names */
	void (*list_names)(const Store *store, NameFunction report, void *arg);

	/*
	 * Required.  Remove these objects, in any order, and set each Removal's
	 * outcome.  One that is reported done is durably gone.  Called between
	 * steps; a store inside the database runs steps of its own.
	 */
	void (*remove)(const Store *store, List *removals);

	/*
	 * The same, for a kind whose I/O runs on a thread: it calls "meanwhile"
	 * once while it waits.
	 */
	void (*remove_while)(const Store *store, List *removals,
						 void (*meanwhile)(void *), void *arg);
} StoreKind;

/* Ends with NULL */
extern const StoreKind *const store_kinds[];

#endif
