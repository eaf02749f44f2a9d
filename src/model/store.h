/*
 * store.h
 *		A place where bytes live, and who may use it.
 */
#ifndef RECLAIM_STORE_H
#define RECLAIM_STORE_H

#include "core/hold.h"
#include "core/setting.h"

#define MAX_KEY_BYTES 1024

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

/* The settings that every kind of store has */
extern const Setting store_settings[];

extern const struct StoreKind *store_kind_named(const char *name);

/*
 * A store that is returned cannot be forgotten until the transaction ends.
 * store_open() checks that it exists and that the user may use it; the others
 * check no rights, and return NULL if there is none.
 */
extern Store *store_open(const char *name);
extern Store *store_named(const char *name);
extern Store *store_get(int32 id);

/* Read again, in a later step, a store that is being worked on. */
extern Store *store_reload(const Store *store);

extern Store *store_copy(const Store *store);

/* The hold that suspends whatever this role owns, if the role does not exist */
extern Hold *owner_hold(Oid owner);

/* Raises an error unless the user may give something to this role. */
extern Oid checked_owner(Oid role);

extern bool user_may_use(Oid owner);
extern void check_user_may_use(Oid owner, const char *noun, const char *name);

/* For setting a store up: the user's rights, and its location */
extern void store_check_server_rights(const struct StoreKind *kind);
extern void store_locate(Store *store);

/* Why this cannot be a key of the store, as a sentence, or NULL */
extern const char *store_key_problem(const Store *store, const char *key);
extern void store_check_key(const Store *store, const char *key);

/* The key of the object that a user means by this */
extern const char *store_resolve_key(const Store *store, const char *key);

#endif
